//! What is learned from a panel's errors: the experts' shares, the tracker's correction,
//! and the interval.

use super::interval::Interval;
use super::list::ALONE;
use super::tracker::{Terms, Tracker};
use super::weights::Weights;
use crate::model::prediction::Point;
use crate::stored::{self, Mirror};

#[derive(Clone, Debug)]
pub struct Head {
    pub(super) weights: Weights<ALONE>,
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
    pub(super) fn new(standing: [f64; ALONE]) -> Self {
        Self {
            weights: Weights::new(standing),
            tracker: Tracker::default(),
            interval: Interval::default(),
            label: None,
        }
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
    pub(super) said: [f64; ALONE],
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
