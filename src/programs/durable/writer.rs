//! Decides what goes to the store when: records, syncs, rounds of checkpoints and deletions.

use std::io;
use std::time::{Duration, Instant};

use angd_core::time::{MILLISECOND, Micros};

use super::journal::{Journal, RETRY, Ticket};
use super::record::{write_admitted, write_fleet_update};
use super::recovery::Recovered;
use super::rounds::Rounds;
use super::state::EngineState;
use super::unused::Unused;
use crate::store::{Status, Store};

/// How much state is copied between two runs of events: about a tenth of a millisecond's worth.
const STEP_BYTES: usize = 128 << 10;
const STEP_PAUSE: Micros = 2 * MILLISECOND;
/// How far a round may run ahead of the store.
pub const PENDING_BYTES: usize = 8 << 20;

pub struct Writer {
    pub store: Box<dyn Store>,
    pub journal: Journal,
    pub rounds: Rounds,
    pub unused: Unused,
    /// The latest time that it was told.
    pub now: Micros,
    /// The store's, as it was last seen.
    status: Status,
    /// The last sync that can be trusted. After one has failed, only a round makes good.
    synced: Ticket,
    in_doubt: bool,
}

impl Writer {
    pub fn new(mut store: Box<dyn Store>, recovered: &Recovered) -> io::Result<Self> {
        let mut journal = Journal::resume(recovered.open_segment.unwrap_or(0));
        if recovered.open_segment.is_none() {
            journal.begin_segment(&mut *store, &recovered.state.context);
        }
        let mut rounds = Rounds::default();
        rounds.journal_bytes = recovered.journal_bytes;
        Ok(Self {
            unused: Unused::read(&*store)?,
            store,
            journal,
            rounds,
            now: 0,
            status: Status::default(),
            synced: 0,
            in_doubt: false,
        })
    }

    /// Adds the record that `write` makes to the journal.
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.rounds.journal_bytes += self.journal.append(&mut *self.store, write);
    }

    /// To be called after each run, so that no checkpoint is ahead of a decision that the journal lacks.
    pub fn append_decisions(&mut self, state: &mut EngineState) {
        self.rounds.journal_bytes += std::mem::take(&mut state.extra_work);
        for admitted in state.admitted.drain(..) {
            self.append(|bytes| write_admitted(admitted, bytes));
        }
        for update in state.fleet_updates.drain(..) {
            self.append(|bytes| write_fleet_update(&update, bytes));
        }
    }

    pub fn commit(&mut self, now: Micros) -> bool {
        self.now = now;
        self.journal.commit(&mut *self.store, now)
    }

    /// Starts to make all that is recorded outlive a power cut.
    pub fn sync(&mut self) {
        self.commit(self.now);
        self.journal.sync(&mut *self.store);
    }

    /// The last sync that is over and can be trusted.
    pub fn synced(&self) -> Ticket {
        self.synced
    }

    /// Whether the journal has everything, and no sync has failed.
    pub fn is_sound(&self) -> bool {
        self.journal.is_committed() && !self.in_doubt
    }

    pub fn problem(&self) -> Option<String> {
        (self.journal.problem()).or_else(|| self.status.problem.clone())
    }

    /// Sees how far the store has come, and gives it more.
    fn advance(&mut self, EngineState { pending, .. }: &mut EngineState) {
        let status = self.store.status();
        if status.failed_syncs > self.status.failed_syncs {
            (self.in_doubt, self.rounds.urgent) = (true, true);
        }
        pending.advance(&mut *self.store, &mut self.journal, &status);
        self.in_doubt &= self.rounds.urgent || self.rounds.is_under_way() || !pending.is_empty();
        if !self.in_doubt {
            self.synced = status.syncs;
        }
        self.status = status;
    }

    /// Returns when it should next be called.
    pub fn maintain(&mut self, state: &mut EngineState, now: Micros) -> Micros {
        let due = match self.commit(now) {
            true => self.step(state, now),
            false => now + RETRY,
        };
        self.advance(state);
        let sync_due = self.journal.sync_due().filter(|&due| due > now);
        sync_due.map_or(due, |sync_due| sync_due.min(due))
    }

    fn step(&mut self, state: &mut EngineState, now: Micros) -> Micros {
        if self.journal.wants_new_segment() {
            (self.journal).begin_segment(&mut *self.store, &state.context);
            self.sync();
            return now;
        }
        if self.journal.sync_due().is_some_and(|due| due <= now) {
            self.sync();
        }
        if self.unused.is_due(now) {
            self.unused.count(now, &mut state.pending);
        }
        if self.status.problem.is_some() && !state.pending.is_empty() {
            return now + RETRY;
        }
        if self.rounds.is_under_way() || state.pending.is_backed_up() {
            if state.pending.bytes() < PENDING_BYTES {
                self.rounds.step(state, STEP_BYTES);
            }
            return now + STEP_PAUSE;
        }
        let due = self.rounds.due(now);
        if due <= now && state.engine.is_behind() {
            return now + RETRY;
        }
        if due <= now {
            (self.rounds).begin(state, &mut *self.store, &mut self.journal, now);
        }
        due.max(now)
    }

    /// Returns whether the store has done all that it was given.
    pub fn flush(&mut self, state: &mut EngineState, patience: Duration) -> bool {
        let started = Instant::now();
        loop {
            self.commit(self.now);
            self.advance(state);
            let synced = self.status.syncs == self.journal.last_asked();
            let done = synced && state.pending.is_empty();
            // No change is handed over while the journal cannot be written.
            let stuck = synced && !self.journal.is_committed();
            match patience.checked_sub(started.elapsed()) {
                Some(left) if !done && !stuck => self.store.wait(left),
                _ => return done,
            }
        }
    }

    /// Syncs the journal, and waits for that alone.
    pub fn sync_and_wait(&mut self, state: &mut EngineState, patience: Duration) {
        let started = Instant::now();
        self.journal.commit_at_once(&mut *self.store, self.now);
        self.sync();
        self.advance(state);
        while self.status.syncs < self.journal.last_asked() && started.elapsed() < patience {
            self.store.wait(Duration::from_millis(5));
            self.advance(state);
        }
    }

    /// Returns whether all that had changed is stored.
    pub fn checkpoint_all(&mut self, state: &mut EngineState, patience: Duration) -> bool {
        /// Time for a few more attempts at a change that has failed.
        const LAST_CHANCE: Duration = Duration::from_secs(2);
        let started = Instant::now();
        state.pending.pins.clear();
        if state.engine.is_behind() {
            return false;
        }
        if self.journal.commit_at_once(&mut *self.store, self.now) {
            self.unused.count(self.now, &mut state.pending);
            (self.rounds).begin(state, &mut *self.store, &mut self.journal, self.now);
            self.sync();
        }
        while self.journal.is_committed() && started.elapsed() < patience {
            (state.progress)();
            if self.rounds.is_under_way() && state.pending.bytes() < 2 * PENDING_BYTES {
                self.rounds.step(state, PENDING_BYTES);
                self.advance(state);
            } else if self.flush(state, Duration::from_millis(20)) {
                if !self.rounds.is_under_way() {
                    return true;
                }
            } else if self.status.problem.is_some() && !self.flush(state, LAST_CHANCE) {
                break;
            }
        }
        false
    }
}
