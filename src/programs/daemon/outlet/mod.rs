//! All that one engine publishes: predictions, alarms, and Home Assistant's devices.

mod devices;
mod notes;
mod retained;

use angd_core::engine::{Engine, Published, Raised};
use angd_core::fault::printable;
use angd_core::model::AlarmMessage;
use angd_core::time::Micros;
use tracing::info;

use crate::mqtt::WriteBatch;
pub use devices::Devices;
pub use notes::Notes;
use retained::Retained;

pub struct Outlet {
    devices: Devices,
    retained: Retained,
    pub notes: Notes,
}

impl Outlet {
    pub fn new(mut devices: Devices, notes: Notes) -> Self {
        devices.recall(&notes);
        Self {
            devices,
            retained: Retained::new(&notes),
            notes,
        }
    }

    /// Says again all that the broker should hold.
    pub fn on_connect(&mut self, engine: &Engine, now: Micros) {
        self.on_reload(self.devices.is_on, true, engine, now);
        self.retained.on_connect(engine, now);
        self.tell_removed();
    }

    /// Says whether Home Assistant gets buttons to answer alarms, from the next connection or reload on.
    pub fn set_buttons(&mut self, are_on: bool) {
        self.devices.discovery.has_buttons = are_on;
    }

    pub fn on_reload(
        &mut self,
        home_assistant: bool,
        connected: bool,
        engine: &Engine,
        now: Micros,
    ) {
        self.devices.is_on = home_assistant;
        self.devices
            .announce(connected, engine, &mut self.notes, now);
    }

    /// Returns whether the message was meant for discovery, and so is no event.
    pub fn on_message(&mut self, topic: &str, payload: &[u8], engine: &Engine, at: Micros) -> bool {
        self.devices.take(topic, payload, engine, at)
    }

    pub fn on_alarms(&mut self, alarms: &mut Vec<Raised>) {
        for Raised {
            from,
            alarm,
            acknowledged,
            ..
        } in alarms.drain(..)
        {
            let message = AlarmMessage {
                alarm,
                acknowledged,
            };
            self.retained.alarm(&from.topic, &message);
            self.tell(&from.topic, &message);
        }
    }

    /// Tells Home Assistant and the log.
    fn tell(&mut self, topic: &str, alarm: &AlarmMessage) {
        self.devices.on_alarm(topic, alarm);
        let seen = alarm.acknowledged.as_ref().filter(|_| alarm.is_on());
        let seen = seen.map_or(String::new(), |seen| {
            format!(", acknowledged by {}", seen.by)
        });
        let topic = printable(topic, 300);
        info!("alarm {} on {topic}{seen}: {}", alarm.id, alarm.text);
    }

    fn tell_removed(&mut self) {
        for (topic, alarm) in std::mem::take(&mut self.retained.removed) {
            self.tell(&topic, &alarm);
        }
    }

    pub fn every_second(&mut self, engine: &Engine, connected: bool, now: Micros, uptime: Micros) {
        if connected {
            self.retained.sweep(engine, now);
            self.tell_removed();
        }
        self.devices
            .every_second(connected, engine, &mut self.notes, now, uptime);
        self.retained.store(&mut self.notes, Some(uptime));
    }

    /// Brings the notes up to date for whoever comes next. With `clear`, no one will for now, and the
    /// retained predictions are taken back.
    pub fn close(&mut self, clear: bool) {
        if clear {
            self.retained.on_stop();
        }
        self.retained.store(&mut self.notes, None);
        self.devices.store(&mut self.notes);
    }

    pub fn is_quiet(&self) -> bool {
        self.devices.messages.is_empty() && self.retained.messages.is_empty()
    }

    /// Publishes these, and all else that waits.
    pub fn send(
        &mut self,
        predictions: &mut Vec<Published>,
        engine: &Engine,
        batch: &mut WriteBatch,
    ) {
        (self.retained.messages.drain(..)).for_each(|message| batch.publish(message));
        (self.devices.messages.drain(..)).for_each(|message| batch.publish(message));
        for published in predictions.drain(..) {
            self.devices.on_prediction(&published, engine);
            (self.devices.messages.drain(..)).for_each(|message| batch.publish(message));
            batch.publish(self.retained.message(published));
        }
    }
}
