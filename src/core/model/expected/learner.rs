//! Fits the regression and the network to the history, and asks them.

use std::ops::Range;

use angd_math::Shape;
use bincode::{Decode, Encode};

use super::conditions::{Conditions, Day, Lagged, drivers};
use super::features::{CONSTANT, Features};
use super::network::ReplayedNetwork;
use super::regression::{Part, Regression};
use super::samples::{Samples, fading};
use super::scales::{Scales, Summary};
use super::tuning::*;
use crate::config::Model;
use crate::model::kind::LearningProgress;
use crate::signal::History;
use crate::time::Micros;

/// Samples go to the regression this many at a time, which bounds the memory for them.
const CHUNK: usize = 96;

#[derive(Encode, Decode)]
pub struct Expected {
    /// `None` until the first fit.
    scales: Option<Scales>,
    regression: Regression,
    network: ReplayedNetwork,
    /// The times of the latest fit, and of the latest that took the scales.
    fitted: Option<Micros>,
    scaled: Micros,
}

#[derive(Clone, Copy)]
pub struct ExpectedValue {
    pub value: f64,
    /// The mean size of what it leaves over under these conditions.
    pub error: f64,
}

/// The number of the regression's features, and the network's shape.
fn sizes(model: &Model) -> (usize, Shape) {
    let (features, mut x) = (Features::blank(drivers(model).count()), Vec::new());
    features.for_network(&mut x);
    let shape = Shape {
        inputs: x.len(),
        hidden: model.learning.hidden.clone(),
        outputs: 1,
        skip: model.learning.skip,
    };
    x.clear();
    features.for_regression(&mut x);
    (x.len(), shape)
}

/// What the regression is added to, in the label's standard deviations from its mean.
fn offset(scales: &Scales, is_away: bool) -> f64 {
    f64::from(is_away) * scales.label.scaled(scales.away_level)
}

impl Expected {
    pub fn new(model: &Model) -> Self {
        let (features, shape) = sizes(model);
        Self {
            scales: None,
            regression: Regression::new(features),
            network: ReplayedNetwork::new(shape, &model.learning),
            fitted: None,
            scaled: 0,
        }
    }

    pub fn full_bytes(model: &Model) -> usize {
        let (features, shape) = sizes(model);
        Regression::bytes(features) + 2 * size_of::<f64>() * shape.parameters()
    }

    /// Whether state that was read from disk is whole, and fits these settings.
    pub fn fits(&self, model: &Model) -> bool {
        let (features, shape) = sizes(model);
        let has_inputs = |scales: &Scales| scales.fits(drivers(model).count());
        self.regression.fits(features)
            && self.network.fits(&shape)
            && self.scales.as_ref().is_none_or(has_inputs)
    }

    pub fn progress(&self) -> LearningProgress {
        self.network.progress()
    }

    /// The units of time that it has learned from.
    pub fn age(&self) -> f64 {
        self.scales.as_ref().map_or(0.0, |scales| scales.units)
    }

    /// Whether it has had an input for long enough to go by it.
    pub fn trusts_an_input(&self) -> bool {
        self.scales.as_ref().is_some_and(Scales::trusts_an_input)
    }

    pub fn label(&self) -> Option<Summary> {
        self.scales.as_ref().map(|scales| scales.label)
    }

    /// How far any input, or its mean over a day, is beyond all that it has learned, in its standard deviations.
    pub fn novelty(&self, conditions: &Conditions) -> f64 {
        self.scales
            .as_ref()
            .map_or(f64::INFINITY, |scales| scales.novelty(&conditions.inputs))
    }

    /// `None` until it has been fitted.
    pub fn features(&self, day: Day, inputs: &[Lagged]) -> Option<Features> {
        Some(Features::new(self.scales.as_ref()?, day, inputs))
    }

    pub fn values(&self, steps: &[Features]) -> Vec<ExpectedValue> {
        let Some(scales @ Scales { label, .. }) = &self.scales else {
            return Vec::new();
        };
        let (network, mut x) = (&self.network.average, Vec::new());
        steps
            .iter()
            .for_each(|features| features.for_network(&mut x));
        let inputs = Vec::from_iter(x.iter().map(|input| *input as f32));
        let share = NETWORK_SHARE * scales.units / (scales.units + NETWORK_HALFWAY_UNITS);
        let least = label.low - UNDERSHOOT_SDS * label.sd * f64::from(label.low != 0.0);
        let mut values = Vec::with_capacity(steps.len());
        angd_math::run(
            network,
            inputs.chunks(network.shape().inputs),
            |step, output| {
                x.clear();
                steps[step].for_regression(&mut x);
                let mut scaled =
                    offset(scales, steps[step].is_away) + self.regression.predict(Part::Mean, &x);
                if !steps[step].is_away {
                    scaled += share * (output[0] - scaled);
                }
                values.push(ExpectedValue {
                    value: (label.mean + label.sd * scaled).max(least),
                    error: label.sd * self.regression.predict(Part::Size, &x).max(0.0),
                });
            },
        );
        values
    }

    /// How far off the value may be because inputs are beyond all that it has seen, given the doubt a step `before`.
    /// Their effect may last, so the doubt fades as their second average does.
    pub fn doubt(&self, before: f64, conditions: &Conditions, rates: [f64; LAGS.len()]) -> f64 {
        let Some(scales) = &self.scales else {
            return 0.0;
        };
        let doubt = (before * (1.0 - rates[1]))
            .max(DOUBT_FACTOR * scales.beyond(&conditions.inputs) * scales.label.sd);
        if doubt > MIN_DOUBT_SDS * scales.label.sd {
            doubt
        } else {
            0.0
        }
    }

