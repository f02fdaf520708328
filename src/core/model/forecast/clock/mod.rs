//! Forecasts in clock time. The prior makes them, and a few networks learn what it misses.
//!
//! The prior is not misled by a jump or a new unit, and the networks count for only as much as they
//! have earned beside it. So there is no second model to recover with after a shock.

mod band;
mod crossing;
mod features;
mod forecaster;
mod past;
mod paths;
mod totals;

pub use features::FeatureLayout;
pub use forecaster::Forecaster;
pub use past::Past;
pub use paths::Paths;
