//! Estimates and classifiers: what the target is now, given the inputs.

mod class;
mod kind;
mod labels;
mod number;
mod predictor;
mod soft;
#[cfg(test)]
mod tests;

pub use class::Classifier;
pub use kind::Estimate;
pub use number::Number;
