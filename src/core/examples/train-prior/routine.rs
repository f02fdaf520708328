//! What comes again every day and every week.

use std::f64::consts::TAU;

use crate::dice::{Dice, standardise};

/// A day's shape is a table of this many points.
const POINTS: usize = 288;

/// A curve over the day, with a mean of 0 and a standard deviation of 1.
pub struct Shape(Vec<f64>);

impl Shape {
    fn from(curve: impl Fn(f64) -> f64) -> Self {
        let mut points: Vec<f64> = (0..POINTS)
            .map(|at| curve(at as f64 / POINTS as f64))
            .collect();
        standardise(&mut points);
        Self(points)
    }

    /// Waves whose size falls with this power of their frequency.
    pub fn waves(dice: &mut Dice, fall: f64) -> Self {
        let waves = [1.0f64, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0].map(|k| {
            (
                k,
                dice.within(0.2, 1.0) / k.powf(fall),
                dice.random.uniform(),
            )
        });
        Self::from(|time| {
            waves
                .iter()
                .map(|(k, size, at)| size * (TAU * (k * time + at)).sin())
                .sum()
        })
    }

    pub fn any(dice: &mut Dice) -> Self {
        if dice.chance(0.5) {
            let fall = dice.within(0.6, 2.8);
            return Self::waves(dice, fall);
        }
        // Plateaus and peaks, each with its middle, its reach, its steepness and its height.
        let parts: Vec<[f64; 4]> = (0..1 + dice.random.below(4))
            .map(|part| {
                let reach = if part == 0 {
                    dice.within(0.03, 0.35)
                } else {
                    dice.size(0.01, 0.2)
                };
                let steep = dice.size(8.0, 100.0) * if dice.chance(0.15) { 20.0 } else { 1.0 };
                [dice.random.uniform(), reach, steep, dice.size(0.2, 1.0)]
            })
            .collect();
        Self::from(|time| {
            let height = |&[middle, reach, steep, height]: &[f64; 4]| {
                let off = ((time - middle + 1.5).fract() - 0.5).abs();
                height * (steep * (reach - off)).tanh()
            };
            parts.iter().map(height).sum()
        })
    }

    pub fn at(&self, time: f64) -> f64 {
        let point = (time + 1.0) * POINTS as f64;
        let [before, after] = [0, 1].map(|next| self.0[(point as usize + next) % POINTS]);
        before + (point - point as usize as f64) * (after - before)
    }

    pub fn least(&self) -> f64 {
        self.0.iter().copied().fold(0.0, f64::min)
    }
}

/// A shape for workdays and one for days off, which differ by up to `weekly`, and each weekday's own habits.
pub fn routine(dice: &mut Dice, weekly: f64) -> Vec<f64> {
    let (work, off) = (Shape::any(dice), Shape::any(dice));
    let kinds = if weekly > 0.0 {
        dice.pick(&[(1, 1.0), (7, 1.0)])
    } else {
        1
    };
    let others: Vec<Shape> = (0..kinds).map(|_| Shape::any(dice)).collect();
    // Most places rest on Saturday and Sunday.
    let first = dice.pick(&[
        (5, 14.0),
        (6, 2.0),
        (4, 1.0),
        (0, 0.5),
        (1, 0.5),
        (2, 0.5),
        (3, 0.5),
    ]);
    let count = if first == 6 { 1 } else { 2 };
    let damped = dice.random.uniform();
    let changed = dice.random.uniform();
    let later = dice.maybe(0.5, 0.02, 0.12);
    let level = dice.maybe(0.4, 0.1, 0.8) * dice.noise();
    let own = dice.maybe(0.8, 0.02, 0.5) * weekly;
    let weekdays: [[f64; 3]; 7] = std::array::from_fn(|day| {
        let rests = (day + 7 - first) % 7 < count;
        [
            if rests { dice.within(0.7, 1.0) } else { 0.0 },
            own * dice.noise(),
            own * dice.noise(),
        ]
    });
    let (holidays, jitter) = (dice.maybe(0.6, 0.01, 0.06), dice.maybe(0.3, 0.003, 0.04));
    let days: Vec<([f64; 3], f64)> = (0..dice.time(dice.len) as usize + 3)
        .map(|day| {
            let day = if dice.chance(holidays) {
                first
            } else {
                day % 7
            };
            (weekdays[day], jitter * dice.noise())
        })
        .collect();
    let least = work.least();
    let value = |day: usize, time: f64| {
        let ([rests, size, extra], delay) = days[day];
        let rests = rests * weekly;
        let usual = work.at(time - delay - rests * later);
        let damped = usual - rests * damped * (usual - least);
        damped * (1.0 + size / 2.0)
            + rests * (changed * changed * 0.7 * off.at(time) + level)
            + extra * (0.5 + 0.5 * others[day % kinds].at(time))
    };
    // One day gives way to the next in the small hours.
    let (turn, blend) = (dice.within(-0.1, 0.2), dice.size(0.02, 0.3));
    dice.series(|dice, step| {
        let time = dice.time(step);
        let since = time - turn + blend / 2.0 + 7.0;
        let day = (since as usize).saturating_sub(7);
        let share = (since.fract() / blend).min(1.0);
        match share {
            1.0 => value(day, time),
            _ => share * value(day, time) + (1.0 - share) * value(day.saturating_sub(1), time),
        }
    })
}
