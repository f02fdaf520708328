//! Makes the regression's and the network's features of the drivers.
//!
//! Each feature's factor is a prior: how large its effect is expected to be, in the label's standard deviations.

use std::f64::consts::TAU;

use smallvec::SmallVec;

use super::conditions::{Day, Lagged};
use super::scales::{Scales, Summary};
use super::tuning::*;

/// The highest harmonic of the day.
const HARMONICS: usize = 10;

/// The regression's first feature. It is large, so that the penalty leaves the mean alone.
pub const CONSTANT: f64 = 10.0;

/// One step's drivers, scaled.
#[derive(Clone)]
pub struct Features {
    /// The sine and the cosine of each harmonic of the day, divided by the root of its number.
    waves: [[f64; 2]; HARMONICS],
    /// A day off, a Sunday, a Friday, a Monday, a holiday.
    kinds: [f64; 5],
    inputs: SmallVec<[Lagged; 4]>,
    pub is_away: bool,
}

/// A smooth hinge: near zero below `at`, and with a slope of one above it.
fn bend(value: f64, at: f64) -> f64 {
    let distance = value - at;
    (distance + (distance * distance + 0.2).sqrt()) / 2.0
}

impl Features {
    pub fn new(scales: &Scales, day: Day, inputs: &[Lagged]) -> Self {
        let (sine, cosine) = (TAU * day.time).sin_cos();
        let mut wave = [0.0, 1.0];
        let next_wave = |index: usize| {
            wave = [
                wave[0] * cosine + wave[1] * sine,
                wave[1] * cosine - wave[0] * sine,
            ];
            wave.map(|part| part * (1.0 / (index + 1) as f64).sqrt())
        };
        let weekday = if day.is_holiday { 6 } else { day.weekday };
        let kinds = [
            weekday >= 5,
            weekday == 6,
            weekday == 4,
            weekday == 0,
            day.is_holiday,
        ];
        let scaled = |((scale, trust), values): ((&Summary, f64), &Lagged)| {
            values.map(|value| trust * scale.feature(value))
        };
        Self {
            waves: std::array::from_fn(next_wave),
            kinds: kinds.map(f64::from),
            inputs: scales
                .inputs
                .iter()
                .zip(scales.trust())
                .zip(inputs)
                .map(scaled)
                .collect(),
            is_away: day.is_away,
        }
    }

    /// Of the right size for a model with this many inputs, to count features by.
    pub fn blank(inputs: usize) -> Self {
        Self {
            waves: Default::default(),
            kinds: Default::default(),
            inputs: SmallVec::from_elem(Lagged::default(), inputs),
            is_away: false,
        }
    }

    /// Puts an input at its mean.
    pub fn mute(&mut self, input: usize) {
        self.inputs[input] = Lagged::default();
    }

    /// Adds the first harmonics, times a factor.
    fn add_waves(&self, x: &mut Vec<f64>, harmonics: usize, factor: f64) {
        x.extend(
            self.waves[..harmonics]
                .as_flattened()
                .iter()
                .map(|wave| factor * wave),
        );
    }

    fn rich_and_plain(&self) -> (&[Lagged], &[Lagged]) {
        self.inputs.split_at(self.inputs.len().min(MAX_RICH_INPUTS))
    }

    /// Appends the regression's. Days away have features of their own, so that they shape no other day.
    pub fn for_regression(&self, x: &mut Vec<f64>) {
        let (start, [off, sunday, friday, monday, holiday]) = (x.len(), self.kinds);
        x.extend([
            CONSTANT,
            off,
            0.6 * sunday,
            0.3 * friday,
            0.3 * monday,
            0.5 * holiday,
        ]);
        self.add_waves(x, HARMONICS, 1.0);
        self.add_waves(x, HARMONICS, 0.8 * off);
        self.add_waves(x, 6, 0.4 * sunday);
        self.add_waves(x, 2, 0.4 * holiday);
        self.add_waves(x, 2, 0.3 * friday);
        self.add_waves(x, 2, 0.3 * monday);
        let (rich, plain) = self.rich_and_plain();
        for &[now, ref averages @ .., week] in rich {
            x.push(0.4 * week);
            x.extend([now, 0.3 * now * off]);
            x.extend([-1.0, 0.0, 1.0].map(|at| 0.5 * bend(now, at)));
            x.extend(averages.map(|average| 0.4 * average));
            x.extend(averages.map(|average| 0.3 * bend(average, 0.0)));
            // A signal may follow a rise faster than a fall.
            for change in [now - averages[0], now - averages[1]] {
                x.extend([0.7 * change, 0.5 * bend(2.0 * change, 0.0)]);
            }
            self.add_waves(x, 3, 0.35 * now);
            self.add_waves(x, 2, 0.3 * bend(now, 0.3));
            self.add_waves(x, 2, 0.2 * now * off);
        }
        // One input may change another's effect: a room that is not heated cools faster in a frost.
        for (place, [now, _, recent, ..]) in rich.iter().enumerate().take(MAX_PAIRED_INPUTS) {
            for [other_now, _, other_recent, ..] in &rich[..place] {
                x.extend([0.15 * now * other_now, 0.2 * recent * other_recent]);
            }
        }
        x.extend(plain.iter().map(|[now, ..]| now));
        let away = f64::from(self.is_away);
        if self.is_away {
            x[start..].fill(0.0);
        }
        x.push(2.0 * away);
        self.add_waves(x, 2, 0.5 * away);
        x.extend(rich.iter().map(|[now, ..]| 0.5 * now * away));
    }

    /// Appends the network's.
    pub fn for_network(&self, x: &mut Vec<f64>) {
        self.add_waves(x, 3, 1.5);
        let kinds = self.kinds.iter().zip([1.5, 1.0, 0.5, 0.5, 0.7]);
        x.extend(kinds.map(|(kind, factor)| kind * factor));
        let (rich, plain) = self.rich_and_plain();
        for [now, _, slower @ ..] in rich {
            x.push(0.8 * now);
            x.extend(slower.map(|average| 0.4 * average));
        }
        x.extend(plain.iter().map(|[now, ..]| 0.8 * now));
    }
}
