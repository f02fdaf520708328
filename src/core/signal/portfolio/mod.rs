//! The total of many devices, for each step of the clock and by their own times.

mod growth;
mod member;
mod total;
mod tuning;

pub use total::{Portfolio, Total};
pub use tuning::MAX_MEMBERS;
