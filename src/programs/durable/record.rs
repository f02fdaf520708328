//! What the journal's records say. Pure.
//!
//! Events are laid out by hand: they are written for every message, and their size is most of
//! what an SD card has to bear.

use angd_core::engine::{Admitted, Event, EventKind, FleetUpdate, SeqCheck};
use angd_core::stored::{self, journal as layout};
use angd_core::time::Micros;
use bytes::{Buf, BufMut, Bytes};

use super::deliveries::Deliveries;

/// Format 1 has its context without any time, and format 2 without that of the last event.
const FORMAT_1_CONTEXT: u8 = 1;
const TICK: u8 = 2;
const MESSAGE: u8 = 3;
const SLICE: u8 = 4;
const CONNECTED: u8 = 5;
const FORMAT_2_CONTEXT: u8 = 6;
const FLEET_UPDATE: u8 = 7;
const COMMAND: u8 = 8;
const ADMITTED: u8 = 9;
const SEQ_CHECK: u8 = 10;
const CLOCK_SET: u8 = 11;
const CONTEXT: u8 = 12;
const RETAINED: u8 = 1;
const OVERSIZE: u8 = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum JournalRecord {
    Context(ReplayContext),
    Event(JournalEntry),
    /// These two follow their event, and a replay needs them before that.
    FleetUpdate(FleetUpdate),
    Admitted(Admitted),
    /// Only in a cluster's journal, just before its event.
    SeqCheck(SeqCheck),
}

/// All that a replay needs to start here. It opens each segment, and follows each change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReplayContext {
    pub last_event: u64,
    /// From `Settings::to_toml`.
    pub settings: String,
    pub subscriptions: Option<Subscriptions>,
    pub deliveries: Deliveries,
    /// The time of the latest event that `starts_listening`, and that of the last of all.
    pub connected: Option<Micros>,
    pub time: Option<Micros>,
}

/// The filters that an outside broker may hold for a client id.
#[derive(Clone, Debug, PartialEq)]
pub struct Subscriptions {
    pub client_id: String,
    pub filters: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JournalEntry {
    pub event: Event,
    /// 0 unless it is a message at QoS 1.
    pub packet_id: u16,
    /// The payload was past the limit, and is left out.
    pub oversize: bool,
}

impl ReplayContext {
    /// Takes note that the journal has this event.
    pub fn remember(&mut self, entry: &JournalEntry) {
        self.last_event = self.last_event.max(entry.event.number);
        self.time = Some(entry.event.at);
        if entry.event.kind.starts_listening() {
            self.connected = Some(entry.event.at);
        }
        if let EventKind::Message { topic, payload, .. } = &entry.event.kind
            && entry.packet_id != 0
        {
            self.deliveries.remember(entry.packet_id, topic, payload);
        }
    }

    pub fn write(&self, bytes: &mut Vec<u8>) {
        bytes.put_u8(CONTEXT);
        bytes.put_i64_le(self.connected.unwrap_or(Micros::MIN));
        bytes.put_i64_le(self.time.unwrap_or(Micros::MIN));
        bytes.extend(stored::encode(&layout::Context {
            last_event: self.last_event,
            settings: self.settings.clone(),
            subscriptions: (self.subscriptions.clone()).map(|held| (held.client_id, held.filters)),
            deliveries: self.deliveries.prints.iter().copied().collect(),
        }));
    }

    fn read(bytes: &[u8], connected: Micros, time: Micros) -> Option<Self> {
        let context: layout::Context = stored::decode(bytes).ok()?;
        let prints = context.deliveries.into();
        Some(Self {
            last_event: context.last_event,
            settings: context.settings,
            subscriptions: (context.subscriptions)
                .map(|(client_id, filters)| Subscriptions { client_id, filters }),
            deliveries: Deliveries { prints },
            connected: (connected != Micros::MIN).then_some(connected),
            time: (time != Micros::MIN).then_some(time),
        })
    }
}

impl JournalEntry {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        let mut start = |tag| {
            bytes.put_u8(tag);
            bytes.put_u64_le(self.event.number);
            bytes.put_i64_le(self.event.at);
        };
        match &self.event.kind {
            EventKind::Tick => start(TICK),
            EventKind::Connected => start(CONNECTED),
            EventKind::ClockSet { by } => {
                start(CLOCK_SET);
                bytes.put_i64_le(*by);
            }
            EventKind::Command(order) => {
                start(COMMAND);
                bytes.extend(stored::encode(order));
            }
            EventKind::Slice { model, key } => {
                start(SLICE);
                put_text(bytes, model);
                put_text(bytes, key);
            }
            EventKind::Message {
                topic,
                payload,
                retained,
            } => {
                start(MESSAGE);
                let flags = (u8::from(*retained) * RETAINED) | (u8::from(self.oversize) * OVERSIZE);
                bytes.put_u8(flags);
                bytes.put_u16_le(self.packet_id);
                put_text(bytes, topic);
                bytes.put_slice(payload);
            }
        }
    }

