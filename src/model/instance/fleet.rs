//! What instances teach each other.

use super::kinds;
use super::state::Instance;
use crate::model::kind::Donor;
use crate::model::kinship::Lore;
use crate::model::plan::Plan;
use crate::model::scoreboard::Scoreboard;
use crate::stored::Sections;

/// The most instances that a fleet model is made from, however large the fleet.
const DONORS: usize = 128;
/// The rows of history that an instance needs to contribute to a fleet model.
const LEAST_ROWS: u64 = 4;

impl Instance {
    pub fn can_give(&self) -> bool {
        self.sensors.history.rows().end >= LEAST_ROWS
    }

    /// Picks at most `DONORS` of `all`, evenly spaced. `all` is in the order of the instances' keys.
    pub fn choose<T>(all: Vec<T>) -> impl Iterator<Item = T> {
        let apart = all.len().div_ceil(DONORS).max(1);
        all.into_iter().step_by(apart)
    }

    /// Makes the fleet model from the chosen instances of one plan, and returns it as it is stored.
    pub fn pool<'a>(plan: &Plan, donors: impl Iterator<Item = &'a Self>) -> Option<Vec<u8>> {
        let donors: Vec<Donor> = donors.map(|one| (&*one.kind, &one.sensors)).collect();
        let mut sections = Sections::default();
        donors.first()?.0.pool(plan, &donors, &mut sections);
        (!sections.is_empty()).then(|| sections.to_bytes())
    }

    /// For a copy that is only to be a donor.
    pub fn keep_only_gift(&mut self, plan: &Plan) {
        self.kind.keep_only_gift(plan);
        self.sensors.scoreboard = Scoreboard::new(plan);
    }

    /// Decodes what `pool` gave, if it fits this plan.
    pub fn read_lore(plan: &Plan, bytes: &[u8]) -> Option<Lore> {
        kinds::new(plan).read_lore(plan, &Sections::from_bytes(bytes).ok()?)
    }

    pub fn take_lore(&mut self, lore: Option<Lore>) {
        self.newest_lore = lore;
        self.follow_fleet();
    }

    /// A frozen instance stays with the lore that it had.
    pub(super) fn follow_fleet(&mut self) {
        if !self.sensors.is_frozen || self.awaits_lore {
            self.sensors.fleet.lore.clone_from(&self.newest_lore);
            self.awaits_lore &= self.sensors.is_frozen && self.newest_lore.is_none();
        }
    }

    /// That lore as it is stored, if the instance is frozen.
    pub(super) fn frozen_lore(&self, plan: &Plan) -> Option<Vec<u8>> {
        (self.sensors.is_frozen && !self.awaits_lore).then(|| {
            let mut sections = Sections::default();
            self.kind.store_lore(plan, &self.sensors, &mut sections);
            sections.to_bytes()
        })
    }
}
