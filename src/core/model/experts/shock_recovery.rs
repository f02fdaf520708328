//! Recovery from shocks. When a trained predictor's errors jump, nobody can tell yet whether the
//! signal has changed or a fault will pass. So the champion learns on, beside a challenger that knows
//! only what has come since, and a reserve that knows only what came before. The rule that weighs
//! the experts weighs each of those against the one that is published.

use bincode::{Decode, Encode};

use super::ensemble::RollbackPoint;
use super::trial::{Miss, Surprise, Trial};
use super::weights::{Adaptation, MIN_SHARE};
use crate::config::Learning;
use crate::model::train::Learner;
use crate::stored;

/// A shock that comes again within 8,192 samples, like a daily load or a quiet night, is part of the signal:
/// no reserve undoes it.
const RECURRENCE: u64 = 8192;
/// A challenger is dropped once it has not led for 512 samples.
const PROBATION: u64 = 512;
/// After 4,096 samples a change counts as lasting: the reserve is dropped, and a challenger that leads becomes
/// the champion.
const TENURE: u64 = 4096;
/// A shock is noticed within 32 samples of its start.
const NOTICE: usize = 32;

/// A challenger has to be clearly better over some dozens of samples. The reserve is quicker.
const CHALLENGER: Adaptation = Adaptation {
    memory: 64.0,
    doubt: 4.0,
    leverage: 64.0,
    min_share: MIN_SHARE,
};
const RESERVE: Adaptation = Adaptation {
    memory: 16.0,
    doubt: 2.0,
    leverage: 1.0,
    min_share: MIN_SHARE,
};

fn errors(other: Option<Miss>, own: Option<Miss>) -> Option<[f64; 2]> {
    Some([other?.published, own?.published])
}

pub trait Predictor: Encode + Decode<()> {
    fn rollback_point(&self) -> RollbackPoint;
    /// Goes back to a rollback point, and forgets the latest samples.
    fn roll_back(&mut self, rollback_point: &RollbackPoint, samples: usize, settings: &Learning);
    fn learner(&self) -> &Learner;
}

#[derive(Encode, Decode)]
pub struct ShockRecovery<P> {
    champion: P,
    challenger: Option<Box<Trial<P>>>,
    /// The champion as it was before the shock. It predicts, and learns nothing.
    reserve: Option<Box<Trial<P>>>,
    /// The champion's, the challenger's and the reserve's.
    surprises: [Surprise; 3],
    /// The champion at two calm moments, the older first.
    calm: [RollbackPoint; 2],
    /// Samples since a challenger or a reserve last led.
    rested: u64,
}

impl<P: Predictor> ShockRecovery<P> {
    pub fn new(champion: P) -> Self {
        Self {
            calm: [champion.rollback_point(), champion.rollback_point()],
            champion,
            challenger: None,
            reserve: None,
            surprises: Default::default(),
            rested: RECURRENCE,
        }
    }

    /// The predictor whose predictions are published.
    pub fn leader(&self) -> &P {
        let leading = self.challenger.as_ref().filter(|trial| trial.leads());
        leading.map_or(&self.champion, |trial| &trial.predictor)
    }

    /// Whether there is a challenger that has led.
    pub fn is_shaken(&self) -> bool {
        self.challenger
            .as_ref()
            .is_some_and(|trial| trial.led.is_some())
    }

    pub fn all(&self) -> impl Iterator<Item = &P> {
        let trials = self.challenger.iter().chain(&self.reserve);
        std::iter::once(&self.champion).chain(trials.map(|trial| &trial.predictor))
    }

    /// Keeps only the one that leads.
    pub fn end_trials(&mut self) {
        self.reserve = None;
        if let Some(trial) = self.challenger.take().filter(|trial| trial.leads()) {
            self.surprises.swap(0, 1);
            self.replace_champion(trial.predictor);
        }
    }

    fn replace_champion(&mut self, champion: P) {
        self.calm = [champion.rollback_point(), champion.rollback_point()];
        self.champion = champion;
    }

