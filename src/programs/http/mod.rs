//! The status page, its API, the metrics and the health check.

pub mod api;
mod ask;
mod backend;
mod command;
mod files;
mod guard;
mod health;
mod listener;
mod metrics;
mod question;
mod server;
mod waiting;
pub mod wording;

pub use backend::{
    Backend, CommandSink, EditCall, EditRequest, ModelEdit, Outdated, PageCommand, Query, Sender,
};
pub use health::{ClusterHealth, Health, NodeHealth, UndeliveredStatus, WeatherSource};
pub use question::{EngineAnswer, Question, Up};
pub use server::serve;
pub use waiting::serve_waiting;
