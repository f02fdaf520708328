//! The experts around one learner.

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

use super::expert::ExpertInput;
use super::list::{EXPERTS, List, list};
use crate::config::Learning;
use crate::model::train::Learner;

/// How far a prediction may lie outside the labels so far, in their range.
const ESTIMATE_REACH: f64 = 2.0;
const FORECAST_REACH: f64 = 0.25;

pub struct ExpertSet(List);

pub fn confine(learner: &Learner, value: f64) -> f64 {
    let reach = learner.horizon().map_or(ESTIMATE_REACH, |_| FORECAST_REACH);
    learner.label_scale().confine(value, reach)
}

impl ExpertSet {
    pub fn new() -> Self {
        Self(list())
    }

    /// The memory that the experts take: about one square matrix of the features.
    pub fn full_bytes(features: usize) -> usize {
        size_of::<f64>() * (8 + features).pow(2)
    }

    pub fn standing(&self, learner: &Learner) -> [f64; EXPERTS] {
        let samples = learner.samples() as f64;
        self.0.each_ref().map(|expert| expert.standing(samples))
    }

    /// Each expert's prediction. Without the `tracker` setting, each is the bare network's.
    pub fn ask(
        &self,
        learner: &Learner,
        x: &[f64],
        scaled: &[f64],
        unchanged: (f64, f64),
        settings: &Learning,
    ) -> [f64; EXPERTS] {
        let question = ExpertInput {
            learner,
            x,
            scaled,
            unchanged,
        };
        match settings.tracker {
            true => self
                .0
                .each_ref()
                .map(|expert| confine(learner, expert.predict(&question))),
            false => [learner.value(scaled); EXPERTS],
        }
    }

    /// To be called when the learner has taken a sample, and without one when it has forgotten some.
    pub fn teach(&mut self, learner: &Learner, sample: Option<(&[f64], f64)>, settings: &Learning) {
        if settings.tracker && learner.is_trained() {
            for expert in &mut self.0 {
                expert.learn(learner, sample, settings);
            }
        }
    }
}

/// Encoded as the bytes of each expert's own state.
impl Encode for ExpertSet {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        let states: Vec<_> = self.0.iter().map(|expert| expert.store()).collect();
        states.encode(encoder)
    }
}

impl<C> Decode<C> for ExpertSet {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let (states, mut set) = (Vec::<Vec<u8>>::decode(decoder)?, Self::new());
        for (index, expert) in set.0.iter_mut().enumerate() {
            let restored = states.get(index).and_then(|state| expert.restore(state));
            restored.ok_or(DecodeError::Other("an expert's state does not fit it"))?;
        }
        Ok(set)
    }
}
bincode::impl_borrow_decode!(ExpertSet);
