//! The engine in a cluster: one for each partition and one that routes, all fed by the same journal.
//!
//! As `durable` does for a lone daemon, it brings them back from their snapshots and the journal.

mod asks;
mod moving;
mod part;
mod restore;
mod steps;
mod takeover;
#[cfg(test)]
mod tests;
mod unused;

pub use asks::{AddressedAsk, Ask, Asker, IntakeRequest, WantedEvents, ask_intake, fetch, tell_of};
pub use moving::{InitialState, move_out};
pub use part::{Cut, LOST_EVENTS, PartitionEngine};
pub use restore::{catch_up, load, within_a_load};
pub use steps::{FrameBuilder, Steps};
pub use takeover::{read_trace, write_trace};
