//! Rounds of checkpoints.
//!
//! A round starts a new segment, and then stores whatever had changed by then, a little at a time.
//! Once that is done a start replays only from that segment. The segments of the round before are
//! kept for one more, for the previous checkpoints.
//!
//! The journal holds what has changed in far fewer bytes than a checkpoint, whose learned weights all move within
//! days. So a round only has to keep a start's replay short, and a large state has fewer of them.

use angd_core::engine::StateId;
use angd_core::time::{DAY, HOUR, Micros};

use super::checkpoint;
use super::journal::Journal;
use super::state::EngineState;
use crate::store::{Change, Store};

pub const ROUND_INTERVAL: Micros = 6 * HOUR;
/// For a larger state than this the interval is longer in proportion, up to `LONGEST_INTERVAL`.
const SMALL_STATE_BYTES: u64 = 16 << 20;
const LONGEST_INTERVAL: Micros = 4 * DAY;
/// A round comes sooner once the journal is this long, and as long as the last round's checkpoints. Slices and steps
/// count as the bytes of messages that take as long, so that bounds a start's replay.
pub const ROUND_JOURNAL_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Rounds {
    /// Of the journal since the last round began, and of that round's checkpoints.
    pub journal_bytes: u64,
    pub state_bytes: u64,
    /// A round is due at once, even if nothing has changed.
    pub urgent: bool,
    last_begun: Option<Micros>,
    round: Option<CheckpointRound>,
}

struct CheckpointRound {
    segment: u64,
    /// Those that are still to be stored.
    instances: Vec<StateId>,
}

impl Rounds {
    pub fn is_under_way(&self) -> bool {
        self.round.is_some()
    }

    /// When the next round is to begin.
    pub fn due(&mut self, now: Micros) -> Micros {
        let last = *self.last_begun.get_or_insert(now);
        let long = self.journal_bytes >= ROUND_JOURNAL_BYTES.max(self.state_bytes);
        if long || self.urgent {
            return now;
        }
        let times = (self.state_bytes as f64 / SMALL_STATE_BYTES as f64).max(1.0);
        last + ((times * ROUND_INTERVAL as f64) as Micros).min(LONGEST_INTERVAL)
    }

    /// Takes the place of a round that is under way. The journal must be committed, and the engine not behind.
    pub fn begin(
        &mut self,
        state: &mut EngineState,
        store: &mut dyn Store,
        journal: &mut Journal,
        now: Micros,
    ) {
        self.last_begun = Some(now);
        let changed = state.engine.changed();
        if changed.is_empty() && self.journal_bytes == 0 && self.round.is_none() && !self.urgent {
            return;
        }
        let (instances, own): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|id| id.key.is_some());
        state.taken.retain(|taken| !own.contains(&taken.id));
        (state.taken).extend(own.iter().filter_map(|id| state.engine.checkpoint(id)));
        let segment = journal.begin_segment(store, &state.context);
        journal.commit(store, now);
        journal.sync(store);
        (self.journal_bytes, self.state_bytes, self.urgent) = (0, 0, false);
        self.round = Some(CheckpointRound { segment, instances });
    }

    /// Adds about `budget` bytes of checkpoints to the pending changes.
    pub fn step(&mut self, state: &mut EngineState, budget: usize) {
        let Some(round) = &mut self.round else {
            return;
        };
        let mut bytes = 0;
        while let Some(id) = round.instances.pop() {
            if let Some(checkpoint) = state.engine.checkpoint(&id) {
                bytes += checkpoint.body.len();
                self.state_bytes += checkpoint.body.len() as u64;
                state.pending.push(checkpoint::save(&checkpoint));
            }
            if bytes >= budget {
                return;
            }
        }
        for checkpoint in state.taken.drain(..) {
            state.pending.push(checkpoint::save(&checkpoint));
        }
        let before = round.segment;
        state.pending.push(Change::Retire { before });
        self.round = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_state_has_fewer_rounds_unless_its_replay_grows_long() {
        let due = |state_megabytes: u64, journal_megabytes: u64| {
            let (state_bytes, journal_bytes) = (state_megabytes << 20, journal_megabytes << 20);
            Rounds {
                state_bytes,
                journal_bytes,
                ..Rounds::default()
            }
            .due(0)
        };
        assert_eq!([due(1, 31), due(1, 32)], [6 * HOUR, 0]);
        assert_eq!([due(128, 127), due(128, 128)], [2 * DAY, 0]);
        assert_eq!(due(8000, 0), 4 * DAY);
    }
}
