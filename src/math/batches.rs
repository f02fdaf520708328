//! A network on many samples at once, and Adam on a loss that the caller gives.

use std::cell::RefCell;

use pulp::{Arch, Simd, WithSimd};

use super::backprop::Signals;
use super::descent::{Adam, descend};
use super::lanes::{Cpu, Lanes, WIDTH, zeroed};
use super::network::Network;

/// A thread's working memory.
#[derive(Default)]
struct Workspace {
    signals: Signals,
    x: Vec<f64>,
    outputs: Vec<f64>,
    slopes: Vec<f64>,
    seed: Vec<Lanes>,
}

thread_local!(static WORKSPACE: RefCell<Workspace> = RefCell::default());

/// Gives `each` the number of every sample, and the network's outputs for it.
pub fn run<'a>(
    network: &Network,
    samples: impl Iterator<Item = &'a [f32]>,
    mut each: impl FnMut(usize, &[f64]),
) {
    let each = |sample, outputs: &[f64], _: &mut [f64]| each(sample, outputs);
    Arch::new().dispatch(Sweep(network, samples, each, None));
}

/// A sum of gradients.
#[derive(Default)]
pub struct Gradient {
    /// For each weight, a sum in each lane.
    sums: Vec<[Lanes; WIDTH]>,
}

impl Gradient {
    /// Sets the gradient to that of a loss over these samples. As [`run`], but `each` also writes the loss's
    /// slope in each output.
    pub fn take<'a>(
        &mut self,
        network: &Network,
        samples: impl Iterator<Item = &'a [f32]>,
        each: impl FnMut(usize, &[f64], &mut [f64]),
    ) {
        let sums = zeroed(&mut self.sums, network.weights().len().div_ceil(WIDTH));
        Arch::new().dispatch(Sweep(network, samples, each, Some(sums.as_flattened_mut())));
    }
}

struct Sweep<'a, I, F>(&'a Network, I, F, Option<&'a mut [Lanes]>);

impl<'a, I, F> WithSimd for Sweep<'_, I, F>
where
    I: Iterator<Item = &'a [f32]>,
    F: FnMut(usize, &[f64], &mut [f64]),
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self(network, mut samples, mut each, mut sums), cpu) = (self, Cpu(simd));
        let shape = network.shape();
        WORKSPACE.with_borrow_mut(|work| {
            for first in (0..).step_by(WIDTH) {
                work.x.clear();
                for sample in samples.by_ref().take(WIDTH) {
                    work.x.extend(sample.iter().copied().map(f64::from));
                }
                if work.x.is_empty() {
                    break;
                }
                let lanes = work.signals.forward(cpu, network, &work.x);
                let seed = zeroed(&mut work.seed, shape.outputs);
                for lane in 0..work.x.len() / shape.inputs {
                    work.outputs.clear();
                    work.outputs
                        .extend(lanes.iter().map(|output| output.at[lane]));
                    let slopes = zeroed(&mut work.slopes, shape.outputs);
                    each(first + lane, &work.outputs, slopes);
                    for (seed, slope) in seed.iter_mut().zip(slopes) {
                        seed.at[lane] = *slope;
                    }
                }
                if let Some(sums) = &mut sums {
                    work.signals.backward::<S, true>(cpu, network, seed, sums);
                }
            }
        });
    }
}

/// Adam's state.
pub struct Descent {
    adam: Adam,
    steps: u64,
    direction: Vec<Lanes>,
}

impl Descent {
    /// The state before the first step.
    pub fn new(network: &Network) -> Self {
        Self {
            adam: Adam::new(network.weights().len()),
            steps: 0,
            direction: Vec::new(),
        }
    }

    /// Steps against the sum of the gradients in `parts`, which together cover `samples` samples.
    pub fn step(&mut self, network: &mut Network, parts: &[Gradient], samples: usize, rate: f64) {
        self.steps += 1;
        Arch::new().dispatch(Step(self, network, parts, samples, rate));
    }
}

struct Step<'a>(&'a mut Descent, &'a mut Network, &'a [Gradient], usize, f64);

impl WithSimd for Step<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self(descent, network, parts, samples, rate), cpu) = (self, Cpu(simd));
        let bands = network.weights().len().div_ceil(WIDTH);
        let direction = zeroed(&mut descent.direction, bands);
        for part in parts {
            for (total, sums) in direction.iter_mut().zip(&part.sums) {
                *total = cpu.add(*total, cpu.sums(sums));
            }
        }
        descent.adam.direct(cpu, descent.steps, samples, direction);
        descend(cpu, network.weights_mut(), -rate, direction);
    }
}
