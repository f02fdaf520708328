//! Small neural networks and their optimizers, and online LDA. It depends on no other part of angd.
//!
//! The default optimizer is mini-batch adaptive natural gradient. It needs no learning rate, but wants
//! inputs and labels that are scaled to a spread of about 1. This fits a curve:
//!
//! ```
//! use angd_math::random::Random;
//! use angd_math::{Batch, Likelihood, Network, Optimizer, Shape, Tuning};
//!
//! let mut random = Random::new(1);
//! let x: Vec<f64> = (0..1000).map(|_| random.normal()).collect();
//! let y: Vec<f64> = x.iter().map(|x| (2.0 * x).sin()).collect();
//! let samples = Batch { likelihood: Likelihood::Gaussian, x: &x, y: &y, max_error: f64::INFINITY };
//!
//! let shape = Shape { inputs: 1, hidden: vec![12], outputs: 1, skip: true };
//! let mut optimizer = Optimizer::new(&Tuning::default(), &shape);
//! let mut network = Network::new(shape, &mut random);
//! for _ in 0..10 {
//!     // Each pass starts with a new estimate of the inverse Fisher matrix.
//!     optimizer.begin_pass(y.len());
//!     for batch in samples.parts(8) {
//!         optimizer.update(&mut network, &batch)?;
//!     }
//! }
//!
//! let mut output = [0.0];
//! network.output(&[0.5], &mut output);
//! assert!((output[0] - 1.0_f64.sin()).abs() < 0.02);
//! # Ok::<(), angd_math::Diverged>(())
//! ```
//!
//! Equation numbers are those of Park and Lee, "Adaptive Natural Gradient Method for Learning of
//! Stochastic Neural Networks in Mini-Batch Mode" (2019), unless Sun is named: "Stochastic Natural
//! Gradient Algorithm and Online Learning for Latent Dirichlet Allocation".

#![warn(missing_docs)]

mod backprop;
mod batches;
mod descent;
mod exact;
mod fixed;
mod inverse;
mod lanes;
pub mod lda;
mod likelihood;
mod network;
mod optimizer;
mod printed;
pub mod random;
mod scratch;
mod tuning;

pub use batches::{Descent, Gradient, run};
pub use fixed::FixedNetwork;
pub use likelihood::{Batch, Likelihood, softmax};
pub use network::{Diverged, Network, Shape};
pub use optimizer::{Optimizer, evaluate};
pub use tuning::{Method, RobbinsMonro, Tuning};

#[cfg(test)]
mod tests;
