//! The time that events are given. It is the system clock's, unless that is plainly wrong.
//!
//! A machine without a battery boots at 1970, or at about the time when it went down, and its clock is set
//! some time later. The caller passes both the system time and the uptime, and a jump shows as a change in
//! their difference.

use crate::signal::{SLEW, TOLERANCE, is_unset};
use crate::time::{HOUR, Micros};

/// How long a system clock that starts behind the journal is given to be set. After that, it is
/// taken to be right, and the journal to have been ahead.
const PATIENCE: Micros = HOUR;

#[derive(Debug)]
pub struct GatewayClock {
    /// The time at an uptime of zero, by this clock and by the system's.
    start: Micros,
    system_start: Micros,
    /// The uptime until which it waits for the system clock to be set.
    waits_until: Micros,
    /// How far it has jumped since `take_jump`.
    jump: Micros,
}

impl GatewayClock {
    pub fn new(system: Micros, uptime: Micros) -> Self {
        Self {
            start: system - uptime,
            system_start: system - uptime,
            waits_until: 0,
            jump: 0,
        }
    }

    /// Takes over a journal, and goes on from its `last_event` if the system clock is behind that.
    /// Returns whether it is.
    pub fn resume(&mut self, last_event: Micros, system: Micros, uptime: Micros) -> bool {
        *self = Self::new(system, uptime);
        let is_behind = last_event.saturating_sub(system) > TOLERANCE;
        if is_behind {
            (self.start, self.waits_until) = (last_event - uptime, uptime + PATIENCE);
        }
        is_behind
    }

    pub fn read(&mut self, system: Micros, uptime: Micros) -> Micros {
        let before = std::mem::replace(&mut self.system_start, system - uptime);
        if (self.system_start - before).abs() > SLEW {
            self.waits_until = 0;
        }
        if uptime >= self.waits_until && !is_unset(system, self.start + uptime) {
            let change = self.system_start - self.start;
            self.start = self.system_start;
            self.jump += if change.abs() > SLEW { change } else { 0 };
        }
        self.start + uptime
    }

    /// A jump must go into the journal before any event with a time from after it.
    pub fn take_jump(&mut self) -> Option<Micros> {
        Some(std::mem::take(&mut self.jump)).filter(|jump| *jump != 0)
    }
}
