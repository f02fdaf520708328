//! Tells when a source has been silent for too long.

use crate::time::{DAY, HOUR, Micros};

/// The values that are needed before a silence can be judged.
const ENOUGH: u8 = 12;
/// The longest gap is remembered for one to two of these.
const SPELL: Micros = 28 * DAY;
/// In its first week, a silence of a night or a weekend that ends by itself is a habit.
const YOUTH: Micros = 7 * DAY;
const HABIT: std::ops::Range<Micros> = 2 * HOUR..3 * DAY;

#[derive(Clone, Debug, Default)]
pub struct Silence {
    values: u8,
    first: Micros,
    /// The time of the latest value, and that from which its silence counts.
    pub heard: Micros,
    from: Micros,
    /// How long it may be silent.
    pub limit: Micros,
    /// The longest gap in this spell and in the one before.
    gaps: [Micros; 2],
    /// Whether it has been found silent, and whether that has been accepted.
    pub is_found: bool,
    pub is_accepted: bool,
}
crate::mirror!(Silence {
    values,
    first,
    heard,
    from,
    limit,
    gaps,
    is_found,
    is_accepted
});

impl Silence {
    /// Takes a value, which goes `stale` after a time that is either given or follows from its cadence.
    ///
    /// Returns how much of the time since the last value came before angd was `listening`, as after an
    /// outage or a jump of a clock. After a jump back, that is negative.
    pub fn hear(
        &mut self,
        time: Micros,
        listening: Micros,
        stale: Result<Micros, Micros>,
    ) -> Micros {
        if self.values == 0 {
            (self.first, self.heard, self.from) = (time, time, time);
        }
        if time.div_euclid(SPELL) != self.heard.div_euclid(SPELL) {
            self.gaps = [0, self.gaps[0]];
        }
        let gap = time - self.from;
        let unknown = self.from.max(listening).min(time) - self.heard;
        self.first += unknown.min(0);
        if !self.is_found || HABIT.contains(&gap) && self.heard - self.first < YOUTH {
            self.gaps[0] = self.gaps[0].max(gap);
        }
        self.limit = stale
            .unwrap_or_else(|stale| (stale + stale / 2).max(2 * self.gaps[0].max(self.gaps[1])));
        (self.values, self.heard, self.from) = (self.values.saturating_add(1), time, time);
        (self.is_found, self.is_accepted) = (false, false);
        unknown
    }

    /// The clock has been set back to `time`.
    pub fn rewind(&mut self, time: Micros) {
        self.from = self.from.min(time);
    }

    /// It is known to be silent from `now` on.
    pub fn cut_short(&mut self, now: Micros) {
        self.limit = self.limit.min((now - self.from).max(0));
    }

    /// Time before angd was `listening` is not the source's silence. Once that has been found, this
    /// matters only when its `patience` would be over by `now`.
    pub fn listen(&mut self, listening: Micros, now: Micros, patience: Option<Micros>) {
        if !self.is_found || self.due(patience).is_some_and(|due| due <= now) {
            self.from = self.from.max(listening);
        }
    }

    /// When it is found silent, or if it is, when that has lasted for `patience`.
    pub fn due(&self, patience: Option<Micros>) -> Option<Micros> {
        let wait = self.limit + if self.is_found { patience? } else { 0 };
        (self.values >= ENOUGH && !self.is_accepted).then(|| self.from.saturating_add(wait))
    }
}
