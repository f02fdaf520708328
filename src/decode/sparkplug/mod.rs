//! Sparkplug B: its topics, and its payloads of metrics.

mod metrics;
mod topics;
mod wire;

pub(super) use metrics::parse;
pub use metrics::{Declared, Metrics, rebirth};
pub use topics::{NAMESPACE, Sender, Verb, implied, is_data};
