//! How a cluster divides the work of one engine.
//!
//! The [`Router`] gets every message and has no instance. It finds the partitions that a message is for, counts
//! what is wrong with the message as a whole, and says when a fleet model is due. A [`Partition`] gets those
//! messages, and has the instances whose keys fall to it. Together they do what one engine does alone.

mod partition;
mod roster;
mod router;

pub use partition::{EVERYWHERE, PARTITIONS, Partition, PartitionSet, partition};
pub use roster::INTAKE;
pub use router::{Router, Routing};
