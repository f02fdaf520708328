//! The `[model.*]` and `[limits]` tables to checked settings.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::document::{Checked, ConfigItem, ConfigTable, Document};
use super::settings::{Limits, Model, Settings, Source};
use super::{keys, model};
use crate::holidays::Holidays;
use crate::topic::{self, Filter};

/// What holds where a config is silent, as its machine or Home Assistant has it.
pub struct Defaults {
    pub zone: TimeZone,
    pub holidays: Option<Arc<Holidays>>,
    pub limits: Limits,
    /// By the field of an entity's source.
    pub units: BTreeMap<String, String>,
}

impl Settings {
    /// Reads the `[model.*]` and `[limits]` tables, `timezone`, `holidays` and `prefix`. Pure: the defaults are UTC and
    /// `Limits::default()`.
    pub fn from_toml(text: &str) -> anyhow::Result<Self> {
        let document = Document::parse(text)?;
        let usual = Defaults {
            zone: TimeZone::UTC,
            holidays: None,
            limits: Limits::default(),
            units: BTreeMap::new(),
        };
        Ok(Self::read(&document.root(), usual)?)
    }

    pub fn read(root: &ConfigTable, mut usual: Defaults) -> Checked<Self> {
        const MAX_MODELS: usize = 1000;
        root.allow(keys::TOP)?;
        usual.zone = (root.read("timezone", ConfigItem::zone)?).unwrap_or(usual.zone);
        usual.holidays = (root.read("holidays", model::holidays)?).unwrap_or(usual.holidays);
        let mqtt = root.section("mqtt", keys::MQTT)?;
        let prefix = mqtt.read("prefix", prefix)?.unwrap_or(topic::PREFIX.into());
        let items = root.read("model", |models| match models.table() {
            Ok(table) => Ok(table.items()),
            Err(_) => Err(models.fail("write each model as [model.NAME], such as [model.room]")),
        })?;
        let items = items.unwrap_or_default();
        if let Some(item) = items.get(MAX_MODELS) {
            let message =
                format!("there are more than {MAX_MODELS} models; fold them with wildcards");
            return Err(item.fail(message));
        }
        let (mut models, mut tables) = (Vec::new(), Vec::new());
        for item in &items {
            let of_table = model::models(item, &usual, &prefix)?;
            models.extend(of_table.into_iter().map(Arc::new));
            tables.resize(models.len(), item);
        }
        if let Some((index, source)) = feedback(&models, &prefix) {
            let key = if source == &models[index].target {
                "topic"
            } else if Some(source) == models[index].gate() {
                "learn_while"
            } else if source.away.is_some() {
                "away"
            } else if source.is_other_forecast {
                "other_forecast"
            } else {
                "inputs"
            };
            return Err(tables[index].table()?.fail(key, format!(
                "\"{}\" would feed this model's own predictions back to it; use a narrower topic",
                source.topic.as_str()
            )));
        }
        let table = root.section("limits", keys::LIMITS)?;
        let payload = table.read("payload", |i| i.size(1..=64 << 20))?;
        let instances = table.read("instances", |i| i.count(1..=10_000_000))?;
        let memory = table.read("memory", |i| i.size(1 << 10..=1 << 50))?;
        let usual = usual.limits;
        let limits = Limits {
            payload_bytes: payload.map_or(usual.payload_bytes, |bytes| bytes as usize),
            instances: instances.unwrap_or(usual.instances),
            memory_bytes: memory.unwrap_or(usual.memory_bytes),
        };
        Ok(Self {
            models,
            limits,
            prefix,
        })
    }
}

fn prefix(item: &ConfigItem) -> Checked<Arc<str>> {
    const MAX_BYTES: usize = 256;
    let text = item.text()?;
    let text = text.trim_end_matches('/');
    let is_plain = Filter::new(text).is_ok_and(|filter| filter.wildcards() == 0);
    match is_plain && text.len() <= MAX_BYTES && !text.starts_with('$') {
        true => Ok(text.into()),
        false => Err(item.must_be(format!(
            "a topic without wildcards, of at most {MAX_BYTES} bytes, such as \"site/team\""
        ))),
    }
}

/// A model that reads its own predictions, directly or through other models, and the source by
/// which they reach it.
fn feedback<'m>(models: &'m [Arc<Model>], prefix: &str) -> Option<(usize, &'m Source)> {
    let outputs: Vec<_> = (models.iter())
        .map(|model| Filter::new(&model.predictions()).ok())
        .collect();
    let feeders = |source: &Source| -> Vec<usize> {
        // The engine gives angd's own topics only to a filter that spells out their prefix.
        if !topic::is_under(source.topic.as_str(), prefix) {
            return Vec::new();
        }
        let feeds = |&other: &usize| outputs[other].iter().any(|o| o.overlaps(&source.topic));
        (0..models.len()).filter(feeds).collect()
    };
    let upstream: Vec<Vec<usize>> = (models.iter())
        .map(|model| model.all_sources().flat_map(feeders).collect())
        .collect();
    models.iter().enumerate().find_map(|(index, model)| {
        let mut seen = HashSet::new();
        let source = model.all_sources().find(|source| {
            let mut pending = feeders(source);
            while let Some(other) = pending.pop() {
                if seen.insert(other) {
                    pending.extend(&upstream[other]);
                }
            }
            seen.contains(&index)
        });
        Some((index, source?))
    })
}
