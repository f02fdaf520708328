//! A network that learns from a stream: fixed-size mini-batches, replay from the window, and
//! passes, at whose start the scales are taken again and the inverse Fisher is reset.

use std::cell::RefCell;

use angd_math::random::Random;
use angd_math::{Batch, Likelihood, Network, Shape};
use bincode::{Decode, Encode};
use smallvec::SmallVec;

use super::fit::Fit;
use super::pass::Pass;
use super::scales::Scale;
use super::tuning::*;
use super::window::Window;
use crate::config::Learning;

/// Features, outputs or the like. The usual number of them needs no allocation.
pub type FeatureRow = SmallVec<[f64; 32]>;

thread_local! {
    /// A batch's scaled features and labels. Shared, so that a fleet's instances stay small.
    static BATCH: RefCell<(Vec<f64>, Vec<f64>)> = const { RefCell::new((Vec::new(), Vec::new())) };
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Learner {
    fit: Fit,
    window: Window,
    /// The label's, then each feature's.
    scales: Vec<Scale>,
    pass: Pass,
    random: Random,
    /// For a forecast, its lead in steps.
    horizon: Option<f64>,
    rescalings: u64,
    samples: u64,
    passes: u64,
}

fn shape(features: usize, outputs: usize, settings: &Learning) -> Shape {
    Shape {
        inputs: features,
        hidden: settings.hidden.clone(),
        outputs,
        skip: settings.skip,
    }
}

impl Learner {
    /// One output gives the Gaussian model; more give softmax over as many classes.
    /// A forecast gives its `horizon` in steps.
    pub fn new(
        features: usize,
        outputs: usize,
        horizon: Option<usize>,
        settings: &Learning,
    ) -> Self {
        let mut random = Random::new(settings.seed);
        Self {
            fit: Fit::new(shape(features, outputs, settings), settings, &mut random),
            window: Window::new(features),
            scales: vec![Scale::UNKNOWN; 1 + features],
            pass: Pass::default(),
            random,
            horizon: horizon.map(|steps| steps as f64),
            rescalings: 0,
            samples: 0,
            passes: 0,
        }
    }

    pub fn horizon(&self) -> Option<f64> {
        self.horizon
    }

    /// How often the scales have changed.
    pub fn rescalings(&self) -> u64 {
        self.rescalings
    }

    pub fn scales(&self) -> &[Scale] {
        &self.scales
    }

    /// How many features have not moved in the window.
    pub fn flat_features(&self) -> usize {
        self.scales[1..]
            .iter()
            .filter(|scale| scale.sd == 0.0)
            .count()
    }

    /// The memory that such a learner takes once its window is full.
    pub fn full_bytes(
        features: usize,
        outputs: usize,
        horizon: Option<usize>,
        settings: &Learning,
    ) -> usize {
        let shape = shape(features, outputs, settings);
        let weights = 2 * size_of::<f64>() * shape.parameters();
        weights
            + settings.tuning.method.state_bytes(&shape)
            + size_of::<f32>() * (1 + features) * settings.capacity(horizon.is_some())
    }

    /// Whether state that was read from disk is whole, and fits these settings.
    pub fn fits(&self, outputs: usize, settings: &Learning) -> bool {
        let shape = || shape(self.features(), outputs, settings);
        self.window.is_whole(self.capacity(settings))
            && self.fit.fits(&shape(), settings)
            && self.scales.len() == self.window.width()
            && self.pass.rows() <= self.window.len() as u64
    }

    fn capacity(&self, settings: &Learning) -> usize {
        settings.capacity(self.horizon.is_some())
    }

    pub fn features(&self) -> usize {
        self.window.width() - 1
    }

    pub fn samples(&self) -> u64 {
        self.samples
    }

    pub fn passes(&self) -> u64 {
        self.passes
    }

    pub fn fallbacks(&self) -> u64 {
        self.fit.fallbacks
    }

    /// Whether it has learned a mini-batch.
    pub fn is_trained(&self) -> bool {
        self.passes > 0
    }

    pub fn window(&self) -> &Window {
        &self.window
    }

    pub fn label_scale(&self) -> &Scale {
        &self.scales[0]
    }

    /// Features as the network takes them.
    #[inline]
    pub fn scaled(&self, x: &[f64]) -> FeatureRow {
        let mut scaled = FeatureRow::from_elem(0.0, self.features());
        for (feature, (scaled, scale)) in scaled.iter_mut().zip(&self.scales[1..]).enumerate() {
            *scaled = scale.feature(x.get(feature).copied().unwrap_or(0.0));
        }
        scaled
    }

    /// The features of a row of the window, as the network takes them.
    #[inline]
    pub fn scaled_row(&self, row: usize) -> FeatureRow {
        let mut scaled = FeatureRow::from_elem(0.0, self.features());
        let pairs = self.window.row(row).zip(&self.scales).skip(1);
        for (scaled, (value, scale)) in scaled.iter_mut().zip(pairs) {
            *scaled = scale.feature(value);
        }
        scaled
    }

    /// The Gaussian model's prediction, in the label's units.
    pub fn value(&self, scaled: &[f64]) -> f64 {
        self.value_of(&self.fit.network, scaled)
    }

    /// As `value`, from the averaged weights.
    pub fn steady_value(&self, scaled: &[f64]) -> f64 {
        self.value_of(&self.fit.average, scaled)
    }

    fn value_of(&self, network: &Network, scaled: &[f64]) -> f64 {
        let mut output = [0.0];
        network.output(scaled, &mut output);
        self.label_scale().mean + self.label_scale().sd * output[0]
    }

    /// The network's outputs: for softmax, the logits.
    pub fn outputs(&self, scaled: &[f64]) -> FeatureRow {
        let mut outputs = FeatureRow::from_elem(0.0, self.fit.network.shape().outputs);
        self.fit.network.output(scaled, &mut outputs);
        outputs
    }

    /// Takes a sample: its features, and its label or the index of its class. Features beyond
    /// those seen so far widen the network.
    pub fn learn(&mut self, x: &[f64], y: f64, settings: &Learning) {
        if x.len() > self.features() {
            self.widen(x.len() - self.features(), settings);
        }
        self.window.push(y, x, self.capacity(settings));
        self.samples += 1;
        self.watch_scales();
        if self.samples.is_multiple_of(settings.batch as u64) {
            self.train(settings);
        }
    }

    /// The weights to go back to, should the samples from now on prove to be a fault.
    pub fn rollback_point(&self) -> Vec<f64> {
        self.fit.average.weights().to_vec()
    }

    /// Drops the latest samples, and takes up the weights from before them if those still fit.
    pub fn roll_back(&mut self, weights: &[f64], samples: usize) {
        self.fit.set_weights(weights);
        self.window.retract(samples);
        self.take_scales();
        self.pass.end();
    }

    /// For each feature, how far the outputs move with it, on average over the window.
    pub fn sensitivities(&self) -> Vec<f64> {
        let mut moves = vec![0.0; self.features()];
        let rows = self.window.spaced(SENSITIVITY_ROWS);
        let share = 1.0 / rows.len() as f64;
        for row in rows {
            let mut scaled = self.scaled_row(row);
            let outputs = self.outputs(&scaled);
            for (feature, moved) in moves.iter_mut().enumerate() {
                let value = std::mem::replace(&mut scaled[feature], 0.0);
                let without = self.outputs(&scaled);
                let pairs = without.iter().zip(&outputs);
                *moved += pairs.map(|(a, b)| share * (a - b).abs()).sum::<f64>();
                scaled[feature] = value;
            }
        }
        moves
    }

    fn widen(&mut self, extra: usize, settings: &Learning) {
        self.fit.add_inputs(extra, settings);
        self.window.widen(extra);
        self.scales.resize(self.window.width(), Scale::UNKNOWN);
        self.rescalings += 1;
        self.pass.end();
    }

    /// Ends the pass early once its scales no longer describe the stream.
    fn watch_scales(&mut self) {
        let (mut clipped, mut woke) = (false, false);
        // As the window holds it, which is rounded as the values behind the scales were.
        let latest = self.window.latest(1).flat_map(|row| self.window.row(row));
        for (scale, value) in self.scales.iter_mut().zip(latest) {
            scale.see(value);
            clipped |= scale.clips(value);
            woke |= scale.sd == 0.0 && (value - scale.mean).abs() > 0.0;
        }
        if clipped {
            self.pass.count_clipped();
        }
        if woke {
            self.pass.end();
        }
    }

    /// The weights are left alone: folding new scales into them saturates the units when an input
    /// trends.
    fn take_scales(&mut self) {
        let scales = Scale::of(&self.window);
        let before = std::mem::replace(&mut self.scales, scales);
        // The weights of a feature that never moved are still the random ones of the start.
        for (feature, (old, new)) in before.iter().zip(&self.scales).skip(1).enumerate() {
            if self.passes > 0 && old.sd == 0.0 && new.sd > 0.0 {
                self.fit.mute_input(feature);
            }
        }
        self.rescalings += 1;
        if self.fit.likelihood() == Likelihood::Softmax {
            self.scales[0] = Scale::CLASS;
        }
        for (column, scale) in self.scales.iter().enumerate() {
            let drift = (scale.mean - self.window.origin(column)).abs();
            if scale.sd > 0.0 && drift > MAX_DRIFT_SDS * scale.sd {
                self.window.recentre(column, scale.mean);
            }
        }
    }

    /// The factor on the optimizer's prior.
    fn breadth(&self) -> f64 {
        match (self.horizon, self.fit.likelihood()) {
            (Some(steps), _) => steps.powf(HORIZON_POWER),
            (None, Likelihood::Gaussian) => ESTIMATE_BREADTH,
            (None, Likelihood::Softmax) => {
                (MAX_SOFTMAX_PRIOR_ROWS / self.window.len() as f64).min(1.0)
            }
        }
    }

    /// Learns the replayed batches, then the fresh one.
    fn train(&mut self, settings: &Learning) {
        if self.pass.is_over() {
            self.take_scales();
            let rows = self.window.len();
            self.pass = Pass::new(rows, self.random.word());
            self.fit.optimizer.begin_pass_with(rows, self.breadth());
            self.passes += 1;
        }
        for _ in 0..settings.replay {
            let rows: SmallVec<[usize; 32]> = std::iter::from_fn(|| self.pass.next())
                .take(settings.batch)
                .collect();
            self.update(rows.into_iter(), settings);
        }
        if settings.replay == 0 {
            self.pass.count(settings.batch);
        }
        self.update(self.window.latest(settings.batch), settings);
    }

    fn update(&mut self, rows: impl Iterator<Item = usize>, settings: &Learning) {
        let label = self.scales[0];
        if label.sd == 0.0 {
            return;
        }
        BATCH.with_borrow_mut(|(x, y)| {
            x.clear();
            y.clear();
            for row in rows {
                let mut values = self.window.row(row).zip(&self.scales);
                let usable = values.next().filter(|(value, _)| value.is_finite());
                if let Some((value, _)) = usable {
                    y.push((value - label.mean) / label.sd);
                    x.extend(values.map(|(value, scale)| scale.feature(value)));
                }
            }
            let batch = Batch {
                likelihood: self.fit.likelihood(),
                x,
                y,
                max_error: 1.0 + label.span() / label.sd,
            };
            let updates =
                self.samples as f64 * (1 + settings.replay) as f64 / settings.batch as f64;
            let rate = (AVERAGED_DIVISOR / updates).clamp(1.0 / MAX_AVERAGED_UPDATES, 1.0);
            if !y.is_empty() && !self.fit.update(&batch, rate, settings) {
                self.fit.optimizer.begin_pass(self.window.len());
            }
        });
    }
}
