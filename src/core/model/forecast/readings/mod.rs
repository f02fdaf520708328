//! Forecasts a number of readings ahead. Those have no time of day, so the prior is of no use, and one
//! network learns the change from the latest value.

mod features;
mod lagged;

pub use features::layout;
pub use lagged::Lagged;
