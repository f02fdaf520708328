//! A generated building with a reading each hour, and a model of each kind for it.

use std::f64::consts::TAU;
use std::path::Path;

use angd_core::time::{DAY, HOUR, Micros, timestamp};
use angd_math::random::Random;
use anyhow::Result;
use serde::Serialize;

/// In 2020, so that a live reading is later than any here.
const START: Micros = 18_300 * DAY;

pub const CURVE: &str = "target = 'load'\nhorizon = '24h'\nstep = '1h'\ncurve = true";
/// For a table alone, which has the weather in a column.
pub const WEATHER: &str =
    "inputs = [{ topic = 'weather', field = 'air', time = 't', ahead = true }]";

/// Each kind's name and settings.
pub const KINDS: [(&str, &str); 7] = [
    ("an estimate", "target = 'load'\ninputs = ['air', 'sun']"),
    (
        "a classifier",
        "target = 'state'\nclasses = ['idle', 'busy']\ninputs = ['air', 'load']",
    ),
    (
        "a forecast of the next reading",
        "target = 'load'\ninputs = ['air']\nhorizon = 1",
    ),
    (
        "a forecast of 6 hours",
        "target = 'load'\ninputs = ['air']\nhorizon = '6h'\nstep = '1h'",
    ),
    ("a curve of 24 hours", CURVE),
    ("a watch", "watch = [{ field = 'load', given = ['air'] }]"),
    ("a text model", "text = 'log'"),
];

/// The table for a model named `site`, with an instance for each device.
pub fn model(settings: &str) -> String {
    format!("[model.site]\ntopic = 'site/+'\ntime = 'time'\n{settings}\n")
}

#[derive(Serialize)]
pub struct Reading {
    time: String,
    device: usize,
    air: f64,
    sun: f64,
    load: f64,
    state: &'static str,
    log: String,
}

impl Reading {
    /// Its topic and its payload.
    pub fn message(&self) -> Result<(String, Vec<u8>)> {
        Ok((format!("site/{}", self.device), serde_json::to_vec(self)?))
    }
}

pub fn readings(device: usize, hours: usize) -> impl Iterator<Item = Reading> {
    const PARTS: [&str; 5] = ["pump", "boiler", "north valve", "fan", "door sensor"];
    const EVENTS: [&str; 4] = [
        "started",
        "stopped by timer",
        "lost its link",
        "is too warm",
    ];
    let (mut random, mut spell) = (Random::new(device as u64), 0.0);
    (0..hours).map(move |hour| {
        let wave = |period: f64| -(TAU * hour as f64 / period).cos();
        let rounded = |value: f64| (100.0 * value).round() / 100.0;
        spell = 0.97 * spell + random.normal();
        let air = 10.0 + 9.0 * wave(8760.0) + 4.0 * wave(24.0) + spell;
        let sun = 600.0 * wave(24.0).max(0.0) * random.uniform();
        let is_busy = hour / 24 % 7 < 5 && (8..18).contains(&(hour % 24));
        let load = 3.0 + 0.2 * (15.0 - air).max(0.0) + 2.0 * f64::from(is_busy) - sun / 500.0;
        let mut one_of = |words: &[&'static str]| words[random.word() as usize % words.len()];
        let log = format!("{} {} after {hour} hours", one_of(&PARTS), one_of(&EVENTS));
        Reading {
            time: timestamp(START + hour as Micros * HOUR).to_string(),
            device,
            air: rounded(air),
            sun: rounded(sun),
            load: rounded(load + 0.3 * random.normal()),
            state: if is_busy { "busy" } else { "idle" },
            log,
        }
    })
}

pub fn write_table(path: &Path, mut readings: impl Iterator<Item = Reading>) -> Result<()> {
    let mut table = csv::Writer::from_path(path)?;
    readings.try_for_each(|reading| table.serialize(reading))?;
    Ok(table.flush()?)
}
