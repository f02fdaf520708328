//! Home Assistant's own sensors, for the page to pick from.

use std::collections::HashSet;

use angd_core::engine::Search;

use super::sensors::Sensor;
use super::tables::{TomlText, free_name};
use super::{names, roles};
use crate::home_assistant::Entity;

impl Entity {
    /// Its id, and what people call it.
    pub(super) fn names(&self) -> String {
        format!("{} {}", self.entity_id, self.text("friendly_name"))
    }
}

/// The measurements among the entities that a search finds. Their tables have names that are not `taken`.
pub(super) fn sensors(
    entities: &[Entity],
    search: &Search,
    taken: &HashSet<String>,
) -> Vec<Sensor> {
    let is_offered = |entity: &&Entity| {
        let is_number = entity.state.parse::<f64>().is_ok() || !entity.unit("").is_empty();
        is_number
            && entity.entity_id.starts_with("sensor.")
            && search.finds(&entity.names())
            && !roles::is_forecast(&entity.names())
            && !names::may_be_secret(&entity.entity_id, "")
    };
    let sensor = |entity: &Entity| {
        let (id, mut table) = (&entity.entity_id, TomlText::default());
        let name = free_name(
            &[id.trim_start_matches("sensor.").to_owned()],
            &mut taken.clone(),
        );
        table.line(&format!("[model.{name}]"));
        table.set("entity", id.as_str(), "");
        Sensor {
            topic: id.clone(),
            name: Some(entity.text("friendly_name").to_owned()).filter(|name| !name.is_empty()),
            field: String::new(),
            devices: 1,
            latest: entity.state.clone(),
            unit: Some(entity.unit("").to_owned()).filter(|unit| !unit.is_empty()),
            table: table.0,
        }
    };
    entities.iter().filter(is_offered).map(sensor).collect()
}
