//! The expert for a single lead or a short curve: the ensemble that estimates have, which learns from the target's
//! latest values and from the inputs what the other experts miss. On a long curve it earns too little for its memory.

use std::f64::consts::TAU;

use bincode::{Decode, Encode};

use super::experts::Opinions;
use super::tuning::{HALFWAY_HORIZONS, MAX_SCORE, QUIET_SDS};
use crate::config::Learning;
use crate::model::experts::{Ensemble, PendingPrediction};
use crate::model::train::Learner;
use crate::prior::{PriorForecast, Simple};

/// The inputs' features follow these.
pub const OWN_FEATURES: usize = 12;

/// All that concerns the target is a distance, mostly from the prior's forecast, so a sample from before a jump
/// still holds after it.
pub fn own_features(seen: &Simple, prior: &PriorForecast, lead: usize) -> [f64; OWN_FEATURES] {
    let (view, [now, hour, day, week]) = (&seen.view, seen.levels());
    let within = |distance: f64, error: f64| distance.clamp(-MAX_SCORE * error, MAX_SCORE * error);
    let off = |value: f64| within(value - prior.mean, prior.scale + seen.daily_error());
    let ago = |steps: usize| within(view.at(steps) - now, seen.error(steps));
    let time = view.weekday.map_or(0.0, |now| now + lead as f64 / view.day);
    let (sine, cosine) = (TAU * time).sin_cos();
    [
        off(week),
        off(day),
        off(hour),
        off(now),
        off(prior.usual[0]),
        off(prior.usual[1]),
        ago(1),
        ago(lead.max(2)),
        ago(view.back[1]),
        sine,
        cosine,
        lead as f64,
    ]
}

/// A sample that waits for its label.
#[derive(Encode, Decode)]
pub struct PendingSample {
    features: Vec<f64>,
    predicted: Option<PendingPrediction>,
    /// What the other experts made of the step, and the error that was usual at its lead.
    mixed: f64,
    scale: f64,
    /// What is to be added to that.
    pub change: f64,
}

#[derive(Encode, Decode)]
pub struct OwnPast {
    ensemble: Ensemble,
}

impl OwnPast {
    /// With `features` for the inputs.
    pub fn new(features: usize, lead: usize, settings: &Learning) -> Self {
        Self {
            ensemble: Ensemble::new(OWN_FEATURES + features, Some(lead), settings),
        }
    }

    pub fn full_bytes(features: usize, lead: usize, settings: &Learning) -> usize {
        let features = OWN_FEATURES + features;
        Ensemble::full_bytes(features, Some(lead), settings) + lead * (features * size_of::<f64>())
    }

    pub fn fits(&self, settings: &Learning) -> bool {
        self.ensemble.fits(settings)
    }

    pub fn learner(&self) -> &Learner {
        &self.ensemble.learner
    }

    pub fn ask(
        &self,
        features: Vec<f64>,
        mixed: f64,
        opinions: &Opinions,
        settings: &Learning,
    ) -> PendingSample {
        // The prior has already followed the latest errors, so the tracker's correction is left to fade.
        let predicted = self.ensemble.predict(&features, f64::INFINITY, settings);
        let (learner, most) = (self.learner(), MAX_SCORE * opinions.scale);
        // Where the prior has little doubt, as for the sun at night, a network's noise would be all the error. So it
        // is after a jump, for as long as the window holds the errors of that.
        let room = (opinions.width() / (QUIET_SDS * learner.label_scale().sd)).min(1.0);
        let horizons = learner.samples() as f64 / learner.horizon().unwrap_or(1.0);
        let share = room * room * horizons / (horizons + HALFWAY_HORIZONS);
        PendingSample {
            change: predicted.map_or(0.0, |made| share * made.point.value.clamp(-most, most)),
            features,
            predicted,
            mixed,
            scale: opinions.scale,
        }
    }

    pub fn learn(&mut self, sample: &PendingSample, label: f64, settings: &Learning) {
        let most = MAX_SCORE * sample.scale;
        let miss = (label - sample.mixed).clamp(-most, most);
        sample
            .predicted
            .inspect(|made| self.ensemble.correct(made, miss));
        self.ensemble
            .learn(&sample.features, miss, sample.predicted.as_ref(), settings);
    }
}
