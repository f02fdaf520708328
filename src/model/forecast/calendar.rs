//! Yesterday, the usual day and the usual week of a forecast's target, in local time.

use std::f64::consts::TAU;

use crate::time::{DAY, HOUR, MINUTE, Micros};

/// How much its latest visit makes up of yesterday's change, the usual day's and the usual week's.
const CHANGE_RATES: [f32; 3] = [1.0, 0.15, 0.3];
/// The same for the usual day's level.
const LEVEL_RATE: f32 = 0.1;

/// A moving average for each slot of a day or a week.
#[derive(Clone, Debug)]
struct Cycle {
    means: Vec<f32>,
    visits: Vec<u8>,
}

crate::mirror!(Cycle { means, visits });

impl Cycle {
    fn new(slots: i64) -> Self {
        Self {
            means: vec![0.0; slots as usize],
            visits: vec![0; slots as usize],
        }
    }

    fn index(&self, slot: i64) -> usize {
        slot.rem_euclid(self.means.len() as i64) as usize
    }

    fn learn(&mut self, slot: i64, value: f64, rate: f32) {
        let at = self.index(slot);
        self.visits[at] = self.visits[at].saturating_add(1);
        self.means[at] +=
            rate.max(1.0 / f32::from(self.visits[at])) * (value as f32 - self.means[at]);
    }

    fn at(&self, slot: i64) -> Option<f64> {
        let at = self.index(slot);
        (self.visits[at] > 0).then(|| f64::from(self.means[at]))
    }

    /// The sum over the `count` slots after `slot`.
    fn after(&self, slot: i64, count: usize) -> f64 {
        let (before, after) = self.means.split_at(self.index(slot + 1));
        let slots = after.iter().chain(before).cycle().take(count);
        slots.map(|mean| f64::from(*mean)).sum()
    }
}

#[derive(Clone, Debug)]
pub struct Calendar {
    step: Micros,
    changes: [Cycle; 3],
    /// Kept as offsets from `origin`, so that a large level keeps its detail.
    levels: Cycle,
    origin: Option<f64>,
    /// The change over the last day: the sum of yesterday's slots.
    over_a_day: f64,
    /// The slot that is being filled, and the change in it so far.
    slot: i64,
    change: f64,
}

crate::mirror!(Calendar {
    step,
    changes,
    levels,
    origin,
    over_a_day,
    slot,
    change
});

/// Slots in a day: one for each step, but none under a minute.
fn slots(step: Micros) -> i64 {
    (DAY / step.max(MINUTE)).max(1)
}

impl Calendar {
    pub const FEATURES: [&str; 9] = [
        "change yesterday",
        "usual change",
        "usual change on this weekday",
        "change over a day",
        "usual level",
        "sine",
        "cosine",
        "sine of twice",
        "cosine of twice",
    ];

    pub fn new(step: Micros) -> Self {
        let day = slots(step);
        Self {
            step,
            changes: [day, day, 7 * day].map(Cycle::new),
            levels: Cycle::new(day),
            origin: None,
            over_a_day: 0.0,
            slot: 0,
            change: 0.0,
        }
    }

    /// Three days and a week of slots.
    pub fn bytes(step: Micros) -> usize {
        10 * slots(step) as usize * (size_of::<f32>() + size_of::<u8>())
    }

    pub fn fits(&self, step: Micros) -> bool {
        let mut cycles = self.changes.iter().chain([&self.levels]);
        self.step == step
            && cycles
                .all(|cycle| !cycle.means.is_empty() && cycle.means.len() == cycle.visits.len())
    }

    /// The slot that a time falls in, and the width of a slot.
    fn locate(&self, local: Micros) -> (i64, Micros) {
        let width = DAY / slots(self.step);
        ((local + width - 1).div_euclid(width), width)
    }

    pub fn push(&mut self, local: Micros, level: f64, change: f64) {
        let (slot, width) = self.locate(local);
        if slot != self.slot {
            (self.slot, self.change) = (slot, 0.0);
        }
        self.change += change;
        if local + self.step > slot * width {
            self.over_a_day -= self.changes[0].at(slot).unwrap_or(0.0);
            for (cycle, rate) in self.changes.iter_mut().zip(CHANGE_RATES) {
                cycle.learn(slot, self.change, rate);
            }
            self.over_a_day += self.changes[0].at(slot).unwrap_or(0.0);
            let origin = *self.origin.get_or_insert(level);
            self.levels.learn(slot, level - origin, LEVEL_RATE);
        }
    }

    /// Learns the time between the middles of two hours from their means. The second ends at `local`.
    pub fn recall(&mut self, local: Micros, [before, mean]: [f64; 2]) {
        let (last, width) = self.locate(local - HOUR / 2);
        let change = (mean - before) * width as f64 / HOUR as f64;
        for slot in self.locate(local - 3 * HOUR / 2).0 + 1..=last {
            self.push(
                slot * width,
                mean - change * ((last - slot) as f64 + 0.5),
                change,
            );
        }
    }

    /// For a forecast `lead` steps ahead of a target that is now at `level`.
    pub fn features(&self, local: Micros, lead: usize, level: f64, x: &mut Vec<f64>) {
        let (slot, width) = self.locate(local);
        let slots = ((lead as i64 * self.step + width / 2) / width).clamp(1, 10_000);
        x.extend(
            self.changes
                .iter()
                .map(|cycle| cycle.after(slot, slots as usize)),
        );
        x.push(self.over_a_day);
        let usual = self.levels.at(slot + slots).zip(self.origin);
        x.push(usual.map_or(0.0, |(offset, origin)| origin + offset - level));
        // A step of a day or more has no time of day, but has a day of the week.
        let period = if self.step < DAY { DAY } else { 7 * DAY };
        let (sin, cos) = (TAU * local.rem_euclid(period) as f64 / period as f64).sin_cos();
        x.extend([sin, cos, 2.0 * sin * cos, cos * cos - sin * sin]);
    }
}
