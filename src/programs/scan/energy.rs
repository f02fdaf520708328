//! The models for a home, from the settings of Home Assistant's Energy dashboard.

use std::collections::{BTreeMap, HashSet};

use angd_core::time::{DAY, Micros};
use serde::Deserialize;
use serde_json::{Value, json};

use super::roles;
use super::tables::{TomlText, free_name};
use super::tuning::CURVE_HORIZON;
use crate::feed::REACH;
use crate::home_assistant::{Client, Entity, Measure, SOLAR_FORECAST, StatisticsPeriod};

/// A meter without a statistic for this long is one that the dashboard keeps only for its past.
const RETIRED_AFTER: Micros = 14 * DAY;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Preferences {
    energy_sources: Vec<Value>,
    device_consumption: Vec<Device>,
}

#[derive(Deserialize)]
struct Device {
    stat_consumption: String,
    name: Option<String>,
    /// The meter of another device that counts this one's use too.
    included_in_stat: Option<String>,
}

/// A meter that is in use.
struct Meter {
    /// All that it is called, with its integration.
    names: String,
    unit: String,
    /// The month of its first statistic.
    since: Micros,
}

#[derive(Default)]
pub struct Dashboard {
    preferences: Preferences,
    meters: BTreeMap<String, Meter>,
    retired: Vec<String>,
    /// A thermometer outside that has statistics.
    outdoor: Option<String>,
}

/// A source's meters for one direction. Up to 2026.2 a grid lists them under `flow_from` and `flow_to`.
fn meters_of<'s>(source: &'s Value, direction: &str) -> impl Iterator<Item = &'s str> + use<'s> {
    let flows = source[format!("flow_{direction}")]
        .as_array()
        .into_iter()
        .flatten();
    let key = format!("stat_energy_{direction}");
    flows
        .chain([source])
        .filter_map(move |flow| flow[&key].as_str())
}

fn table<const N: usize>(entries: [(&str, toml::Value); N]) -> toml::Value {
    toml::Table::from_iter(entries.map(|(key, value)| (key.to_owned(), value))).into()
}

impl Dashboard {
    /// It is empty where there is none.
    pub async fn read(client: &Client, now: Micros) -> anyhow::Result<Self> {
        let preferences: Preferences = client
            .ask_optional(json!({"type": "energy/get_prefs"}))
            .await?;
        let sources = preferences.energy_sources.iter();
        let ids =
            sources.flat_map(|source| meters_of(source, "from").chain(meters_of(source, "to")));
        let devices = preferences.device_consumption.iter();
        let ids = Vec::from_iter(ids.chain(devices.map(|device| device.stat_consumption.as_str())));
        let (entities, statistics) = (client.entities().await?, client.statistics_of(&ids).await?);
        let mut dashboard = Self::default();
        for id in ids {
            let entity = entities.iter().find(|entity| entity.entity_id == id);
            let statistic = statistics
                .iter()
                .find(|one| one.statistic_id == id && one.has_sum);
            let mut since = entity.filter(|entity| entity.is_meter()).map(|_| now);
            if statistic.is_some() {
                let buckets =
                    |period, reach| client.buckets(id, Measure::Sum, period, [now - reach, now]);
                let is_in_use = !buckets(StatisticsPeriod::Hour, RETIRED_AFTER)
                    .await?
                    .is_empty();
                let months = buckets(StatisticsPeriod::Month, REACH).await?;
                since = months
                    .first()
                    .map(|first| first.start)
                    .or(since)
                    .filter(|_| is_in_use || months.is_empty());
            }
            let Some(since) = since else {
                dashboard.retired.push(id.to_owned());
                continue;
            };
            let entry: Value = match entity {
                Some(_) => {
                    client
                        .ask_optional(
                            json!({"type": "config/entity_registry/get", "entity_id": id}),
                        )
                        .await?
                }
                None => Value::Null,
            };
            let names = [
                &entity.map_or(id.to_owned(), Entity::names),
                statistic
                    .and_then(|one| one.name.as_deref())
                    .unwrap_or_default(),
                entry["platform"].as_str().unwrap_or_default(),
            ];
            let unit = entity
                .map(|entity| entity.unit(""))
                .or(statistic.and_then(|one| one.unit.as_deref()));
            let (names, unit) = (names.join(" "), unit.unwrap_or_default().to_owned());
            dashboard
                .meters
                .insert(id.to_owned(), Meter { names, unit, since });
        }
        let is_outdoor = |entity: &&Entity| {
            (entity.text("device_class"), entity.text("state_class"))
                == ("temperature", "measurement")
                && roles::is_outdoor(&entity.names())
                && !roles::is_forecast(&entity.names())
        };
        dashboard.outdoor = entities
            .iter()
            .find(is_outdoor)
            .map(|entity| entity.entity_id.clone());
        Ok(Self {
            preferences,
            ..dashboard
        })
    }

