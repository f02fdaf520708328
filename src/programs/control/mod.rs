//! An operator's commands, for a daemon that runs or one that is stopped.
//!
//! Either way the same function judges a request, and turns it into an event for the journal.

mod alarm_command;
mod backup;
mod channel;
mod judge;
mod keys;
#[cfg(feature = "cluster")]
mod remote;
mod socket;
mod table;
mod wire;

pub use alarm_command::{alarm_command, read_alarm_command, shelving};
pub use backup::{abandon_backup, backup, backup_of, hold};
pub use channel::CommandChannel;
pub use judge::judge;
pub use keys::{key_of, names};
pub use socket::{Socket, SocketCall};
pub use table::write_csv;
pub use wire::{Reply, Request};