    fn flat_features(&self) -> usize {
        self.champion.learner().flat_features()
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
        let (mut result, mut miss) = step(&mut self.champion, true);
        let mut shock = miss.is_some_and(|miss| self.surprises[0].note(miss, rested));
        miss.inspect(|miss| self.surprises[0].get_used_to(*miss));
        self.rested = self.rested.saturating_add(1);
        if let Some(trial) = &mut self.challenger {
            let ((own, own_miss), led) = (step(&mut trial.predictor, true), trial.leads());
            let shaken = own_miss.is_some_and(|miss| self.surprises[1].note(miss, false));
            own_miss.inspect(|miss| self.surprises[1].get_used_to(*miss));
            trial.weigh(errors(miss, own_miss), CHALLENGER);
            if led {
                (result, miss, self.rested) = (own, own_miss, 0);
                // It is a second shock only if the champion does not know it either.
                shock = shaken && self.surprises[0].is_raised();
            }
        }
        if let Some(trial) = &mut self.reserve {
            let (_, own) = step(&mut trial.predictor, false);
            own.inspect(|miss| _ = self.surprises[2].note(*miss, false));
            // Only which of them was nearer counts. Else the fault's errors would outweigh all that follows.
            let relative = |[other, own]: [f64; 2]| {
                [other, own].map(|error| error / other.hypot(own).max(f64::MIN_POSITIVE))
            };
            trial.weigh(errors(miss, own).map(relative), RESERVE);
        }
        // What was learned from an input that was stuck is wrong, but its errors never jump.
        let woke = self.flat_features() < flat
            && self.surprises[0].is_seasoned()
            && self.challenger.is_none();
        if shock && rested && self.surprises[0].is_seasoned() && self.reserve.is_none() {
            self.surprises[2] = self.surprises[0].clone();
            self.reserve = self
                .as_it_was(settings)
                .map(|reserve| Box::new(Trial::new(reserve)));
        }
        if shock || woke {
            self.challenger = Some(Box::new(Trial::new(fresh())));
            self.surprises[1] = Surprise::default();
        }
        self.decide(miss.is_some());
        result
    }

    /// As `step`, but no predictor may learn, and so none is judged.
    pub fn glance<T>(&mut self, mut step: impl FnMut(&mut P, bool) -> (T, Option<Miss>)) -> T {
        let mut result = step(&mut self.champion, false).0;
        if let Some(trial) = &mut self.reserve {
            step(&mut trial.predictor, false);
        }
        if let Some(trial) = &mut self.challenger {
            let own = step(&mut trial.predictor, false).0;
            result = if trial.leads() { own } else { result };
        }
        result
    }

    /// A copy of the champion without the samples of the shock that has just been noticed.
    fn as_it_was(&self, settings: &Learning) -> Option<P> {
        let mut copy: P = stored::decode(&stored::encode(&self.champion)).ok()?;
        copy.roll_back(&self.calm[0], NOTICE, settings);
        Some(copy)
    }

    fn decide(&mut self, labelled: bool) {
        // The fault has passed when the reserve's errors are as they were before it.
        let passed = !self.surprises[2].is_raised();
        if let Some(trial) = self.reserve.take_if(|trial| passed && trial.leads()) {
            (self.challenger, self.rested) = (None, 0);
            self.surprises.swap(0, 2);
            self.replace_champion(trial.predictor);
        }
        // A leading challenger may mean that the signal has only fallen quiet, which surprises no reserve.
        let idle = self.challenger.is_none() && self.surprises[2].calm_for() > PROBATION;
        self.reserve.take_if(|trial| trial.age > TENURE || idle);
        self.challenger
            .take_if(|trial| trial.age.saturating_sub(trial.led.unwrap_or(0)) > PROBATION);
        if self
            .challenger
            .as_ref()
            .is_some_and(|trial| trial.age > TENURE && trial.leads())
        {
            self.end_trials();
        }
        if labelled && self.surprises[0].is_good_moment() {
            self.calm.swap(0, 1);
            self.calm[1] = self.champion.rollback_point();
        }
    }
}
