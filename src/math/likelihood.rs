//! The Gaussian and the softmax model: their loss, their gradient and their Fisher information.
//!
//! Both give the optimizers *rows* J and *residuals* r, such that JᵀJ is the samples' Fisher
//! information (equations 18 and 19, summed) and Jᵀr is the gradient of their log likelihood.

use pulp::Simd;

use super::backprop::Signals;
use super::lanes::{Cpu, Lanes, WIDTH, vectorized, zeroed};
use super::network::Network;
use super::tuning::MIN_CLASS_WEIGHT;

/// Turns logits into probabilities in place.
pub fn softmax(logits: &mut [f64]) {
    let largest = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    logits
        .iter_mut()
        .for_each(|logit| *logit = (*logit - largest).exp());
    let sum: f64 = logits.iter().sum();
    logits.iter_mut().for_each(|share| *share /= sum);
}

/// How a label is distributed around the network's outputs, which sets the loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likelihood {
    /// A number, with the squared error.
    Gaussian,
    /// A class, with the cross entropy.
    Softmax,
}

/// A mini-batch of scaled samples.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// What kind of labels these are.
    pub likelihood: Likelihood,
    /// One row of `inputs` values for each sample.
    pub x: &'a [f64],
    /// For each sample, its label or the index of its class.
    pub y: &'a [f64],
    /// No Gaussian residual counts for more than this.
    pub max_error: f64,
}

impl<'a> Batch<'a> {
    /// This batch in parts of at most `size` samples.
    pub fn parts(self, size: usize) -> impl Iterator<Item = Batch<'a>> {
        let inputs = self.x.len() / self.y.len().max(1);
        self.y.chunks(size).enumerate().map(move |(part, y)| Batch {
            x: &self.x[part * size * inputs..][..y.len() * inputs],
            y,
            ..self
        })
    }
}

/// Up to eight samples, one in each lane, as the network sees them.
#[derive(Default)]
pub(super) struct SampleGroup {
    signals: Signals,
    /// 1 in the lanes that hold a sample.
    present: Lanes,
    /// For each output, the label minus the prediction.
    errors: Vec<Lanes>,
    /// For each class, its probability, and 1 where it is the label. Empty for the Gaussian model.
    classes: Vec<(Lanes, Lanes)>,
    seed: Vec<Lanes>,
    rows: Vec<Lanes>,
}

impl SampleGroup {
    /// Runs the network on the samples, and returns their summed loss.
    pub fn load<S: Simd>(&mut self, cpu: Cpu<S>, network: &Network, samples: Batch) -> f64 {
        let outputs = self.signals.forward(cpu, network, samples.x);
        let errors = zeroed(&mut self.errors, outputs.len());
        self.present = Lanes::ZERO;
        self.present.at[..samples.y.len()].fill(1.0);
        if samples.likelihood == Likelihood::Gaussian {
            self.classes.clear();
            let (limit, mut loss) = (samples.max_error, 0.0);
            for ((error, y), f) in errors[0].at.iter_mut().zip(samples.y).zip(outputs[0].at) {
                *error = (y - f).clamp(-limit, limit);
                loss += *error * *error;
            }
            return loss;
        }
        let (classes, present) = (zeroed(&mut self.classes, outputs.len()), self.present);
        vectorized!(cpu, {
            for (lane, &class) in samples.y.iter().enumerate() {
                classes[class as usize].1.at[lane] = 1.0;
            }
            let (mut largest, mut sum) = (outputs[0], Lanes::ZERO);
            for &logit in outputs {
                largest = cpu.max(largest, logit);
            }
            for ((p, _), &logit) in classes.iter_mut().zip(outputs) {
                *p = cpu.exp(cpu.sub(logit, largest));
                sum = cpu.add(sum, *p);
            }
            let (scale, mut label_logit) = (cpu.div(cpu.splat(1.0), sum), Lanes::ZERO);
            for (((p, label), error), &logit) in classes.iter_mut().zip(errors).zip(outputs) {
                *p = cpu.mul(*p, scale);
                *error = cpu.mul_sub(*p, present, *label);
                label_logit = cpu.mul_add(*label, cpu.sub(logit, largest), label_logit);
            }
            sum.at[..samples.y.len()].iter().product::<f64>().ln() - label_logit.sum()
        })
    }

    /// Adds each sample's gradient of its log likelihood (with unit noise) to its lane of `sums`.
    pub fn add_gradient<S: Simd>(&mut self, cpu: Cpu<S>, network: &Network, sums: &mut [Lanes]) {
        self.signals
            .backward::<S, true>(cpu, network, &self.errors, sums);
    }

    /// How many rows each sample has: the rank of its Fisher information.
    pub fn rank(&self) -> usize {
        self.classes.len().checked_sub(1).unwrap_or(1)
    }

    /// One row of each sample, weight by weight and followed by a tile of zeros, and its residual.
    /// `noise` is the Gaussian model's variance. Lanes without a sample are zero.
    pub fn rows<S: Simd>(
        &mut self,
        cpu: Cpu<S>,
        network: &Network,
        row: usize,
        noise: f64,
    ) -> (&[Lanes], Lanes) {
        vectorized!(cpu, {
            let seed = zeroed(&mut self.seed, self.errors.len());
            let residuals = if self.classes.is_empty() {
                seed[0] = cpu.mul(self.present, cpu.splat(noise.sqrt().recip()));
                cpu.mul(seed[0], self.errors[0])
            } else {
                class_row(cpu, &self.classes[row..], self.present, &mut seed[row..])
            };
            let weights = network.weights().len();
            self.rows.resize(weights + WIDTH, Lanes::ZERO);
            self.rows[weights..].fill(Lanes::ZERO);
            self.signals
                .backward::<S, false>(cpu, network, seed, &mut self.rows);
            (self.rows.as_slice(), residuals)
        })
    }
}

/// The row for the choice between the first of `classes` and those after it.
///
/// A softmax over C classes is a chain of C − 1 such choices, whose Fisher matrices add up to
/// equation 19. With p the class's probability and `later` that of those after it, the choice is
/// reached with probability p + later, and then is a logistic model of ln(p / later).
#[inline(always)]
fn class_row<S: Simd>(
    cpu: Cpu<S>,
    classes: &[(Lanes, Lanes)],
    present: Lanes,
    seed: &mut [Lanes],
) -> Lanes {
    let (p, label) = classes[0];
    let (mut later, mut label_later) = (Lanes::ZERO, Lanes::ZERO);
    for &(p, label) in &classes[1..] {
        (later, label_later) = (cpu.add(later, p), cpu.add(label_later, label));
    }
    let chosen = cpu.div(p, cpu.add(p, later));
    let root = cpu.sqrt(cpu.max(cpu.mul(chosen, later), cpu.splat(MIN_CLASS_WEIGHT)));
    seed[0] = cpu.mul(root, present);
    let share = cpu.div(cpu.sub(Lanes::ZERO, seed[0]), later);
    for (seed, &(p, _)) in seed[1..].iter_mut().zip(&classes[1..]) {
        *seed = cpu.mul(share, p);
    }
    let error = cpu.mul_sub(chosen, cpu.add(label, label_later), label);
    cpu.div(error, root)
}
