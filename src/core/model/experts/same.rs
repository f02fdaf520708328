//! "Same as before", which is hard to beat where the target moves slowly.

use super::expert::{Expert, ExpertInput};

pub struct Same;

impl Expert for Same {
    fn name(&self) -> &'static str {
        "same"
    }

    fn standing(&self, _: f64) -> f64 {
        0.0
    }

    /// As labels fail to come, it falls in with the network.
    fn predict(&self, question: &ExpertInput) -> f64 {
        match question.unchanged {
            (label, 1.0) => label,
            (label, holds) => {
                holds * label + (1.0 - holds) * question.learner.steady_value(question.scaled)
            }
        }
    }
}
