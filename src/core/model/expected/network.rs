//! The network of the expected value. It learns in passes over samples that are drawn from the history. The inverse
//! Fisher is reset for each pass, so only the weights are kept between them.

use angd_math::random::Random;
use angd_math::{Batch, Likelihood, Network, Optimizer, Shape};
use bincode::{Decode, Encode};

use super::tuning::*;
use crate::config::Learning;
use crate::model::kind::LearningProgress;
use crate::model::train::Fit;

#[derive(Encode, Decode)]
pub struct ReplayedNetwork {
    latest: Network,
    /// With the weights averaged over the latest updates. This one is asked.
    pub average: Network,
    random: Random,
    /// The samples that it has learned.
    samples: f64,
    passes: u64,
    fallbacks: u64,
}

fn start(shape: Shape, settings: &Learning) -> Network {
    Network::new(shape, &mut Random::new(settings.seed))
}

impl ReplayedNetwork {
    pub fn new(shape: Shape, settings: &Learning) -> Self {
        let network = start(shape, settings);
        Self {
            average: network.clone(),
            latest: network,
            random: Random::new(!settings.seed),
            samples: 0.0,
            passes: 0,
            fallbacks: 0,
        }
    }

    pub fn fits(&self, shape: &Shape) -> bool {
        let fits = |network: &Network| network.shape() == shape && network.is_whole();
        fits(&self.latest) && fits(&self.average)
    }

    pub fn progress(&self) -> LearningProgress {
        LearningProgress {
            passes: self.passes,
            fallbacks: self.fallbacks,
            ..LearningProgress::default()
        }
    }

    /// Replays samples as often as their `weights` say, and then learns the `fresh` ones. `sample` appends the
    /// features of the one at an index, and returns its label.
    pub fn train(
        &mut self,
        settings: &Learning,
        weights: impl Iterator<Item = f64>,
        fresh: Vec<usize>,
        sample: impl Fn(usize, &mut Vec<f64>) -> f64,
    ) {
        let mut total = 0.0;
        let running = Vec::from_iter(weights.map(|weight| {
            total += weight;
            total
        }));
        let factor = REPLAY_FACTORS[1]
            + (REPLAY_FACTORS[0] - REPLAY_FACTORS[1]) * (SHORT_HISTORY / total).min(1.0);
        let draw = |_| {
            let chance = total * self.random.uniform();
            running
                .partition_point(|sum| *sum <= chance)
                .min(running.len() - 1)
        };
        let count = (factor * (settings.replay * fresh.len()) as f64) as usize;
        let mut order = Vec::from_iter((0..count).map(draw));
        order.extend(fresh);
        for pass in order.chunks((total as usize).max(1).next_multiple_of(settings.batch)) {
            let mut x = Vec::new();
            let y = Vec::from_iter(pass.iter().map(|index| sample(*index, &mut x)));
            self.pass(settings, (&x, &y), total);
        }
    }

    /// `history` is the weight of all the samples that these were drawn from.
    fn pass(&mut self, settings: &Learning, (x, y): (&[f64], &[f64]), history: f64) {
        let shape = self.latest.shape();
        let mut fit = Fit {
            network: self.latest.clone(),
            optimizer: Optimizer::new(&settings.tuning, shape),
            average: self.average.clone(),
            fallbacks: self.fallbacks,
        };
        fit.optimizer.begin_pass(history as usize);
        // A short history is gone over again and again, so the weights are held back.
        let share =
            SHRINK_SHARE * (SHORT_HISTORY / history).min(1.0) * (y.len() as f64 / history).min(1.0);
        let start = start(shape.clone(), settings);
        for (weight, start) in fit.network.weights_mut().iter_mut().zip(start.weights()) {
            *weight += share * (start - *weight);
        }
        let samples = Batch {
            likelihood: Likelihood::Gaussian,
            x,
            y,
            max_error: MAX_ERROR_SDS,
        };
        for batch in samples.parts(settings.batch) {
            let size = batch.y.len() as f64;
            self.samples += size;
            let averaged =
                (AVERAGED_SHARE * self.samples).clamp(AVERAGED_SAMPLES[0], AVERAGED_SAMPLES[1]);
            fit.update(&batch, (size / averaged).min(1.0), settings);
        }
        (self.latest, self.average, self.fallbacks) = (fit.network, fit.average, fit.fallbacks);
        self.passes += 1;
    }
}
