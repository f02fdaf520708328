//! Keeps what the broker retains in line with the engine: a prediction is there for as long as it holds,
//! and the latest alarm for as long as its instance. An alarm that is up when its instance goes is ended first.
//!
//! A kill cannot clear anything. So each prediction also tells the broker when to drop it, and the topics
//! are kept in a note for the next start.
//!
//! A broker may come back from a save of any age, with angd's session in it. So each connection says
//! everything again, and also clears again what was cleared lately.

use std::collections::HashMap;

use bytes::Bytes;
use serde_json::{Value, json};

use super::notes::{Notes, RETAINED};
use angd_core::engine::{Engine, Published};
use angd_core::model::AlarmMessage;
use angd_core::time::{MINUTE, Micros, timestamp};

use crate::mqtt::Publish;

/// For how many sweeps a cleared topic is remembered: a week with a broker.
const CLEARED_SWEEPS: u64 = 7 * 86_400;
/// The most cleared topics that are remembered.
const MAX_CLEARED: usize = 50_000;

/// A topic on which the broker may hold something.
#[derive(Default)]
struct RetainedTopic {
    /// Whether it has been given the latest on this connection. For an alarm, that one's checksum.
    is_current: bool,
    alarm: Option<u32>,
    /// The alarm that was last said to be on.
    up: Option<Box<AlarmMessage>>,
    /// Whether the latest sweep found that it should.
    wanted: bool,
}

#[derive(Default)]
pub struct Retained {
    topics: HashMap<String, RetainedTopic>,
    /// Those that are no longer in `topics`, each with the sweep at which it was first cleared.
    cleared: HashMap<String, u64>,
    sweeps: u64,
    /// What waits to be published.
    pub messages: Vec<Publish>,
    /// The alarms that it has ended because their instances are gone, each with its topic.
    pub removed: Vec<(String, AlarmMessage)>,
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

fn clearing(topic: &str) -> Publish {
    Publish::at_least_once(topic, "").retained()
}

impl Retained {
    pub fn new(notes: &Notes) -> Self {
        let topics: HashMap<String, Value> =
            serde_json::from_str(notes.get(RETAINED)).unwrap_or_default();
        let topics = topics.into_iter().map(|(topic, up)| {
            let held = RetainedTopic {
                up: serde_json::from_value(up).ok(),
                ..RetainedTopic::default()
            };
            (topic, held)
        });
        Self {
            topics: topics.collect(),
            ..Self::default()
        }
    }

