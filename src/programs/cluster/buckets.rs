//! The key-value buckets: each node's lease, and each partition's notes.

use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;

use super::nats::{Nats, StreamKind};

#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// Of a node.
    Lease(u64),
    /// Of a partition, by its name.
    Note(usize, &'a str),
}

impl Nats {
    fn locate(&self, key: Key) -> (StreamKind, String) {
        let (bucket, key) = match key {
            Key::Lease(node) => (StreamKind::Leases, format!("{node:016x}")),
            Key::Note(place, name) => (StreamKind::Notes, format!("{place}.{name}")),
        };
        (bucket, self.key(bucket, &key))
    }

    /// Empty if it has no value.
    pub async fn get(&self, key: Key<'_>) -> anyhow::Result<Bytes> {
        let (bucket, subject) = self.locate(key);
        let latest = self.latest(bucket, &subject).await?;
        Ok(latest.map(|message| message.payload).unwrap_or_default())
    }

    pub async fn put(&self, key: Key<'_>, value: impl Into<Bytes>) -> anyhow::Result<()> {
        let message = PublishMessage::build().payload(value.into());
        self.store(self.locate(key).1, message).await.map(drop)
    }
}
