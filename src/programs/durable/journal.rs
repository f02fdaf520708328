//! Writes the journal, and knows how much of it is committed and how much is synced.

use angd_core::time::{Micros, SECOND};

use super::record::ReplayContext;
use crate::store::Store;

/// The longest that a record waits for its sync.
pub const SYNC_INTERVAL: Micros = 5 * SECOND;
/// How soon a failing disk is tried again.
pub const RETRY: Micros = SECOND;
/// How much of the journal may wait in memory for a failing disk.
const UNCOMMITTED_BYTES: u64 = 32 << 20;
/// A replay holds one segment in memory.
const SEGMENT_BYTES: u64 = 4 << 20;
/// What a store adds to each record.
pub const FRAME_BYTES: u64 = 8;

/// The number of a sync, counted from the start. It covers all that was recorded before it.
pub type Ticket = u64;

pub struct Journal {
    /// Room for one record.
    record: Vec<u8>,
    segment_bytes: u64,
    /// `None` when all is committed.
    uncommitted_bytes: Option<u64>,
    /// Why the last commit failed, and when.
    failure: Option<(String, Micros)>,
    /// The last sync that was asked for, and when the first record since then was committed.
    asked: Ticket,
    unsynced_since: Option<Micros>,
}

impl Journal {
    /// Goes on with the store's last segment, which is `segment_bytes` long. The process that wrote it may
    /// have been killed before it synced, so those bytes count as not yet committed.
    pub fn resume(segment_bytes: u64) -> Self {
        Self {
            record: Vec::new(),
            segment_bytes,
            uncommitted_bytes: Some(0),
            failure: None,
            asked: 0,
            unsynced_since: None,
        }
    }

    /// Returns the segment's number. All before it must be committed.
    pub fn begin_segment(&mut self, store: &mut dyn Store, context: &ReplayContext) -> u64 {
        let number = store.begin_segment();
        self.segment_bytes = 0;
        self.append(store, |bytes| context.write(bytes));
        number
    }

    pub fn wants_new_segment(&self) -> bool {
        self.segment_bytes >= SEGMENT_BYTES
    }

    /// Adds the record that `write` makes, and returns the bytes that it takes.
    pub fn append(&mut self, store: &mut dyn Store, write: impl FnOnce(&mut Vec<u8>)) -> u64 {
        /// Room for a context; what one huge message took is given back.
        const KEPT_CAPACITY: usize = 256 << 10;
        write(&mut self.record);
        store.append(&self.record);
        let bytes = self.record.len() as u64 + FRAME_BYTES;
        self.record.clear();
        self.record.shrink_to(KEPT_CAPACITY);
        self.segment_bytes += bytes;
        *self.uncommitted_bytes.get_or_insert(0) += bytes;
        bytes
    }

    /// Returns whether the store has every record.
    pub fn commit(&mut self, store: &mut dyn Store, now: Micros) -> bool {
        let resting = |(_, when): &(_, Micros)| now < when + RETRY;
        if self.is_committed() || self.failure.as_ref().is_some_and(resting) {
            return self.is_committed();
        }
        let outcome = store.commit();
        self.failure = (outcome.err()).map(|e| (format!("cannot write the journal: {e}"), now));
        if self.failure.is_none() {
            self.uncommitted_bytes = None;
            self.unsynced_since.get_or_insert(now);
        }
        self.is_committed()
    }

    /// As `commit`, without the rest after a failure.
    pub fn commit_at_once(&mut self, store: &mut dyn Store, now: Micros) -> bool {
        self.failure = None;
        self.commit(store, now)
    }

    pub fn is_committed(&self) -> bool {
        self.uncommitted_bytes.is_none()
    }

    /// The sync that covers all that is recorded so far.
    pub fn ticket(&self) -> Ticket {
        self.asked + u64::from(self.unsynced_since.is_some() || !self.is_committed())
    }

    /// Asks for that sync, unless it is under way or the records cannot be committed.
    pub fn sync(&mut self, store: &mut dyn Store) {
        if self.is_committed() && self.unsynced_since.take().is_some() {
            store.sync();
            self.asked += 1;
        }
    }

    pub fn last_asked(&self) -> Ticket {
        self.asked
    }

    pub fn sync_due(&self) -> Option<Micros> {
        self.unsynced_since.map(|since| since + SYNC_INTERVAL)
    }

    pub fn is_full(&self) -> bool {
        self.uncommitted_bytes > Some(UNCOMMITTED_BYTES)
    }

    pub fn problem(&self) -> Option<String> {
        self.failure.as_ref().map(|(why, _)| why.clone())
    }
}