    /// Whether it is time for `fit`. While the inputs are new to it, it is fitted as often as a young one.
    pub fn is_due(&self, step: Micros, now: Micros, is_in_doubt: bool) -> bool {
        let age = if is_in_doubt { 0.0 } else { self.age() };
        let units = (REFIT_AGE_SHARE * age).clamp(REFIT_UNITS[0], REFIT_UNITS[1]);
        let is_recent =
            |then: Micros| (0.0..units).contains(&((now - then) as f64 / unit(step) as f64));
        !self.fitted.is_some_and(is_recent)
    }

    /// Learns what the history has from before `now`. Then calls `take` with the time of each label from
    /// `since` on, and with what the new fit leaves of it.
    pub fn fit(
        &mut self,
        (model, step): (&Model, Micros),
        history: &History,
        [since, now]: [Micros; 2],
        mut take: impl FnMut(Micros, f64),
    ) {
        let samples = Samples::read(model, step, history, now);
        let before = self.fitted.replace(now).unwrap_or(now);
        if samples.all.len() < MIN_LABELS {
            return;
        }
        let fresh = samples.after(before - 1);
        let units: f64 = samples.all.iter().map(|sample| sample.units).sum();
        let is_recent = before <= now && (0..RESCALE_AFTER).contains(&(now - self.scaled));
        let kept = self.scales.take().and_then(|mut scales| {
            let holds = fresh
                .clone()
                .all(|at| scales.include(samples.all[at].label, samples.inputs(at)));
            let is_outgrown =
                units >= RESCALE_GROWTH * scales.units || scales.is_outgrown(&samples);
            (holds && is_recent && !is_outgrown).then_some(scales)
        });
        let error = self.regression.mean_size(CONSTANT) / NOISY_ERROR_SDS;
        let penalty = PENALTY * (error * error + PENALTY_YOUNG_UNITS / units).min(1.0);
        let (scales, new) = match kept {
            Some(scales) => {
                self.regression.fade(fading(step, now - before));
                (scales, fresh.clone())
            }
            None => {
                (self.regression, self.scaled) = (Regression::new(sizes(model).0), now);
                (Scales::of(&samples), 0..samples.all.len())
            }
        };
        self.fit_regression(&scales, &samples, new, penalty);
        self.train_network(model, &scales, &samples, fresh);
        let latest = samples.after(since);
        let features = Vec::from_iter(latest.clone().map(|index| samples.features(&scales, index)));
        self.scales = Some(scales);
        for (sample, expected) in samples.all[latest].iter().zip(self.values(&features)) {
            take(sample.end, sample.label - expected.value);
        }
    }

    fn fit_regression(
        &mut self,
        scales: &Scales,
        samples: &Samples,
        new: Range<usize>,
        penalty: f64,
    ) {
        let mut rows = Vec::new();
        for (part, penalty) in [(Part::Mean, penalty), (Part::Size, SIZE_PENALTY)] {
            for first in new.clone().step_by(CHUNK) {
                rows.clear();
                for index in first..new.end.min(first + CHUNK) {
                    let (sample, start) = (&samples.all[index], rows.len());
                    samples.features(scales, index).for_regression(&mut rows);
                    rows.push(scales.label.scaled(sample.label) - offset(scales, sample.is_away));
                    let root = sample.weight.sqrt();
                    rows[start..].iter_mut().for_each(|value| *value *= root);
                }
                self.regression.add(part, &rows);
            }
            self.regression.solve(part, penalty);
        }
    }

    /// It learns one sample for each unit of the `fresh` time, and none of a day away.
    fn train_network(
        &mut self,
        model: &Model,
        scales: &Scales,
        samples: &Samples,
        fresh: Range<usize>,
    ) {
        let weights = samples
            .all
            .iter()
            .map(|sample| sample.weight * f64::from(!sample.is_away));
        let stride = samples.all.last().map_or(1.0, |last| 1.0 / last.units);
        let fresh = fresh.step_by(stride.round() as usize);
        let fresh = fresh.filter(|index| !samples.all[*index].is_away);
        self.network
            .train(&model.learning, weights, fresh.collect(), |index, x| {
                samples.features(scales, index).for_network(x);
                scales.label.scaled(samples.all[index].label)
            });
    }

    /// How far the value moves with each input that is known ahead, by its place among the model's inputs.
    pub fn effects(&self, model: &Model, step: Micros, history: &History) -> Vec<(usize, f64)> {
        let has_drivers = |_: &&Scales| drivers(model).next().is_some();
        let Some((scales, now)) = self.scales.as_ref().filter(has_drivers).zip(self.fitted) else {
            return Vec::new();
        };
        let samples = Samples::read(model, step, history, now);
        let (count, chosen) = (samples.all.len(), samples.all.len().min(EFFECT_SAMPLES));
        let features =
            Vec::from_iter((0..chosen).map(|turn| samples.features(scales, turn * count / chosen)));
        let values = self.values(&features);
        let effect = |(input, place): (usize, usize)| {
            let mut muted = features.clone();
            muted.iter_mut().for_each(|step| step.mute(input));
            let pairs = self.values(&muted).into_iter().zip(&values);
            (
                place,
                pairs
                    .map(|(a, b)| (a.value - b.value).abs() / chosen as f64)
                    .sum(),
            )
        };
        drivers(model).enumerate().map(effect).collect()
    }
}
