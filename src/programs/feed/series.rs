//! A model's series about the future, as the payloads of their topics.

use std::collections::BTreeMap;

use angd_core::config::feed::WEATHER_FIELDS;
use angd_core::config::{Feed, Model, Source};
use angd_core::time::{DAY, HOUR, Micros};
use anyhow::Context as _;
use serde_json::{Map, Value, json};

use super::column::convert;
use super::context::{Connection, Context};
use crate::home_assistant::{SOLAR_FORECAST, keyed};
use crate::weather::{self, Hours};

pub struct SeriesReader<'c> {
    pub model: &'c Model,
    pub context: &'c Context,
    pub home: Option<&'c Connection>,
}

impl SeriesReader<'_> {
    /// By topic, what the model needs for its readings between two times. One that cannot be had is reported, and left out.
    pub async fn read(&self, [from, to]: [Micros; 2], now: Micros) -> BTreeMap<String, Value> {
        let horizon = self.model.task.clock_horizon().unwrap_or(0);
        // Whole hours, so that a series that has not changed is the same as before.
        let span = [from - HOUR, to + horizon + DAY].map(|time| time.div_euclid(HOUR) * HOUR);
        let is_present = to + self.model.period.unwrap_or(0) + DAY > now;
        let mut topics = BTreeMap::<&str, Vec<&Source>>::new();
        for source in self
            .model
            .sources()
            .filter(|source| source.feed.is_some() && source.ahead)
        {
            topics
                .entry(source.topic.as_str())
                .or_default()
                .push(source);
        }
        let mut payloads = BTreeMap::new();
        for (topic, sources) in topics {
            let payload = match (&sources[0].feed, self.home) {
                (Some(Feed::Series { entity }), Some(home)) => {
                    self.of_entity(home, entity, &sources, (span, is_present))
                        .await
                }
                (Some(Feed::Weather), _) => self.weather(&sources, (span, is_present), now).await,
                _ => Ok(None),
            };
            let what = match sources[0].feed {
                Some(Feed::Weather) => topic.to_owned(),
                _ => format!("what {topic} says of the future"),
            };
            let problem = |why| format!("Forecasts go on without {what}: {why:#}.");
            if is_present && (self.home.is_some() || payload.is_err()) {
                self.context
                    .report(topic, payload.as_ref().err().map(problem));
            }
            payloads.extend(
                payload
                    .ok()
                    .flatten()
                    .map(|payload| (topic.to_owned(), payload)),
            );
        }
        payloads
    }

    /// Only a calendar knows its past.
    async fn of_entity(
        &self,
        home: &Connection,
        id: &str,
        sources: &[&Source],
        (span, is_present): ([Micros; 2], bool),
    ) -> anyhow::Result<Option<Value>> {
        if sources.iter().any(|source| source.field == SOLAR_FORECAST) && is_present {
            let mut power = home.client.solar_forecast(id).await?;
            let unit = self.model.unit.as_deref().unwrap_or_default();
            for value in power.as_object_mut().into_iter().flat_map(Map::values_mut) {
                *value = value
                    .as_f64()
                    .map(|kilowatts| convert(kilowatts, "kW", unit))
                    .into();
            }
            return Ok(Some(json!({ SOLAR_FORECAST: power })));
        }
        // The model's own problem says that it is unknown.
        let Some(entity) = home.live.borrow().entity(id).cloned() else {
            return Ok(None);
        };
        anyhow::ensure!(!entity.is_unavailable(), "it is unavailable");
        Ok(match id.split('.').next() {
            Some("calendar") => Some(home.client.calendar(id, span, &self.model.zone).await?),
            _ if !is_present => None,
            Some("weather") => {
                let mut fields = BTreeMap::<String, Vec<(Micros, Value)>>::new();
                for (time, values) in home.client.weather_forecast(id, &entity).await? {
                    values.into_iter().for_each(|(name, value)| {
                        fields.entry(name).or_default().push((time, value))
                    });
                }
                Some(
                    fields
                        .into_iter()
                        .map(|(name, points)| (name, keyed(points)))
                        .collect(),
                )
            }
            _ => Some(entity.attributes.into()),
        })
    }

    /// Open-Meteo's weather for a span, if the config asks for that service.
    pub async fn open_meteo(&self, span: [Micros; 2], now: Micros) -> Option<Hours> {
        let mut service = self.context.open_meteo.as_ref()?.lock().await;
        let hours = service.hours(span, now).await;
        let [forecast, past] = service.problems();
        let problem = |why| {
            format!(
                "Open-Meteo gives no forecast: {why}. Forecasts go on with the last one, and then without the weather."
            )
        };
        self.context
            .report("Open-Meteo's forecast", forecast.map(problem));
        let problem = |why| {
            format!(
                "Open-Meteo gives no past weather: {why}. Models learn the weather as it comes."
            )
        };
        self.context
            .report("Open-Meteo's past weather", past.map(problem));
        Some(hours)
    }

    async fn weather(
        &self,
        sources: &[&Source],
        (span, is_present): ([Micros; 2], bool),
        now: Micros,
    ) -> anyhow::Result<Option<Value>> {
        let hours = match (self.open_meteo(span, now).await, self.home) {
            (Some(hours), _) => hours,
            (None, Some(home)) if is_present && self.context.config.weather.is_none() => {
                let id = home.weather.as_deref().context(
                    "Home Assistant has no weather entity; add one there, or turn on Open-Meteo",
                )?;
                let entity = home
                    .live
                    .borrow()
                    .entity(id)
                    .filter(|entity| !entity.is_unavailable())
                    .cloned();
                let entity = entity.with_context(|| format!("{id} is unavailable"))?;
                let forecast = home.client.weather_forecast(id, &entity).await?;
                let unit = |name: &str| {
                    entity.unit(if name == "templow" {
                        "temperature"
                    } else {
                        name
                    })
                };
                weather::of_entity(&forecast, unit, self.context.config.home_facts.place)
            }
            _ => return Ok(None),
        };
        let series = |(place, name): (usize, &&str)| {
            let points = hours.iter().map(|(time, values)| (*time, values[place]));
            let is_read = sources.iter().any(|source| source.field == *name);
            is_read.then(|| (name.to_string(), keyed(points)))
        };
        let has_values = hours.values().flatten().any(|value| !value.is_nan());
        Ok(has_values.then(|| {
            WEATHER_FIELDS
                .iter()
                .enumerate()
                .filter_map(series)
                .collect()
        }))
    }
}
