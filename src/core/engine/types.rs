//! What goes into the engine, and what comes out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bincode::{Decode, Encode};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::checkpoints::RemovedState;
use crate::config::Model;
use crate::fault::Fault;
use crate::model::{Acknowledgement, Alarm, Dropped, InstanceState, Prediction, Score};
use crate::stored::journal::Order;
use crate::time::Micros;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// Counted from 1, and rising over the whole life of a state folder.
    pub number: u64,
    /// The gateway's clock at arrival.
    pub at: Micros,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    Message {
        topic: String,
        payload: Bytes,
        retained: bool,
    },
    Tick,
    /// Messages can reach angd again. A sensor's silence before this was not its own, and what
    /// comes at once may be a backlog.
    Connected,
    /// The gateway's clock has jumped by this much. The time that it skipped has not passed, or
    /// not while angd listened.
    ClockSet {
        by: Micros,
    },
    /// Lets one instance do a few milliseconds of retraining.
    Slice {
        model: String,
        key: String,
    },
    Command(Box<Order>),
}

impl EventKind {
    /// Whether angd counts as listening only from this event on.
    pub fn starts_listening(&self) -> bool {
        matches!(self, Self::Connected | Self::ClockSet { .. })
    }
}

/// What the engine may ask of its caller while it applies events.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    /// Whether to leave the work that remains for `Engine::resume`. Where it pauses changes no result.
    pub wants_pause: &'a (dyn Fn() -> bool + Sync),
    /// Without this, the engine keeps the checkpoint of an unloaded instance itself.
    pub read: Option<ReadCheckpoint<'a>>,
    /// In a replay, a stored checkpoint may be newer than its model's list of unloaded instances.
    pub is_replay: bool,
}

/// Gives the latest checkpoint that was stored for an instance; `None` if it is lost.
pub type ReadCheckpoint<'a> = &'a dyn Fn(&StateId) -> Result<Option<Checkpoint>, String>;

impl Default for Caller<'_> {
    fn default() -> Self {
        Self {
            wants_pause: &|| false,
            read: None,
            is_replay: false,
        }
    }
}

/// What a run of events gave, in the order of the events.
#[derive(Debug, Default)]
pub struct Output {
    pub predictions: Vec<Published>,
    pub alarms: Vec<Raised>,
    pub notices: Vec<Notice>,
    pub storage_changes: Vec<StorageChange>,
    /// New fleet models, which must go into the journal before the next checkpoint.
    pub fleet_updates: Vec<FleetUpdate>,
    pub admitted: Vec<Admitted>,
}

/// An event for which an instance was made, and a hash of that one's topic. A replay has some instances
/// early and others not at all, so it cannot tell by the limits whether there was room.
pub type Admitted = [u64; 2];

/// What has to become of stored state, beside the rounds of checkpoints.
#[derive(Debug)]
pub enum StorageChange {
    /// An instance is gone. Without a key, all of the model's state under that meaning is gone.
    Forget(StateId),
    /// An instance has a new key, and must be stored under that before its old checkpoints go.
    Keep(Checkpoint),
    /// An instance has left the memory with changes that are not stored yet.
    Unload(RemovedState),
}

/// The fleet model that was made for a model's fleet at an event; empty if there was none to make.
#[derive(Clone, Debug, PartialEq)]
pub struct FleetUpdate {
    pub event: u64,
    pub model: String,
    pub fleet_model: Vec<u8>,
    /// How many samples the fleet had learned by then.
    pub learned: u64,
}

impl FleetUpdate {
    /// With no fleet model, so that the fleet keeps the one that it has.
    pub fn empty(model: &str, event: u64) -> Self {
        Self {
            event,
            model: model.to_owned(),
            fleet_model: Vec::new(),
            learned: 0,
        }
    }
}

/// An instance's name, shared by all that it publishes.
#[derive(Debug)]
pub struct Identity {
    pub model: Arc<Model>,
    /// Empty for a model without wildcards.
    pub key: String,
    /// Where its predictions go, or its alarms.
    pub topic: String,
}

#[derive(Debug)]
pub struct Published {
    /// The number of the event that caused it.
    pub event: u64,
    pub from: Arc<Identity>,
    pub prediction: Prediction,
    /// Empty in a backtest.
    pub json: Bytes,
    /// For how long the broker is to keep it.
    pub retained_for: Option<Micros>,
}

/// A change in an instance's alarm.
#[derive(Debug)]
pub struct Raised {
    pub event: u64,
    pub from: Arc<Identity>,
    pub alarm: Alarm,
    pub acknowledged: Option<Acknowledgement>,
}

/// Something for the log.
#[derive(Debug)]
pub struct Notice {
    pub event: u64,
    pub model: Arc<Model>,
    pub key: String,
    pub kind: NoticeKind,
}

#[derive(Debug, PartialEq)]
pub enum NoticeKind {
    /// The detail names the topic.
    Dropped(Fault),
    /// A sentence on a change in the instance: it fell back to its last good weights, say.
    News(String),
    /// Why a command was not carried out.
    Refused(String),
    /// The topic on which to ask a Sparkplug node for its births.
    WantsBirth(String),
}

