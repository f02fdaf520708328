//! An hour of a source beside what was expected of it, and sums over such hours.

use super::tuning::LOSS_WINDOWS;

pub const WINDOWS: usize = LOSS_WINDOWS.len();

#[derive(Clone, Copy, Debug)]
pub struct Hour {
    pub observed: f64,
    pub expected: f64,
    /// The size of a usual error, and the least that matters.
    pub error: f64,
    pub least: f64,
    /// What it counts for: the more, the more a loss would show in it. Zero if nothing can be said of it.
    pub weight: f64,
    /// What is to be learned of it: its label, and each window's score at its end. NaN for nothing.
    pub label: f64,
    pub scores: [f32; WINDOWS],
    /// Whether its conditions are new, so that its label is learned even in an alarm.
    pub is_new: bool,
}
crate::mirror!(Hour {
    observed,
    expected,
    error,
    least,
    weight,
    label,
    scores,
    is_new
});

/// How a source stands to its expected value, as in a loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    factor: f64,
    offset: f64,
}
crate::mirror!(Shift { factor, offset });

impl Default for Shift {
    fn default() -> Self {
        Self {
            factor: 1.0,
            offset: 0.0,
        }
    }
}

impl Shift {
    /// A factor or an offset, whichever fits these hours better.
    pub fn of<'h>(hours: impl Iterator<Item = &'h Hour> + Clone) -> Self {
        let none = Self::default();
        let sums = HourSums::of(hours.clone(), none);
        let scaled = Self {
            factor: sums.observed / sums.expected,
            ..none
        };
        let moved = Self {
            offset: (sums.observed - sums.expected) / sums.hours,
            ..none
        };
        let squares = |shift: Self| -> f64 {
            let square =
                |hour: &Hour| hour.weight * (hour.observed - shift.apply(hour.expected)).powi(2);
            hours.clone().map(square).sum()
        };
        let better = |best, other| {
            if squares(other) < squares(best) {
                other
            } else {
                best
            }
        };
        [scaled, moved].into_iter().fold(none, better)
    }

    fn apply(self, expected: f64) -> f64 {
        self.factor * expected + self.offset
    }

    /// What a value would have been without it. NaN for a machine that has all but stopped.
    pub fn undo(self, observed: f64) -> f64 {
        const MIN_FACTOR: f64 = 0.25;
        if self.factor < MIN_FACTOR {
            f64::NAN
        } else {
            (observed - self.offset) / self.factor
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct HourSums {
    pub hours: f64,
    pub observed: f64,
    pub expected: f64,
    pub weight: f64,
    /// Weighted: the scores, and the errors over the least that matters.
    weighted_scores: f64,
    weighted_sizes: f64,
}
crate::mirror!(HourSums {
    hours,
    observed,
    expected,
    weight,
    weighted_scores,
    weighted_sizes
});

impl HourSums {
    pub fn of<'h>(hours: impl Iterator<Item = &'h Hour>, shift: Shift) -> Self {
        let mut sums = Self::default();
        hours.for_each(|hour| sums.add(hour, shift));
        sums
    }

    pub fn add(&mut self, hour: &Hour, shift: Shift) {
        if hour.weight > 0.0 {
            let expected = shift.apply(hour.expected);
            let error = hour.observed - expected;
            self.hours += 1.0;
            self.observed += hour.observed;
            self.expected += expected;
            self.weight += hour.weight;
            self.weighted_scores += hour.weight * (error / hour.error).asinh();
            self.weighted_sizes += hour.weight * error / hour.least;
        }
    }

    /// The mean error, in usual ones. A large one counts by its logarithm, so that a stop of an hour is not a
    /// loss of a week.
    pub fn score(&self) -> f64 {
        self.weighted_scores / self.weight
    }

    /// Whether the mean error is large enough to matter, on the side of the score.
    pub fn matters(&self) -> bool {
        self.weighted_scores.signum() * self.weighted_sizes > self.weight
    }

    /// Observed over expected, less one.
    pub fn deviation(&self) -> f64 {
        (self.observed - self.expected) / self.expected.abs()
    }
}
