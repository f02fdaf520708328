//! Runs Home Assistant's discovery while it is turned on, and keeps its list of devices in a note.

use angd_core::engine::{Engine, Published};
use angd_core::model::AlarmMessage;
use angd_core::time::{MINUTE, Micros};

use super::notes::{DEVICES, Notes};
use crate::daemon::discovery::Discovery;
use crate::mqtt::Publish;

pub struct Devices {
    pub(super) is_on: bool,
    /// While it is off, it only holds the devices that are still to be cleared.
    pub(super) discovery: Discovery,
    /// What waits to be published.
    pub(super) messages: Vec<Publish>,
    /// What cleared the devices when it was turned off. A broker may come back from a save that has them.
    withdrawals: Vec<Publish>,
    /// When the list may next be stored: a growing fleet must not wear the disk.
    next_store: Micros,
}

impl Devices {
    pub fn new(discovery: Discovery, is_on: bool) -> Self {
        Self {
            is_on,
            discovery,
            messages: Vec::new(),
            withdrawals: Vec::new(),
            next_store: 0,
        }
    }

    pub(super) fn recall(&mut self, notes: &Notes) {
        self.discovery
            .recall(notes.get(DEVICES).lines().map(Into::into));
    }

    /// Says everything again, as after a connection or a reload. While it is off, that clears the
    /// devices, also those that an earlier run left.
    pub(super) fn announce(
        &mut self,
        connected: bool,
        engine: &Engine,
        notes: &mut Notes,
        now: Micros,
    ) {
        if self.is_on {
            self.withdrawals.clear();
            self.discovery.on_connect(engine, now, &mut self.messages);
        } else if connected {
            self.discovery.withdraw(&mut self.withdrawals);
            self.messages.extend_from_slice(&self.withdrawals);
            self.store(notes);
        }
    }

    /// Returns whether the message was meant for discovery, and so is no event.
    pub(super) fn take(
        &mut self,
        topic: &str,
        payload: &[u8],
        engine: &Engine,
        at: Micros,
    ) -> bool {
        self.is_on
            && self
                .discovery
                .on_message(topic, payload, engine, at, &mut self.messages)
    }

    pub(super) fn on_prediction(&mut self, published: &Published, engine: &Engine) {
        if self.is_on {
            self.discovery
                .on_prediction(published, engine, &mut self.messages);
        }
    }

    pub(super) fn on_alarm(&mut self, topic: &str, alarm: &AlarmMessage) {
        if self.is_on {
            self.discovery.on_alarm(topic, alarm, &mut self.messages);
        }
    }

    pub(super) fn every_second(
        &mut self,
        connected: bool,
        engine: &Engine,
        notes: &mut Notes,
        now: Micros,
        uptime: Micros,
    ) {
        if self.is_on && connected {
            self.discovery.on_tick(engine, now, &mut self.messages);
        }
        if uptime >= self.next_store && self.store(notes) {
            self.next_store = uptime + MINUTE;
        }
    }

    /// Returns whether the list had changed.
    pub(super) fn store(&mut self, notes: &mut Notes) -> bool {
        let ids = self.discovery.changed_ids();
        ids.map(|ids| notes.put(DEVICES, ids.join("\n"))).is_some()
    }
}
