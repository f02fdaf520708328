//! What a predictor of a number has to do.

use crate::config::Learning;
use crate::model::train::Learner;

/// A sample whose label is not known yet.
pub struct ExpertInput<'a> {
    /// The window, the scales and the network, which all experts share.
    pub learner: &'a Learner,
    pub x: &'a [f64],
    /// The features as the network takes them.
    pub scaled: &'a [f64],
    /// The label if nothing has changed, and how much that guess is still worth, from 0 to 1.
    pub unchanged: (f64, f64),
}

pub trait Expert: Send + Sync {
    /// The expert's name in stored state.
    fn name(&self) -> &'static str;

    /// The expert's prior weight, relative to the others', once the learner has had `samples` samples.
    fn standing(&self, samples: f64) -> f64;

    fn predict(&self, question: &ExpertInput) -> f64;

    /// Called when the learner has taken a sample, and without one when it has forgotten some.
    fn learn(&mut self, _: &Learner, _sample: Option<(&[f64], f64)>, _: &Learning) {}

    /// The bytes of its stored type, if it has state of its own.
    fn store(&self) -> Vec<u8> {
        Vec::new()
    }

    fn restore(&mut self, _bytes: &[u8]) -> Option<()> {
        Some(())
    }
}
