//! What instances teach each other.

use super::kinds;
use super::state::Instance;
use crate::model::kind::Donor;
use crate::model::kinship::Lore;
use crate::model::plan::Plan;
use crate::stored::Sections;

/// So many instances stand for a fleet of any size.
const DONORS: usize = 128;
/// One with fewer rows in its history has nothing to give.
const LEAST_ROWS: u64 = 4;

impl Instance {
    /// What these instances of one plan can teach another, as it is stored.
    pub fn pool<'a>(plan: &Plan, fleet: impl Iterator<Item = &'a Self>) -> Option<Vec<u8>> {
        let all: Vec<&Self> = fleet
            .filter(|one| one.sensors.history.rows().end >= LEAST_ROWS)
            .collect();
        let donors = all.iter().step_by(all.len().div_ceil(DONORS).max(1));
        let donors: Vec<Donor> = donors.map(|one| (&*one.kind, &one.sensors)).collect();
        let mut sections = Sections::default();
        donors.first()?.0.pool(plan, &donors, &mut sections);
        (!sections.is_empty()).then(|| sections.to_bytes())
    }

    /// What `pool` gave, if it fits this plan.
    pub fn read_lore(plan: &Plan, bytes: &[u8]) -> Option<Lore> {
        kinds::new(plan).read_lore(plan, &Sections::from_bytes(bytes).ok()?)
    }

    pub fn take_lore(&mut self, lore: Option<Lore>) {
        self.sensors.fleet.lore = lore;
    }
}
