//! Tests of the learner's parts together, and the problems that they share.

mod battery;
mod equations;
mod network;

use pulp::Arch;

use super::*;
use crate::random::Random;

/// The plain path, and then each instruction set that this processor has.
pub fn instruction_sets() -> Vec<Arch> {
    let sets = [
        Some(Arch::Scalar),
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().map(Arch::V3),
        Some(Arch::new()),
    ];
    sets.into_iter().flatten().collect()
}

fn shape(inputs: usize, hidden: &[usize], outputs: usize, skip: bool) -> Shape {
    let hidden = hidden.to_vec();
    Shape {
        inputs,
        hidden,
        outputs,
        skip,
    }
}

fn tuning(method: Method) -> Tuning {
    Tuning {
        method,
        ..Tuning::default()
    }
}

/// A network in which no weight is zero or small.
fn rough_network(shape: &Shape, random: &mut Random) -> Network {
    let mut network = Network::new(shape.clone(), random);
    network.weights_mut().fill_with(|| 0.5 * random.normal());
    network
}

fn output(network: &Network, x: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; network.shape().outputs];
    network.output(x, &mut out);
    out
}

/// Samples of a curved function: its noisy value for one output, and else the band that it is in.
struct TestProblem {
    likelihood: Likelihood,
    x: Vec<f64>,
    y: Vec<f64>,
    max_error: f64,
}

impl TestProblem {
    fn new(shape: &Shape, samples: usize, random: &mut Random) -> Self {
        let x: Vec<f64> = (0..samples * shape.inputs)
            .map(|_| random.normal())
            .collect();
        let classes = shape.outputs as f64;
        let label = |x: &[f64]| {
            let value = (1.5 * x[0]).cos() + 0.5 * x[1] - 0.3 + 0.05 * random.normal();
            match shape.outputs {
                1 => value,
                _ => (value + classes / 2.0).clamp(0.0, classes - 1.0).floor(),
            }
        };
        let y = x.chunks(shape.inputs).map(label).collect();
        let likelihood = match shape.outputs {
            1 => Likelihood::Gaussian,
            _ => Likelihood::Softmax,
        };
        Self {
            likelihood,
            x,
            y,
            max_error: f64::INFINITY,
        }
    }

    fn batch(&self) -> Batch<'_> {
        Batch {
            likelihood: self.likelihood,
            x: &self.x,
            y: &self.y,
            max_error: self.max_error,
        }
    }

    fn loss(&self, network: &Network) -> f64 {
        mean_loss(network, self.batch())
    }
}

/// From the network's answers one by one.
fn mean_loss(network: &Network, batch: Batch) -> f64 {
    let losses = batch.parts(1).map(|sample| {
        let mut out = output(network, sample.x);
        if batch.likelihood == Likelihood::Gaussian {
            return (sample.y[0] - out[0]).powi(2);
        }
        softmax(&mut out);
        -out[sample.y[0] as usize].ln()
    });
    losses.sum::<f64>() / batch.y.len() as f64
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, case: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "{case:?}");
    let scale = expected.iter().copied().map(f64::abs).fold(0.0, f64::max);
    for (found, expected) in found.iter().zip(expected) {
        let is_close = (found - expected).abs() <= tolerance * scale;
        assert!(is_close, "{case:?}: {found} is not {expected}");
    }
}
