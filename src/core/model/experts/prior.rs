//! The expert that leaves the prior's forecast as it is. The label is the prior's error, so it predicts zero.

use super::expert::{Expert, ExpertInput};

pub struct Unamended;

impl Expert for Unamended {
    fn name(&self) -> &'static str {
        "prior"
    }

    /// It has learned from millions of streams when the others have seen nothing.
    fn standing(&self, samples: f64) -> f64 {
        const GROWN: f64 = 6.0;
        const YOUTH: f64 = 400.0;
        GROWN * (1.0 + YOUTH / (1.0 + samples))
    }

    fn predict(&self, _: &ExpertInput) -> f64 {
        0.0
    }
}
