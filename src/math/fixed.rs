//! A network that has finished learning, in single precision, for many samples that begin with the same inputs.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::lanes::unrolled;
use super::network::Network;

/// The numbers in a block, and the samples that are worked on together.
const BLOCK: usize = 16;
const TILE: usize = 8;

/// Sixteen signals, or the weights from one signal to sixteen units.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Block([f32; BLOCK]);

/// The weights from some blocks of signals to a layer: for each block of units, a row for each signal.
struct Matrix {
    sources: Range<usize>,
    rows: Vec<[Block; BLOCK]>,
}

struct FixedLayer {
    biases: Vec<Block>,
    from_shared: Matrix,
    from_own: Matrix,
    from_below: Matrix,
    is_hidden: bool,
}

/// A network that is only run. It is several times as fast as [`crate::run`], and agrees with it to about five digits.
pub struct FixedNetwork {
    layers: Vec<FixedLayer>,
    /// The blocks of the inputs that each sample has for itself, and those of all its signals.
    own_blocks: usize,
    blocks: usize,
    outputs: usize,
}

impl Matrix {
    /// The `columns` of each unit's weights are for the signals from the block `first` on.
    fn new(units: &[&[f64]], columns: Range<usize>, first: usize) -> Self {
        let blocks = columns.len().div_ceil(BLOCK);
        let mut rows = vec![[Block::default(); BLOCK]; units.len().div_ceil(BLOCK) * blocks];
        for (unit, weights) in units.iter().enumerate() {
            for (source, weight) in weights[columns.clone()].iter().enumerate() {
                rows[unit / BLOCK * blocks + source / BLOCK][source % BLOCK].0[unit % BLOCK] =
                    *weight as f32;
            }
        }
        Self {
            sources: first..first + blocks,
            rows,
        }
    }

    /// Adds what the `signals` of N samples give one block of `units`.
    #[inline(always)]
    fn add<S: Simd, const N: usize>(
        &self,
        simd: S,
        units: usize,
        signals: &[[Block; N]],
        sums: &mut [Block; N],
    ) {
        let rows = &self.rows[units * self.sources.len()..];
        for part in 0..size_of::<Block>() / size_of::<S::f32s>() {
            let mut held = [simd.splat_f32s(0.0); N];
            unrolled!(k < N, {
                held[k] = S::as_simd_f32s(&sums[k].0).0[part];
            });
            for (rows, values) in rows.iter().zip(&signals[self.sources.clone()]) {
                for (source, row) in rows.iter().enumerate() {
                    let weights = S::as_simd_f32s(&row.0).0[part];
                    unrolled!(k < N, {
                        held[k] = simd.mul_add_e_f32s(
                            weights,
                            simd.splat_f32s(values[k].0[source]),
                            held[k],
                        );
                    });
                }
            }
            unrolled!(k < N, {
                S::as_mut_simd_f32s(&mut sums[k].0).0[part] = held[k];
            });
        }
    }
}

/// By Lambert's continued fraction, x / (1 + x² / (3 + x² / (5 + …))).
#[inline(always)]
fn tanh<S: Simd>(simd: S, block: &mut Block) {
    /// Beyond this, tanh is within a millionth of ±1, and up to it this many terms are as near.
    const FLAT: f32 = 7.5;
    const TERMS: u8 = 12;
    for value in S::as_mut_simd_f32s(&mut block.0).0 {
        let x = simd.min_f32s(
            simd.max_f32s(*value, simd.splat_f32s(-FLAT)),
            simd.splat_f32s(FLAT),
        );
        let square = simd.mul_f32s(x, x);
        let (mut above, mut below) = (
            simd.splat_f32s(f32::from(2 * TERMS + 1)),
            simd.splat_f32s(1.0),
        );
        for term in (0..TERMS).rev() {
            let odd = simd.splat_f32s(f32::from(2 * term + 1));
            (above, below) = (
                simd.mul_add_e_f32s(odd, above, simd.mul_f32s(square, below)),
                above,
            );
        }
        *value = simd.div_f32s(simd.mul_f32s(x, below), above);
    }
}

