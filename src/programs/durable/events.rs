//! Turns messages into numbered events, and queues those for an engine. Pure.
//!
//! A lone daemon and a cluster both go through it, live and in a replay.

use angd_core::config::Limits;
use angd_core::engine::{Caller, Engine, Event, EventKind, Output};
use angd_core::time::Micros;
use bytes::Bytes;

use super::record::{JournalEntry, ReplayContext, Subscriptions};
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

/// Whatever writes a journal: a lone daemon's in its folder, or a cluster's in JetStream.
pub trait Recorder {
    fn context(&self) -> &ReplayContext;

    /// Records a context that differs only in what it says of the MQTT session.
    fn record_session(&mut self, context: ReplayContext);

    /// Records any event other than a message.
    fn record_event(&mut self, at: Micros, kind: EventKind);

    fn set_subscriptions(&mut self, subscriptions: Subscriptions) {
        if self.context().subscriptions.as_ref() != Some(&subscriptions) {
            self.record_session(ReplayContext {
                subscriptions: Some(subscriptions),
                ..self.context().clone()
            });
        }
    }

    /// The broker has started a new session, whose packet ids have nothing to do with the old.
    fn forget_deliveries(&mut self) {
        let mut context = self.context().clone();
        if std::mem::take(&mut context.deliveries) != Default::default() {
            self.record_session(context);
        }
    }
}

impl ReplayContext {
    /// The filters that an outside broker may hold for this client id, if that is the journal's.
    pub fn filters_of(&self, client_id: &str) -> Option<Vec<String>> {
        let known = self.subscriptions.as_ref()?;
        (known.client_id == client_id).then(|| known.filters.clone())
    }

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
    pub fn apply(&mut self, engine: &mut Engine, caller: Caller, output: &mut Output) {
        engine.apply_for(caller, &self.events, output);
        self.events.clear();
        self.oversize = None;
    }
}