/// Whose state a checkpoint holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StateId {
    pub model: String,
    pub meaning: u64,
    /// An instance's key, or `None` for what the model itself holds: its counts of dropped
    /// messages, and the latest inputs for instances that do not exist yet.
    pub key: Option<String>,
}

impl StateId {
    /// Of what a model holds itself.
    pub fn of_model(model: &Model) -> Self {
        Self {
            model: model.name.clone(),
            meaning: model.meaning,
            key: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub id: StateId,
    /// Events up to this one are part of the state, and are skipped if they come again.
    pub last_event: u64,
    /// The state format that the body is in.
    pub format: u32,
    pub body: Vec<u8>,
}

/// What is needed to judge a command for one model.
#[derive(Debug, Default, Encode, Decode)]
pub struct InstanceListing {
    /// The names of all models.
    pub models: BTreeSet<String>,
    /// Its instances and its watch's, by key.
    pub members: BTreeMap<String, Member>,
    /// The meanings under which it has state that the settings do not use, and whether the key of the
    /// command has such state.
    pub unused: BTreeSet<u64>,
    pub is_key_unused: bool,
}

#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Member {
    pub readings: u64,
    /// The gateway's time at its latest message.
    pub heard: Micros,
    pub is_unloaded: bool,
}

impl InstanceListing {
    /// Adds the listing of another partition.
    pub fn add(&mut self, other: Self) {
        self.models.extend(other.models);
        self.members.extend(other.members);
        self.unused.extend(other.unused);
        self.is_key_unused |= other.is_key_unused;
    }

    pub fn member(&self, key: &str) -> Member {
        self.members.get(key).copied().unwrap_or_default()
    }
}

/// Which of a model's instances to list.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Choice {
    /// What their key must have, as their device spells it, whatever the case and the accents.
    pub search: String,
    pub state: Option<InstanceState>,
    /// Only those with a score that does not beat the baseline's.
    pub no_better: bool,
    /// Only those whose alarm is up.
    pub in_alarm: bool,
    pub sort: Sort,
}

/// But for `Key`, those that most need a look come first.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    #[default]
    Key,
    Error,
    Fleet,
    Silence,
}

impl Sort {
    /// Puts the greater value first, and `None` last.
    pub fn order(one: Option<f64>, other: Option<f64>) -> std::cmp::Ordering {
        let [one, other] = [one, other].map(|need| need.unwrap_or(f64::NEG_INFINITY));
        other.total_cmp(&one)
    }
}

/// A model's totals over its instances.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelStatus {
    pub name: String,
    /// `estimate`, `classifier`, `forecast`, `themes` or `watch`.
    pub kind: String,
    pub topic: String,
    pub target: String,
    /// The fields that tell its devices apart.
    #[serde(default)]
    pub instance: Vec<String>,
    /// Whether the target is the total of its devices.
    #[serde(default)]
    pub sum: bool,
    /// Whether the target is a meter, whose rate per hour is predicted.
    pub counter: bool,
    /// Such as `30m` or `3 readings`.
    pub horizon: Option<String>,
    pub unit: Option<String>,
    /// Whether the target is an angle in degrees.
    pub angle: bool,
    /// The name of its time zone, or for one without a name its present offset, such as `+01:00`.
    pub timezone: String,
    /// The unit of a curve's totals.
    pub total_unit: Option<String>,
    /// Such as `above 4`.
    pub threshold: Option<String>,
    pub classes: Vec<String>,
    /// Whether its instances learn from each other.
    pub fleet: bool,
    pub instance_count: usize,
    /// The long-silent instances that have made room for others, which no other count of instances includes.
    #[serde(default)]
    pub unloaded: usize,
    /// How a limit keeps it from working.
    #[serde(default)]
    pub limit_problem: Option<String>,
    pub waiting: usize,
    pub warming_up: usize,
    pub predicting: usize,
    pub stale: usize,
    /// Instances with a score, and those whose score does not beat the baseline's.
    pub scored: usize,
    pub no_better: usize,
    pub readings: u64,
    pub learned: u64,
    pub predictions: u64,
    pub fallbacks: u64,
    /// What was dropped by all instances, and the messages that reached none.
    pub dropped: Vec<Dropped>,
    /// The mean over the instances that have one.
    pub score: Option<Score>,
    pub watch: Option<WatchTotals>,
    /// The fields that it has never had.
    pub lacking: Vec<Lacking>,
}

/// Fields that a model names and that no message on a topic has had, with all that those did have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lacking {
    pub topic: String,
    pub fields: Vec<String>,
    pub has: Vec<String>,
}

/// The counts of a model's totals, over the instances that a search finds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SearchTotals {
    pub instance_count: usize,
    pub waiting: usize,
    pub warming_up: usize,
    pub predicting: usize,
    pub stale: usize,
    pub no_better: usize,
    pub in_alarm: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WatchTotals {
    pub sources: Vec<String>,
    /// How many topics they are on.
    pub topics: usize,
    /// Instances whose alarm is up, and the alarms that all have had.
    pub up: usize,
    pub raised: u64,
}
