//! The multilayer perceptron: its shape, its weights, and its answer for one sample.

use std::cell::RefCell;
use std::ops::Range;

use bincode::{Decode, Encode};
use pulp::{Arch, Simd, WithSimd};

use super::lanes::{Cpu, Lanes, WIDTH, zeroed};
use crate::random::Random;

/// The standard deviation of a new hidden unit's bias, beside weights whose sum has about 1.
const BIAS_SPREAD: f64 = 0.5;
/// That of a new output's weights: small, so that the hidden units at first do no harm.
const OUTPUT_SPREAD: f64 = 0.05;
/// A layer of more units than this needs more distinct directions, so its weights spread further.
const NARROW_LAYER_UNITS: f64 = 12.0;
/// On scaled data, only a runaway makes a weight as large as this.
const MAX_WEIGHT: f64 = 1e6;

/// The weights or the optimizer's state are no longer usable.
#[derive(Debug, PartialEq)]
pub struct Diverged;

/// The layers of a multilayer perceptron with tanh units and linear outputs.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Shape {
    /// The values in one sample.
    pub inputs: usize,
    /// Units in each hidden layer. With none, the network is linear.
    pub hidden: Vec<usize>,
    /// One for the Gaussian model, one for each class for softmax.
    pub outputs: usize,
    /// A linear connection from the inputs straight to the outputs.
    pub skip: bool,
}

/// One layer's place among the signals, which are the inputs and then each layer's units.
///
/// The weights go unit by unit: the bias, one for each source, one for each skipping input.
pub(super) struct Layer {
    pub sources: Range<usize>,
    pub units: Range<usize>,
    /// How many inputs reach this layer by the skip connection.
    pub skipping: usize,
    pub is_hidden: bool,
}

impl Layer {
    pub fn unit_weights(&self) -> usize {
        1 + self.sources.len() + self.skipping
    }

    pub fn weights(&self) -> usize {
        self.units.len() * self.unit_weights()
    }
}

impl Shape {
    /// The number of weights, biases included.
    pub fn parameters(&self) -> usize {
        self.layers().map(|layer| layer.weights()).sum()
    }

    pub(super) fn signals(&self) -> usize {
        self.inputs + self.hidden.iter().sum::<usize>() + self.outputs
    }

    pub(super) fn layers(&self) -> impl DoubleEndedIterator<Item = Layer> {
        (0..self.hidden.len() + 1).map(|depth| {
            let below = &self.hidden[..depth];
            let first = self.inputs + below.iter().sum::<usize>();
            let hidden = self.hidden.get(depth);
            let skips = self.skip && hidden.is_none() && depth > 0;
            Layer {
                sources: first - below.last().unwrap_or(&self.inputs)..first,
                units: first..first + hidden.unwrap_or(&self.outputs),
                skipping: if skips { self.inputs } else { 0 },
                is_hidden: hidden.is_some(),
            }
        })
    }
}

/// A multilayer perceptron: its shape and its weights.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Network {
    shape: Shape,
    theta: Vec<f64>,
}

impl Network {
    /// A network with random weights, whose outputs start near zero.
    pub fn new(shape: Shape, random: &mut Random) -> Self {
        let mut theta = Vec::with_capacity(shape.parameters());
        for (depth, layer) in shape.layers().enumerate() {
            let (bias, weight) = if layer.is_hidden {
                let width = (layer.units.len() as f64 / NARROW_LAYER_UNITS).sqrt();
                let spread = if depth == 0 { width.max(1.0) } else { 1.0 };
                let sources = layer.sources.len() as f64;
                (spread * BIAS_SPREAD, spread / sources.sqrt())
            } else {
                (0.0, if depth == 0 { 0.0 } else { OUTPUT_SPREAD })
            };
            for _ in layer.units {
                theta.push(bias * random.normal());
                theta.extend(layer.sources.clone().map(|_| weight * random.normal()));
                theta.resize(theta.len() + layer.skipping, 0.0);
            }
        }
        Self { shape, theta }
    }

    /// Its layers.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Layer by layer and unit by unit: the bias, a weight for each source, and one for each skipping input.
    pub fn weights(&self) -> &[f64] {
        &self.theta
    }

    /// As [`Self::weights`], for an optimizer from elsewhere.
    pub fn weights_mut(&mut self) -> &mut [f64] {
        &mut self.theta
    }

    /// Whether the weights match the shape, and none has run away.
    pub fn is_whole(&self) -> bool {
        let usable = |all, weight: &f64| all & (weight.abs() < MAX_WEIGHT);
        self.theta.len() == self.shape.parameters() && self.theta.iter().fold(true, usable)
    }

    /// The linear outputs (for softmax, the logits) for one scaled sample. Allocates nothing.
    pub fn output(&self, x: &[f64], out: &mut [f64]) {
        thread_local!(static SIGNALS: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) });
        SIGNALS.with_borrow_mut(|signals| {
            let signals = zeroed(signals, self.shape.signals());
            signals[..self.shape.inputs].copy_from_slice(x);
            Arch::new().dispatch(Forward(self, signals));
            out.copy_from_slice(&signals[signals.len() - self.shape.outputs..]);
        });
    }

    /// Sets the weights of one input to zero.
    pub fn mute_input(&mut self, input: usize) {
        let mut weights = self.theta.as_mut_slice();
        for layer in self.shape.layers() {
            let own;
            (own, weights) = weights.split_at_mut(layer.weights());
            if layer.sources.start == 0 || layer.skipping > 0 {
                let position = layer.unit_weights() - self.shape.inputs + input;
                own.chunks_exact_mut(layer.unit_weights())
                    .for_each(|unit| unit[position] = 0.0);
            }
        }
    }

    /// Appends inputs with zero weights, so the function is unchanged. Needs a new optimizer.
    pub fn add_inputs(&mut self, count: usize) {
        let mut wider = self.shape.clone();
        wider.inputs += count;
        let mut theta = Vec::with_capacity(wider.parameters());
        let mut weights = self.theta.iter();
        // In any unit that the inputs reach, their weights come last.
        for (old, new) in self.shape.layers().zip(wider.layers()) {
            for _ in old.units.clone() {
                theta.extend(weights.by_ref().take(old.unit_weights()));
                theta.resize(theta.len() + new.unit_weights() - old.unit_weights(), 0.0);
            }
        }
        (self.shape, self.theta) = (wider, theta);
    }
}

/// Fills in one sample's signals from its inputs.
struct Forward<'a>(&'a Network, &'a mut [f64]);

impl WithSimd for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(network, signals) = self;
        let mut weights = network.weights();
        for layer in network.shape.layers() {
            let (below, rest) = signals.split_at_mut(layer.units.start);
            let sources = &below[layer.sources.clone()];
            let units = &mut rest[..layer.units.len()];
            for unit in units.iter_mut() {
                let own;
                (own, weights) = weights.split_at(layer.unit_weights());
                let (direct, skipping) = own[1..].split_at(sources.len());
                *unit = own[0] + dot(direct, sources) + dot(skipping, below);
            }
            if layer.is_hidden {
                for units in units.chunks_mut(WIDTH) {
                    let mut lanes = Lanes::ZERO;
                    lanes.at[..units.len()].copy_from_slice(units);
                    units.copy_from_slice(&Cpu(simd).tanh(lanes).at[..units.len()]);
                }
            }
        }
    }
}

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
