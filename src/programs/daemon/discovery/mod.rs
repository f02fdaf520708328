//! Home Assistant's MQTT discovery. Pure: the engine's thread calls it and sends what it returns.
//!
//! Once a second the devices are brought into line with the engine's instances.

mod describe;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;

use angd_core::engine::{Engine, Identity, Published};
use angd_core::model::{ANOMALY_THRESHOLD, AlarmMessage, InstanceState, Prediction};
use angd_core::time::Micros;
use angd_core::topic::Filter;

use crate::mqtt::Publish;
use describe::{availability_topic, config_topic, state_topic};

/// Home Assistant says `online` here whenever it has connected.
pub const BIRTH: &str = "homeassistant/status";
/// Devices announced or cleared in a second. Each takes three messages, and Mosquitto queues 1,000.
const PACE: usize = 250;
/// Home Assistant subscribes to a device's state some time after it reads the config, so the
/// state is sent again after these many seconds.
const REPEATS: [u64; 2] = [2, 30];
/// How many cleared devices are remembered for a Home Assistant that was not there to hear it.
const MAX_GONE: usize = 50_000;

/// The parts of predictions that are worked out in a second, at the full pace. Further states go without them.
const PARTS_PER_PACE: usize = 4;

/// A prediction as a device's state: with its reasons, as long as `parts_left` lasts.
fn explained(
    engine: &Engine,
    from: &Identity,
    prediction: &Prediction,
    parts_left: &mut usize,
) -> Option<Bytes> {
    *parts_left = parts_left
        .checked_sub(1)?
        .saturating_sub(from.model.inputs.len());
    Some(engine.explain(from, prediction)?.to_json().into())
}

fn retained(topic: String, payload: impl Into<Bytes>) -> Publish {
    Publish::at_most_once(topic, payload).retained()
}

fn clear(root: &str, id: &str, out: &mut Vec<Publish>) {
    out.extend([config_topic(id), availability_topic(root, id)].map(|topic| retained(topic, "")));
}

#[derive(Default)]
struct AnnouncedDevice {
    root: Arc<str>,
    id: String,
    /// The second of its config. Until then nothing else is sent.
    announced: Option<u64>,
    available: Option<bool>,
    /// The second of its latest state, and whether that was an anomaly.
    sent: Option<(u64, bool)>,
    /// A newer prediction waits for the next second.
    behind: bool,
    /// The latest sweep that found its instance.
    found: u64,
}

impl AnnouncedDevice {
    fn set_available(&mut self, available: bool, out: &mut Vec<Publish>) {
        if self.available.replace(available) != Some(available) {
            let word = if available { "online" } else { "offline" };
            out.push(retained(availability_topic(&self.root, &self.id), word));
        }
    }

