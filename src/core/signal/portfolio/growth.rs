//! By how much a portfolio has grown as members joined and left, so that its past can be compared with its present.

use super::tuning::*;
use crate::time::Micros;

/// What the latest members to join have added, since the step at which they did.
#[derive(Clone, Debug)]
pub struct Joining {
    since: Micros,
    /// The sum of their values, and that of the sizes of all others' values.
    added: f64,
    others: f64,
    /// The growth that has been put down to them so far.
    factor: f64,
}
crate::mirror!(Joining {
    since,
    added,
    others,
    factor
});

#[derive(Clone, Debug)]
pub struct Growth {
    /// The portfolio's size over that of its first members.
    pub factor: f64,
    /// The same, when a forecast last learned its history.
    learned: f64,
    joining: Option<Joining>,
}
crate::mirror!(Growth {
    factor,
    learned,
    joining
});

/// The totals from before a time are to be multiplied by a factor.
pub type Rescaling = (Micros, f64);

impl Default for Growth {
    fn default() -> Self {
        Self {
            factor: 1.0,
            learned: 1.0,
            joining: None,
        }
    }
}

impl Growth {
    pub fn begin_joining(&mut self, since: Micros) {
        self.joining = Some(Joining {
            since,
            added: 0.0,
            others: 0.0,
            factor: 1.0,
        });
    }

    /// Takes a step in which the new members have `added` to the others, whose values have this size, and `usually` another.
    pub fn follow_joining(
        &mut self,
        end: Micros,
        added: f64,
        [size, usually]: [f64; 2],
    ) -> Option<Rescaling> {
        self.joining
            .take_if(|joining| !(0..JOINING_SPAN).contains(&(end - joining.since)));
        let joining = self.joining.as_mut()?;
        (joining.added, joining.others) = (joining.added + added, joining.others + size);
        let others =
            Some(joining.others.max(MIN_SIZE_SHARE * usually)).filter(|size| *size > 0.0)?;
        let factor = Some((1.0 + joining.added / others).max(MIN_GROWTH))
            .filter(|factor| factor.is_finite())?;
        let change = factor / std::mem::replace(&mut joining.factor, factor);
        self.factor *= change;
        Some((joining.since, change))
    }

    /// Members with this `share` of the portfolio have left.
    pub fn leave(&mut self, end: Micros, share: f64) -> Option<Rescaling> {
        let change = (share > 0.0).then_some((1.0 - share).max(MIN_GROWTH))?;
        self.factor *= change;
        Some((end, change))
    }

    /// Whether the history has been scaled so far that it is to be learned again.
    pub fn take_retraining(&mut self) -> bool {
        let is_due = (self.factor / self.learned - 1.0).abs() > RETRAIN_GROWTH;
        if is_due {
            self.learned = self.factor;
        }
        is_due
    }
}
