//! The weather, from Open-Meteo or from the forecast of one of Home Assistant's entities.

mod entity;
mod open_meteo;
mod service;

use std::collections::BTreeMap;

use angd_core::config::feed::WEATHER_FIELDS;
use angd_core::time::Micros;

pub use entity::of_entity;
pub use service::OpenMeteo;

/// For each time, the `WEATHER_FIELDS` in °C, W/m², %, km/h, % and mm. NaN is no value.
pub type Hours = BTreeMap<Micros, [f64; WEATHER_FIELDS.len()]>;
