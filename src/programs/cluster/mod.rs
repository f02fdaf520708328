//! A cluster's bytes in NATS: the journal, the snapshots, the roster, and calls between nodes.
//!
//! JetStream replicates and orders. All agreement is a write that it refuses unless the last one is the
//! one that the writer has seen.

mod buckets;
mod calls;
mod journal;
mod nats;
mod roster_store;
mod snapshots;
mod streams;
mod survey;
mod troubles;

pub use buckets::Key;
pub use calls::{Call, Calls, Recipient};
pub use journal::{Appender, Frame, Frames, Overtaken};
pub use nats::Nats;
pub use roster_store::RosterStore;
pub use snapshots::{SnapshotReader, SnapshotWriter};
pub use survey::StreamSurvey;
pub use troubles::NodeTask;

pub use angd_core::cluster::INTAKE;
pub use angd_core::stored::cluster::{Place, Roster, Snapshot, Successor};
