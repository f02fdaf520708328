//! An entity's state and attributes.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Client;

/// The short names are those of subscriptions and of the history.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Entity {
    pub entity_id: String,
    #[serde(alias = "s")]
    pub state: String,
    #[serde(alias = "a")]
    pub attributes: Map<String, Value>,
}

impl Entity {
    /// Whether its device or service cannot be reached. Its attributes then say nothing either.
    pub fn is_unavailable(&self) -> bool {
        self.state == "unavailable"
    }

    pub fn has_state(&self) -> bool {
        !self.is_unavailable() && self.state != "unknown"
    }

    /// An attribute that is text, or else nothing.
    pub fn text(&self, attribute: &str) -> &str {
        let value = self.attributes.get(attribute);
        value.and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether it is a total that adds up, such as an energy meter.
    pub fn is_meter(&self) -> bool {
        self.text("state_class").starts_with("total")
    }

    /// The attribute at a dotted path, or for an empty one the state. Null if it has none.
    pub fn value(&self, path: &str) -> Value {
        let nested = || {
            let (name, rest) = path.split_once('.')?;
            self.attributes
                .get(name)?
                .pointer(&format!("/{}", rest.replace('.', "/")))
        };
        match path {
            "" if self.has_state() => self.state.as_str().into(),
            _ if self.is_unavailable() => Value::Null,
            _ => self
                .attributes
                .get(path)
                .or_else(nested)
                .cloned()
                .unwrap_or_default(),
        }
    }

    /// The unit of `value`.
    pub fn unit(&self, path: &str) -> &str {
        match path {
            "" => self.text("unit_of_measurement"),
            _ => self.text(&format!("{path}_unit")),
        }
    }
}

impl Client {
    pub async fn entities(&self) -> anyhow::Result<Vec<Entity>> {
        let mut all: Vec<Entity> = self.ask(json!({"type": "get_states"})).await?;
        all.sort_by(|a, b| a.entity_id.cmp(&b.entity_id));
        Ok(all)
    }
}
