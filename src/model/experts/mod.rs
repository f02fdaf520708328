//! The predictors of a number, the rule that weighs them, and the interval. The same rule weighs
//! a trained model against a newcomer, after a shock.

mod drift;
mod expert;
mod head;
mod interval;
mod list;
mod network;
mod panel;
mod ridge;
mod rivals;
mod same;
#[cfg(test)]
mod tests;
mod tracker;
mod trial;
mod weights;

pub use head::{Draft, Head};
pub use list::names;
pub use panel::{Memento, Panel};
pub use rivals::{Predictor, Rivals};
pub use tracker::{RATES, fade};
pub use trial::Miss;
