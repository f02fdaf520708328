//! Weighs the experts and sizes the interval for a band of leads. Each label is learned once, at a lead
//! drawn from the band.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use angd_math::random::mix;
use bincode::{Decode, Encode};
use smallvec::SmallVec;

use super::experts::{INPUTS, Opinions};
use super::own_past::{OwnPast, PendingSample};
use super::tuning::*;
use crate::config::{Learning, Model};
use crate::model::experts::{Adaptation, Calibrator, Candidates, Weights};
use crate::model::forecast::horizon::Horizon;
use crate::model::prediction::Point;

/// A forecast that waits for its label.
#[derive(Encode, Decode)]
pub struct PendingForecast {
    due: u64,
    /// The forecast before the experts, after them, and after `own_past`.
    stages: [f64; 3],
    /// The first guess, and what was published.
    guess: f64,
    value: f64,
    /// The error that was usual at its lead, and the experts' changes in that unit.
    scale: f64,
    changes: Vec<f32>,
    has_inputs: bool,
    candidates: Candidates<WIDTHS>,
    sample: Option<Box<PendingSample>>,
}

#[derive(Encode, Decode)]
pub struct Band {
    /// The experts' shares without an input for the lead, and with one. Those of the one case overshoot in the other.
    weights: [Weights; 2],
    pub own_past: Option<Box<OwnPast>>,
    /// The shares of a forecast's stages. They move within a few labels when a later stage is far from the first
    /// and wrong, as it is when it has just learned a jump.
    trust: Weights,
    calibrator: Calibrator<WIDTHS>,
    /// Fading sums of the errors and of the calibrated widths, in usual errors.
    sizes: [f64; 2],
    /// In the order in which they fall due.
    pending: VecDeque<PendingForecast>,
    /// The labels so far, and the mean logarithm of their forecasts' usual errors.
    count: f64,
    log_scale: f64,
}

/// The lead at which a band learns the label of a step.
pub fn drawn(leads: &RangeInclusive<usize>, due: u64) -> usize {
    leads.start() + (mix(due) % leads.clone().count() as u64) as usize
}

/// Before any error, the last stage has the whole share.
const FIRST_TRUST: [f64; 3] = [0.0, 0.0, 1.0];

fn has_own_past(model: &Model) -> bool {
    let Horizon { step, steps, whole } = Horizon::of(model);
    !whole || step.unwrap_or(0).saturating_mul(steps as i64) < LONG_CURVE
}

impl Band {
    /// With `scores` of the inputs, up to the `longest` lead.
    pub fn new(model: &Model, scores: usize, longest: usize) -> Self {
        Self {
            weights: [Weights::new(&[1.0]), Weights::new(&[1.0])],
            own_past: has_own_past(model)
                .then(|| OwnPast::new(scores, longest, &model.learning).into()),
            trust: Weights::new(&FIRST_TRUST),
            calibrator: Calibrator::new(WIDTH_SHARES),
            sizes: [0.0; 2],
            pending: VecDeque::new(),
            count: 0.0,
            log_scale: 0.0,
        }
    }

    pub fn full_bytes(model: &Model, scores: usize, longest: usize) -> usize {
        let own_past =
            has_own_past(model).then(|| OwnPast::full_bytes(scores, longest, &model.learning));
        let pending = 2 * size_of::<PendingForecast>() + (INPUTS + scores) * size_of::<f32>();
        own_past.unwrap_or(0) + 2 * Weights::bytes(INPUTS + scores) + longest * pending
    }

    pub fn share(&self, expert: usize) -> f64 {
        let mut shares = self
            .weights
            .iter()
            .rev()
            .map(|weights| weights.shares().get(expert));
        shares.find_map(|share| share.copied()).unwrap_or(0.0)
    }

    /// The calibrator narrows an interval slowly. One that is many times as wide as the errors is narrowed at once.
    fn widths(&self, candidates: &Candidates<WIDTHS>) -> [f64; 2] {
        let [errors, widths] = self.sizes;
        let factor =
            ((MAX_WIDTH_ERRORS * errors + PRIOR_WIDTHS) / (widths + PRIOR_WIDTHS)).min(1.0);
        self.calibrator
            .widths(candidates)
            .map(|width| factor * width)
    }