impl FixedNetwork {
    /// For samples whose first `shared` inputs are the same.
    pub fn new(network: &Network, shared: usize) -> Self {
        let (shape, mut weights) = (network.shape(), network.weights());
        let own_blocks = (shape.inputs - shared).div_ceil(BLOCK);
        let (mut layers, mut below, mut blocks) = (Vec::new(), 0, own_blocks);
        for layer in shape.layers() {
            let (own, end);
            (own, weights) = weights.split_at(layer.weights());
            let units = Vec::from_iter(own.chunks_exact(layer.unit_weights()));
            // In any unit that the inputs reach, their weights come last.
            let (inputs, shared) = match layers.is_empty() || layer.skipping > 0 {
                true => (shape.inputs, shared),
                false => (0, 0),
            };
            end = layer.unit_weights();
            let biases = Matrix::new(&units, 0..1, 0).rows;
            layers.push(FixedLayer {
                biases: biases.iter().map(|rows| rows[0]).collect(),
                from_shared: Matrix::new(&units, end - inputs..end - inputs + shared, 0),
                from_own: Matrix::new(&units, end - inputs + shared..end, 0),
                from_below: Matrix::new(&units, 1..end - inputs, below),
                is_hidden: layer.is_hidden,
            });
            (below, blocks) = (blocks, blocks + biases.len());
        }
        Self {
            layers,
            own_blocks,
            blocks,
            outputs: shape.outputs,
        }
    }

    /// Gives `each` the number of every sample, and the outputs for it. A sample has only its own inputs.
    pub fn run<'a>(
        &self,
        shared: &[f32],
        samples: impl Iterator<Item = &'a [f32]>,
        each: impl FnMut(usize, &[f64]),
    ) {
        Arch::new().dispatch(Run(self, shared, samples, each));
    }
}

fn load<const N: usize>(signals: &mut [[Block; N]], sample: usize, values: &[f32]) {
    for (blocks, values) in signals.iter_mut().zip(values.chunks(BLOCK)) {
        blocks[sample].0[..values.len()].copy_from_slice(values);
    }
}

struct Run<'n, I, F>(&'n FixedNetwork, &'n [f32], I, F);

impl<'a, I: Iterator<Item = &'a [f32]>, F: FnMut(usize, &[f64])> WithSimd for Run<'_, I, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(network, shared, mut samples, mut each) = self;
        let mut common = vec![[Block::default()]; shared.len().div_ceil(BLOCK)];
        load(&mut common, 0, shared);
        let mut starts = Vec::with_capacity(network.blocks);
        for layer in &network.layers {
            for (units, bias) in layer.biases.iter().enumerate() {
                let mut sums = [*bias];
                layer.from_shared.add(simd, units, &common, &mut sums);
                starts.push(sums[0]);
            }
        }
        let mut signals = vec![[Block::default(); TILE]; network.blocks];
        let mut outputs = Vec::with_capacity(network.outputs);
        for first in (0..).step_by(TILE) {
            let mut count = 0;
            for sample in samples.by_ref().take(TILE) {
                load(&mut signals, count, sample);
                count += 1;
            }
            if count == 0 {
                break;
            }
            let mut block = network.own_blocks;
            for layer in &network.layers {
                for units in 0..layer.biases.len() {
                    let mut sums = [starts[block - network.own_blocks]; TILE];
                    layer.from_own.add(simd, units, &signals, &mut sums);
                    layer.from_below.add(simd, units, &signals, &mut sums);
                    for sum in &mut sums[..if layer.is_hidden { count } else { 0 }] {
                        tanh(simd, sum);
                    }
                    signals[block] = sums;
                    block += 1;
                }
            }
            let last = &signals[block - network.outputs.div_ceil(BLOCK)..];
            for sample in 0..count {
                outputs.clear();
                for blocks in last {
                    outputs.extend(blocks[sample].0.map(f64::from));
                }
                each(first + sample, &outputs[..network.outputs]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Shape;
    use crate::random::Random;
    use crate::tests::instruction_sets;

    #[test]
    fn it_gives_the_networks_outputs_with_every_instruction_set() {
        let mut random = Random::new(1);
        for (hidden, skip) in [(vec![], false), (vec![5], false), (vec![40, 17], true)] {
            let mut network = Network::new(
                Shape {
                    inputs: 50,
                    hidden,
                    outputs: 19,
                    skip,
                },
                &mut random,
            );
            network
                .weights_mut()
                .iter_mut()
                .for_each(|weight| *weight = 0.5 * random.normal());
            let mut draw = |count| Vec::from_iter((0..count).map(|_| random.normal() as f32));
            let (shared, own, fixed) = (draw(29), draw(11 * 21), FixedNetwork::new(&network, 29));
            for arch in instruction_sets() {
                let mut count = 0;
                let compare = |sample: usize, outputs: &[f64]| {
                    let x = shared.iter().chain(&own[21 * sample..][..21]);
                    let mut right = [0.0; 19];
                    network.output(&Vec::from_iter(x.map(|x| f64::from(*x))), &mut right);
                    assert!(
                        right.iter().zip(outputs).all(|(a, b)| (a - b).abs() < 1e-4),
                        "{right:?} {outputs:?}"
                    );
                    count += outputs.len();
                };
                arch.dispatch(Run(&fixed, &shared, own.chunks(21), compare));
                assert_eq!(count, 11 * 19);
            }
        }
    }
}
