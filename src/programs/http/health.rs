//! The daemon's own condition, apart from its models'.

use angd_core::cluster::{PARTITIONS, partition};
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
    /// A sentence on how a node's config differs from what its cluster runs.
    #[serde(default)]
    pub misfit: Option<String>,
    /// A sentence on each thing that is wrong with reading Home Assistant or the weather.
    #[serde(default)]
    pub feed_problems: Vec<String>,
    /// Where the weather comes from, if a model reads it.
    #[serde(default)]
    pub weather: Option<WeatherSource>,
    pub engine_stuck: bool,
    pub uptime_seconds: u64,
    pub messages_received: u64,
    pub predictions_published: u64,
    /// The sum of `undelivered`.
    pub predictions_dropped: u64,
    #[serde(default)]
    pub undelivered: Vec<UndeliveredStatus>,
    pub reconnects: u64,
    #[serde(default)]
    pub cluster: Option<ClusterHealth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WeatherSource {
    HomeAssistant,
    OpenMeteo,
}

/// A cluster, as one of its nodes last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterHealth {
    /// The name of that node.
    pub node: String,
    /// Why it cannot use JetStream now.
    pub problem: Option<String>,
    /// The partitions that no node serves.
    pub unserved: usize,
    pub nodes: Vec<NodeHealth>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeHealth {
    pub name: String,
    pub partitions: Vec<usize>,
    /// Whether it holds the MQTT session.
    pub intake: bool,
    pub leaving: bool,
    pub instances: usize,
    pub messages_received: u64,
    pub predictions_published: u64,
    pub predictions_dropped: u64,
    /// A sentence on each of the node's problems.
    pub problems: Vec<String>,
    /// What it cannot do, so that some or all of the cluster's readings go unlearned.
    #[serde(default)]
    pub halt: Option<String>,
    /// Why it cannot write snapshots.
    #[serde(default)]
    pub snapshot_problem: Option<String>,
}

impl ClusterHealth {
    fn is_failing(&self) -> bool {
        self.problem.is_some()
            || self.unserved == PARTITIONS
            || self.nodes.iter().any(|node| node.halt.is_some())
    }
}

impl Health {
    pub fn is_failing(&self) -> bool {
        let in_cluster = self.cluster.as_ref().is_some_and(ClusterHealth::is_failing);
        self.broker_problem.is_some() || self.engine_stuck || in_cluster
    }

    /// In a cluster, makes the counts those of all nodes.
    pub(super) fn widen(&mut self) {
        if let Some(ClusterHealth { nodes, .. }) = &self.cluster {
            self.messages_received = nodes.iter().map(|node| node.messages_received).sum();
            self.predictions_published = nodes.iter().map(|node| node.predictions_published).sum();
            self.predictions_dropped = nodes.iter().map(|node| node.predictions_dropped).sum();
        }
    }

    /// The node that holds an instance.
    pub(super) fn holder(&self, model: &str, key: &str) -> Option<String> {
        let mut nodes = self.cluster.as_ref()?.nodes.iter();
        let holder = nodes.find(|node| node.partitions.contains(&partition(model, key)))?;
        Some(holder.name.clone())
    }
}

/// The predictions that did not reach the broker's subscribers for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UndeliveredStatus {
    pub reason: String,
    pub count: u64,
    pub example: String,
    /// The seconds since the latest of them.
    pub seconds_ago: u64,
}
