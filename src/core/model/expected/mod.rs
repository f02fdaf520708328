//! What a signal should be, given its drivers: the inputs that are known ahead, the time of day and the kind of day.
//!
//! It is a mix of a regression and a network. Both learn one sample for each step, from the history.

mod conditions;
mod features;
mod learner;
mod network;
mod regression;
mod response;
mod samples;
mod scales;
mod tuning;

pub use conditions::{Conditions, Day, drivers, is_driver};
pub use features::Features;
pub use learner::{Expected, ExpectedValue};
pub use scales::Summary;
pub use tuning::unit;
