//! All of an estimate's state, and what follows from it.

use super::dynamics::Dynamics;
use super::fleet_blend::FleetBlend;
use super::labels::Labels;
use super::predictor::FromInputs;
use crate::config::Task;
use crate::model::experts::ShockRecovery;
use crate::model::plan::Plan;
use crate::model::sensors::Sensors;
use crate::signal::Keep;
use crate::time::Micros;

pub struct Estimate<P> {
    pub(super) shock_recovery: ShockRecovery<P>,
    pub(super) labels: Labels,
    pub(super) dynamics: Dynamics,
    pub(super) fleet_blend: FleetBlend,
}

/// Whether a label may be for an earlier time than that of the latest inputs.
pub fn labels_may_be_late(plan: &Plan) -> bool {
    plan.soft_sensor || plan.model.target.delay > plan.delay
}

/// The least time between a soft sensor's predictions.
pub fn step(plan: &Plan) -> Micros {
    match plan.model.task {
        Task::Estimate { step, .. } if plan.soft_sensor => step,
        _ => 0,
    }
}

/// The usual time between two values of the fastest input; zero until that is known.
pub fn interval(sensors: &Sensors) -> Micros {
    let intervals = sensors.inputs().iter().map(|input| input.cadence.usual());
    intervals.filter(|usual| *usual > 0).min().unwrap_or(0)
}

impl<P: FromInputs> Estimate<P> {
    pub fn new(plan: &Plan) -> Self {
        Self {
            shock_recovery: Self::untrained(plan),
            labels: Labels::default(),
            dynamics: Dynamics::new(plan),
            fleet_blend: FleetBlend::default(),
        }
    }

    pub(super) fn untrained(plan: &Plan) -> ShockRecovery<P> {
        ShockRecovery::new(P::new(plan.model.inputs.len(), plan))
    }

    /// The past is needed for a response, for a label that may be late, and to find a response.
    pub(super) fn past(&self, plan: &Plan, sensors: &Sensors) -> Keep {
        let wanted =
            labels_may_be_late(plan) || !self.labels.self_contained || self.labels.are_rare();
        match self.dynamics.looks_back() || wanted && !sensors.cramped {
            true => Keep::Week,
            false => Keep::Latest,
        }
    }
}
