//! The mathematics: networks, likelihoods, optimizers and LDA.
//!
//! Equation numbers are those of Park and Lee, "Adaptive Natural Gradient Method for Learning of
//! Stochastic Neural Networks in Mini-Batch Mode" (2019), unless Sun is named: "Stochastic Natural
//! Gradient Algorithm and Online Learning for Latent Dirichlet Allocation".

mod backprop;
mod batches;
mod descent;
mod exact;
mod inverse;
mod lanes;
pub mod lda;
mod likelihood;
mod network;
mod optimizer;
mod printed;
mod scratch;
mod tuning;

pub use batches::{Descent, Gradient, run};
pub use likelihood::{Batch, Likelihood, softmax};
pub use network::{Diverged, Network, Shape};
pub use optimizer::{Optimizer, evaluate};
pub use tuning::{Method, RobbinsMonro, Tuning};

#[cfg(test)]
mod tests;
