//! The predictors of a number, the rule that weighs them, and the interval. The same rule weighs
//! a trained model against a challenger, after a shock.

mod calibrator;
mod combiner;
mod drift;
mod ensemble;
mod expert;
mod expert_set;
mod interval;
mod list;
mod network;
mod ridge;
mod same;
mod shock_recovery;
#[cfg(test)]
mod tests;
mod tracker;
mod trial;
mod weights;

pub use calibrator::{Calibrator, Candidates};
pub use combiner::PendingPrediction;
pub use drift::dot;
pub use ensemble::{Ensemble, RollbackPoint};
pub use interval::{Interval, REACH, anomaly_within};
pub use list::names;
pub use shock_recovery::{Predictor, ShockRecovery};
pub use tracker::{RATES, fade};
pub use trial::Miss;
pub use weights::{Adaptation, MIN_SHARE, Weights};
