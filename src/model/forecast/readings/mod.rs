//! Forecasts by a count of readings. Readings know no day, so the prior has nothing to go by, and one
//! network learns the change from the latest value.

mod features;
mod lagged;

pub use features::layout;
pub use lagged::Lagged;
