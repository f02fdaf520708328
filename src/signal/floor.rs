//! The floor at which a target rests.

/// The level that a target does not go below: one at which it often rests, as solar power does at
/// night, or else zero for as long as it has never been negative.
#[derive(Clone, Debug, Default)]
pub struct Floor {
    level: Option<f64>,
    /// Fading counts of the labels at that level, of those below it, and of all.
    at: f64,
    below: f64,
    all: f64,
    latest: f64,
    been_negative: bool,
}

crate::mirror!(Floor {
    level,
    at,
    below,
    all,
    latest,
    been_negative
});

impl Floor {
    pub fn learn(&mut self, y: f64) {
        const KEEP: f64 = 1.0 - 1.0 / 4096.0;
        self.latest = y;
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

    /// Keeps a predicted value above the floor, and inside the configured range.
    pub fn limit(&self, value: f64, range: Option<[f64; 2]>) -> f64 {
        let rests = self.at >= 8.0 && self.at >= 0.02 * self.all;
        let floor = self.level.filter(|level| rests && self.latest >= *level);
        let value = floor
            .or((!self.been_negative).then_some(0.0))
            .map_or(value, |floor| value.max(floor));
        range.map_or(value, |[low, high]| value.max(low).min(high))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_is_where_the_target_rests() {
        let mut floor = Floor::default();
        (0..500).for_each(|i| floor.learn(if i % 2 == 0 { -3.0 } else { f64::from(i) }));
        assert_eq!(floor.limit(-10.0, None), -3.0);
        floor.learn(-50.0);
        floor.learn(7.0);
        assert_eq!(floor.limit(-10.0, None), -3.0);
        let mut none = Floor::default();
        (0..500).for_each(|i| none.learn(f64::from(i).sin()));
        assert_eq!(none.limit(-10.0, None), -10.0);
    }
}