    /// The state goes first, so that an old value is never shown as available.
    fn send(&mut self, json: Bytes, anomaly: Option<f64>, second: u64, out: &mut Vec<Publish>) {
        let topic = state_topic(&self.root, &self.id);
        out.push(Publish::at_most_once(topic, json));
        self.sent = Some((second, anomaly >= Some(ANOMALY_THRESHOLD)));
        self.behind = false;
        self.set_available(true, out);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Clearing {
    Due,
    /// Home Assistant may have been away, so this is repeated when it is back.
    Sent,
    LastTime,
}

#[derive(Default)]
pub struct Discovery {
    /// What this daemon's ids start with, and its topics.
    prefix: String,
    root: Arc<str>,
    /// Whether a watch gets buttons. A change shows at the next `on_connect`.
    pub has_buttons: bool,
    /// By the topic of the instance's predictions.
    devices: HashMap<String, AnnouncedDevice>,
    /// By id. Those that turn out to have an instance are taken off before anything is cleared.
    gone: BTreeMap<String, Clearing>,
    ids_changed: bool,
    /// Counted ticks, which unlike the clock never jump.
    second: u64,
    sweeps: u64,
    /// Its part of the `PACE`, and how much of this second's is used.
    pace: usize,
    spent: usize,
    parts_left: usize,
}

impl Discovery {
    /// `node` is this daemon's lasting id: its MQTT client id.
    pub fn new(node: &str, root: &str) -> Self {
        Self {
            root: root.into(),
            prefix: describe::id_prefix(node),
            pace: PACE,
            ..Self::default()
        }
    }

    /// Divides the pace among this number of `engines`, which publish side by side.
    pub fn among(self, engines: usize) -> Self {
        Self {
            pace: PACE.div_ceil(engines),
            ..self
        }
    }

    /// The topics to subscribe to beside the models'. The retained configs tell which devices an
    /// earlier run left.
    pub fn filters() -> Vec<Filter> {
        let filters = [BIRTH, &config_topic("+")].map(Filter::new);
        filters.into_iter().flatten().collect()
    }

    /// Whether one of the `filters` matches it.
    pub fn is_for(topic: &str) -> bool {
        static FILTERS: LazyLock<Vec<Filter>> = LazyLock::new(Discovery::filters);
        topic.starts_with("homeassistant/")
            && (FILTERS.iter()).any(|filter| filter.captures(topic).is_some())
    }

    /// Takes the ids of an earlier run's devices, for a broker that has not retained their configs.
    pub fn recall(&mut self, ids: impl IntoIterator<Item = String>) {
        (self.gone).extend(ids.into_iter().map(|id| (id, Clearing::Due)));
    }

    /// The ids that a later run should `recall`, if they have changed since the last call.
    pub fn changed_ids(&mut self) -> Option<Vec<String>> {
        std::mem::take(&mut self.ids_changed).then(|| self.ids().cloned().collect())
    }

    fn ids(&self) -> impl Iterator<Item = &String> {
        let present = self.devices.values().map(|device| &device.id);
        present.chain(self.gone.keys())
    }

    /// Clears every device, because discovery is turned off.
    pub fn withdraw(&mut self, out: &mut Vec<Publish>) {
        self.ids().for_each(|id| clear(&self.root, id, out));
        self.ids_changed |= !(self.devices.is_empty() && self.gone.is_empty());
        (self.devices, self.gone) = Default::default();
    }

    /// To be offered every incoming message. `true` if it was meant for discovery, and is no event.
    pub fn on_message(
        &mut self,
        topic: &str,
        payload: &[u8],
        engine: &Engine,
        now: Micros,
        out: &mut Vec<Publish>,
    ) -> bool {
        if topic == BIRTH {
            if payload == b"online" {
                self.start_over(Clearing::LastTime, engine, now, out);
            }
            return true;
        }
        let id = topic.strip_prefix("homeassistant/device/");
        let Some(id) = id.and_then(|rest| rest.strip_suffix("/config")) else {
            return false;
        };
        let hash = id.strip_prefix(&self.prefix);
        let ours = hash.is_some_and(|hash| hash.len() == 16 && !hash.contains('/'));
        if ours && !payload.is_empty() && self.gone.len() < MAX_GONE {
            self.gone.insert(id.to_owned(), Clearing::Due);
        }
        true
    }

    /// To be called before each live prediction is sent. Home Assistant stores every state, so it
    /// gets one a second, and the first anomaly within it.
    pub fn on_prediction(
        &mut self,
        published: &Published,
        engine: &Engine,
        out: &mut Vec<Publish>,
    ) {
        let device = self.devices.get_mut(&published.from.topic);
        let Some(device) = device.filter(|device| device.announced.is_some()) else {
            return;
        };
        let anomaly = published.prediction.anomaly;
        device.behind = device.sent.is_some_and(|(second, alarmed)| {
            second == self.second && (alarmed || anomaly < Some(ANOMALY_THRESHOLD))
        });
        if !device.behind {
            let json = explained(
                engine,
                &published.from,
                &published.prediction,
                &mut self.parts_left,
            );
            device.send(
                json.unwrap_or_else(|| published.json.clone()),
                anomaly,
                self.second,
                out,
            );
        }
    }

    /// To be called at each change of the alarm on this topic.
    pub fn on_alarm(&mut self, topic: &str, alarm: &AlarmMessage, out: &mut Vec<Publish>) {
        let device = self.devices.get_mut(topic);
        if let Some(device) = device.filter(|device| device.announced.is_some()) {
            device.send(alarm.to_json().into(), None, self.second, out);
        }
    }

    /// To be called after each connection to the broker, and after each reload.
    pub fn on_connect(&mut self, engine: &Engine, now: Micros, out: &mut Vec<Publish>) {
        self.start_over(Clearing::Due, engine, now, out);
    }

    /// To be called about once a second.
    pub fn on_tick(&mut self, engine: &Engine, now: Micros, out: &mut Vec<Publish>) {
        self.second += 1;
        self.spent = 0;
        self.parts_left = PARTS_PER_PACE * self.pace;
        self.sweep(engine, now, out);
    }

    /// Says everything again.
    fn start_over(
        &mut self,
        clearing: Clearing,
        engine: &Engine,
        now: Micros,
        out: &mut Vec<Publish>,
    ) {
        for (_, device) in self.devices.drain() {
            self.gone.insert(device.id, clearing);
        }
        self.gone.values_mut().for_each(|gone| *gone = clearing);
        self.sweep(engine, now, out);
    }

    fn sweep(&mut self, engine: &Engine, now: Micros, out: &mut Vec<Publish>) {
        self.sweeps += 1;
        let second = self.second;
        for (from, alarm) in engine.alarms() {
            let device = self.device(from, out);
            let age = device.announced.map(|announced| second - announced);
            if age.is_some_and(|age| REPEATS.contains(&age) || device.available.is_none()) {
                let json = alarm.map_or(describe::NO_ALARM.into(), AlarmMessage::to_json);
                device.send(json.into(), None, second, out);
            }
        }
        let (instances, mut parts_left) = (engine.latest(now), self.parts_left);
        for (from, state, prediction) in instances.filter(|(from, ..)| !from.model.task.is_watch())
        {
            // Its unit is about to be known, and Home Assistant misses a config that follows another at once.
            if from.model.target.is_state()
                && from.model.unit.is_none()
                && state == InstanceState::Waiting
            {
                continue;
            }
            let device = self.device(from, out);
            let Some(announced) = device.announced else {
                continue;
            };
            let repeat = REPEATS.contains(&(second - announced));
            match prediction.filter(|_| state != InstanceState::Stale) {
                Some(latest) if repeat || device.behind || device.available != Some(true) => {
                    let json = explained(engine, from, latest, &mut parts_left);
                    device.send(
                        json.unwrap_or_else(|| latest.to_json().into()),
                        latest.anomaly,
                        second,
                        out,
                    );
                }
                Some(_) => {}
                None => device.set_available(false, out),
            }
        }
        self.parts_left = parts_left;
        for (_, device) in self.devices.extract_if(|_, d| d.found != self.sweeps) {
            self.gone.insert(device.id, Clearing::Due);
        }
        let mut kept = 0;
        self.gone.retain(|id, clearing| {
            kept += 1;
            if *clearing == Clearing::Sent || self.spent == self.pace {
                return true;
            }
            self.spent += 1;
            clear(&self.root, id, out);
            let keep = *clearing == Clearing::Due && kept <= MAX_GONE;
            *clearing = Clearing::Sent;
            self.ids_changed |= !keep;
            keep
        });
    }

    /// The instance's device, announced if the pace allows.
    fn device(&mut self, from: &Identity, out: &mut Vec<Publish>) -> &mut AnnouncedDevice {
        if !self.devices.contains_key(&from.topic) {
            let id = describe::id(&self.prefix, from);
            self.ids_changed |= !self.gone.contains_key(&id);
            let device = AnnouncedDevice {
                root: self.root.clone(),
                id,
                ..AnnouncedDevice::default()
            };
            self.devices.insert(from.topic.clone(), device);
        }
        let device = self.devices.get_mut(&from.topic);
        let device = device.expect("it was just added");
        device.found = self.sweeps;
        self.gone.remove(&device.id);
        if device.announced.is_none() && self.spent < self.pace {
            self.spent += 1;
            device.announced = Some(self.second);
            let config = describe::config(&device.id, from, self.has_buttons).to_string();
            out.push(retained(config_topic(&device.id), config));
        }
        device
    }
}
