//! What is learned from the errors at one lead: the experts' shares, the tracker's correction,
//! and the interval.

use super::interval::Interval;
use super::list::COUNT;
use super::tracker::{Terms, Tracker};
use super::weights::Weights;
use crate::model::prediction::Point;
use crate::stored::{self, Mirror};

#[derive(Clone, Debug)]
pub struct Head {
    pub(super) weights: Weights<COUNT>,
    pub(super) tracker: Tracker,
    pub(super) interval: Interval,
    /// The latest label.
    pub(super) label: Option<f64>,
}
crate::mirror!(Head {
    weights,
    tracker,
    interval,
    label
});

impl Head {
    pub(super) fn new(standing: [f64; COUNT]) -> Self {
        Self {
            weights: Weights::new(standing),
            tracker: Tracker::default(),
            interval: Interval::default(),
            label: None,
        }
    }

    /// From 0 to 1: how unusual a label is. `None` until enough errors are known.
    pub fn anomaly(&self, expected: f64, actual: f64) -> Option<f64> {
        self.interval.anomaly(actual - expected, actual)
    }
}

/// A prediction, with what its head needs in order to learn from its error.
#[derive(Clone, Copy, Debug)]
pub struct Draft {
    pub point: Point,
    /// The value before the tracker's correction, and what that correction was made from.
    pub(super) mixed: f64,
    pub(super) terms: Terms,
    /// What each expert said.
    pub(super) said: [f64; COUNT],
}

impl Mirror for Draft {
    type Stored = stored::Draft;

    fn store(&self) -> stored::Draft {
        stored::Draft {
            point: self.point.store(),
            mixed: self.mixed,
            terms: self.terms,
            said: self.said.to_vec(),
        }
    }

    fn restore(stored: stored::Draft) -> Option<Self> {
        Some(Self {
            point: Point::restore(stored.point)?,
            mixed: stored.mixed,
            terms: stored.terms,
            said: stored.said.try_into().ok()?,
        })
    }
}
