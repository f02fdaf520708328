//! Estimates and classifiers: what the target is now, given the inputs.

mod class;
mod dynamics;
mod fleet_blend;
mod input_range;
mod intake;
mod issued;
mod kind;
mod labels;
mod number;
mod pool;
mod predictor;
mod samples;
mod soft;
mod state;
#[cfg(test)]
mod tests;
mod tuning;
mod what_if;

pub use class::Classifier;
pub use dynamics::former_bytes;
pub use number::Number;
pub use state::Estimate;
