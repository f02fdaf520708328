//! Routes numbered events to instances. It has no clock, socket or file.

mod alarms;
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
mod orders;
mod pending_inputs;
mod pool;
#[cfg(any(test, feature = "test-rig"))]
pub mod rig;
mod router;
mod routing;
mod run;
mod seen_fields;
mod sequence;
mod share;
mod slot;
mod sparkplug;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod totals;
mod types;
mod worker;
mod worker_pool;

pub use crate::stored::journal::{Action, InstanceCommand, Order, SeqCheck};
pub use fleet_training::FleetSurvey;
pub use gateway_clock::GatewayClock;
pub use share::{PARTITIONS, Share, partition};
pub use state::Engine;
pub use types::*;
