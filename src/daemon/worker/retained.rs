//! Keeps what the broker retains in line with the engine: a prediction is there for as long as it holds.
//!
//! A kill cannot clear anything. So each message also tells the broker when to drop it, and the topics
//! are kept in a note for the next start.

use std::collections::HashMap;

use bytes::Bytes;

use crate::daemon::vitals::wall_clock;
use crate::durable::Durable;
use crate::engine::{Engine, Published};
use crate::mqtt::Publish;
use crate::time::{MINUTE, Micros};

/// The topics, as a JSON list.
const NOTE: &str = "retained";

/// A topic on which the broker may hold something.
#[derive(Default)]
struct Held {
    /// Whether it has been given the latest over this connection.
    is_current: bool,
    /// Whether the latest sweep found that it should.
    wanted: bool,
}

#[derive(Default)]
pub struct Retained {
    topics: HashMap<String, Held>,
    /// What waits to be published.
    pub messages: Vec<Publish>,
    /// Whether the note is behind, and when it may next be stored: a fleet must not wear the disk.
    changed: bool,
    next_store: Micros,
}

fn prediction(topic: &str, json: impl Into<Bytes>, lasts: Micros) -> Publish {
    Publish {
        expiry: Some(lasts),
        ..Publish::at_most_once(topic, json).retained()
    }
}

impl Retained {
    pub fn new(durable: &Durable) -> Self {
        let note = durable.note(NOTE).ok().flatten().unwrap_or_default();
        let topics: Vec<String> = serde_json::from_str(&note).unwrap_or_default();
        Self {
            topics: topics
                .into_iter()
                .map(|topic| (topic, Held::default()))
                .collect(),
            ..Self::default()
        }
    }

    fn held(&mut self, topic: &str) -> &mut Held {
        if !self.topics.contains_key(topic) {
            self.topics.insert(topic.to_owned(), Held::default());
            self.changed = true;
        }
        self.topics.get_mut(topic).expect("it was just added")
    }

    /// The message for a live prediction.
    pub fn message(&mut self, published: Published) -> Publish {
        let topic = &published.from.topic;
        let Some(lasts) = published.retained_for else {
            return Publish::at_most_once(topic, published.json);
        };
        self.held(topic).is_current = true;
        prediction(topic, published.json, lasts)
    }

    /// A broker may have lost what it held, and a kill may have left a topic out of the note.
    pub fn on_connect(&mut self, engine: &Engine) {
        self.topics
            .values_mut()
            .for_each(|held| held.is_current = false);
        for (from, _) in engine.retained(wall_clock()) {
            self.held(&from.topic);
        }
        self.sweep(engine);
    }

    /// To be called about once a second, while there is a broker.
    pub fn sweep(&mut self, engine: &Engine) {
        for (from, current) in engine.retained(wall_clock()) {
            let Some((latest, lasts)) = current else {
                continue;
            };
            let held = self.held(&from.topic);
            held.wanted = true;
            if !std::mem::replace(&mut held.is_current, true) {
                self.messages
                    .push(prediction(&from.topic, latest.to_json(), lasts));
            }
        }
        self.clear_unwanted();
    }

    /// At a stop, this is all of them.
    pub fn clear_unwanted(&mut self) {
        for (topic, _) in self
            .topics
            .extract_if(|_, held| !std::mem::take(&mut held.wanted))
        {
            self.messages
                .push(Publish::at_least_once(topic, "").retained());
            self.changed = true;
        }
    }

    /// Stores the note if it is behind, and either it has waited or this is the `last` time.
    pub fn store(&mut self, durable: &mut Durable, uptime: Micros, last: bool) {
        if (last || uptime >= self.next_store) && std::mem::take(&mut self.changed) {
            let topics = serde_json::Value::from_iter(self.topics.keys().cloned());
            durable.submit_note(NOTE, topics.to_string());
            self.next_store = uptime + MINUTE;
        }
    }
}
