//! Estimates and classifiers: what the target is now, given the inputs.

mod apprentice;
mod class;
mod dynamics;
mod intake;
mod issued;
mod kind;
mod labels;
mod number;
mod pool;
mod predictor;
mod reach;
mod samples;
mod soft;
mod state;
#[cfg(test)]
mod tests;

pub use class::Classifier;
pub use dynamics::former_bytes;
pub use number::Number;
pub use state::Estimate;
