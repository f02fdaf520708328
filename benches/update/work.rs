//! The updates that are timed, here and in the speed benchmark.

use angd_math::random::Random;
use angd_math::{Batch, Likelihood, Method, Network, Optimizer, Shape, Tuning};

/// Batches between two resets of the inverse.
pub const PASS: usize = 32;

/// Inputs, hidden units, skip and batch: the paper's three sizes, then the default network for an
/// estimate and for two forecasts, with one batch and with three fused. The second is a Gaussian
/// model with the spiral's 152 parameters; two classes cost the same one row for each sample.
const SIZES: [(usize, usize, bool, usize); 9] = [
    (4, 10, false, 10),
    (7, 16, true, 50),
    (2, 100, false, 100),
    (4, 12, true, 8),
    (4, 12, true, 24),
    (14, 12, true, 8),
    (14, 12, true, 24),
    (28, 12, true, 8),
    (28, 12, true, 24),
];

/// A network, and a pass of random samples for it.
#[derive(Clone)]
pub struct Work {
    pub network: Network,
    optimizer: Optimizer,
    pub batch: usize,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Work {
    pub fn all(method: Method) -> impl Iterator<Item = Self> {
        SIZES.into_iter().map(move |(inputs, hidden, skip, batch)| {
            Self::new(
                method,
                Shape {
                    inputs,
                    hidden: vec![hidden],
                    outputs: 1,
                    skip,
                },
                batch,
            )
        })
    }

    fn new(method: Method, shape: Shape, batch: usize) -> Self {
        let mut random = Random::new(1);
        Self {
            x: (0..PASS * batch * shape.inputs)
                .map(|_| random.normal())
                .collect(),
            y: (0..PASS * batch).map(|_| random.normal()).collect(),
            optimizer: Optimizer::new(
                &Tuning {
                    method,
                    ..Tuning::default()
                },
                &shape,
            ),
            network: Network::new(shape, &mut random),
            batch,
        }
    }

    /// Learns the first `batches` batches after a reset.
    pub fn learn(&mut self, arch: pulp::Arch, batches: usize) {
        let samples = Batch {
            likelihood: Likelihood::Gaussian,
            x: &self.x,
            y: &self.y,
            max_error: f64::INFINITY,
        };
        self.optimizer.begin_pass(0);
        for batch in samples.parts(self.batch).take(batches) {
            let result = self.optimizer.update_on(arch, &mut self.network, &batch);
            result.expect("default steps are stable on scaled data");
        }
    }
}
