//! The engine in a cluster: one for each partition and one that routes, all fed by the same journal.
//!
//! As `durable` does for a lone daemon, it brings them back from their snapshots and the journal.

mod asks;
mod frames;
mod moving;
mod part;
mod restore;
mod takeover;
#[cfg(test)]
mod tests;
mod unused;

pub use asks::{
    AddressedAsk, Ask, Asker, IntakeRequest, WantedEvents, ask_intake, fetch, reply_to,
};
pub use frames::{FrameBuilder, FrameRecords};
pub use moving::{InitialState, move_out};
pub use part::{LOST_EVENTS, PartitionEngine, SnapshotCursor};
pub use restore::{catch_up, load, within_a_load};
pub use takeover::{read_trace, write_trace};
