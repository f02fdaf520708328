//! A generated stream of readings, and what an unbroken run predicts from it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use angd::mqtt::{Message, Publish};
use angd_core::config::Settings;
use angd_core::engine::{Engine, Event, EventKind, Output};
use angd_core::time::{HOUR, MILLISECOND, Micros};
use angd_math::random::Random;
use serde_json::{Value, json};

use crate::support::TestClient;

/// `heat` has no timestamps, so only the daemon can keep it from learning a message twice.
pub const MODELS: &str = r#"
[model.heat]
topic = "plant/+"
target = "heat"
inputs = ["load", "air"]

[model.next]
topic = "plant/+"
target = "load"
time = "at"
horizon = 1

[model.hot]
topic = "plant/+"
target = "hot"
time = "at"
inputs = ["load", "air"]
classes = ["no", "yes"]
"#;
pub const HEAT: &str =
    "[model.heat]\ntopic = 'plant/+'\ntarget = 'heat'\ninputs = ['load', 'air']\n";
pub const PREDICTIONS: &str = "angd/+/+/prediction";
pub const DEVICES: u64 = 2;

pub fn settings(toml: &str) -> Arc<Settings> {
    Settings::from_toml(toml).unwrap().into()
}

#[derive(Clone, Copy)]
pub struct Plant {
    /// The devices' clock at the first reading, and between readings.
    pub start: Micros,
    pub interval: Micros,
    pub devices: u64,
    /// Bytes of a field that no model reads.
    pub padding: usize,
}

impl Plant {
    pub fn new() -> Self {
        Self {
            start: jiff::Timestamp::now().as_microsecond() - HOUR,
            interval: MILLISECOND,
            devices: DEVICES,
            padding: 0,
        }
    }

    pub fn time(&self, number: u64) -> Micros {
        self.start + number as Micros * self.interval
    }

    /// The topic and the payload of a reading; the devices take turns.
    pub fn reading(&self, number: u64) -> (String, String) {
        let mut random = Random::new(number);
        let round = |value: f64| (value * 1000.0).round() / 1000.0;
        let load = round(50.0 + 20.0 * (number as f64 / 40.0).sin() + random.uniform());
        let air = round(10.0 + 15.0 * random.uniform());
        let heat = round(0.5 * load + 0.02 * air * air + 0.1 * random.uniform());
        let payload = json!({
            "at": angd_core::time::timestamp(self.time(number)),
            "load": load,
            "air": air,
            "heat": heat,
            "hot": if heat > 31.0 { "yes" } else { "no" },
            "note": "x".repeat(self.padding),
        });
        (
            format!("plant/d{}", number % self.devices),
            payload.to_string(),
        )
    }

    /// Publishes at QoS 1, and waits for the broker's acknowledgements.
    pub fn publish(&self, client: &TestClient, numbers: std::ops::Range<u64>) {
        for (topic, payload) in numbers.map(|number| self.reading(number)) {
            client.inner.publish(Publish::at_least_once(topic, payload));
        }
        client.flush();
    }

    /// The predictions of an engine that gets the first `count` readings and never stops.
    pub fn unbroken(&self, models: &str, count: u64) -> Expected {
        let now = jiff::Timestamp::now().as_microsecond();
        let events = (0..count).map(|number| {
            let (topic, payload) = self.reading(number);
            let kind = EventKind::Message {
                topic,
                payload: payload.into(),
                retained: false,
            };
            Event {
                number: number + 1,
                at: now + number as Micros,
                kind,
            }
        });
        let mut output = Output::default();
        Engine::new(settings(models), 1).apply(&events.collect::<Vec<_>>(), &mut output);
        let predictions = output.predictions.iter().map(|published| {
            let (reading, answer) = essence(&published.json);
            (
                (published.from.topic.clone(), reading),
                (published.event - 1, answer),
            )
        });
        Expected {
            predictions: predictions.collect(),
            seen: HashSet::new(),
        }
    }
}

/// A prediction's `reading`, and all of it that does not depend on when the reading arrived.
fn essence(json: &[u8]) -> (u64, String) {
    let json: Value = serde_json::from_slice(json).unwrap();
    let fields = [
        "value",
        "lower",
        "upper",
        "probabilities",
        "observed",
        "anomaly",
        "learned",
    ];
    (
        json["reading"].as_u64().unwrap(),
        json!(fields.map(|field| &json[field])).to_string(),
    )
}

pub struct Expected {
    /// By topic and `reading`: the number of the message that caused it, and the prediction.
    predictions: BTreeMap<(String, u64), (u64, String)>,
    seen: HashSet<(String, u64)>,
}

impl Expected {
    /// Fails unless the unbroken run has this prediction, and it has not come before.
    /// Returns the number of the message that caused it.
    pub fn check(&mut self, message: &Message) -> u64 {
        let (number, is_new) = self.compare(message);
        assert!(is_new, "published twice: {message:?}");
        number
    }

    /// As `check`, for one that may have come before. Also returns whether it has not.
    pub fn compare(&mut self, message: &Message) -> (u64, bool) {
        let (reading, answer) = essence(&message.payload);
        let key = (message.topic.clone(), reading);
        let expected = self.predictions.get(&key);
        let (number, expected) = expected.unwrap_or_else(|| panic!("{key:?} is one too many"));
        assert_eq!(answer, *expected, "{key:?} differs from the unbroken run");
        (*number, self.seen.insert(key))
    }

    /// How many predictions for these messages have not come.
    pub fn missing(&self, numbers: std::ops::Range<u64>) -> usize {
        let wanted = self
            .predictions
            .iter()
            .filter(|(_, (number, _))| numbers.contains(number));
        wanted.filter(|(key, _)| !self.seen.contains(key)).count()
    }

    /// Checks what arrives, until every prediction for these messages has.
    pub fn receive(&mut self, client: &TestClient, numbers: std::ops::Range<u64>) {
        let mut missing = self.missing(numbers.clone());
        assert!(missing > 0, "nothing is expected for {numbers:?}");
        while missing > 0 {
            missing -= usize::from(numbers.contains(&self.check(&client.next())));
        }
    }
}

/// Every file below a folder, with its length.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, u64> {
    let mut found = BTreeMap::new();
    // A running daemon may rename a file while we look.
    for entry in std::fs::read_dir(folder).unwrap().flatten() {
        match entry.metadata() {
            Ok(metadata) if metadata.is_dir() => found.extend(files(&entry.path())),
            Ok(metadata) if metadata.is_file() => drop(found.insert(entry.path(), metadata.len())),
            _ => {}
        }
    }
    found
}

/// A segment's length, without the zeros that are room for more records.
pub fn written(segment: &Path) -> u64 {
    let bytes = std::fs::read(segment).unwrap();
    let last = bytes.iter().rposition(|&byte| byte != 0);
    last.map_or(0, |last| last as u64 + 1)
}
