//! The status page, its API, the metrics and the health check.

pub mod api;
mod backend;
mod files;
mod guard;
mod health;
mod listener;
mod metrics;
mod server;
pub mod wording;

pub use backend::{Backend, Query};
pub use health::{Health, Undelivered};
pub use server::serve;
