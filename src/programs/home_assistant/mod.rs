//! Reads Home Assistant over its WebSocket API.

mod client;
mod entity;
mod forecasts;
mod live;
mod recorder;

pub use client::{Client, WrongToken};
pub use entity::Entity;
pub use forecasts::{SOLAR_FORECAST, keyed};
pub use live::{Change, Live};
pub use recorder::{Bucket, Measure, Statistic, StatisticsPeriod};
