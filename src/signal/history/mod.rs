//! An instance's trusted values of the past, by source. A learner is only a cache of them.

mod keeper;
mod lines;
mod resample;
mod table;
#[cfg(test)]
mod tests;

pub use keeper::{Grain, History};
pub use table::Cell;
