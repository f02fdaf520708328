//! Calls to the nodes and their replies, of any length. Nothing is stored, so either may be lost.
//!
//! Each is sent in chunks, which start with their sender's mark, their index and their count.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Context;
use async_nats::{Subject, Subscriber};
use bytes::{Buf, BufMut};
use futures_util::StreamExt;
use tokio::time::timeout;

use super::nats::{CHUNK_BYTES, Nats};

/// The most calls that are kept partly received. Beyond that, their senders are taken to have given up.
const MOST_UNFINISHED: usize = 256;

#[derive(Clone, Copy)]
pub enum Recipient {
    /// Every node that holds a partition, and the intake for its router.
    Engines,
    Intake,
}

impl Recipient {
    fn subject(self, nats: &Nats) -> String {
        nats.subject(match self {
            Self::Engines => "engines",
            Self::Intake => "intake",
        })
    }
}

pub struct Call {
    pub bytes: Vec<u8>,
    reply: Option<Subject>,
}

/// Puts chunks together again.
pub struct Calls {
    subscriber: Subscriber,
    /// By their mark: how many chunks have come, and their bytes.
    unfinished: HashMap<u64, (u32, Vec<u8>)>,
}

impl Calls {
    /// It loses nothing if it is cancelled.
    pub async fn next(&mut self) -> anyhow::Result<Call> {
        self.within(Duration::MAX)
            .await
            .context("the connection to NATS has ended")
    }

    /// The next whole call; `None` if no chunk comes within `patience`.
    pub async fn within(&mut self, patience: Duration) -> Option<Call> {
        loop {
            let message = timeout(patience, self.subscriber.next()).await.ok()??;
            if let Some(bytes) = self.take(&message.payload) {
                return Some(Call {
                    bytes,
                    reply: message.reply,
                });
            }
        }
    }

    fn take(&mut self, mut chunk: &[u8]) -> Option<Vec<u8>> {
        let mark = chunk.try_get_u64_le().ok()?;
        let index = chunk.try_get_u32_le().ok()?;
        let count = chunk.try_get_u32_le().ok()?;
        let (had, mut bytes) = self.unfinished.remove(&mark).unwrap_or_default();
        bytes.extend((had == index).then_some(chunk)?);
        if had + 1 == count {
            return Some(bytes);
        }
        if self.unfinished.len() >= MOST_UNFINISHED {
            self.unfinished.clear();
        }
        self.unfinished.insert(mark, (had + 1, bytes));
        None
    }
}

impl Nats {
    async fn subscribe(&self, subject: String) -> anyhow::Result<Calls> {
        Ok(Calls {
            subscriber: self.client.subscribe(subject).await?,
            unfinished: HashMap::new(),
        })
    }

    /// Not empty.
    async fn send(
        &self,
        subject: String,
        reply: Option<String>,
        bytes: &[u8],
    ) -> anyhow::Result<()> {
        let mark = angd_core::topic::fingerprint(&self.client.new_inbox());
        let count = bytes.len().div_ceil(CHUNK_BYTES);
        let client = &self.client;
        for (index, chunk) in bytes.chunks(CHUNK_BYTES).enumerate() {
            let mut message = Vec::new();
            message.put_u64_le(mark);
            message.put_u32_le(index as u32);
            message.put_u32_le(count as u32);
            message.put_slice(chunk);
            let (subject, message) = (subject.clone(), message.into());
            match reply.clone() {
                Some(reply) => client.publish_with_reply(subject, reply, message).await?,
                None => client.publish(subject, message).await?,
            }
        }
        Ok(())
    }

    pub async fn listen(&self, recipient: Recipient) -> anyhow::Result<Calls> {
        self.subscribe(recipient.subject(self)).await
    }

    /// For a call that wants no reply.
    pub async fn tell(&self, recipient: Recipient, bytes: &[u8]) -> anyhow::Result<()> {
        self.send(recipient.subject(self), None, bytes).await
    }

    pub async fn call(&self, recipient: Recipient, bytes: &[u8]) -> anyhow::Result<Calls> {
        let inbox = self.client.new_inbox();
        let replies = self.subscribe(inbox.clone()).await?;
        self.send(recipient.subject(self), Some(inbox), bytes)
            .await?;
        Ok(replies)
    }

    /// It is sent in the background.
    pub fn reply(&self, call: Call, bytes: Vec<u8>) {
        /// By then the caller has asked again, or given up.
        const PATIENCE: Duration = Duration::from_secs(60);

        if let Some(subject) = call.reply {
            let nats = self.clone();
            tokio::spawn(async move {
                timeout(PATIENCE, nats.send(subject.to_string(), None, &bytes)).await
            });
        }
    }
}
