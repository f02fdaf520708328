//! Keeps what the broker retains in line with the engine: a prediction is there for as long as it holds,
//! and the latest alarm for as long as its instance.
//!
//! A kill cannot clear anything. So each prediction also tells the broker when to drop it, and the topics
//! are kept in a note for the next start.

use std::collections::HashMap;

use bytes::Bytes;

use super::notes::{Notes, RETAINED};
use crate::daemon::vitals::wall_clock;

use crate::engine::{Engine, Published};
use crate::model::Alarm;
use crate::mqtt::Publish;
use crate::time::{MINUTE, Micros};

/// A topic on which the broker may hold something.
#[derive(Default)]
struct Held {
    /// Whether it has been given the latest, as far as is known. For an alarm, that one's checksum.
    is_current: bool,
    alarm: Option<u32>,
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
    pub fn new(notes: &Notes) -> Self {
        let note = notes.get(RETAINED);
        let topics: HashMap<String, Option<u32>> = serde_json::from_str(note).unwrap_or_default();
        Self {
            topics: topics
                .into_iter()
                .map(|(topic, alarm)| {
                    (
                        topic,
                        Held {
                            alarm,
                            ..Held::default()
                        },
                    )
                })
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

    /// Publishes an alarm, unless the broker has that very one.
    pub fn alarm(&mut self, topic: &str, alarm: &Alarm) {
        let json = alarm.to_json();
        let checksum = Some(crc32fast::hash(&json));
        if std::mem::replace(&mut self.held(topic).alarm, checksum) != checksum {
            self.messages
                .push(Publish::at_least_once(topic, json).retained());
            self.changed = true;
        }
        self.held(topic).is_current = true;
    }

    /// The broker has lost angd's session, and so perhaps its alarms.
    pub fn forget(&mut self) {
        self.topics.values_mut().for_each(|held| held.alarm = None);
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
        for (from, alarm) in engine
            .alarms()
            .filter_map(|(from, alarm)| Some((from, alarm?)))
        {
            if !self.held(&from.topic).is_current {
                self.alarm(&from.topic, alarm);
            }
            self.held(&from.topic).wanted = true;
        }
        self.clear_unwanted();
    }

    /// Alarms stay, and predictions would go out of date.
    pub fn on_stop(&mut self) {
        self.topics
            .values_mut()
            .for_each(|held| held.wanted = held.alarm.is_some());
        self.clear_unwanted();
    }

    fn clear_unwanted(&mut self) {
        for (topic, _) in self
            .topics
            .extract_if(|_, held| !std::mem::take(&mut held.wanted))
        {
            self.messages
                .push(Publish::at_least_once(topic, "").retained());
            self.changed = true;
        }
    }

    /// Stores the note if it is behind, and has waited for `uptime` or there is none. Unless all has been
    /// `delivered`, the note cannot say which alarms the broker has.
    pub fn store(&mut self, notes: &mut Notes, uptime: Option<Micros>, delivered: bool) {
        if self.changed && uptime.is_none_or(|uptime| uptime >= self.next_store) {
            self.changed = !delivered;
            let topics = self
                .topics
                .iter()
                .map(|(topic, held)| (topic, held.alarm.filter(|_| delivered)));
            let topics = serde_json::Value::from_iter(topics);
            notes.put(RETAINED, topics.to_string());
            self.next_store = uptime.unwrap_or(0) + MINUTE;
        }
    }
}
