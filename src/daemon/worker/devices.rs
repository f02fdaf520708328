//! Runs Home Assistant's discovery while it is turned on, and keeps its list of devices in a note.

use crate::daemon::discovery::{Announcement, Discovery};
use crate::daemon::vitals::wall_clock;
use crate::durable::Durable;
use crate::engine::{Engine, Identity, Published};
use crate::model::Alarm;
use crate::time::{MINUTE, Micros};

/// The ids that were announced, one a line. Losing it only leaves Home Assistant a dead device.
const NOTE: &str = "devices";

pub struct Devices {
    client_id: String,
    discovery: Option<Discovery>,
    /// What waits to be published.
    pub announcements: Vec<Announcement>,
    /// When the list may next be stored: a growing fleet must not wear the disk.
    next_store: Micros,
}

impl Devices {
    pub fn new(client_id: String) -> Self {
        Self {
            client_id,
            discovery: None,
            announcements: Vec::new(),
            next_store: 0,
        }
    }

    /// Turning it off clears the devices, also those that an earlier run left.
    pub fn turn(&mut self, on: bool, connected: bool, durable: &mut Durable) {
        let mut discovery = self.discovery.take().unwrap_or_else(|| {
            let ids = durable.note(NOTE).ok().flatten().unwrap_or_default();
            let mut discovery =
                Discovery::new(&self.client_id, &durable.engine().settings().prefix);
            discovery.recall(ids.lines().map(Into::into));
            discovery
        });
        if on {
            self.discovery = Some(discovery);
        } else if connected {
            let before = self.announcements.len();
            discovery.withdraw(&mut self.announcements);
            if self.announcements.len() > before {
                durable.submit_note(NOTE, String::new());
            }
        } else if let Some(ids) = discovery.changed_ids() {
            // They are cleared once there is a broker.
            durable.submit_note(NOTE, ids.join("\n"));
        }
    }

    pub fn is_on(&self) -> bool {
        self.discovery.is_some()
    }

    /// Says everything again, as after a connection or a reload.
    pub fn announce(&mut self, engine: &Engine) {
        if let Some(discovery) = &mut self.discovery {
            discovery.on_connect(engine, wall_clock(), &mut self.announcements);
        }
    }

    /// Returns whether the message was meant for discovery, and so is no event.
    pub fn take(&mut self, topic: &str, payload: &[u8], engine: &Engine, at: Micros) -> bool {
        let out = &mut self.announcements;
        (self.discovery.as_mut()).is_some_and(|own| own.on_message(topic, payload, engine, at, out))
    }

    pub fn on_prediction(&mut self, published: &Published) {
        if let Some(discovery) = &mut self.discovery {
            discovery.on_prediction(published, &mut self.announcements);
        }
    }

    pub fn on_alarm(&mut self, from: &Identity, alarm: &Alarm) {
        if let Some(discovery) = &mut self.discovery {
            discovery.on_alarm(from, alarm, &mut self.announcements);
        }
    }

    pub fn every_second(&mut self, connected: bool, durable: &mut Durable, uptime: Micros) {
        if let Some(discovery) = self.discovery.as_mut().filter(|_| connected) {
            discovery.on_tick(durable.engine(), wall_clock(), &mut self.announcements);
        }
        if uptime >= self.next_store && self.store(durable) {
            self.next_store = uptime + MINUTE;
        }
    }

    /// Returns whether the list had changed.
    pub fn store(&mut self, durable: &mut Durable) -> bool {
        let ids = self.discovery.as_mut().and_then(Discovery::changed_ids);
        ids.map(|ids| durable.submit_note(NOTE, ids.join("\n")))
            .is_some()
    }
}
