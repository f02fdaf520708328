//! The network, with its latest weights and with their average.

use super::expert::{Expert, ExpertInput};

/// A network needs labels: its prior weight starts at zero, and is halfway up after 400 of them.
const HALFWAY: f64 = 400.0;

fn standing(samples: f64) -> f64 {
    /// Once grown, the latest and the averaged network together have three times the prior weight of ridge
    /// regression.
    const GROWN: f64 = 1.5;
    GROWN * samples * samples / (samples * samples + HALFWAY * HALFWAY)
}

/// The network with its latest weights, which follows drift soonest.
pub struct Latest;

impl Expert for Latest {
    fn name(&self) -> &'static str {
        "network"
    }

    fn standing(&self, samples: f64) -> f64 {
        standing(samples)
    }

    fn predict(&self, question: &ExpertInput) -> f64 {
        question.learner.value(question.scaled)
    }
}

/// The network with its averaged weights, which is free of the noise of single batches.
pub struct Averaged;

impl Expert for Averaged {
    fn name(&self) -> &'static str {
        "averaged network"
    }

    fn standing(&self, samples: f64) -> f64 {
        standing(samples)
    }

    fn predict(&self, question: &ExpertInput) -> f64 {
        question.learner.steady_value(question.scaled)
    }
}
