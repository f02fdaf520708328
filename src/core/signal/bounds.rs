//! The floor and the ceiling that a target keeps to.

use crate::config::Source;

/// The memory, in labels, of the counts and of the signal's shape.
const MEMORY_LABELS: u64 = 4096;
/// A target rests at a level that has this many labels, and this share of all.
const MIN_REST_LABELS: f64 = 8.0;
const MIN_REST_SHARE: f64 = 0.02;
/// A level needs this many labels for each one below it, so a glitch does not move a floor that is well founded.
const LABELS_PER_GLITCH: f64 = 50.0;
/// A level goes once its count of labels has faded below this, so that a lone low is not kept for ever.
const MIN_LEVEL_LABELS: f64 = 0.9;
/// A ceiling is a level that it has come up to this often from below its mean. A rising signal only pauses on its way.
const MIN_CLIMBS: u32 = 3;
/// The changes that are needed to tell a signal's shape.
const MIN_CHANGES: u64 = 32;
/// Near zero, as a share of the highest value. An amount comes that near `AMOUNT_APPROACHES` times.
const NEAR_ZERO_SHARE: f64 = 0.1;
const AMOUNT_APPROACHES: u32 = 8;
/// A new low counts if it is lower by this share of "near zero". One that is hardly lower does not.
const NEW_LOW_SHARE: f64 = 0.1;
/// A wandering level's mean squared change is below these multiples of its squared mean change (1.57 if
/// Gaussian), and of its variance (2 for white noise).
const MAX_JUMPINESS: f64 = 3.0;
const MAX_ROUGHNESS: f64 = 0.5;
/// Its skewness is below this, as an amount has its extremes on the high side.
const MAX_SKEWNESS: f64 = 0.5;

/// The lowest value that a signal comes to rest at.
#[derive(Clone, Debug, Default)]
pub struct LowestRest {
    level: Option<f64>,
    /// Fading counts of the labels at that level, of those below it, and of all.
    at: f64,
    below: f64,
    all: f64,
}
crate::mirror!(LowestRest {
    level,
    at,
    below,
    all
});

impl LowestRest {
    /// Returns whether the level has changed.
    fn learn(&mut self, y: f64) -> bool {
        let keep = 1.0 - 1.0 / MEMORY_LABELS as f64;
        let level = *self.level.get_or_insert(y);
        self.at = keep * self.at + f64::from(y == level);
        self.below = keep * self.below + f64::from(y < level);
        self.all = keep * self.all + 1.0;
        let has_moved = self.below > self.at / LABELS_PER_GLITCH || self.at < MIN_LEVEL_LABELS;
        if has_moved {
            (self.level, self.at, self.below) = (Some(y), 1.0, 0.0);
        }
        has_moved
    }

    /// The level, if the signal often rests there.
    fn level(&self) -> Option<f64> {
        let is_often = self.at >= MIN_REST_LABELS && self.at >= MIN_REST_SHARE * self.all;
        self.level.filter(|_| is_often)
    }
}

/// The level that a target does not go below: one at which it often rests, as solar power does at
/// night, or else zero if it is an amount that has never been negative.
#[derive(Clone, Debug, Default)]
pub struct Floor {
    rest: LowestRest,
    latest: f64,
    been_negative: bool,
    shape: SignalShape,
}
crate::mirror!(Floor {
    rest,
    latest,
    been_negative,
    shape
});

/// The level that it does not go above: one at which it rests again and again, as a battery does when it is full.
#[derive(Clone, Debug, Default)]
struct Ceiling {
    /// Of the negative of the target.
    rest: LowestRest,
    climbs: u32,
    /// Whether the target has been below its mean since it was last at that level.
    has_fallen: bool,
}
crate::mirror!(Ceiling {
    rest,
    climbs,
    has_fallen
});

