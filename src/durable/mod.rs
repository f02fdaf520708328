//! The engine made durable: a journal of its events, and checkpoints of its state.
//!
//! A run of events is recorded, committed to the journal, and only then applied. A message is
//! acknowledged once the journal is synced. A start loads the checkpoints and replays the journal.
//! All of it goes through a [`Store`](crate::store::Store), and time is an argument, so that a
//! year's writes and hundreds of power cuts fit in a test.

mod backlog;
mod checkpoint;
mod commands;
mod deliveries;
mod edits;
mod engine;
mod events;
mod journal;
mod loader;

mod receipts;
mod record;
mod recovery;
mod rounds;
mod state;
pub mod suspects;
mod unused;
mod upgrade;
mod window;
mod writer;

pub use checkpoint::{
    decode as decode_checkpoint, encode as encode_checkpoint, save as save_checkpoint,
};
pub use deliveries::REMEMBERED;
pub use engine::{CLIENT_ID_NOTE, Durable};
pub use events::{Arrival, PendingEvents};
pub use journal::{SYNC_INTERVAL, Ticket};
pub use loader::Progress;

pub use receipts::Receipts;
pub use record::{Context, Entry, Record, Subscriptions, write_seq_check, write_taught};
pub use recovery::Interrupted;
pub use rounds::{ROUND_INTERVAL, ROUND_JOURNAL_BYTES};
pub use unused::KEPT_FOR;