    fn held(&mut self, topic: &str) -> &mut RetainedTopic {
        if !self.topics.contains_key(topic) {
            self.topics
                .insert(topic.to_owned(), RetainedTopic::default());
            self.changed |= self.cleared.remove(topic).is_none();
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

    /// Publishes an alarm, unless that very one has been on this connection.
    pub fn alarm(&mut self, topic: &str, alarm: &AlarmMessage) {
        let json = alarm.to_json();
        let checksum = Some(crc32fast::hash(&json));
        if std::mem::replace(&mut self.held(topic).alarm, checksum) != checksum {
            self.messages
                .push(Publish::at_least_once(topic, json).retained());
        }
        let (held, up) = (
            self.held(topic),
            alarm.is_on().then(|| Box::new(alarm.clone())),
        );
        let ids = [&held.up, &up].map(|up| up.as_ref().map(|alarm| alarm.id));
        (held.is_current, held.up) = (true, up);
        self.changed |= ids[0] != ids[1];
    }

    /// Says everything again. A kill may have left a prediction's topic out of the note.
    pub fn on_connect(&mut self, engine: &Engine, now: Micros) {
        for held in self.topics.values_mut() {
            (held.is_current, held.alarm) = (false, None);
        }
        for (from, _) in engine.retained(now) {
            self.held(&from.topic);
        }
        self.publish_wanted(engine, now);
        self.messages
            .extend(self.cleared.keys().map(|topic| clearing(topic)));
        self.clear_unwanted();
    }

    /// To be called about once a second, while there is a broker.
    pub fn sweep(&mut self, engine: &Engine, now: Micros) {
        self.publish_wanted(engine, now);
        self.clear_unwanted();
        self.sweeps += 1;
        let count = self.cleared.len();
        self.cleared
            .retain(|_, since| self.sweeps - *since < CLEARED_SWEEPS);
        self.changed |= self.cleared.len() < count;
    }

    fn publish_wanted(&mut self, engine: &Engine, now: Micros) {
        for (from, current) in engine.retained(now) {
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
        for (from, alarm) in engine.alarms() {
            let Some(alarm) = alarm else { continue };
            if !self.held(&from.topic).is_current {
                self.alarm(&from.topic, alarm);
            }
            self.held(&from.topic).wanted = true;
        }
        self.end_removed(now);
    }

    fn end_removed(&mut self, now: Micros) {
        for (topic, held) in self.topics.iter_mut().filter(|(_, held)| !held.wanted) {
            if let Some(up) = held.up.take() {
                let closing = up.removed(timestamp(now));
                self.messages
                    .push(Publish::at_least_once(topic, closing.to_json()).retained());
                self.removed.push((topic.clone(), closing));
                self.changed = true;
            }
        }
    }

    /// Alarms stay, and predictions would go out of date.
    pub fn on_stop(&mut self) {
        self.topics
            .values_mut()
            .for_each(|held| held.wanted = held.alarm.is_some());
        self.clear_unwanted();
    }

    fn clear_unwanted(&mut self) {
        let is_unwanted = |_: &String, held: &mut RetainedTopic| !std::mem::take(&mut held.wanted);
        for (topic, _) in self.topics.extract_if(is_unwanted) {
            self.messages.push(clearing(&topic));
            if self.cleared.len() < MAX_CLEARED {
                self.cleared.insert(topic, self.sweeps);
            } else {
                self.changed = true;
            }
        }
    }

    /// Stores the note if it is behind, and has waited for `uptime` or there is none.
    pub fn store(&mut self, notes: &mut Notes, uptime: Option<Micros>) {
        if self.changed && uptime.is_none_or(|uptime| uptime >= self.next_store) {
            let held = self
                .topics
                .iter()
                .map(|(topic, held)| (topic, json!(held.up)));
            let cleared = self.cleared.keys().map(|topic| (topic, Value::Null));
            let topics = Value::from_iter(held.chain(cleared));
            notes.put(RETAINED, topics.to_string());
            (self.changed, self.next_store) = (false, uptime.unwrap_or(0) + MINUTE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use angd_core::engine::rig::Rig;

    /// The payloads of what waited, which is all on the alarm's topic.
    fn sent(retained: &mut Retained) -> Vec<Bytes> {
        let payload = |message: Publish| {
            assert!(message.retain && message.topic == "angd/m/alarm");
            message.payload
        };
        retained.messages.drain(..).map(payload).collect()
    }

    #[test]
    fn each_connection_says_again_an_alarm_its_end_and_its_clearing() {
        let (mut rig, mut notes) = (Rig::new("topic = 't'\nwatch = ['y']"), Notes::default());
        let mut retained = Retained::new(&notes);
        let feed = |rig: &mut Rig, level: f64, count: u32| {
            for y in (0..count).map(|n| level + f64::from(n).sin()) {
                rig.report("t", json!({ "y": y }), MINUTE);
            }
        };
        feed(&mut rig, -19.0, 600);
        for (level, count, is_on) in [(-5.0, 1, true), (-19.0, 120, false)] {
            feed(&mut rig, level, count);
            let alarm = AlarmMessage::from(rig.output.alarms.pop().unwrap().alarm);
            assert_eq!(alarm.is_on(), is_on);
            retained.alarm("angd/m/alarm", &alarm);
            retained.sweep(&rig.engine, rig.now);
            assert_eq!(sent(&mut retained), [alarm.to_json()]);
            retained.on_connect(&rig.engine, rig.now);
            assert_eq!(sent(&mut retained), [alarm.to_json()]);
        }

        rig.edit("topic = 'other'\nhorizon = 1");
        retained.sweep(&rig.engine, rig.now);
        assert_eq!(sent(&mut retained), [""]);
        retained.on_connect(&rig.engine, rig.now);
        assert_eq!(sent(&mut retained), [""]);

        retained.store(&mut notes, None);
        let mut restarted = Retained::new(&notes);
        restarted.on_connect(&rig.engine, rig.now);
        assert_eq!(sent(&mut restarted), [""]);
        (0..CLEARED_SWEEPS).for_each(|_| restarted.sweep(&rig.engine, rig.now));
        restarted.on_connect(&rig.engine, rig.now);
        assert!(restarted.messages.is_empty());
    }
}
