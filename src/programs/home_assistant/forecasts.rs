//! What Home Assistant says of the future: weather entities, calendars, and the Energy dashboard's solar forecast.

use std::collections::{BTreeMap, HashMap};

use angd_core::time::{DAY, HOUR, Micros, SECOND, timestamp};
use anyhow::{Context, ensure};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::{Client, Entity};

/// The field of a solar meter under which angd offers the forecast that the Energy dashboard has for it.
pub const SOLAR_FORECAST: &str = "solar_forecast";
/// The bits of a weather entity's `supported_features`, the finest forecast first.
const FORECAST_KINDS: [(u64, &str); 3] = [(2, "hourly"), (4, "twice_daily"), (1, "daily")];

/// A series as the engine reads it without a `time`: an object with the times as its keys.
pub fn keyed<T: Into<Value>>(points: impl IntoIterator<Item = (Micros, T)>) -> Value {
    let entry = |(time, value): (Micros, T)| (timestamp(time).to_string(), value.into());
    Value::Object(points.into_iter().map(entry).collect())
}

/// A moment, or the start of a day.
fn time(text: &str, zone: &TimeZone) -> Option<Micros> {
    let midnight = || zone.to_timestamp(text.parse::<Date>().ok()?.into()).ok();
    Some(
        text.parse::<Timestamp>()
            .ok()
            .or_else(midnight)?
            .as_microsecond(),
    )
}

/// Whether any of the `events` is on, at both ends of a span, and just before and at each change.
fn switches(events: &[[Micros; 2]], [from, to]: [Micros; 2]) -> BTreeMap<Micros, bool> {
    let edges = events
        .iter()
        .flatten()
        .flat_map(|edge| [edge - SECOND, *edge]);
    let times = edges
        .filter(|time| (from..to).contains(time))
        .chain([from, to]);
    let is_on = |time| {
        events
            .iter()
            .any(|[start, end]| (*start..*end).contains(&time))
    };
    times.map(|time| (time, is_on(time))).collect()
}

/// The mean power in kW at the end of each hour. As on the dashboard, energy counts for the hour that its time is in.
/// Services leave out the nights, which are zero.
fn hourly_power(watt_hours: impl Iterator<Item = (Micros, f64)>) -> BTreeMap<Micros, f64> {
    /// More than any service forecasts.
    const MAX_HOURS: usize = 40 * 24;
    let mut hours = BTreeMap::new();
    for (time, energy) in watt_hours {
        *hours.entry((time.div_euclid(HOUR) + 1) * HOUR).or_default() += energy / 1000.0;
    }
    if let Some((&first, &last)) = hours.keys().next().zip(hours.keys().next_back()) {
        for end in (first - DAY / 4..=last + DAY / 4)
            .step_by(HOUR as usize)
            .take(MAX_HOURS)
        {
            hours.entry(end).or_default();
        }
    }
    hours
}

impl Entity {
    /// The place in `FORECAST_KINDS` of the finest forecast that a weather entity has.
    pub fn forecast_rank(&self) -> Option<usize> {
        let features = self.attributes.get("supported_features")?.as_u64()?;
        FORECAST_KINDS
            .iter()
            .position(|(bit, _)| features & bit != 0)
    }
}

impl Client {
    /// What a service gives for one entity.
    async fn service(&self, id: &str, service: &str, data: Value) -> anyhow::Result<Value> {
        let request = json!({
            "type": "call_service",
            "domain": id.split('.').next(),
            "service": service,
            "service_data": data,
            "target": {"entity_id": id},
            "return_response": true,
        });
        Ok(self.ask::<Value>(request).await?["response"][id].clone())
    }

    /// Each time of a weather entity's forecast, with its fields in the entity's units.
    pub async fn weather_forecast(
        &self,
        id: &str,
        entity: &Entity,
    ) -> anyhow::Result<Vec<(Micros, Map<String, Value>)>> {
        let (_, kind) = FORECAST_KINDS[entity.forecast_rank().context("it has no forecast")?];
        let answer = self
            .service(id, "get_forecasts", json!({"type": kind}))
            .await?;
        let point = |point: &Value| {
            let time = time(point["datetime"].as_str()?, &TimeZone::UTC)?;
            Some((time, point.as_object()?.clone()))
        };
        let points = answer["forecast"].as_array().into_iter().flatten();
        Ok(points.filter_map(point).collect())
    }

    /// Whether a calendar has an event, as a series over a span.
    pub async fn calendar(
        &self,
        id: &str,
        span: [Micros; 2],
        zone: &TimeZone,
    ) -> anyhow::Result<Value> {
        let data = json!({"start_date_time": timestamp(span[0]), "end_date_time": timestamp(span[1] + SECOND)});
        let answer = self.service(id, "get_events", data).await?;
        let edge = |text: &Value| time(text.as_str()?, zone);
        let event = |event: &Value| Some([edge(&event["start"])?, edge(&event["end"])?]);
        let events = answer["events"].as_array().into_iter().flatten();
        let switches = switches(&Vec::from_iter(events.filter_map(event)), span);
        Ok(keyed(switches.into_iter().map(|(time, is_on)| {
            (time, if is_on { "on" } else { "off" })
        })))
    }

    /// The sum of the forecasts that the Energy dashboard has for a solar meter, in kW.
    pub async fn solar_forecast(&self, meter: &str) -> anyhow::Result<Value> {
        let dashboard: Value = self.ask(json!({"type": "energy/get_prefs"})).await?;
        let sources = dashboard["energy_sources"].as_array().into_iter().flatten();
        let own = sources.filter(|source| source["stat_energy_from"] == meter);
        let services = own.filter_map(|source| source["config_entry_solar_forecast"].as_array());
        let services = Vec::from_iter(services.flatten().filter_map(Value::as_str));
        ensure!(
            !services.is_empty(),
            "the Energy dashboard has no forecast for it"
        );
        let all: HashMap<String, Value> =
            self.ask(json!({"type": "energy/solar_forecast"})).await?;
        let series = services
            .iter()
            .map(|id| all.get(*id)?["wh_hours"].as_object());
        // A part of the panels would pass for a dull day.
        let series: Vec<_> = series
            .collect::<Option<_>>()
            .context("its forecast is not there now")?;
        let point =
            |(key, energy): (&String, &Value)| time(key, &TimeZone::UTC).zip(energy.as_f64());
        Ok(keyed(hourly_power(
            series.into_iter().flatten().filter_map(point),
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_that_overlap_are_one_trip() {
        let events = [[-HOUR, 2 * HOUR], [HOUR, 3 * HOUR], [5 * HOUR, 9 * HOUR]];
        let switches = switches(&events, [0, 6 * HOUR]);
        let off = switches.iter().filter(|(_, is_on)| !**is_on);
        assert_eq!(
            Vec::from_iter(off.map(|(time, _)| *time)),
            [3 * HOUR, 5 * HOUR - SECOND]
        );
        assert!(switches[&0] && switches[&(6 * HOUR)]);
    }

    #[test]
    fn half_hours_of_energy_add_up_to_an_hours_power_and_nights_are_zero() {
        let power = hourly_power([(0, 300.0), (HOUR / 2, 200.0), (DAY, 50.0)].into_iter());
        assert_eq!(
            [HOUR, 2 * HOUR, DAY, DAY + HOUR].map(|end| power[&end]),
            [0.5, 0.0, 0.0, 0.05]
        );
    }
}
