//! Keeps bytes: a journal of records, checkpoints by name, and small notes.
//!
//! It does not know what any of them mean. [`Store`] is all that the rest of angd sees of it.

mod disk;
mod format;
mod interface;
mod memory;

pub use disk::Disk;
pub use format::{Newer, read_checkpoint, read_segment};
pub use interface::*;
pub use memory::Memory;
