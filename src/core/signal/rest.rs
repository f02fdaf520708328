//! Tells a sensor that rests at the same hours each day, like an inverter, from one that has failed.

use super::cadence::Cadence;
use crate::time::{DAY, HOUR, Micros};

/// The shortest silence that counts as a daily rest.
const MIN_REST: Micros = 2 * HOUR;
/// How far a rest's start and end may be from those of the day before.
const LEEWAY: Micros = 5 * HOUR / 2;
/// The rests in a row that make a daily habit.
const HABIT_DAYS: u8 = 2;
/// A habit is forgotten after this long without a rest.
const HABIT_EXPIRY: Micros = 4 * DAY;
/// A signal fades out if it is under this share of its peak on both sides of a rest.
const FADED_SHARE: f64 = 0.4;

#[derive(Clone, Debug, Default)]
pub struct Rest {
    /// The latest value with its time, and the range since the last silence.
    latest: Option<(Micros, f64)>,
    range: [f64; 2],
    /// From when to when that was, and how many like it have come in a row.
    silence: Option<(Micros, Micros)>,
    days: u8,
    /// Whether the signal faded out for it. Then it is zero while it rests, and else it is unknown.
    fades: bool,
    /// Should no value come by the first time, it rests until the second.
    planned: Option<(Micros, Micros)>,
}
crate::mirror!(Rest {
    latest,
    range,
    silence,
    days,
    fades,
    planned
});

/// How much later in the day `time` is than `earlier`, from half a day before to half a day after.
fn later_in_day(time: Micros, earlier: Micros) -> Micros {
    (time - earlier + DAY / 2).rem_euclid(DAY) - DAY / 2
}

impl Rest {
    /// Takes a value. angd has been listening since `listening`. Returns until when a rest that
    /// follows it would last.
    pub fn report(
        &mut self,
        (time, value): (Micros, f64),
        cadence: &Cadence,
        listening: Micros,
    ) -> Option<Micros> {
        let earlier = self.latest.filter(|(before, _)| *before <= time);
        if earlier.is_none() {
            self.range = [value; 2];
        }
        let (before, old) = earlier.unwrap_or((time, value));
        self.latest = Some((time, value));
        let silent = (MIN_REST.max(cadence.missed_reports())..DAY).contains(&(time - before));
        if silent && !(before..=time).contains(&listening) {
            let near = |time, earlier| later_in_day(time, earlier).abs() <= LEEWAY;
            let again = self
                .silence
                .is_some_and(|(from, to)| near(before, from) && near(time, to));
            // One odd silence, such as a dropout at noon, does not end a habit.
            if again || self.days < HABIT_DAYS {
                let days = if again { self.days } else { 0 };
                self.days = days.min(HABIT_DAYS) + 1;
                self.silence = Some((before, time));
                let [low, high] = std::mem::replace(&mut self.range, [value; 2]);
                let is_faded = old.max(value) <= FADED_SHARE * high;
                self.fades = low >= 0.0 && (is_faded || again && self.fades);
            } else {
                self.days -= 1;
            }
        }
        self.range = [self.range[0].min(value), self.range[1].max(value)];
        let habit = self
            .silence
            .filter(|(_, to)| self.days >= HABIT_DAYS && time - to < HABIT_EXPIRY);
        self.planned = habit.and_then(|(from, to)| {
            let late = later_in_day(time, from);
            let until = time - late + to - from + LEEWAY;
            (late.abs() <= LEEWAY).then_some((time + cadence.missed_reports(), until))
        });
        self.planned.map(|(_, until)| until)
    }

    pub fn covers(&self, time: Micros) -> bool {
        let from = self.latest.map_or(Micros::MAX, |(from, _)| from);
        self.planned
            .is_some_and(|(_, until)| (from..=until).contains(&time))
    }

    /// If it has faded out by `now`: the time of its last value, and until when it is zero.
    pub fn faded(&self, now: Micros) -> Option<(Micros, Micros)> {
        let (_, until) = self.planned.filter(|(sure, _)| self.fades && now > *sure)?;
        self.latest.map(|(time, _)| (time, until))
    }
}
