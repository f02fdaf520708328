//! Recovery from shocks. When a trained predictor's errors jump, a newcomer is trained beside it
//! from then on, and the one with the larger share is published. While the newcomer leads, the
//! veteran learns nothing, so a fault that passes costs it nothing. If the change lasts, the
//! newcomer takes its place.

use super::panel::Memento;
use super::trial::{Miss, Surprise, Trial};
use crate::config::Learning;
use crate::model::train::Learner;
use crate::stored::{self, Mirror};

/// What comes again within this many samples, like a daily load or a quiet night, is part of the
/// signal: the veteran has to learn it.
const RECURRENCE: u64 = 8192;
/// A shock is noticed within this many samples of its start.
const NOTICE: usize = 32;

pub trait Predictor: Mirror {
    /// One for each learner.
    fn memento(&self) -> Vec<Memento>;
    /// Goes back to a memento, and forgets the latest samples.
    fn roll_back(&mut self, memento: &[Memento], samples: usize, settings: &Learning);
    /// That of the longest lead comes last.
    fn learners(&self) -> impl Iterator<Item = &Learner>;
}

pub struct Rivals<P> {
    veteran: P,
    surprise: Surprise,
    /// The veteran at two calm moments, the older first.
    calm: [Vec<Memento>; 2],
    trial: Option<Box<Trial<P>>>,
    /// Samples since a newcomer last took the lead.
    rested: u64,
}

impl<P: Predictor> Rivals<P> {
    pub fn new(veteran: P) -> Self {
        Self {
            calm: [veteran.memento(), veteran.memento()],
            veteran,
            surprise: Surprise::default(),
            trial: None,
            rested: RECURRENCE,
        }
    }

    /// The one whose predictions are published.
    pub fn leader(&self) -> &P {
        let leading = self.trial.as_ref().filter(|trial| trial.newcomer_leads());
        leading.map_or(&self.veteran, |trial| &trial.newcomer)
    }

    /// Whether there is a newcomer that has led.
    pub fn is_shaken(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.led.is_some())
    }

    pub fn all(&self) -> impl Iterator<Item = &P> {
        std::iter::once(&self.veteran).chain(self.trial.as_ref().map(|trial| &trial.newcomer))
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut P> {
        std::iter::once(&mut self.veteran)
            .chain(self.trial.as_mut().map(|trial| &mut trial.newcomer))
    }

    fn flat_features(&self) -> usize {
        self.veteran.learners().map(Learner::flat_features).sum()
    }

    /// Runs one step on each predictor, telling it whether it may learn, and returns the result of
    /// the one that led before the step.
    pub fn step<T>(
        &mut self,
        settings: &Learning,
        fresh: impl FnOnce() -> P,
        mut step: impl FnMut(&mut P, bool) -> (T, Option<Miss>),
    ) -> T {
        let (flat, rested) = (self.flat_features(), self.rested >= RECURRENCE);
        let learns = !self
            .trial
            .as_ref()
            .is_some_and(|trial| trial.spares && trial.newcomer_leads());
        let (mut result, miss) = step(&mut self.veteran, learns);
        let mut shock = miss.is_some_and(|miss| self.watch_veteran(miss, learns, rested));
        if let Some(trial) = &mut self.trial {
            let (own, rival) = step(&mut trial.newcomer, true);
            let shaken = rival.is_some_and(|miss| trial.surprise.note(miss, false));
            rival.inspect(|miss| trial.surprise.get_used_to(*miss));
            if trial.newcomer_leads() {
                (result, shock) = (own, shaken);
            }
            miss.inspect(|miss| self.try_newcomer(*miss, rival, settings));
        }
        // What was learned from an input that was stuck is wrong, but its errors never jump.
        let woke =
            self.flat_features() < flat && self.surprise.is_seasoned() && self.trial.is_none();
        if shock || woke {
            self.trial = Some(Box::new(Trial::new(fresh(), rested)));
        }
        result
    }

    /// Returns whether a shock begins.
    fn watch_veteran(&mut self, miss: Miss, learns: bool, rested: bool) -> bool {
        self.rested = self.rested.saturating_add(1);
        let shock = self.surprise.note(miss, rested);
        if learns {
            self.surprise.get_used_to(miss);
        }
        if self.trial.is_none() && self.surprise.is_good_moment() {
            self.calm.swap(0, 1);
            self.calm[1] = self.veteran.memento();
        }
        shock
    }

    fn try_newcomer(&mut self, veteran: Miss, newcomer: Option<Miss>, settings: &Learning) {
        let Some(mut trial) = self.trial.take() else {
            return;
        };
        let had_led = trial.led.is_some();
        trial.weigh(veteran, newcomer);
        if trial.newcomer_leads() && !had_led {
            self.rested = 0;
            if trial.spares {
                self.veteran
                    .roll_back(&self.calm[0], trial.age as usize + NOTICE, settings);
            }
        }
        if trial.is_won() {
            *self = Self {
                surprise: trial.surprise,
                ..Self::new(trial.newcomer)
            };
        } else if !trial.is_lost() {
            self.trial = Some(trial);
        }
    }
}

impl<P: Mirror> Mirror for Rivals<P> {
    type Stored = stored::Rivals<P::Stored>;

    fn store(&self) -> Self::Stored {
        stored::Rivals {
            veteran: self.veteran.store(),
            surprise: self.surprise.store(),
            calm: self.calm.store(),
            trial: self.trial.store(),
            rested: self.rested,
        }
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        Some(Self {
            veteran: P::restore(stored.veteran)?,
            surprise: Mirror::restore(stored.surprise)?,
            calm: Mirror::restore(stored.calm)?,
            trial: Mirror::restore(stored.trial)?,
            rested: stored.rested,
        })
    }
}
