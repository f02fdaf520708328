//! The network's outputs and derivatives for eight samples at once, one in each lane.

use pulp::Simd;

use super::lanes::{Cpu, Lanes, unrolled, vectorized, zeroed};
use super::network::Network;

const BLOCK: usize = 4;

/// The value of each input and unit, and the derivative with respect to each unit's sum.
#[derive(Default)]
pub struct Signals {
    values: Vec<Lanes>,
    deltas: Vec<Lanes>,
}

impl Signals {
    /// The outputs for up to eight rows of inputs. Lanes without a sample have zeros for inputs.
    pub fn forward<S: Simd>(&mut self, cpu: Cpu<S>, network: &Network, x: &[f64]) -> &[Lanes] {
        vectorized!(cpu, {
            let shape = network.shape();
            self.values.resize(shape.signals(), Lanes::ZERO);
            let values = self.values.as_mut_slice();
            values[..shape.inputs].fill(Lanes::ZERO);
            for (lane, sample) in x.chunks(shape.inputs.max(1)).enumerate() {
                for (input, &value) in values.iter_mut().zip(sample) {
                    input.at[lane] = value;
                }
            }
            let mut weights = network.weights();
            for layer in shape.layers() {
                let (below, rest) = values.split_at_mut(layer.units.start);
                let sources = &below[layer.sources.clone()];
                let units = &mut rest[..layer.units.len()];
                let own;
                (own, weights) = weights.split_at(layer.weights());
                // Several units at a time, whose sums do not wait for each other.
                let (blocks, rest) = units.as_chunks_mut::<BLOCK>();
                let mut rows = own.chunks_exact(layer.unit_weights());
                for block in blocks {
                    *block = sums(cpu, &mut rows, sources, below);
                }
                for unit in rest {
                    [*unit] = sums(cpu, &mut rows, sources, below);
                }
                if layer.is_hidden {
                    for unit in units {
                        *unit = cpu.tanh(*unit);
                    }
                }
            }
            &values[values.len() - shape.outputs..]
        })
    }

    /// The derivative of `seed · outputs` with respect to each weight, after [`Self::forward`].
    /// It is added to `derivatives` if `ADD`, and else replaces them.
    pub fn backward<S: Simd, const ADD: bool>(
        &mut self,
        cpu: Cpu<S>,
        network: &Network,
        seed: &[Lanes],
        derivatives: &mut [Lanes],
    ) {
        vectorized!(cpu, {
            let values = self.values.as_slice();
            let deltas = zeroed(&mut self.deltas, values.len());
            deltas[values.len() - seed.len()..].copy_from_slice(seed);
            let mut end = network.weights().len();
            for layer in network.shape().layers().rev() {
                let (span, each) = (end - layer.weights()..end, layer.unit_weights());
                end = span.start;
                let weights = network.weights()[span.clone()].chunks_exact(each);
                let units = weights.zip(derivatives[span].chunks_exact_mut(each));
                let sources = &values[layer.sources.clone()];
                for (unit, (weights, derivatives)) in layer.units.zip(units) {
                    let mut delta = deltas[unit];
                    if layer.is_hidden {
                        delta = cpu.mul_sub(cpu.mul(delta, values[unit]), values[unit], delta);
                    }
                    let (bias, rest) = derivatives.split_at_mut(1);
                    let (direct, skipping) = rest.split_at_mut(sources.len());
                    bias[0] = if ADD { cpu.add(bias[0], delta) } else { delta };
                    multiples::<S, ADD>(cpu, delta, sources, direct);
                    multiples::<S, ADD>(cpu, delta, values, skipping);
                    // The first layer's sources are the inputs, which need no derivative.
                    if end > 0 {
                        let below = &mut deltas[layer.sources.clone()];
                        for (below, &weight) in below.iter_mut().zip(&weights[1..]) {
                            *below = cpu.mul_add(cpu.splat(weight), delta, *below);
                        }
                    }
                }
            }
        })
    }
}

/// The sums of the next `N` units, whose weights are the next `rows`.
#[inline(always)]
fn sums<'a, S: Simd, const N: usize>(
    cpu: Cpu<S>,
    rows: &mut impl Iterator<Item = &'a [f64]>,
    sources: &[Lanes],
    inputs: &[Lanes],
) -> [Lanes; N] {
    let (mut sums, mut direct, mut skipping) = ([Lanes::ZERO; N], [&[][..]; N], [&[][..]; N]);
    unrolled!(unit < N, {
        let row = rows.next().expect("each unit has its weights");
        sums[unit] = cpu.splat(row[0]);
        (direct[unit], skipping[unit]) = row[1..].split_at(sources.len());
    });
    for (weights, values) in [(direct, sources), (skipping, &inputs[..skipping[0].len()])] {
        unrolled!(unit < N, { assert_eq!(weights[unit].len(), values.len()) });
        for (source, &value) in values.iter().enumerate() {
            unrolled!(unit < N, {
                sums[unit] = cpu.mul_add(cpu.splat(weights[unit][source]), value, sums[unit]);
            });
        }
    }
    sums
}

#[inline(always)]
fn multiples<S: Simd, const ADD: bool>(
    cpu: Cpu<S>,
    factor: Lanes,
    of: &[Lanes],
    into: &mut [Lanes],
) {
    for (into, &value) in into.iter_mut().zip(of) {
        *into = if ADD {
            cpu.mul_add(factor, value, *into)
        } else {
            cpu.mul(factor, value)
        };
    }
}
