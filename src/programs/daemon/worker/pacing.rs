//! Decides when the engine works on its backlog, and when messages have to wait for that. Pure.

use angd_core::engine::Engine;
use angd_core::time::{MILLISECOND, MINUTE, Micros, SECOND};

/// How long the engine works before messages, queries and the disk have their turn.
pub const TURN: Micros = 10 * MILLISECOND;
/// While messages keep coming, the backlog has a turn only this often. So one that is behind a burst of them is soon reached.
const BUSY_INTERVAL: Micros = 5 * TURN;
/// No message is taken while the waiting events take this much: a reading from each of 100,000 devices fits.
const MAX_BACKLOG_BYTES: usize = 16 << 20;
/// After being behind for this long it catches up first, even if the broker cannot keep up. Checkpoints wait for that.
const PATIENCE: Micros = 5 * MINUTE;
/// The same while a command waits. Most bursts are over sooner.
const COMMAND_PATIENCE: Micros = 15 * SECOND;

/// Its times are uptimes.
#[derive(Default)]
pub struct Pacing {
    behind_since: Option<Micros>,
    last_turn: Micros,
    /// The messages that have come, and that the status does not count yet.
    uncounted: u64,
}

impl Pacing {
    /// To be called after the engine has worked.
    pub fn follow(&mut self, engine: &Engine, now: Micros) {
        self.behind_since = engine.is_behind().then(|| self.behind_since.unwrap_or(now));
    }

    fn is_behind_for(&self, duration: Micros, now: Micros) -> bool {
        self.behind_since
            .is_some_and(|since| now - since > duration)
    }

    pub fn is_overdue(&self, now: Micros) -> bool {
        self.is_behind_for(PATIENCE, now)
    }

    /// Whether new messages are to wait until the engine has caught up, as a reload or a command must.
    pub fn holds_messages(&self, engine: &Engine, has_command: bool, now: Micros) -> bool {
        engine.backlog_bytes() >= MAX_BACKLOG_BYTES
            || has_command && self.is_behind_for(COMMAND_PATIENCE, now)
    }

    /// Whether the backlog has a turn now.
    pub fn take_turn(&mut self, are_messages_waiting: bool, now: Micros) -> bool {
        let is_due = !are_messages_waiting || now - self.last_turn >= BUSY_INTERVAL;
        if is_due {
            self.last_turn = now;
        }
        is_due
    }

    pub fn received(&mut self, messages: usize) {
        self.uncounted += messages as u64;
    }

    /// How many more messages the status may count. It counts none before all models have finished it, so a count
    /// that stands still shows that the daemon is idle.
    pub fn take_finished(&mut self, engine: &Engine, last_event: u64) -> u64 {
        let unfinished = engine
            .first_unfinished()
            .map_or(0, |first| last_event + 1 - first);
        let finished = self.uncounted.saturating_sub(unfinished);
        self.uncounted -= finished;
        finished
    }
}
