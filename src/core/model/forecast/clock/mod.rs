//! Forecasts in clock time. Each starts between the prior's forecast and the expected value, and experts
//! change that by as much as they have earned.
//!
//! The prior is not misled by a jump or a new unit, so there is no second model to recover with after a shock.

mod band;
mod clocked;
mod crossing;
mod drivers;
mod experts;
mod forecaster;
mod inputs;
mod other;
mod own_past;
mod past;
mod paths;
mod residuals;
mod store;
mod totals;
mod tuning;
mod what_if;

pub use band::drawn;
pub use clocked::Clocked;
pub use other::OtherForecast;
pub use paths::Paths;
