//! Withholds values that are far outside all that a series has done.

/// No sensor means a value beyond this, and its square must still fit the mathematics.
const ABSURD: f64 = 1e20;
/// A value this many times the series' size outside its range is withheld, for this many readings
/// in a row. If it lasts longer it is real. The first kind is also real when it comes again.
const FAR: (f64, u32) = (20.0, 24);
const VERY_FAR: (f64, u32) = (1e5, 64);
/// The range is that of the last one or two spells of this many values.
const SPELL: u32 = 4096;
/// With fewer values than this, only `VERY_FAR` applies.
const SETTLED: u32 = 4;

pub fn is_sane(value: f64) -> bool {
    value.abs() < ABSURD
}

/// Withholds wild values, which are then treated as missing.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    /// The lowest and highest value in this spell and in the one before.
    ranges: [Option<[f64; 2]>; 2],
    count: u32,
    /// Values withheld in a row.
    run: u32,
    /// How far out the latest episodes in this spell began, latest first.
    episodes: [f64; 4],
}

crate::mirror!(Guard {
    ranges,
    count,
    run,
    episodes
});

impl Guard {
    pub fn admits(&mut self, value: f64) -> bool {
        if !is_sane(value) {
            return false;
        }
        let range = self
            .ranges
            .iter()
            .flatten()
            .copied()
            .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        if let Some([low, high]) = range {
            let distance = (value - high).max(low - value);
            let times = distance / (high - low).max(high.abs()).max(low.abs()).max(1.0);
            let settled = high > low && (self.count >= SETTLED || self.ranges[1].is_some());
            let again = self.run == 0
                && self
                    .episodes
                    .iter()
                    .any(|before| (0.25..4.0).contains(&(distance / before)));
            let patience = match times {
                times if times > VERY_FAR.0 => VERY_FAR.1,
                times if times > FAR.0 && settled && !again => FAR.1,
                _ => 0,
            };
            if self.run < patience {
                if self.run == 0 {
                    self.episodes.rotate_right(1);
                    self.episodes[0] = distance;
                }
                self.run += 1;
                return false;
            }
        }
        self.run = 0;
        if self.count >= SPELL {
            *self = Self {
                ranges: [None, self.ranges[0]],
                ..Self::default()
            };
        }
        self.count += 1;
        self.ranges[0] = Some(
            self.ranges[0].map_or([value; 2], |[low, high]| [low.min(value), high.max(value)]),
        );
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled() -> Guard {
        let mut guard = Guard::default();
        assert!((0..100).all(|i| guard.admits(20.0 + f64::from(i % 3))));
        guard
    }

    #[test]
    fn twenty_wild_values_are_withheld_and_a_lasting_change_is_not() {
        let mut guard = settled();
        assert!((0..20).all(|_| !guard.admits(65535.0)));
        assert!(guard.admits(21.0));
        let mut guard = settled();
        assert_eq!((0..100).position(|_| guard.admits(21_000.0)), Some(24));
    }

    #[test]
    fn a_spike_that_comes_again_is_real_unless_it_is_absurd() {
        let mut guard = settled();
        assert_eq!(
            [2000.0, 21.0, 1900.0].map(|value| guard.admits(value)),
            [false, true, true]
        );
        assert_eq!(
            [1e12, 21.0, 1e12].map(|value| guard.admits(value)),
            [false, true, false]
        );
        assert!((0..1000).all(|_| !guard.admits(1e30)));
    }

    #[test]
    fn loads_of_two_sizes_that_take_turns_are_both_real() {
        let mut guard = settled();
        let values = [20_000.0, 21.0, 1000.0, 21.0, 20_000.0, 21.0, 1000.0];
        assert_eq!(
            values.map(|value| guard.admits(value)),
            [false, true, false, true, true, true, true]
        );
    }
}
