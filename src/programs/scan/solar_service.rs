//! A solar service's forecast, in the shapes that it is published in.

use angd_core::decode::{ParsedNumber, Record};
use angd_core::time::{DAY, HOUR, Micros};
use jiff::tz::TimeZone;

use super::roles;
use super::survey::Survey;

/// The field of the values, that of their times unless those are its keys, and what gives kW.
type Shape = (&'static str, Option<&'static str>, f64);

/// Solcast's attribute and its API; Forecast.Solar's API, whole and in part.
const SHAPES: [Shape; 4] = [
    ("pv_estimate", Some("period_start"), 1.0),
    ("forecasts.pv_estimate", Some("forecasts.period_end"), 1.0),
    ("result.watts", None, 0.001),
    ("watts", None, 0.001),
];
/// The same with a topic of its own, as the attribute of Open-Meteo's solar forecast has.
const WATTS: Shape = ("", None, 0.001);

pub struct SolarSeries {
    shape: Shape,
    /// Its first and last times, counted from when it was heard.
    span: [Micros; 2],
}

impl SolarSeries {
    pub fn find(topic: &str, record: &Record, now: Micros) -> Option<Self> {
        let own = topic.ends_with("/watts").then_some(WATTS);
        SHAPES.into_iter().chain(own).find_map(|shape| {
            let points = record.points(shape.0, shape.1, &TimeZone::UTC, now);
            let times = points.iter().filter_map(|(time, value)| {
                time.filter(|_| matches!(value.number(), ParsedNumber::Value(_)))
            });
            let times = Vec::from_iter(times.map(|time| time - now));
            let [first, second, .., last] = times[..] else {
                return None;
            };
            // A lone point in a step stands for the step that ends there, so these would be an hour early.
            let is_early = shape.1 == Some("period_start") && second - first >= HOUR;
            // Watts by their times may as well be a meter's log, or a plan for a load.
            let is_solar =
                shape.1.is_some() || last > 0 && roles::says("solar, pv, production", topic);
            let span = [first, last];
            (is_solar && !is_early).then_some(Self { shape, span })
        })
    }

    /// As the setting `other_forecast`.
    pub fn source(&self, topic: &str) -> toml::Table {
        let (field, time, scale) = self.shape;
        let mut source = toml::Table::from_iter([("topic".into(), topic.into())]);
        source.extend((!field.is_empty()).then(|| ("field".into(), field.into())));
        source.extend(time.map(|time| ("time".into(), time.into())));
        source.extend((scale != 1.0).then(|| ("scale".into(), scale.into())));
        source
    }

    fn covers(&self, lead: Micros) -> bool {
        (self.span[0] - HOUR..self.span[1] + HOUR).contains(&lead)
    }
}

/// A model reads one series, and a service may have one for each day. Tomorrow's is the best: angd keeps
/// it, so from midnight on it covers today too. A longer topic is for a part of the roof.
pub fn best(survey: &Survey) -> Option<(&str, &SolarSeries)> {
    let all = survey.topics.iter().filter_map(|(name, topic)| {
        let series = topic.solar_series.as_ref()?;
        (series.covers(DAY) || series.covers(0)).then_some((name.as_str(), series))
    });
    // Around midnight two days' series are within an hour of this time tomorrow.
    let distance = |[first, last]: [Micros; 2]| (first - DAY).max(DAY - last - HOUR / 2).max(0);
    all.min_by_key(|(name, series)| (series.span[0] > DAY, distance(series.span), name.len()))
}
