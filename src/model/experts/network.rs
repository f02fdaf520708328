//! The network, with its latest weights and with their average.

use super::expert::{Expert, Question};

/// A network needs labels: its standing starts at nothing, and is halfway up after this many.
const HALFWAY: f64 = 400.0;

fn standing(samples: f64) -> f64 {
    /// The two together come to three times ridge regression's.
    const GROWN: f64 = 1.5;
    GROWN * samples * samples / (samples * samples + HALFWAY * HALFWAY)
}

/// Follows drift soonest.
pub struct Latest;

impl Expert for Latest {
    fn name(&self) -> &'static str {
        "network"
    }

    fn standing(&self, samples: f64) -> f64 {
        standing(samples)
    }

    fn predict(&self, question: &Question) -> f64 {
        question.learner.value(question.scaled)
    }
}

/// Is free of the noise of single batches.
pub struct Averaged;

impl Expert for Averaged {
    fn name(&self) -> &'static str {
        "averaged network"
    }

    fn standing(&self, samples: f64) -> f64 {
        standing(samples)
    }

    fn predict(&self, question: &Question) -> f64 {
        question.learner.steady_value(question.scaled)
    }
}
