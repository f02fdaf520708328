//! The engine made durable: a journal of its events, and checkpoints of its state.
//!
//! A run of events is recorded, committed to the journal, and only then applied. A message is
//! acknowledged once the journal is synced. A start loads the checkpoints and replays the journal.
//! All of it goes through a [`Store`](crate::store::Store), and time is an argument, so that a
//! year's writes and hundreds of power cuts fit in a test.

mod checkpoint;
mod commands;
mod deliveries;
mod edits;
mod engine;
mod events;
mod journal;
mod loader;
mod pending_changes;

pub mod crash_guard;
mod receipts;
mod record;
mod recovery;
mod rounds;
mod state;
mod unused;
mod upgrade;
mod window;
mod writer;

pub use checkpoint::{
    decode as decode_checkpoint, encode as encode_checkpoint, save as save_checkpoint,
};
pub use deliveries::REMEMBERED;
pub use engine::{CLIENT_ID_NOTE, Durable};
pub use events::{ArrivedMessage, PendingEvents, Recorder};
pub use journal::{SYNC_INTERVAL, Ticket};
pub use loader::ProgressCallback;

pub use receipts::Receipts;
pub use record::{
    JournalEntry, JournalRecord, ReplayContext, Subscriptions, write_fleet_update, write_seq_check,
};
pub use recovery::Interrupted;
pub use rounds::{ROUND_INTERVAL, ROUND_JOURNAL_BYTES};
pub use state::WantsPause;
pub use unused::KEPT_FOR;
