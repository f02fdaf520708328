//! Sparkplug B: its topics, and its payloads of metrics.

mod compression;
mod metrics;
mod records;
mod templates;
mod topics;
mod wire;

pub use metrics::{Declared, Metrics, Resolved, rebirth};
pub(super) use records::parse;
pub use topics::{NAMESPACE, Sender, Verb, implied, is_data};