    fn read(tag: u8, mut bytes: &[u8]) -> Option<Self> {
        let (number, at) = (bytes.try_get_u64_le().ok()?, bytes.try_get_i64_le().ok()?);
        let (mut flags, mut packet_id) = (0, 0);
        let kind = match tag {
            TICK => EventKind::Tick,
            CONNECTED => EventKind::Connected,
            CLOCK_SET => EventKind::ClockSet {
                by: bytes.try_get_i64_le().ok()?,
            },
            COMMAND => EventKind::Command(stored::decode(bytes).ok()?),
            SLICE => EventKind::Slice {
                model: get_text(&mut bytes)?,
                key: get_text(&mut bytes)?,
            },
            MESSAGE => {
                (flags, packet_id) = (bytes.try_get_u8().ok()?, bytes.try_get_u16_le().ok()?);
                EventKind::Message {
                    topic: get_text(&mut bytes)?,
                    // A copy, so that no payload keeps its whole segment in memory.
                    payload: Bytes::copy_from_slice(bytes),
                    retained: flags & RETAINED != 0,
                }
            }
            _ => return None,
        };
        Some(Self {
            event: Event { number, at, kind },
            packet_id,
            oversize: flags & OVERSIZE != 0,
        })
    }
}

impl JournalRecord {
    pub fn event(&self) -> Option<&Event> {
        match self {
            Self::Event(entry) => Some(&entry.event),
            _ => None,
        }
    }

    pub fn read(bytes: &[u8]) -> Option<Self> {
        match bytes.split_first()? {
            (&FORMAT_1_CONTEXT, rest) => {
                ReplayContext::read(rest, Micros::MIN, Micros::MIN).map(Self::Context)
            }
            (&FORMAT_2_CONTEXT, mut rest) => {
                let connected = rest.try_get_i64_le().ok()?;
                ReplayContext::read(rest, connected, connected).map(Self::Context)
            }
            (&CONTEXT, mut rest) => {
                let (connected, time) = (rest.try_get_i64_le().ok()?, rest.try_get_i64_le().ok()?);
                ReplayContext::read(rest, connected, time).map(Self::Context)
            }
            (&ADMITTED, _) => read_admitted(bytes).map(Self::Admitted),
            (&FLEET_UPDATE, _) => read_fleet_update(bytes).map(Self::FleetUpdate),
            (&SEQ_CHECK, rest) => stored::decode(rest).ok().map(Self::SeqCheck),
            (&tag, rest) => JournalEntry::read(tag, rest).map(Self::Event),
        }
    }
}

pub fn write_fleet_update(update: &FleetUpdate, bytes: &mut Vec<u8>) {
    bytes.put_u8(FLEET_UPDATE);
    bytes.put_u64_le(update.event);
    bytes.put_u64_le(update.learned);
    put_text(bytes, &update.model);
    bytes.put_slice(&update.fleet_model);
}

/// `None` for any other record.
pub fn read_fleet_update(bytes: &[u8]) -> Option<FleetUpdate> {
    let mut rest = bytes.strip_prefix(&[FLEET_UPDATE])?;
    Some(FleetUpdate {
        event: rest.try_get_u64_le().ok()?,
        learned: rest.try_get_u64_le().ok()?,
        model: get_text(&mut rest)?,
        fleet_model: rest.to_vec(),
    })
}

pub fn write_seq_check(check: &SeqCheck, bytes: &mut Vec<u8>) {
    bytes.put_u8(SEQ_CHECK);
    bytes.extend(stored::encode(check));
}

pub fn write_admitted(admitted: Admitted, bytes: &mut Vec<u8>) {
    bytes.put_u8(ADMITTED);
    admitted
        .into_iter()
        .for_each(|number| bytes.put_u64_le(number));
}

/// `None` for any other record.
pub fn read_admitted(bytes: &[u8]) -> Option<Admitted> {
    let mut rest = bytes.strip_prefix(&[ADMITTED])?;
    Some([rest.try_get_u64_le().ok()?, rest.try_get_u64_le().ok()?])
}

fn put_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.put_u32_le(text.len() as u32);
    bytes.put_slice(text.as_bytes());
}

fn get_text(bytes: &mut &[u8]) -> Option<String> {
    let length = bytes.try_get_u32_le().ok()? as usize;
    Some(str::from_utf8(bytes.split_off(..length)?).ok()?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_event_is_read_as_it_was_written() {
        let message = |retained| EventKind::Message {
            topic: "état/x".into(),
            payload: "5.5".into(),
            retained,
        };
        let (model, key) = ("room".into(), "küche".into());
        for (kind, packet_id, oversize) in [
            (EventKind::Slice { model, key }, 0, false),
            (EventKind::Tick, 0, false),
            (EventKind::ClockSet { by: -5 }, 0, false),
            (message(true), 513, false),
            (message(false), 0, true),
        ] {
            let (number, at) = (7, -3);
            let entry = JournalEntry {
                event: Event { number, at, kind },
                packet_id,
                oversize,
            };
            let mut bytes = Vec::new();
            entry.write(&mut bytes);
            assert_eq!(
                JournalRecord::read(&bytes),
                Some(JournalRecord::Event(entry))
            );
        }
    }
}
