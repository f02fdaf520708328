//! What is learned from an ensemble's errors: the experts' shares, the tracker's correction,
//! and the interval.

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

use super::interval::Interval;
use super::list::EXPERTS;
use super::tracker::{Tracker, TrackerTerms};
use super::weights::Weights;
use crate::model::prediction::Point;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Combiner {
    pub(super) weights: Weights,
    pub(super) tracker: Tracker,
    pub(super) interval: Interval,
    /// The latest label.
    pub(super) label: Option<f64>,
}

impl Combiner {
    pub(super) fn new(standing: [f64; EXPERTS]) -> Self {
        Self {
            weights: Weights::new(&standing),
            tracker: Tracker::default(),
            interval: Interval::default(),
            label: None,
        }
    }
}

/// A prediction, with what its combiner needs in order to learn from its error.
#[derive(Clone, Copy, Debug)]
pub struct PendingPrediction {
    pub point: Point,
    /// The value before the tracker's correction, and what that correction was made from.
    pub(super) mixed: f64,
    pub(super) terms: TrackerTerms,
    /// What each expert said.
    pub(super) said: [f64; EXPERTS],
}

/// `said` is encoded with its length.
impl Encode for PendingPrediction {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        (self.point, self.mixed, self.terms, self.said.as_slice()).encode(encoder)
    }
}

impl<C> Decode<C> for PendingPrediction {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let (point, mixed, terms, said): (_, _, _, Vec<f64>) = Decode::decode(decoder)?;
        let unfit = |_| DecodeError::Other("answers of another number of experts");
        let said = said.try_into().map_err(unfit)?;
        Ok(Self {
            point,
            mixed,
            terms,
            said,
        })
    }
}
bincode::impl_borrow_decode!(PendingPrediction);
