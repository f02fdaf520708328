//! An instance's trusted values of the past, by source. A learner is only a cache of them.

mod former;
mod freezes;
mod frozen;
mod lines;
mod resample;
mod retention;
mod storing;
mod table;
#[cfg(test)]
mod tests;
mod times;
mod tuning;

pub use retention::{Granularity, History};
pub use table::Cell;
