//! An instance's trusted values of the past, by source. A learner is only a cache of them.

mod former;
mod freezes;
mod frozen;
mod keeper;
mod lines;
mod resample;
mod storing;
mod table;
#[cfg(test)]
mod tests;

pub use keeper::{Grain, History};
pub use table::Cell;
