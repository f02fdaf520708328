//! What if, why, and the total of a portfolio.

mod answers;
pub mod daemon;
mod manual;
mod sums;