    /// `features` are those for `own_past`. A forecast that is `due` at some step comes with what it takes to learn from it.
    pub fn forecast(
        &self,
        opinions: &Opinions,
        features: impl Iterator<Item = f64>,
        due: Option<u64>,
        settings: &Learning,
    ) -> (Point, Option<PendingForecast>) {
        let weights = &self.weights[usize::from(opinions.has_inputs)];
        let mixed = opinions.guess + weights.mix(&opinions.changes);
        let sample = (self.own_past.as_ref())
            .map(|own| own.ask(features.collect(), mixed, opinions, settings));
        let own = sample.as_ref().map_or(0.0, |sample| sample.change);
        let stages = [opinions.fallback, mixed, mixed + own];
        let taken = |stages: [f64; 3]| (self.trust.mix(&stages) / FULL_TRUST).clamp(0.0, 1.0);
        let value = opinions.fallback
            + taken([0.0, 1.0, 1.0]) * (mixed - opinions.fallback)
            + taken([0.0, 0.0, 1.0]) * own;
        let candidates = opinions.candidates(value);
        let scaled = |change: &f64| (change / opinions.scale).clamp(-MAX_SCORE, MAX_SCORE) as f32;
        let pending = due.map(|due| PendingForecast {
            due,
            stages,
            guess: opinions.guess,
            value,
            scale: opinions.scale,
            changes: opinions.changes.iter().map(scaled).collect(),
            has_inputs: opinions.has_inputs,
            candidates,
            sample: sample.map(Box::new),
        });
        let widths = self
            .widths(&candidates)
            .map(|width| width.hypot(opinions.doubt));
        (Point::within(value, widths), pending)
    }

    pub fn expect(&mut self, forecast: PendingForecast) {
        let place = self
            .pending
            .partition_point(|other| other.due < forecast.due);
        self.pending.insert(place, forecast);
    }

    /// Takes the label of a step, if it has one.
    pub fn settle(
        &mut self,
        step: u64,
        label: Option<f64>,
        leads: RangeInclusive<usize>,
        settings: &Learning,
    ) {
        // Errors in a row share their cause, the more so the longer their leads are, and the more alike.
        let longest = *leads.end() as f64;
        let overlap = longest / (leads.count() as f64).sqrt();
        while let Some(made) = self.pending.pop_front_if(|made| made.due <= step) {
            let Some(label) = label.filter(|_| made.due == step && made.scale.is_normal()) else {
                continue;
            };
            if let Some((own, sample)) = self.own_past.as_mut().zip(made.sample.as_ref()) {
                own.learn(sample, label, settings);
            }
            self.count += 1.0;
            self.learn_weights(&made, label, overlap);
            self.learn_trust(&made, label, longest.sqrt());
            self.learn_widths(&made, label, longest.sqrt());
        }
    }

    fn learn_weights(&mut self, made: &PendingForecast, label: f64, overlap: f64) {
        self.log_scale += (made.scale.ln() - self.log_scale) / self.count.min(SCALE_MEMORY_LABELS);
        // A time of large errors counts for more, but a new unit does not drown what came before it.
        let ratio = (made.scale.ln() - self.log_scale).exp();
        let weight = ratio.sqrt().clamp(1.0 / MAX_WEIGHT, MAX_WEIGHT);
        let miss = ((label - made.guess) / made.scale).clamp(-MAX_SCORE, MAX_SCORE);
        let error = |change: &f32| weight * (miss - f64::from(*change));
        let errors: SmallVec<[f64; 24]> = made.changes.iter().map(error).collect();
        // What the experts got wrong while they were young says little of them now.
        let age_share = MEMORY_AGE_SHARE + (self.count / GROWN_LABELS).powi(2);
        let adaptation = Adaptation {
            memory: (MEMORY_LABELS[0] + age_share * self.count).min(MEMORY_LABELS[1]),
            doubt: DOUBT_LABELS * overlap,
            leverage: f64::INFINITY,
            min_share: MIN_SHARE,
        };
        self.weights[usize::from(made.has_inputs)].learn(&errors, &[1.0], adaptation);
    }

    fn learn_trust(&mut self, made: &PendingForecast, label: f64, overlap: f64) {
        let [fallback, mixed, last] = made.stages;
        let prior_width: f64 = made.candidates.iter().map(|side| side[0]).sum();
        let unit = (TRUST_UNIT_ERRORS * made.scale)
            .min(TRUST_UNIT_WIDTHS * prior_width)
            .hypot((mixed - fallback).abs().max((last - fallback).abs()));
        let miss = ((label - fallback) / unit).clamp(-MAX_TRUST_MISS, MAX_TRUST_MISS);
        let adaptation = Adaptation {
            memory: TRUST_MEMORY_LABELS * overlap,
            doubt: TRUST_DOUBT_LABELS * overlap,
            leverage: f64::INFINITY,
            min_share: 0.0,
        };
        if unit.is_normal() {
            self.trust.learn(
                &made.stages.map(|stage| miss - (stage - fallback) / unit),
                &FIRST_TRUST,
                adaptation,
            );
        }
    }

    fn learn_widths(&mut self, made: &PendingForecast, label: f64, overlap: f64) {
        let ([young, grown], error) = (CALIBRATION_RATES, label - made.value);
        let rate = young + (grown - young) * self.count / (self.count + GROWN_LABELS);
        let sizes = [
            error.abs(),
            self.calibrator.widths(&made.candidates).iter().sum(),
        ];
        self.calibrator.learn(
            &made.candidates,
            self.widths(&made.candidates),
            error,
            rate / overlap,
        );
        for (sum, size) in self.sizes.iter_mut().zip(sizes) {
            *sum += ((size / made.scale).min(MAX_SCORE) - *sum / TRUST_MEMORY_LABELS) / overlap;
        }
    }
}
