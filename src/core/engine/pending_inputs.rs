//! The latest inputs for instances that do not exist yet. A weather report may come hours before
//! a room's first reading, and a retained one comes only once.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::time::Micros;

/// Past either limit, the older half of what waits for a single instance is dropped.
const MAX_MESSAGES: usize = 16_384;
const MAX_BYTES: usize = 8 << 20;

#[derive(Clone, Debug)]
pub struct PendingMessage {
    pub event: u64,
    pub arrival: Micros,
    pub topic: String,
    pub payload: Vec<u8>,
}

crate::mirror!(PendingMessage {
    event,
    arrival,
    topic,
    payload
});

impl PendingMessage {
    fn bytes(&self) -> usize {
        2 * self.topic.len() + self.payload.len()
    }
}

#[derive(Clone, Debug, Default)]
pub struct PendingInputs {
    /// By the key of the instance, or its first levels for a shared input, and by the filter.
    messages: BTreeMap<(String, String), Arc<PendingMessage>>,
    bytes: usize,
}

crate::mirror!(PendingInputs { messages, bytes });

impl PendingInputs {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn put(&mut self, key: &str, filter: &str, message: Arc<PendingMessage>) {
        self.bytes = self.bytes.saturating_add(message.bytes());
        let old = self.messages.insert((key.into(), filter.into()), message);
        self.deduct(old);
        if !key.is_empty() && (self.messages.len() > MAX_MESSAGES || self.bytes > MAX_BYTES) {
            let mut events = Vec::from_iter(self.messages.values().map(|message| message.event));
            let middle = events.len() / 2;
            let middle = *events.select_nth_unstable(middle).1;
            self.keep(|(key, _), message| key.is_empty() || message.event > middle);
        }
    }

    /// Takes a message that has been removed off the count of bytes.
    fn deduct(&mut self, old: Option<Arc<PendingMessage>>) {
        self.bytes = self.bytes.saturating_sub(old.map_or(0, |old| old.bytes()));
    }

    fn keep(&mut self, wanted: impl FnMut(&(String, String), &mut Arc<PendingMessage>) -> bool) {
        self.messages.retain(wanted);
        self.bytes = self.messages.values().map(|message| message.bytes()).sum();
    }

    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) {
        self.keep(|(key, _), _| wanted(key));
    }

    /// Drops what came on a filter for one key, or without a key for all.
    pub fn forget(&mut self, key: Option<&str>, filter: &str) {
        let Some(key) = key else {
            return self.keep(|(_, own), _| own != filter);
        };
        let old = self.messages.remove(&(key.to_owned(), filter.to_owned()));
        self.deduct(old);
    }

    pub fn absorb(&mut self, other: Self) {
        for ((key, filter), message) in other.messages {
            self.put(&key, &filter, message);
        }
    }

    /// What came on a filter up to an event.
    pub fn get(&self, key: &str, filter: &str, event: u64) -> Option<Arc<PendingMessage>> {
        let message = self.messages.get(&(key.to_owned(), filter.to_owned()));
        message.filter(|message| message.event <= event).cloned()
    }
}
