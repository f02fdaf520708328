//! The 90% interval and the anomaly score, both from the errors of past predictions.
//!
//! Each side of the interval is a calibrated multiple of the recent error.

use bincode::{Decode, Encode};

use super::calibrator::Calibrator;
use crate::model::prediction::Point;

/// Each side of the interval of Gaussian errors is 2.06 times their mean size.
pub const REACH: f64 = 2.06;
/// A miss widens its side by about this share.
const RATE: f64 = 0.1;
/// The anomaly score measures an error against the one that this share of errors exceed.
const TAIL: f64 = 0.01;
/// An interval and a score need 8 errors.
const ENOUGH: u64 = 8;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Interval {
    count: u64,
    /// The mean absolute error over the last dozen or so labels, and over hundreds.
    fast: f64,
    slow: f64,
    /// The same as `slow`, had there been no tracker.
    untracked: f64,
    /// How far the interval reaches below and above, in recent errors.
    reach: Calibrator<1>,
    /// The error that a share `TAIL` of all errors exceed, in units of `slow`.
    tail: f64,
}

impl Default for Interval {
    /// The multiples start a little above those of Gaussian errors, which are 2.06 and 3.23.
    fn default() -> Self {
        Self {
            count: 0,
            fast: 0.0,
            slow: 0.0,
            untracked: 0.0,
            reach: Calibrator::new([2.2]),
            tail: 4.0,
        }
    }
}

impl Interval {
    /// Whether it has had enough errors for an interval and a score.
    pub fn is_known(&self) -> bool {
        self.count >= ENOUGH
    }

    /// `tracked` is the share of the tracker's correction that still holds.
    pub fn around(&self, value: f64, tracked: f64) -> Point {
        let lost = (1.0 - tracked) * (self.untracked - self.slow).max(0.0);
        let error = (self.fast + self.slow) / 2.0 + lost;
        let [below, above] = self.reach.widths(&[[error]; 2]);
        Point {
            value,
            bounds: self.is_known().then_some([value - below, value + above]),
        }
    }

    /// The anomaly score, from 0 to 1. It passes 0.99 at twice the error `tail`.
    pub fn anomaly(&self, error: f64, actual: f64) -> Option<f64> {
        let rare = self.tail * self.slow.max((self.fast + self.slow) / 2.0);
        self.is_known()
            .then(|| score(error / rare.max(rounding(actual))))
    }

    /// `untracked` is what would have been predicted without the tracker.
    pub fn learn(&mut self, predicted: Point, untracked: f64, actual: f64) {
        let (error, untracked) = (actual - predicted.value, actual - untracked);
        // An exact hit, as on solar power at night, says nothing about the errors to expect.
        let exact = error == 0.0;
        if let Some(widths) = predicted.widths().filter(|_| !exact) {
            self.reach.learn(&[[1.0]; 2], widths, error, RATE);
            let beyond = error.abs() > self.tail * self.slow;
            self.tail = (self.tail * (0.05 * (f64::from(beyond) - TAIL)).exp()).clamp(3.0, 1e3);
        }
        self.count += 1;
        let start = 1.0 / self.count as f64;
        // One glitch may double the recent error, and no more.
        let cap = (20.0 * self.fast.max(self.slow)).max(1e-3 * error.abs());
        let size = |error: f64| {
            if self.count > ENOUGH {
                error.abs().min(cap)
            } else {
                error.abs()
            }
        };
        let (error, untracked) = (size(error), size(untracked));
        self.fast += start.max(0.08) * (error - self.fast);
        if !exact {
            self.slow += (2.0 * start).clamp(0.003, 1.0) * (error - self.slow);
            self.untracked += (2.0 * start).clamp(0.003, 1.0) * (untracked - self.untracked);
        }
    }
}

/// The anomaly score of an error that is `ratio` times `tail`.
fn score(ratio: f64) -> f64 {
    1.0 - 100f64.powf(-ratio * ratio / 4.0)
}

/// The anomaly score of a label, where nothing but the interval tells what error to expect.
pub fn anomaly_within(point: Point, actual: f64) -> Option<f64> {
    let rare = Interval::default().tail * (point.widths()?.iter().sum::<f64>() / 2.0) / REACH;
    Some(score((actual - point.value) / rare.max(rounding(actual))))
}

/// Errors below this are the rounding of a value of this size.
fn rounding(value: f64) -> f64 {
    (1e-9 * value.abs()).max(1e-100)
}
