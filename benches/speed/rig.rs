//! The engine in this process, with a fleet on `plant/+` and a clock of its own.

use std::sync::Arc;

use angd_core::config::Settings;
use angd_core::engine::{Checkpoint, Engine, Event, EventKind, Output};
use angd_core::time::{DAY, Micros, SECOND};
use anyhow::{Context, Result};

use crate::plant::{self, DRIVEN_CURVE, ESTIMATE, Plant, SOFT_SENSOR, WEATHER, WIDE_WATCH};

/// More readings than the default window holds.
pub const FULL: usize = 10_000;
/// The daemon's longest run of events.
pub const RUN: usize = 1024;
/// In 2020, so that a live reading is later than any here.
const START: Micros = 18_300 * DAY;

pub struct Rig<'p> {
    engine: Engine,
    plant: &'p Plant,
    output: Output,
    /// The last event's number and time.
    number: u64,
    now: Micros,
    /// How many readings each device has sent.
    readings: Vec<usize>,
    pub predictions: usize,
    is_wide: bool,
    has_weather: bool,
}

pub fn topic(device: usize) -> String {
    format!("plant/{device}")
}

impl<'p> Rig<'p> {
    pub fn new(plant: &'p Plant, kind: &str, threads: usize) -> Result<Self> {
        let text = format!("limits.memory = '64GB'\n{}", plant::model("plant/+", kind));
        Ok(Self {
            engine: Engine::new(Arc::new(Settings::from_toml(&text)?), threads),
            plant,
            output: Output::default(),
            number: 0,
            now: START,
            readings: Vec::new(),
            predictions: 0,
            is_wide: [WIDE_WATCH, SOFT_SENSOR].contains(&kind),
            has_weather: kind == DRIVEN_CURVE,
        })
    }

    /// A fleet of estimates, from [`trained_instances`].
    pub fn restored(plant: &'p Plant, fleet: &[Checkpoint], threads: usize) -> Result<Self> {
        let mut rig = Self::new(plant, ESTIMATE, threads)?;
        for checkpoint in fleet {
            rig.engine.restore(checkpoint).map_err(anyhow::Error::msg)?;
            rig.number = rig.number.max(checkpoint.last_event);
        }
        rig.now += rig.number as Micros * SECOND;
        Ok(rig)
    }

    /// The next reading of each of these devices, `interval` after those before.
    pub fn events(
        &mut self,
        devices: impl IntoIterator<Item = usize>,
        interval: Micros,
    ) -> Vec<Event> {
        self.now += interval;
        let weather =
            (self.has_weather && self.now % (DAY / 2) == 0).then(|| self.weather(interval));
        let event = |device: usize| {
            self.readings.resize(self.readings.len().max(device + 1), 0);
            self.readings[device] += 1;
            self.number += 1;
            let row = device + self.readings[device];
            let kind = EventKind::Message {
                topic: topic(device),
                payload: if self.is_wide {
                    self.plant.wide_payload(row)
                } else {
                    self.plant.payload(row).clone()
                },
                retained: false,
            };
            Event {
                number: self.number,
                at: self.now,
                kind,
            }
        };
        weather
            .into_iter()
            .chain(devices.into_iter().map(event))
            .collect()
    }

    /// The inputs of the first device's next 48 readings.
    fn weather(&mut self, interval: Micros) -> Event {
        let (rows, next) = (&self.plant.rows, 1 + self.readings.first().unwrap_or(&0));
        let column = |column: usize| {
            Vec::from_iter((next..next + 48).map(|row| rows[row % rows.len()][column]))
        };
        let times = Vec::from_iter((0..48).map(|later| (self.now + later * interval) / SECOND));
        let payload =
            serde_json::json!({ "t": times, "AT": column(0), "V": column(1), "AP": column(2) });
        self.number += 1;
        let kind = EventKind::Message {
            topic: WEATHER.into(),
            payload: payload.to_string().into(),
            retained: false,
        };
        Event {
            number: self.number,
            at: self.now,
            kind,
        }
    }

    /// The predictions so far; for a watch, the readings that it took.
    pub fn answers(&self) -> usize {
        let status = self.engine.models(self.now).remove(0);
        status
            .watch
            .map_or(self.predictions, |_| status.readings as usize)
    }

    /// Applies one run, in place of whose output the next one's will stand.
    pub fn apply(&mut self, events: &[Event]) -> &Output {
        self.output.predictions.clear();
        self.output.notices.clear();
        self.output.alarms.clear();
        self.engine.apply(events, &mut self.output);
        self.predictions += self.output.predictions.len();
        &self.output
    }
}

/// Estimates with full windows. Training each would take minutes, so they are one instance at
/// successive ages, which also spreads them evenly over their batches and passes.
pub fn trained_instances(plant: &Plant, count: usize) -> Result<Vec<Checkpoint>> {
    let mut rig = Rig::new(plant, ESTIMATE, 1)?;
    let mut fleet = Vec::new();
    for age in 0..FULL + count {
        let events = rig.events([0], SECOND);
        rig.apply(&events);
        if let Some(device) = age.checked_sub(FULL) {
            let id = rig.engine.changed().into_iter().find(|id| id.key.is_some());
            let checkpoint = id.and_then(|id| rig.engine.checkpoint(&id));
            let mut checkpoint = checkpoint.context("the instance has not changed")?;
            checkpoint.id.key = Some(device.to_string());
            fleet.push(checkpoint);
        }
    }
    Ok(fleet)
}
