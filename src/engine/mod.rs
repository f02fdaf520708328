//! Routes numbered events to instances. It has no clock, socket or file.

mod alarms;
mod births;
mod checkpoints;
mod crew;
mod delivery;
mod doubts;
#[cfg(test)]
pub(crate) mod edge_node;
mod fleet;
mod gateway_clock;
mod index;
mod lobby;
mod orders;
mod pool;
#[cfg(test)]
pub(crate) mod rig;
mod room;
mod router;
mod routing;
mod run;
mod sequence;
mod share;
mod sightings;
mod slot;
mod sparkplug;
mod state;
mod status;
mod teaching;
#[cfg(test)]
mod tests;
mod totals;
mod types;
mod worker;

pub use crate::stored::journal::{Action, Order, SeqCheck, Word};
pub use gateway_clock::GatewayClock;
pub use share::{PARTITIONS, Share, partition};
pub use state::Engine;
pub use teaching::Census;
pub use types::*;
