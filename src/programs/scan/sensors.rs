//! The sensors that have been heard, for the page to pick from.

use std::collections::HashSet;

use angd_core::engine::Search;
use serde::Serialize;

use super::entities;
use super::fold::{SeriesFamily, families};
use super::purpose::candidates;
use super::survey::Survey;
use super::tables::TomlText;
use crate::home_assistant::Entity;

/// More than anyone reads through. The search finds the others.
const MAX_LISTED: usize = 50;

#[derive(Serialize)]
pub struct HeardSensors {
    sensors: Vec<Sensor>,
    /// How many the search finds.
    matching: usize,
}

/// One value of a device, or of all like devices.
#[derive(Serialize)]
pub(super) struct Sensor {
    /// Or an entity's id.
    pub topic: String,
    /// What Home Assistant calls it.
    pub name: Option<String>,
    pub field: String,
    pub devices: usize,
    pub latest: String,
    pub unit: Option<String>,
    /// A model's table that reads it, and does not say yet what is wanted of it.
    pub table: String,
}

impl Survey {
    /// Home Assistant's `entities` come first, since they have a history. The tables have names that are not `taken`.
    pub fn sensors(
        &self,
        entities: &[Entity],
        search: &str,
        taken: &HashSet<String>,
    ) -> HeardSensors {
        let (search, all) = (Search::new(search), candidates(self));
        let mut found = families(all.clone());
        found.retain(|family| family.members.len() > 1);
        found.extend(all.into_iter().map(SeriesFamily::alone));
        found.retain(|one| search.finds(&format!("{} {}", one.filter, one.members[0].field.path)));
        let sensor = |family: &SeriesFamily| {
            let first = family.members[0];
            Sensor {
                topic: family.filter.clone(),
                name: None,
                field: first.field.path.clone(),
                devices: family.members.len(),
                latest: first.field.latest.clone(),
                unit: first.unit().map(str::to_owned),
                table: TomlText::family(family, None, &mut taken.clone()).0,
            }
        };
        let own = entities::sensors(entities, &search, taken);
        HeardSensors {
            matching: own.len() + found.len(),
            sensors: own
                .into_iter()
                .chain(found.iter().map(sensor))
                .take(MAX_LISTED)
                .collect(),
        }
    }
}
