//! The predictors of a number, the rule that weighs them, and the interval. The same rule weighs
//! a trained model against a challenger, after a shock.

mod combiner;
mod drift;
mod effects;
mod ensemble;
mod expert;
mod expert_set;
mod interval;
mod list;
mod network;
mod prior;
mod residual_model;
mod ridge;
mod same;
mod shock_recovery;
mod spread;
#[cfg(test)]
mod tests;
mod tracker;
mod trial;
mod weights;

pub use combiner::PendingPrediction;
pub use drift::dot;
pub use ensemble::{Ensemble, RollbackPoint};
pub use interval::{Interval, REACH, anomaly_within};
pub use list::{alone, beside_prior, names};
pub use residual_model::{ResidualForecast, ResidualModel};
pub use shock_recovery::{Predictor, ShockRecovery};
pub use spread::Spread;
pub use tracker::{RATES, fade};
pub use trial::Miss;
pub use weights::{Adaptation, Weights};