#[derive(Clone, Debug, Default)]
pub struct Bounds {
    floor: Floor,
    ceiling: Ceiling,
}
crate::mirror!(Bounds { floor, ceiling });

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
        if self.count == 0 {
            (self.count, self.mean, self.range) = (1, y, [y; 2]);
        } else if y != before {
            self.count = self.count.saturating_add(1);
            let rate = 1.0 / self.count.min(MEMORY_LABELS) as f64;
            let change = (y - before).abs();
            self.mean += rate * (y - self.mean);
            self.variance += rate * ((y - self.mean).powi(2) - self.variance);
            self.skew += rate * ((y - self.mean).powi(3) - self.skew);
            self.change[0] += rate * (change - self.change[0]);
            self.change[1] += rate * (change * change - self.change[1]);
            let [low, high] = self.range;
            if y < low - NEW_LOW_SHARE * NEAR_ZERO_SHARE * high {
                self.approaches = 0;
            } else if y < NEAR_ZERO_SHARE * high && before >= NEAR_ZERO_SHARE * high {
                self.approaches = self.approaches.saturating_add(1);
            }
            self.range = [low.min(y), high.max(y)];
        }
    }

    fn wanders(&self) -> bool {
        let [change, square] = self.change;
        square < MAX_JUMPINESS * change * change
            && square < MAX_ROUGHNESS * self.variance
            && self.skew < MAX_SKEWNESS * self.variance.powf(1.5)
            && self.count >= MIN_CHANGES
            && self.approaches < AMOUNT_APPROACHES
    }
}

impl Bounds {
    pub fn learn(&mut self, y: f64) {
        let Self { floor, ceiling } = self;
        floor
            .shape
            .learn(std::mem::replace(&mut floor.latest, y), y);
        floor.been_negative |= y < 0.0;
        floor.rest.learn(y);
        if ceiling.rest.learn(-y) {
            ceiling.climbs = 0;
        }
        ceiling.has_fallen |= y < floor.shape.mean;
        let is_up = y > floor.shape.mean && ceiling.rest.level == Some(-y);
        if is_up && std::mem::take(&mut ceiling.has_fallen) {
            ceiling.climbs = ceiling.climbs.saturating_add(1);
        }
    }

    /// Those of a target of which it is only known that it can be negative.
    pub fn signed() -> Self {
        let mut bounds = Self::default();
        bounds.floor.been_negative = true;
        bounds
    }

    /// Without the levels that the target has rested at, unless that is a floor of zero.
    pub fn without_rests(&self) -> Self {
        let mut floor = self.floor.clone();
        floor.rest.level.take_if(|level| *level != 0.0);
        Self {
            floor,
            ceiling: Ceiling::default(),
        }
    }

    /// Whether the target often rests at its lowest value.
    pub fn rests(&self) -> bool {
        self.floor.rest.level().is_some()
    }

    /// Keeps a predicted value between the floor and the ceiling, and inside the configured range. An angle has none.
    pub fn limit(&self, value: f64, source: &Source) -> f64 {
        if source.angle.is_some() {
            return value;
        }
        let Self { floor, ceiling } = self;
        let is_amount = !floor.been_negative && (source.counter || !floor.shape.wanders());
        let value = match floor.rest.level() {
            Some(level) if floor.latest >= level => value.max(level),
            _ if is_amount => value.max(0.0),
            _ => value,
        };
        let value = match ceiling.rest.level().map(|level| -level) {
            Some(level) if floor.latest <= level && ceiling.climbs >= MIN_CLIMBS => {
                value.min(level)
            }
            _ => value,
        };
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
        let mut floor = Bounds::default();
        (0..500).for_each(|i| floor.learn(if i % 2 == 0 { -3.0 } else { f64::from(i) }));
        assert_eq!(floor.limit(-10.0, &source()), -3.0);
        floor.learn(-50.0);
        floor.learn(7.0);
        assert_eq!(floor.limit(-10.0, &source()), -3.0);
        let mut none = Bounds::default();
        (0..500).for_each(|i| none.learn(f64::from(i).sin()));
        assert_eq!(none.limit(-10.0, &source()), -10.0);
    }

    #[test]
    fn the_ceiling_is_where_the_target_rests_again_and_again() {
        let limit = |labels: &dyn Fn(f64) -> f64| {
            let mut bounds = Bounds::default();
            (0..200).for_each(|i| bounds.learn(labels(f64::from(i))));
            bounds.limit(150.0, &source())
        };
        let battery = |hour: f64| (80.0 + 40.0 * (hour / 4.0).sin()).min(100.0);
        assert_eq!(limit(&battery), 100.0);
        assert_eq!(
            limit(&|hour| if hour < 199.0 { battery(hour) } else { 120.0 }),
            150.0
        );
        assert_eq!(limit(&|hour| (hour / 20.0).floor()), 150.0);
    }
}
