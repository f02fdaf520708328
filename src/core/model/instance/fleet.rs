//! What instances teach each other.

use super::kinds;
use super::state::Instance;
use super::tuning::{MAX_CONTRIBUTORS, MIN_CONTRIBUTOR_ROWS};
use crate::model::fleet_link::FleetModel;
use crate::model::kind::Contributor;
use crate::model::plan::Plan;
use crate::model::scoreboard::Scoreboard;
use crate::stored::Sections;

impl Instance {
    pub fn can_give(&self) -> bool {
        self.sensors.history.rows().end >= MIN_CONTRIBUTOR_ROWS
    }

    /// Picks at most `MAX_CONTRIBUTORS` of `all`, evenly spaced. `all` is in the order of the instances' keys.
    pub fn choose<T>(all: Vec<T>) -> impl Iterator<Item = T> {
        let apart = all.len().div_ceil(MAX_CONTRIBUTORS).max(1);
        all.into_iter().step_by(apart)
    }

    /// Makes the fleet model from the chosen instances of one plan, and returns it as it is stored.
    pub fn pool<'a>(plan: &Plan, contributors: impl Iterator<Item = &'a Self>) -> Option<Vec<u8>> {
        let contributors: Vec<Contributor> =
            contributors.map(|one| (&*one.kind, &one.sensors)).collect();
        let mut sections = Sections::default();
        let (kind, _) = contributors.first()?;
        kind.pool(plan, &contributors, &mut sections);
        (!sections.is_empty()).then(|| sections.to_bytes())
    }

    /// For a copy that is only to be a contributor.
    pub fn keep_only_contribution(&mut self, plan: &Plan) {
        self.kind.keep_only_contribution(plan);
        self.sensors.scoreboard = Scoreboard::new(plan);
        self.sensors.prediction_logs = Default::default();
    }

    /// Decodes what `pool` gave, if it fits this plan.
    pub fn read_fleet_model(plan: &Plan, bytes: &[u8]) -> Option<FleetModel> {
        kinds::new(plan).read_fleet_model(plan, &Sections::from_bytes(bytes).ok()?)
    }

    pub fn take_fleet_model(&mut self, fleet_model: Option<FleetModel>) {
        self.newest_fleet_model = fleet_model;
        self.follow_fleet();
    }

    /// A frozen instance stays with the fleet model that it had.
    pub(super) fn follow_fleet(&mut self) {
        if !self.sensors.is_frozen || self.awaits_fleet_model {
            self.sensors.fleet.fleet_model = self.newest_fleet_model.clone();
            self.awaits_fleet_model &= self.sensors.is_frozen && self.newest_fleet_model.is_none();
        }
    }

    /// That fleet model as it is stored, if the instance is frozen.
    pub(super) fn frozen_fleet_model(&self, plan: &Plan) -> Option<Vec<u8>> {
        (self.sensors.is_frozen && !self.awaits_fleet_model).then(|| {
            let mut sections = Sections::default();
            self.kind
                .store_fleet_model(plan, &self.sensors, &mut sections);
            sections.to_bytes()
        })
    }
}
