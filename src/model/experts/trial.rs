//! Tells from a predictor's errors when a shock has come, and tries a newcomer against it. It
//! knows nothing of what they predict.

use super::weights::{Patience, Weights};
use crate::stored::{self, Mirror};

/// An error this many times the usual one is a surprise.
const SURPRISE: f64 = 4.0;
/// A shock begins at this many surprises among the last 32 errors, and is over at this few.
const SHOCK: u32 = 24;
const CALM: u32 = 4;
/// The usual error is not known before this many, and then goes by about this many.
const SETTLED: u64 = 64;
const MEMORY: f64 = 1024.0;
/// Recent errors are about this many.
const RECENT: f64 = 16.0;
/// A newcomer that has not led for this many samples goes.
const PROBATION: u64 = 512;
/// One that leads after this many replaces the veteran.
const TENURE: u64 = 4096;

/// The size of one prediction's error.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    /// Without the tracker's correction, which would hide that what was learned no longer holds.
    pub error: f64,
    pub published: f64,
    /// The error of "same as before"; zero if there is none to compare with.
    pub naive: f64,
    /// The range of the labels. An error within it is no glitch.
    pub range: f64,
}

/// Watches one predictor's errors.
#[derive(Clone, Debug, Default)]
pub struct Surprise {
    count: u64,
    usual: f64,
    /// The recent error of "same as before".
    naive: f64,
    /// One bit for each of the last 32 errors.
    latest: u32,
    /// Whether a shock has begun, and is not over.
    raised: bool,
}
crate::mirror!(Surprise {
    count,
    usual,
    naive,
    latest,
    raised
});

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
        self.raised && !was
    }

    /// Counts an error towards the usual one.
    pub fn get_used_to(&mut self, miss: Miss) {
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

    /// Whether the predictor is past its first days, when features start to move all the time.
    pub fn is_seasoned(&self) -> bool {
        self.count > PROBATION
    }
}

/// A newcomer beside the veteran.
pub struct Trial<P> {
    pub newcomer: P,
    pub surprise: Surprise,
    /// The veteran's, then the newcomer's.
    weights: Weights<2>,
    pub age: u64,
    /// The age at which it last led.
    pub led: Option<u64>,
    /// Whether the veteran is spared the samples that come while the newcomer leads.
    pub spares: bool,
}

impl<P> Trial<P> {
    /// The veteran has all the standing, so a newcomer leads only with about half its error.
    const STANDING: [f64; 2] = [1.0, 0.0];

    pub fn new(newcomer: P, spares: bool) -> Self {
        Self {
            newcomer,
            surprise: Surprise::default(),
            weights: Weights::new(Self::STANDING),
            age: 0,
            led: None,
            spares,
        }
    }

    pub fn newcomer_leads(&self) -> bool {
        self.weights.shares()[1] > 0.5
    }

    /// `newcomer` is `None` until that has made a prediction.
    pub fn weigh(&mut self, veteran: Miss, newcomer: Option<Miss>) {
        self.age += 1;
        if let Some(newcomer) = newcomer {
            let patience = Patience {
                memory: RECENT,
                doubt: 1.5 * RECENT,
                leverage: RECENT,
            };
            let k: f64 = 0.0;
            let size = |miss: Miss| miss.error * (1.0 - k) + k * miss.published;
            self.weights
                .learn([size(veteran), size(newcomer)], Self::STANDING, patience);
        }
        if self.newcomer_leads() {
            self.led = Some(self.age);
        }
    }

    pub fn is_lost(&self) -> bool {
        self.age.saturating_sub(self.led.unwrap_or(0)) > PROBATION
    }

    pub fn is_won(&self) -> bool {
        self.age > TENURE && self.newcomer_leads()
    }
}

impl<P: Mirror> Mirror for Trial<P> {
    type Stored = stored::Trial<P::Stored>;

    fn store(&self) -> Self::Stored {
        stored::Trial {
            newcomer: self.newcomer.store(),
            surprise: self.surprise.store(),
            weights: self.weights.store(),
            age: self.age,
            led: self.led,
            spares: self.spares,
        }
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        Some(Self {
            newcomer: P::restore(stored.newcomer)?,
            surprise: Mirror::restore(stored.surprise)?,
            weights: Mirror::restore(stored.weights)?,
            age: stored.age,
            led: stored.led,
            spares: stored.spares,
        })
    }
}
