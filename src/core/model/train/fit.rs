//! A network with its optimizer, and what it falls back to if that diverges.

use angd_math::random::Random;
use angd_math::{Batch, Likelihood, Method, Network, Optimizer, Shape};
use bincode::{Decode, Encode};

use super::tuning::MAX_LOGIT;
use crate::config::Learning;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Fit {
    pub network: Network,
    pub optimizer: Optimizer,
    /// The network with its weights averaged over the latest updates, which takes out the noise
    /// of single batches.
    pub average: Network,
    pub fallbacks: u64,
}

impl Fit {
    pub fn new(shape: Shape, settings: &Learning, random: &mut Random) -> Self {
        let network = Network::new(shape, random);
        Self {
            optimizer: Optimizer::new(&settings.tuning, network.shape()),
            average: network.clone(),
            network,
            fallbacks: 0,
        }
    }

    /// Whether state that was read from disk is whole, and has this shape.
    pub fn fits(&self, shape: &Shape, settings: &Learning) -> bool {
        let whole = |network: &Network| network.shape() == shape && network.is_whole();
        whole(&self.network) && whole(&self.average) && self.optimizer.fits(&settings.tuning, shape)
    }

    pub fn likelihood(&self) -> Likelihood {
        match self.network.shape().outputs {
            1 => Likelihood::Gaussian,
            _ => Likelihood::Softmax,
        }
    }

    /// Learns a batch, and moves the average by `rate` toward the result. Returns `false` if that
    /// diverged: the network then has the average's weights, and a new optimizer.
    pub fn update(&mut self, batch: &Batch, rate: f64, settings: &Learning) -> bool {
        let sound = self.optimizer.update(&mut self.network, batch).is_ok()
            && self.is_tame(batch, settings);
        if sound {
            let averages = self.average.weights_mut().iter_mut();
            for (average, weight) in averages.zip(self.network.weights()) {
                *average += rate * (weight - *average);
            }
        } else {
            self.network
                .weights_mut()
                .copy_from_slice(self.average.weights());
            self.optimizer = Optimizer::new(&settings.tuning, self.network.shape());
            self.fallbacks += 1;
        }
        sound
    }

    /// Whether the outputs for a batch that was just learned are of a believable size.
    fn is_tame(&self, batch: &Batch, settings: &Learning) -> bool {
        let limit = match batch.likelihood {
            // The label's whole range beyond the batch's largest.
            Likelihood::Gaussian => {
                batch.max_error + batch.y.iter().fold(0.0, |top, y| y.abs().max(top))
            }
            Likelihood::Softmax => MAX_LOGIT,
        };
        // The exact update cannot overshoot, so one sample tells whether its numbers are sound.
        let is_exact = settings.tuning.method == Method::Ang;
        let checked = if is_exact { 1 } else { batch.y.len() };
        let shape = self.network.shape();
        let mut outputs = smallvec::SmallVec::<[f64; 8]>::from_elem(0.0, shape.outputs);
        batch.x.chunks(shape.inputs.max(1)).take(checked).all(|x| {
            self.network.output(x, &mut outputs);
            outputs.iter().all(|output| output.abs() < limit)
        })
    }

    /// Takes up earlier weights, unless the network has grown since.
    pub fn set_weights(&mut self, weights: &[f64]) {
        if weights.len() == self.network.weights().len() {
            self.network.weights_mut().copy_from_slice(weights);
            self.average.weights_mut().copy_from_slice(weights);
        }
    }

    pub fn add_inputs(&mut self, extra: usize, settings: &Learning) {
        self.network.add_inputs(extra);
        self.average.add_inputs(extra);
        self.optimizer = Optimizer::new(&settings.tuning, self.network.shape());
    }

    pub fn mute_input(&mut self, input: usize) {
        self.network.mute_input(input);
        self.average.mute_input(input);
    }
}
