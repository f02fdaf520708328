//! Routes numbered events to instances. It has no clock, socket or file.

mod alarms;
mod backlog;
mod births;
mod checkpoints;
mod delivery;
mod doubts;
#[cfg(any(test, feature = "test-rig"))]
pub mod edge_node;
mod fleet;
mod fleet_training;
mod gateway_clock;
mod index;
mod limits;
mod names;
mod orders;
mod pending_inputs;
mod pool;
mod questions;
#[cfg(any(test, feature = "test-rig"))]
pub mod rig;
mod routing;
mod run;
mod scope;
mod seen_fields;
mod sequence;
mod slot;
mod sparkplug;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod totals;
mod types;
mod unloaded;
mod worker;
mod worker_pool;

pub use crate::stored::journal::{
    Action, AlarmAction, AlarmCommand, InstanceCommand, Order, SeqCheck,
};
pub use checkpoints::RemovedState;
pub use fleet_training::FleetSurvey;
pub use gateway_clock::GatewayClock;
pub use limits::check_edit;
pub use names::{Search, name_order};
pub use questions::Reasons;
pub use scope::{CheckFields, FollowSeq, Scope};
pub use state::Engine;
pub use types::*;
