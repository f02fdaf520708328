//! A fleet's usual day, which a new instance leans on until it has days of its own.

use bincode::{Decode, Encode};

use crate::model::fleet_link::{FleetLink, median};
use crate::model::prediction::Point;
use crate::signal::History;
use crate::time::{DAY, HOUR, MINUTE, Micros};

/// How much of each instance's latest history the fleet's day is made from.
const DAYS: Micros = 14 * DAY;
/// The shortest slot of the day.
const SLOT: Micros = 15 * MINUTE;
/// How long a new instance uses the fleet's day.
const YOUTH: Micros = 3 * DAY;
/// The fleet's share at a time of day that the instance has never seen.
const UNSEEN: f64 = 0.8;
/// The instance's age at which the fleet's share at other times has fallen to about a half.
const HALF: Micros = 8 * HOUR;
/// The fleet's own level counts for as much as two hours of the instance's values.
const BELIEF: Micros = 2 * HOUR;
/// The fleet's day gets no share in an instance that misses it by 2.5 times the fleet's usual error.
const UNLIKE: f64 = 2.5;

#[derive(Clone, Debug, Encode, Decode)]
pub struct FleetDay {
    step: Micros,
    /// For each slot of the day in UTC, the median of the instances' means.
    slots: Vec<f64>,
    /// The mean distance of a value from its slot's median, in the median instance.
    error: f64,
}
crate::stored::sections!(FleetDay: "fleet's day" 1);

fn slot(time: Micros, slots: usize) -> usize {
    ((time - 1).rem_euclid(DAY) * slots as Micros / DAY) as usize
}

fn latest(history: &History) -> impl Iterator<Item = (Micros, f64)> {
    let from = history.latest().unwrap_or(0) - DAYS;
    history
        .labels()
        .rev()
        .map(|(_, time, value)| (time, value))
        .take_while(move |(time, _)| *time > from)
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

impl FleetDay {
    /// `None` until some of them have seen a day, and between them every time of it.
    pub fn of<'a>(histories: impl Iterator<Item = &'a History>, step: Micros) -> Option<Self> {
        let histories: Vec<_> = histories
            .filter(|history| !is_younger(history, DAY))
            .collect();
        let count = (DAY / step.max(SLOT)) as usize;
        let day = |history: &&History| {
            let mut sums = vec![[0.0; 2]; count];
            for (time, value) in latest(history) {
                let [sum, count] = &mut sums[slot(time, count)];
                (*sum, *count) = (*sum + value, *count + 1.0);
            }
            sums
        };
        let days: Vec<_> = histories.iter().map(day).collect();
        let slots =
            (0..count).map(|slot| median(days.iter().map(|day| day[slot][0] / day[slot][1])));
        let mut own = Self {
            step,
            slots: slots.collect::<Option<_>>()?,
            error: 0.0,
        };
        let error = |history: &&History| {
            mean(latest(history).map(|(time, value)| (value - own.at(time)).abs()))
        };
        own.error = median(histories.iter().map(error))?;
        Some(own)
    }

    /// The step of the forecasts that it is for; `None` if the stored slots are invalid.
    pub fn step(&self) -> Option<Micros> {
        (!self.slots.is_empty()).then_some(self.step)
    }

    fn at(&self, time: Micros) -> f64 {
        self.slots[slot(time, self.slots.len())]
    }

    /// Takes an instance's value for the step that has ended.
    pub fn compare(&self, fleet_link: &mut FleetLink, (end, step): (Micros, Micros), value: f64) {
        fleet_link.note(value - self.at(end), self.error, (2 * DAY / step) as f64);
    }

    /// Moves a young instance's forecasts for these times towards the fleet's day, at its own level, as
    /// far as its values so far have kept to that.
    pub fn lend(
        &self,
        history: &History,
        times: impl Iterator<Item = Micros>,
        points: &mut [Point],
    ) {
        // The first test spares a long history the merging.
        let mut both = history.frozen().into_iter().chain([history]);
        let history = both
            .all(|one| is_younger(one, YOUTH))
            .then(|| history.seen());
        let Some(history) = history.as_deref().filter(|seen| is_younger(seen, YOUTH)) else {
            return;
        };
        let seen: Vec<[f64; 2]> = latest(history)
            .map(|(time, value)| [value, self.at(time)])
            .collect();
        let Some(([gain, offset], misfit)) = self.fit(&seen) else {
            return;
        };
        let age = seen.len() as Micros * self.step;
        let now = history.latest().unwrap_or(0);
        let likeness = (2.0
            - 2.0 * misfit / (UNLIKE * self.error * gain.min(1.0)).max(f64::MIN_POSITIVE))
        .clamp(0.0, 1.0);
        let known = HALF as f64 / (HALF + age) as f64 * (1.0 - age as f64 / YOUTH as f64).max(0.0);
        for (point, time) in points.iter_mut().zip(times) {
            // Soon after now, the instance's own latest value says more.
            let far = 1.0 - (-(time - now) as f64 / (2 * HOUR) as f64).exp();
            let is_unseen = (now - time).rem_euclid(DAY) >= age;
            let share = likeness * far * if is_unseen { UNSEEN } else { known };
            let value = point.value + share * (gain * self.at(time) + offset - point.value);
            // The interval takes in both what it would have said alone, and the new value.
            let around = |[lower, upper]: [f64; 2]| {
                let shift = value - point.value;
                [lower + shift.min(0.0), upper + shift.max(0.0)]
            };
            *point = Point {
                value,
                bounds: point.bounds.map(around),
            };
        }
    }

    /// The gain or the offset that takes the fleet's values to the instance's, whichever has done better; and
    /// its mean error on each value before it had seen that. `seen` has the latest first.
    fn fit(&self, seen: &[[f64; 2]]) -> Option<([f64; 2], f64)> {
        let belief = BELIEF as f64 / self.step as f64 * mean(self.slots.iter().copied());
        let (mut lines, mut sums) = ([([1.0, 0.0], 0.0); 2], [0.0; 2]);
        for (count, [own, fleet]) in (1..).zip(seen.iter().rev()) {
            sums = [sums[0] + own, sums[1] + fleet];
            let next = [
                [(sums[0] + belief) / (sums[1] + belief), 0.0],
                [1.0, (sums[0] - sums[1]) / f64::from(count)],
            ];
            for (([gain, offset], misfit), next) in lines.iter_mut().zip(next) {
                *misfit += (own - *gain * fleet - *offset).abs() / seen.len() as f64;
                [*gain, *offset] = next;
            }
        }
        let scales = self.slots.iter().all(|value| *value >= 0.0) && lines[0].0[0] > 0.0;
        let lines = lines.into_iter().skip(usize::from(!scales));
        lines
            .filter(|([gain, _], misfit)| (gain + misfit).is_finite() && !seen.is_empty())
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn is_younger(history: &History, age: Micros) -> bool {
    let rows = history.rows();
    rows.start == 0
        && history
            .latest()
            .is_none_or(|latest| latest - history.time(0) < age)
}
