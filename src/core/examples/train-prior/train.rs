//! Adam on generated samples. The same seed gives the same weights, on any number of cores.

use angd_core::prior::Prior;
use angd_math::random::{Random, mix};
use angd_math::{Descent, Gradient};
use rayon::prelude::*;

use crate::sample::{self, Sample};

/// The new streams that each round of training generates.
pub const STREAMS: u64 = 2048;
/// The passes that a round makes over their samples.
const SWEEPS: usize = 3;
/// A batch is cut into parts, for as many cores.
const BATCH: usize = 512;
const PARTS: usize = 2;
/// The step rises to this at first, and then falls evenly to nothing.
const RATE: f64 = 2e-3;
const RISE: f64 = 0.02;
/// Weights shrink by this share of the step.
const DECAY: f64 = 0.02;

/// `report` is given each round's number, and the mean losses on samples that were still new.
pub fn train(seed: u64, rounds: u64, streams: u64, mut report: impl FnMut(u64, [f64; 2])) -> Prior {
    let mut random = Random::new(seed);
    let mut prior = Prior::untrained(&mut random);
    let mut descent = Descent::new(&prior.network);
    let mut gradients: [Gradient; PARTS] = Default::default();
    for round in 0..rounds {
        let draw = |stream: u64| {
            let mut samples = Vec::new();
            sample::draw(mix(mix(seed) + round * streams + stream), &mut samples);
            samples
        };
        let drawn: Vec<Vec<Sample>> = (0..streams).into_par_iter().map(draw).collect();
        let mut samples: Vec<&Sample> = drawn.iter().flatten().collect();
        let (batches, mut losses) = (samples.len() / BATCH, [0.0; 2]);
        for sweep in 0..SWEEPS {
            random.shuffle(&mut samples);
            for (index, batch) in samples.chunks_exact(BATCH).enumerate() {
                let parts = batch.par_chunks(BATCH / PARTS).zip(&mut gradients);
                let found: Vec<[f64; 2]> = parts
                    .map(|(part, gradient)| learn(&prior, part, gradient))
                    .collect();
                for found in found.iter().filter(|_| sweep == 0) {
                    losses = [0, 1].map(|k| losses[k] + found[k] / (batches * BATCH) as f64);
                }
                let within = (sweep * batches + index) as f64 / (SWEEPS * batches) as f64;
                let done = (round as f64 + within) / rounds as f64;
                let rate = RATE * (done / RISE).min(1.0 - done);
                descent.step(&mut prior.network, &gradients, BATCH, rate);
                let weights = prior.network.weights_mut().iter_mut();
                weights.for_each(|weight| *weight *= 1.0 - DECAY * rate);
            }
        }
        report(round + 1, losses);
    }
    prior
}

/// Takes the gradient over some samples, and returns their summed losses.
fn learn(prior: &Prior, samples: &[&Sample], gradient: &mut Gradient) -> [f64; 2] {
    let mut losses = [0.0; 2];
    let features = samples.iter().map(|sample| &sample.question.features[..]);
    gradient.take(&prior.network, features, |sample, outputs, slopes| {
        let own = samples[sample].slopes(outputs, slopes);
        losses = [0, 1].map(|k| losses[k] + own[k]);
    });
    losses
}
