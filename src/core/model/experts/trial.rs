//! Tells from a predictor's errors when a shock has come, and tries others against it. It
//! knows nothing of what they predict.

use bincode::{Decode, Encode};

use super::weights::{Adaptation, Weights};

/// An error 4 times the usual one is a surprise.
const SURPRISE: f64 = 4.0;
/// A shock begins when 24 of the last 32 errors are surprises.
const SHOCK: u32 = 24;
/// It is over when 4 of them are.
const CALM: u32 = 4;
/// The errors that are needed before the usual error counts as known.
const SETTLED: u64 = 64;
/// The usual error's memory, in errors.
const MEMORY: f64 = 1024.0;
/// The recent error's memory, in errors.
const RECENT: f64 = 16.0;
/// After 512 errors a predictor is past its first days, in which features often move for the first time.
const SEASONED: u64 = 512;

/// The size of one prediction's error.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    /// Without the tracker's correction, which would hide that what was learned no longer holds.
    pub error: f64,
    /// With it.
    pub published: f64,
    /// The error of "same as before"; zero if there is none to compare with.
    pub naive: f64,
    /// The range of the labels. An error within it is no glitch.
    pub range: f64,
}

/// Watches one predictor's errors.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Surprise {
    count: u64,
    usual: f64,
    /// The recent error of "same as before".
    naive: f64,
    /// One bit for each of the last 32 errors.
    latest: u32,
    /// Whether a shock has begun, and is not over; and the count at which one last went on.
    raised: bool,
    calmed: u64,
}

impl Surprise {
    /// Returns whether a shock begins with this error.
    ///
    /// When a signal shrinks, as with a new unit, errors do not grow, but they do dwarf those of
    /// "same as before". With `may_shrink`, that is a surprise too.
    pub fn note(&mut self, miss: Miss, may_shrink: bool) -> bool {
        self.count += 1;
        self.naive += (miss.naive - self.naive) / RECENT;
        let expected = if may_shrink && miss.naive > 0.0 {
            self.usual.min(self.naive)
        } else {
            self.usual
        };
        self.latest =
            self.latest << 1 | u32::from(self.count > SETTLED && miss.error > SURPRISE * expected);
        let was = self.raised;
        self.raised = self.latest.count_ones() >= if was { CALM + 1 } else { SHOCK };
        if self.raised {
            self.calmed = self.count;
        }
        self.raised && !was
    }

    /// Errors since a shock was last going on.
    pub fn calm_for(&self) -> u64 {
        self.count.saturating_sub(self.calmed)
    }

    pub fn is_raised(&self) -> bool {
        self.raised
    }

    /// Counts an error towards the usual one, unless that would hide a shock that is building up.
    pub fn get_used_to(&mut self, miss: Miss) {
        if self.latest.count_ones() > CALM && !self.raised {
            return;
        }
        let known = self.count > SETTLED && self.usual > 0.0;
        let cap = if known {
            miss.range.max(2.0 * SURPRISE * self.usual)
        } else {
            f64::INFINITY
        };
        self.usual +=
            (2.0 / self.count as f64).clamp(1.0 / MEMORY, 1.0) * (miss.error.min(cap) - self.usual);
    }

    /// True at every 32nd error, while all is calm.
    pub fn is_good_moment(&self) -> bool {
        self.count.is_multiple_of(32) && self.latest.count_ones() <= CALM
    }

    pub fn is_seasoned(&self) -> bool {
        self.count > SEASONED
    }
}

/// A predictor that is tried against the one that is published.
#[derive(Encode, Decode)]
pub struct Trial<P> {
    pub predictor: P,
    /// The weights of the published predictor and of this one.
    weights: Weights,
    pub age: u64,
    /// The age at which it last led.
    pub led: Option<u64>,
}

impl<P> Trial<P> {
    /// The predictor that leads has all the prior weight, so the lead changes only by a clear margin.
    fn standing(leads: bool) -> [f64; 2] {
        [f64::from(!leads), f64::from(leads)]
    }

    pub fn new(predictor: P) -> Self {
        Self {
            predictor,
            weights: Weights::new(&Self::standing(false)),
            age: 0,
            led: None,
        }
    }

    pub fn leads(&self) -> bool {
        self.weights.shares().get(1) > Some(&0.5)
    }

    /// Takes the other's error and its own, if both made a prediction.
    pub fn weigh(&mut self, errors: Option<[f64; 2]>, patience: Adaptation) {
        self.age += 1;
        if let Some(errors) = errors {
            self.weights
                .learn(&errors, &Self::standing(self.leads()), patience);
        }
        if self.leads() {
            self.led = Some(self.age);
        }
    }
}
