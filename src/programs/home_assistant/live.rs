//! The entities that models read, as Home Assistant's events have left them.

use std::collections::{BTreeMap, HashMap, VecDeque};

use angd_core::time::Micros;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Client, Entity};

/// An hour of changes at one a second. Earlier ones are asked of the recorder.
const MAX_CHANGES: usize = 4096;

/// A value, and the time from which it held.
pub type Change = (Micros, Value);

#[derive(Default)]
pub struct Live {
    entities: HashMap<String, Entity>,
    /// The latest changes of the values that are followed, by entity and attribute.
    changes: HashMap<String, BTreeMap<String, VecDeque<Change>>>,
    /// New ids by the old ones.
    renamed: HashMap<String, String>,
    /// Whether the first states have come.
    pub is_loaded: bool,
}

fn object(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn names(value: &Value) -> impl Iterator<Item = &str> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

impl Live {
    /// From now on it keeps the changes of this value.
    pub fn follow(&mut self, entity: &str, attribute: &str) {
        let attributes = self.changes.entry(entity.to_owned()).or_default();
        attributes.entry(attribute.to_owned()).or_default();
    }

    pub fn entity(&self, id: &str) -> Option<&Entity> {
        self.entities.get(id)
    }

    pub fn new_id(&self, old: &str) -> Option<&str> {
        self.renamed.get(old).map(String::as_str)
    }

    /// Oldest first.
    pub fn changes(&self, entity: &str, attribute: &str) -> impl Iterator<Item = &Change> {
        let changes = self.changes.get(entity).and_then(|all| all.get(attribute));
        changes.into_iter().flatten()
    }

    /// Takes an event of `Client::subscribe`, which has come `now`.
    pub fn take(&mut self, event: &Value, now: Micros) {
        let [old, new] = ["old_entity_id", "entity_id"].map(|key| event["data"][key].as_str());
        if let Some((old, new)) = old
            .zip(new)
            .filter(|(old, _)| self.changes.contains_key(*old))
        {
            self.renamed.insert(old.to_owned(), new.to_owned());
        }
        self.is_loaded |= event.get("a").is_some();
        for (id, added) in object(&event["a"]) {
            self.entities
                .insert(id.clone(), Entity::deserialize(added).unwrap_or_default());
            self.note(id, now);
        }
        for (id, difference) in object(&event["c"]) {
            let entity = self.entities.entry(id.clone()).or_default();
            if let Some(state) = difference["+"]["s"].as_str() {
                state.clone_into(&mut entity.state);
            }
            let added = object(&difference["+"]["a"]);
            (entity.attributes).extend(added.map(|(name, value)| (name.clone(), value.clone())));
            names(&difference["-"]["a"]).for_each(|name| drop(entity.attributes.remove(name)));
            self.note(id, now);
        }
        for id in names(&event["r"]) {
            self.entities.remove(id);
            self.note(id, now);
        }
    }

    fn note(&mut self, id: &str, now: Micros) {
        for (attribute, changes) in self.changes.get_mut(id).into_iter().flatten() {
            let value = self.entities.get(id).map(|entity| entity.value(attribute));
            // A list is no reading, and may be large.
            let value = value.filter(|value| !value.is_array() && !value.is_object());
            let value = value.unwrap_or_default();
            // The clock has been set back.
            while changes.pop_back_if(|(time, _)| *time > now).is_some() {}
            if changes.back().is_none_or(|(_, last)| *last != value) {
                if changes.len() == MAX_CHANGES {
                    changes.pop_front();
                }
                changes.push_back((now, value));
            }
        }
    }
}

impl Client {
    /// Asks for the events that `Live` takes, for one entity at least.
    pub async fn subscribe(&self, entities: &[&str]) -> anyhow::Result<()> {
        let renames = json!({"type": "subscribe_events", "event_type": "entity_registry_updated"});
        self.ask_optional::<Value>(renames).await?;
        let states = json!({"type": "subscribe_entities", "entity_ids": entities});
        self.ask::<Value>(states).await.map(drop)
    }
}
