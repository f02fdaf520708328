//! Turns messages into numbered events, and queues those for an engine. Pure.
//!
//! A lone daemon and a cluster both go through it, live and in a replay.

use angd_core::config::Limits;
use angd_core::engine::{Engine, Event, EventKind, Output};
use angd_core::time::Micros;
use bytes::Bytes;

use super::record::{JournalEntry, ReplayContext};
use crate::mqtt::Message;

/// A message as the broker delivered it.
pub struct ArrivedMessage {
    pub topic: String,
    pub payload: Bytes,
    pub retained: bool,
    pub dup: bool,
    /// 0 at QoS 0.
    pub packet_id: u16,
}

impl From<Message> for ArrivedMessage {
    fn from(message: Message) -> Self {
        Self {
            topic: message.topic,
            payload: message.payload,
            retained: message.retained,
            dup: message.dup,
            packet_id: message.packet_id,
        }
    }
}

impl ReplayContext {
    /// The journal's next entry. Its number is used up once the context `remember`s it.
    pub fn next_entry(&self, at: Micros, kind: EventKind) -> JournalEntry {
        let number = self.last_event + 1;
        JournalEntry {
            event: Event { number, at, kind },
            packet_id: 0,
            oversize: false,
        }
    }

    /// The next entry for a message, or `None` if the journal has that message already.
    pub fn next_message(
        &self,
        at: Micros,
        arrival: ArrivedMessage,
        limits: &Limits,
    ) -> Option<JournalEntry> {
        let (topic, packet_id) = (arrival.topic, arrival.packet_id);
        let oversize = arrival.payload.len() > limits.payload_bytes;
        let payload = if oversize {
            Bytes::new()
        } else {
            arrival.payload
        };
        if arrival.dup && self.deliveries.contains(packet_id, &topic, &payload) {
            return None;
        }
        let kind = EventKind::Message {
            topic,
            payload,
            retained: arrival.retained,
        };
        Some(JournalEntry {
            packet_id,
            oversize,
            ..self.next_entry(at, kind)
        })
    }
}

/// Events that are recorded, and not yet applied.
#[derive(Default)]
pub struct PendingEvents {
    pub events: Vec<Event>,
    /// Stands in for every payload past the limit, since the journal leaves those out.
    oversize: Option<Bytes>,
}

impl PendingEvents {
    pub fn push(&mut self, mut entry: JournalEntry, limits: &Limits) {
        if let EventKind::Message { payload, .. } = &mut entry.event.kind
            && entry.oversize
        {
            let zeros = || vec![0; limits.payload_bytes + 1].into();
            *payload = self.oversize.get_or_insert_with(zeros).clone();
        }
        self.events.push(entry.event);
    }

    /// To be called before the engine's settings change.
    pub fn apply(&mut self, engine: &mut Engine, output: &mut Output) {
        engine.apply(&self.events, output);
        self.events.clear();
        self.oversize = None;
    }
}