    /// The meters in use of one kind of source, each with its source.
    fn sources<'d>(
        &'d self,
        kind: &'d str,
        direction: &'d str,
    ) -> impl Iterator<Item = (&'d str, &'d Value)> {
        let sources = self
            .preferences
            .energy_sources
            .iter()
            .filter(move |source| source["type"] == kind);
        let meters = sources
            .flat_map(move |source| meters_of(source, direction).map(move |id| (id, source)));
        meters.filter(|(id, _)| self.meters.contains_key(*id))
    }

    /// The devices whose names fit a rule, but for those that another such device counts too.
    fn devices(&self, rule: fn(&str) -> bool) -> Vec<&str> {
        let fits = |device: &&Device| {
            let (meter, name) = (
                self.meters.get(&device.stat_consumption),
                device.name.as_deref(),
            );
            meter
                .is_some_and(|meter| rule(&format!("{} {}", meter.names, name.unwrap_or_default())))
        };
        let all = Vec::from_iter(self.preferences.device_consumption.iter().filter(fits));
        let is_part = |device: &Device| {
            all.iter()
                .any(|other| device.included_in_stat.as_ref() == Some(&other.stat_consumption))
        };
        all.iter()
            .filter(|device| !is_part(device))
            .map(|device| device.stat_consumption.as_str())
            .collect()
    }

    /// What a meter's rate is multiplied by to give kW, unless angd converts its unit by itself.
    fn scale(&self, id: &str) -> f64 {
        match self.meters[id].unit.as_str() {
            "J" => 1.0 / 3.6e6,
            "kJ" => 1.0 / 3600.0,
            "MJ" => 1.0 / 3.6,
            "GJ" => 1.0 / 0.0036,
            _ => 1.0,
        }
    }

    fn open(comment: &str, names: &[&str], id: &str, taken: &mut HashSet<String>) -> TomlText {
        let (mut text, object) = (
            TomlText::default(),
            id.split(['.', ':']).next_back().unwrap_or(id),
        );
        let names = Vec::from_iter(names.iter().chain([&object]).map(|name| name.to_string()));
        text.line("");
        text.comment(comment);
        text.line(&format!("[model.{}]", free_name(&names, taken)));
        text.set("entity", id, "");
        text
    }

    fn curve(&self, mut text: TomlText, id: &str, weather: &str) -> TomlText {
        if self.scale(id) != 1.0 {
            text.set("scale", self.scale(id), "");
        }
        text.set("unit", "kW", "");
        text.set("horizon", CURVE_HORIZON, "today and tomorrow");
        text.set("curve", true, "");
        text.set("inputs", vec![table([("weather", weather.into())])], "");
        text
    }

    /// All that comes from the grid, the panels and the battery, less what goes back and what a scheduler moves.
    fn house(&self, taken: &mut HashSet<String>) -> Option<TomlText> {
        let meters =
            |kind, direction, sign| self.sources(kind, direction).map(move |(id, _)| (id, sign));
        let mut terms =
            Vec::from_iter(meters("grid", "from", 1.0).chain(meters("battery", "from", 1.0)));
        // The history begins with that of the main meter.
        let main = (0..terms.len()).min_by_key(|place| self.meters[terms[*place].0].since)?;
        let (main, _) = terms.remove(main);
        terms.extend(
            meters("solar", "from", 1.0)
                .chain(meters("grid", "to", -1.0))
                .chain(meters("battery", "to", -1.0)),
        );
        let scheduled = self.devices(roles::is_scheduled);
        terms.extend(scheduled.iter().map(|id| (*id, -1.0)));
        let mut text = Self::open(
            "What the house uses, as on the Energy dashboard",
            &["house"],
            main,
            taken,
        );
        if !terms.is_empty() {
            text.line("add = [");
            for (id, sign) in terms {
                let (entity, scale) = (("entity", id.into()), sign * self.scale(id));
                let term = if scale == 1.0 {
                    table([entity])
                } else {
                    table([entity, ("scale", scale.into())])
                };
                let why = if scheduled.contains(&id) {
                    "it runs when a scheduler says so"
                } else {
                    ""
                };
                text.commented(&format!("    {term},"), why);
            }
            text.line("]");
        }
        Some(self.curve(text, main, "temperature"))
    }

    /// The tables of its models, under names that are not `taken`.
    pub(super) fn models(&self, taken: &mut HashSet<String>) -> Vec<String> {
        let mut tables = Vec::from_iter(self.house(taken));
        let only =
            |kind, name| Vec::from_iter((self.sources(kind, "from").count() == 1).then_some(name));
        for (id, source) in self.sources("solar", "from") {
            let text = Self::open("What the panels give", &only("solar", "solar"), id, taken);
            let mut text = self.curve(text, id, "sun");
            if source["config_entry_solar_forecast"].get(0).is_some() {
                let other = table([("entity", id.into()), ("field", SOLAR_FORECAST.into())]);
                text.set("other_forecast", other, "the dashboard's");
            }
            tables.push(text);
        }
        for (id, _) in self.sources("water", "from") {
            let mut text = Self::open("An alarm on a leak", &only("water", "water"), id, taken);
            text.set("step", "1h", "");
            text.set("watch", true, "");
            tables.push(text);
        }
        for id in self.devices(roles::is_heat_pump) {
            let mut text = Self::open(
                "An alarm when it uses more than the weather explains",
                &["heat pump"],
                id,
                taken,
            );
            let outdoor = self
                .outdoor
                .as_deref()
                .map_or(("weather", "temperature"), |id| ("entity", id));
            let given = vec![table([(outdoor.0, outdoor.1.into())])];
            text.set("step", "1h", "");
            text.set(
                "watch",
                vec![table([("entity", id.into()), ("given", given.into())])],
                "",
            );
            tables.push(text);
        }
        if let Some(last) = tables.last_mut().filter(|_| !self.retired.is_empty()) {
            last.line("");
            last.comment(&format!(
                "Left out, since they have no recent statistics: {}",
                self.retired.join(", ")
            ));
        }
        tables.into_iter().map(|text| text.0).collect()
    }
}
