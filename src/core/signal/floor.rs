//! The floor at which a target rests.

use crate::config::Source;

/// The level that a target does not go below: one at which it often rests, as solar power does at
/// night, or else zero if it is an amount that has never been negative.
#[derive(Clone, Debug, Default)]
pub struct Floor {
    level: Option<f64>,
    /// Fading counts of the labels at that level, of those below it, and of all.
    at: f64,
    below: f64,
    all: f64,
    latest: f64,
    been_negative: bool,
    shape: SignalShape,
}

crate::mirror!(Floor {
    level,
    at,
    below,
    all,
    latest,
    been_negative,
    shape
});

/// Tells a level that wanders, like a temperature, from an amount, like a load. Only the first can
/// cross zero. An amount moves in jumps, or has its extremes on the high side, or comes near zero again and again without going lower.
#[derive(Clone, Debug, Default)]
struct SignalShape {
    count: u64,
    /// Running means: of the value, and of its distance from that, squared and cubed.
    mean: f64,
    variance: f64,
    skew: f64,
    /// Of the size of the changes that are not zero, and of their square.
    change: [f64; 2],
    range: [f64; 2],
    /// How often it has come near zero since its lowest value.
    approaches: u32,
}
crate::mirror!(SignalShape {
    count,
    mean,
    variance,
    skew,
    change,
    range,
    approaches
});

impl SignalShape {
    fn learn(&mut self, before: f64, y: f64) {
        const MEMORY: u64 = 4096;
        /// Near zero, as a share of the highest value.
        const NEAR: f64 = 0.1;
        if self.count == 0 {
            (self.count, self.mean, self.range) = (1, y, [y; 2]);
        } else if y != before {
            self.count = self.count.saturating_add(1);
            let (rate, change) = (1.0 / self.count.min(MEMORY) as f64, (y - before).abs());
            self.mean += rate * (y - self.mean);
            self.variance += rate * ((y - self.mean).powi(2) - self.variance);
            self.skew += rate * ((y - self.mean).powi(3) - self.skew);
            self.change[0] += rate * (change - self.change[0]);
            self.change[1] += rate * (change * change - self.change[1]);
            let [low, high] = self.range;
            let approach = u32::from(y < NEAR * high && before >= NEAR * high);
            // A new low that is hardly lower is no way through.
            self.approaches = if y < low - 0.1 * NEAR * high {
                0
            } else {
                self.approaches.saturating_add(approach)
            };
            self.range = [low.min(y), high.max(y)];
        }
    }

    fn wanders(&self) -> bool {
        const ENOUGH: u64 = 32;
        const APPROACHES: u32 = 8;
        let [change, square] = self.change;
        // Gaussian changes have 1.57 in the first test; white noise has 2 in the second.
        let even = square < 3.0 * change * change && square < 0.5 * self.variance;
        let symmetric = self.skew < 0.5 * self.variance.powf(1.5);
        even && symmetric && self.count >= ENOUGH && self.approaches < APPROACHES
    }
}

impl Floor {
    pub fn learn(&mut self, y: f64) {
        const KEEP: f64 = 1.0 - 1.0 / 4096.0;
        self.shape.learn(std::mem::replace(&mut self.latest, y), y);
        self.been_negative |= y < 0.0;
        let level = *self.level.get_or_insert(y);
        self.at = KEEP * self.at + f64::from(y == level);
        self.below = KEEP * self.below + f64::from(y < level);
        self.all = KEEP * self.all + 1.0;
        // A glitch does not move a floor that is well founded, and a lone low is not kept for ever.
        if self.below > self.at / 50.0 || self.at < 0.9 {
            (self.level, self.at, self.below) = (Some(y), 1.0, 0.0);
        }
    }

    /// The floor of a target of which it is only known that it can be negative.
    pub fn signed() -> Self {
        Self {
            been_negative: true,
            ..Self::default()
        }
    }

    /// Whether the target often rests at its lowest value.
    pub fn rests(&self) -> bool {
        self.at >= 8.0 && self.at >= 0.02 * self.all
    }

    /// Keeps a predicted value above the floor, and inside the configured range. An angle has neither.
    pub fn limit(&self, value: f64, source: &Source) -> f64 {
        if source.angle.is_some() {
            return value;
        }
        let floor = self
            .level
            .filter(|level| self.rests() && self.latest >= *level);
        let value = floor
            .or((!self.been_negative && (source.counter || !self.shape.wanders())).then_some(0.0))
            .map_or(value, |floor| value.max(floor));
        source
            .range
            .map_or(value, |[low, high]| value.max(low).min(high))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source() -> Source {
        Source::new(crate::topic::Filter::new("t").unwrap(), String::new())
    }

    #[test]
    fn the_floor_is_where_the_target_rests() {
        let mut floor = Floor::default();
        (0..500).for_each(|i| floor.learn(if i % 2 == 0 { -3.0 } else { f64::from(i) }));
        assert_eq!(floor.limit(-10.0, &source()), -3.0);
        floor.learn(-50.0);
        floor.learn(7.0);
        assert_eq!(floor.limit(-10.0, &source()), -3.0);
        let mut none = Floor::default();
        (0..500).for_each(|i| none.learn(f64::from(i).sin()));
        assert_eq!(none.limit(-10.0, &source()), -10.0);
    }
}
