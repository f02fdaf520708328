//! A whole generated stream: its step, its signal, and what goes wrong with its sensor.

use angd_core::prior::DAYS;
use angd_math::random::Random;

use crate::dice::{Dice, standardise};
use crate::signals;

/// Steps in a day, each with its share of the streams.
const DAY_STEPS: [(f64, f64); 12] = [
    (24.0, 36.0),
    (48.0, 16.0),
    (96.0, 12.0),
    (144.0, 4.0),
    (288.0, 9.0),
    (720.0, 2.0),
    (1440.0, 4.0),
    (8640.0, 1.5),
    (12.0, 2.0),
    (4.0, 2.0),
    (2.0, 1.0),
    // A cycle that is no day.
    (0.0, 7.0),
];
/// Days in a week, and weeks and months in a year.
const OTHER_CYCLES: [(f64, f64); 3] = [(7.0, 4.0), (52.18, 1.0), (12.17, 1.0)];
/// No view is longer.
const MAX_STEPS: f64 = 16384.0;

pub struct Stream {
    /// With NaN for gaps.
    pub values: Vec<f64>,
    /// The same with a sound sensor, and by how much a new unit has multiplied each.
    pub sound: Vec<f64>,
    pub gains: Vec<f64>,
    pub day: f64,
    /// Days since Monday began, at the first step.
    pub start: Option<f64>,
}

impl Stream {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice {
            random: Random::new(seed),
            len: 0,
            day: 0.0,
            start: 0.0,
        };
        let steps = dice.pick(&DAY_STEPS);
        dice.day = if steps > 0.0 {
            steps
        } else {
            dice.pick(&OTHER_CYCLES)
        };
        dice.start = dice.within(0.0, 7.0);
        let len = ((DAYS + 14) as f64 * dice.day).min(MAX_STEPS) as usize;
        // A long step is often the mean of several readings.
        let parts = if dice.day <= 48.0 && dice.chance(0.5) {
            3
        } else {
            1
        };
        (dice.len, dice.day) = (len * parts, dice.day * parts as f64);
        let fine = signals::any(&mut dice);
        (dice.len, dice.day) = (len, dice.day / parts as f64);
        let mut sound: Vec<f64> = fine.chunks(parts).map(|parts| parts.iter().sum()).collect();
        standardise(&mut sound);
        let (noise, digit) = (dice.maybe(0.3, 0.003, 0.1), dice.maybe(0.25, 0.005, 0.25));
        for value in &mut sound {
            *value += noise * dice.noise();
            *value = if digit > 0.0 {
                (*value / digit).round() * digit
            } else {
                *value
            };
        }
        // A sensor may report less often than once a step.
        let (few, day) = (dice.size(2.0, 13.0), dice.day.min(288.0));
        let every = dice.pick(&[
            (1.0, 95.0),
            (few, 4.0),
            (day, 0.5),
            (7.0 * day.min(24.0), 0.5),
        ]) as usize;
        for step in 0..len {
            sound[step] = sound[step - step % every];
        }
        let mut stream = Self {
            values: sound.clone(),
            gains: vec![1.0; len],
            sound,
            day: dice.day,
            start: (steps > 0.0).then_some(dice.start),
        };
        for _ in 0..dice.pick(&[(0, 86.0), (1, 10.0), (3, 4.0)]) {
            stream.spoil(&mut dice);
        }
        for _ in 0..dice.pick(&[(0, 75.0), (2, 15.0), (12, 10.0)]) {
            let (from, steps) = (dice.random.below(len), dice.size(1.0, 6.0 * dice.day));
            stream.values[from..]
                .iter_mut()
                .take(steps as usize)
                .for_each(|value| *value = f64::NAN);
        }
        stream
    }

    /// A jump, a new unit, or a value that sticks: for a reading, for a while, or for good.
    fn spoil(&mut self, dice: &mut Dice) {
        let from = dice.random.below(dice.len);
        let passing = dice.size(1.0, 4.0 * dice.day) as usize;
        let steps = dice.pick(&[(1, 1.0), (passing, 2.0), (dice.len, 2.0)]);
        let jump = dice.size(2.0, 50.0) * dice.noise().signum();
        let unit = dice.size(1e-3, 1e3);
        let (held, zero) = (self.values[from], dice.size(1.0, 20.0));
        let faults = [
            ([1.0, jump], 3.0),
            ([unit, (unit - 1.0) * zero], 2.0),
            ([0.0, held], 1.0),
            ([0.0, -zero], 1.0),
        ];
        let [factor, shift] = dice.pick(&faults);
        for step in (from..dice.len).take(steps) {
            self.values[step] = factor * self.values[step] + shift;
            self.gains[step] *= if factor > 0.0 { factor } else { 1.0 };
        }
    }
}
