//! An odd reading spoils the forecasts that are made from it, and the ordinary readings that
//! those are for must not raise a second alarm.

use bincode::{Decode, Encode};

use crate::model::experts::Interval;
use crate::model::status::ANOMALY_THRESHOLD;

/// How far back a forecast looks at single values.
pub const LONGEST_LAG: usize = 12;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Echo {
    /// The latest reading or, if that was odd, what was expected in its place.
    sound: f64,
    /// For how many more labels the forecasts may be spoilt.
    left: u64,
}

impl Echo {
    /// The anomaly score of a label, whose forecast was made `lead` steps before it.
    pub fn anomaly(
        &mut self,
        errors: &Interval,
        expected: f64,
        actual: f64,
        lead: usize,
    ) -> Option<f64> {
        let nearer = self.left > 0 && (actual - self.sound).abs() < (actual - expected).abs();
        let expected = if nearer { self.sound } else { expected };
        let anomaly = errors.anomaly(actual - expected, actual)?;
        (self.sound, self.left) = if anomaly >= ANOMALY_THRESHOLD {
            (expected, (lead + LONGEST_LAG) as u64)
        } else {
            (actual, self.left.saturating_sub(1))
        };
        Some(anomaly)
    }
}
