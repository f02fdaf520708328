//! The random choices and the noise that streams are made of.

use angd_math::random::Random;

pub struct Dice {
    pub random: Random,
    /// The stream's length, and the steps in its day.
    pub len: usize,
    pub day: f64,
    /// Days since Monday began, at its first step.
    pub start: f64,
}

impl Dice {
    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.uniform() < probability
    }

    pub fn within(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.random.uniform()
    }

    /// Even on a logarithmic scale.
    pub fn size(&mut self, low: f64, high: f64) -> f64 {
        self.within(low.ln(), high.ln()).exp()
    }

    /// A `size`, or with the remaining probability zero.
    pub fn maybe(&mut self, probability: f64, low: f64, high: f64) -> f64 {
        f64::from(self.chance(probability)) * self.size(low, high)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[(T, f64)]) -> T {
        let mut left = self.within(0.0, choices.iter().map(|(_, weight)| weight).sum());
        let found = choices.iter().find(|(_, weight)| {
            left -= weight;
            left < 0.0
        });
        found.unwrap_or(&choices[0]).0
    }

    /// Nearly normal, and far quicker: the sum of the four parts of one word.
    pub fn noise(&mut self) -> f64 {
        let word = self.random.word();
        let sum: u64 = (0..4).map(|part| word >> (16 * part) & 0xffff).sum();
        (sum as f64 / 65535.0 - 2.0) * 3f64.sqrt()
    }

    pub fn exponential(&mut self) -> f64 {
        -(1.0 - self.random.uniform()).ln()
    }

    /// Days since the Monday before the stream.
    pub fn time(&self, step: usize) -> f64 {
        self.start + step as f64 / self.day
    }

    pub fn series(&mut self, mut value: impl FnMut(&mut Self, usize) -> f64) -> Vec<f64> {
        (0..self.len).map(|step| value(self, step)).collect()
    }

    /// Noise of variance about 1 that remembers for some days, between `shortest` and `longest`. It may
    /// be smooth, and may have heavy tails.
    pub fn wander(&mut self, shortest: f64, longest: f64) -> Vec<f64> {
        let memory = self.size(shortest, longest) * self.day;
        let (keep, rare) = ((-1.0 / memory).exp(), self.maybe(0.5, 0.01, 0.2));
        let smoothing = (-1.0 / (self.maybe(0.5, 0.05, 0.6) * memory)).exp();
        let loud = if rare > 0.0 { (0.5 / rare).sqrt() } else { 1.0 };
        let push = (1.0 - keep * keep).sqrt();
        let quiet = if rare > 0.0 { 0.7 } else { 1.0 };
        let mut level = self.noise();
        let mut smooth = level;
        self.series(|dice, _| {
            let size = if dice.chance(rare) { loud } else { quiet };
            level = keep * level + push * size * dice.noise();
            smooth = level + smoothing * (smooth - level);
            smooth
        })
    }

    /// Adds a `wander` times `size`, unless that is zero.
    pub fn stir(&mut self, values: &mut [f64], size: f64, [shortest, longest]: [f64; 2]) {
        if size != 0.0 {
            let noise = self.wander(shortest, longest);
            values
                .iter_mut()
                .zip(noise)
                .for_each(|(value, noise)| *value += size * noise);
        }
    }

    /// A series that is 1 for about `share` of the time and else 0. Each spell of 1 lasts about `days` days.
    pub fn spells(&mut self, share: f64, days: f64) -> Vec<f64> {
        let (mut on, end) = (self.chance(share), 1.0 / (days * self.day).max(1.0));
        self.series(|dice, _| {
            on ^= dice.chance(if on { end } else { end * share / (1.0 - share) });
            f64::from(on)
        })
    }
}

/// Gives the values a mean of 0 and a standard deviation of 1, if they vary.
pub fn standardise(values: &mut [f64]) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let spread = (squares / values.len() as f64).sqrt().max(1e-12);
    values
        .iter_mut()
        .for_each(|value| *value = (*value - mean) / spread);
}

/// Passes the values through a first-order lag whose time constant is `steps` steps.
pub fn lag(values: &mut [f64], steps: f64) {
    let (keep, mut held) = ((-1.0 / steps).exp(), values[0]);
    for value in values {
        held = *value + keep * (held - *value);
        *value = held;
    }
}
