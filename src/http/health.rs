//! The daemon's own condition, apart from its models'.

use serde::{Deserialize, Serialize};

/// What the daemon knows of itself. It is to be had even when the engine is stuck.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// The broker's address, without credentials.
    pub broker: String,
    /// Why the broker cannot be used now; `None` while connected and subscribed.
    pub broker_problem: Option<String>,
    /// The client id of another daemon with the same prefix.
    #[serde(default)]
    pub rival: Option<String>,
    /// Why state cannot be written now.
    pub disk_problem: Option<String>,
    /// What was found damaged or gone since the start, or was skipped.
    #[serde(default)]
    pub state_losses: Vec<String>,
    /// Left out because they kill the process.
    #[serde(default)]
    pub events_skipped: u64,
    /// The disk cannot keep up, so messages are acknowledged before they are synced.
    #[serde(default)]
    pub acknowledging_ahead: bool,
    /// Why the last reload was refused.
    pub config_problem: Option<String>,
    pub engine_stuck: bool,
    pub uptime_seconds: u64,
    pub messages_received: u64,
    pub predictions_published: u64,
    /// The sum of `undelivered`.
    pub predictions_dropped: u64,
    #[serde(default)]
    pub undelivered: Vec<Undelivered>,
    pub reconnects: u64,
}

/// The predictions that did not reach the broker's subscribers for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undelivered {
    pub reason: String,
    pub count: u64,
    pub example: String,
    /// Since the latest.
    pub seconds_ago: u64,
}
