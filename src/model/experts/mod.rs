//! The predictors of a number, the rule that weighs them, and the interval. The same rule weighs
//! a trained model against a newcomer, after a shock.

mod amender;
mod bench;
mod drift;
mod effects;
mod expert;
mod head;
mod interval;
mod list;
mod network;
mod panel;
mod prior;
mod ridge;
mod rivals;
mod same;
mod spread;
#[cfg(test)]
mod tests;
mod tracker;
mod trial;
mod weights;

pub use amender::{Amender, Amendment};
pub use drift::dot;
pub use head::Draft;
pub use interval::{Interval, REACH, anomaly_within};
pub use list::{alone, beside_prior, names};
pub use panel::{Memento, Panel};
pub use rivals::{Predictor, Rivals};
pub use spread::Spread;
pub use tracker::{RATES, fade};
pub use trial::Miss;
pub use weights::{Patience, Weights};
