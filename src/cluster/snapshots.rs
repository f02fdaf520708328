//! Snapshots: rows of items, cut into chunks that each have a subject of their own.

use anyhow::{Context, ensure};
use async_nats::jetstream::message::PublishMessage;
use bytes::{Buf, Bytes, BytesMut};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::nats::{CHUNK_BYTES, Nats, Shelf};
use crate::stored::FORMAT;
use crate::stored::cluster::Snapshot;

fn subject(nats: &Nats, place: usize, id: u64, chunk: u64) -> String {
    nats.subject(format_args!("snapshot.{place}.{id:x}.{chunk}"))
}

/// What it writes counts only once the roster has it.
pub struct SnapshotWriter {
    nats: Nats,
    place: usize,
    snapshot: Snapshot,
    waiting: BytesMut,
}

impl SnapshotWriter {
    /// The `id` is one that no other has.
    pub fn new(nats: &Nats, place: usize, id: u64, through: u64) -> Self {
        let snapshot = Snapshot {
            id,
            through,
            format: FORMAT,
            ..Snapshot::default()
        };
        Self {
            nats: nats.clone(),
            place,
            snapshot,
            waiting: BytesMut::new(),
        }
    }

    pub async fn push(&mut self, item: &[u8]) -> anyhow::Result<()> {
        self.waiting.extend((item.len() as u64).to_le_bytes());
        self.waiting.extend_from_slice(item);
        while self.waiting.len() > CHUNK_BYTES {
            self.write_chunk().await?;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> anyhow::Result<Snapshot> {
        self.write_chunk().await?;
        Ok(self.snapshot)
    }

    async fn write_chunk(&mut self) -> anyhow::Result<()> {
        let (chunk, snapshot) = (
            self.waiting.split_to(self.waiting.len().min(CHUNK_BYTES)),
            &mut self.snapshot,
        );
        let subject = subject(&self.nats, self.place, snapshot.id, snapshot.chunks);
        snapshot.bytes += chunk.len() as u64;
        let stored = self
            .nats
            .store(subject, PublishMessage::build().payload(chunk.freeze()))
            .await?;
        if snapshot.chunks == 0 {
            snapshot.first = stored.unwrap_or_default();
        }
        snapshot.chunks += 1;
        Ok(())
    }
}

pub struct SnapshotReader {
    chunks: BoxStream<'static, anyhow::Result<Bytes>>,
    read: BytesMut,
}

impl SnapshotReader {
    pub fn new(nats: &Nats, place: usize, snapshot: Snapshot) -> Self {
        /// Chunks that are fetched side by side.
        const AHEAD: usize = 4;

        let nats = nats.clone();
        let get = move |chunk| {
            let (nats, subject) = (nats.clone(), subject(&nats, place, snapshot.id, chunk));
            async move {
                let message = nats.latest(Shelf::Snapshots, &subject).await?;
                Ok(message
                    .with_context(|| format!("{subject} is gone"))?
                    .payload)
            }
        };
        Self {
            chunks: stream::iter(0..snapshot.chunks)
                .map(get)
                .buffered(AHEAD)
                .boxed(),
            read: BytesMut::new(),
        }
    }

    pub async fn next(&mut self) -> anyhow::Result<Option<Bytes>> {
        loop {
            let length = self
                .read
                .first_chunk()
                .map(|length| u64::from_le_bytes(*length) as usize);
            if let Some(length) = length.filter(|length| self.read.len() - 8 >= *length) {
                self.read.advance(8);
                return Ok(Some(self.read.split_to(length).freeze()));
            }
            let Some(chunk) = self.chunks.try_next().await? else {
                ensure!(self.read.is_empty(), "a snapshot is cut short");
                return Ok(None);
            };
            self.read.extend_from_slice(&chunk);
        }
    }
}

impl Nats {
    /// Deletes all that was written for a place before this snapshot, whether or not it was finished.
    pub async fn keep_only(&self, place: usize, snapshot: &Snapshot) -> anyhow::Result<()> {
        // NATS takes a purge up to the first message for one of all.
        if snapshot.first > 1 {
            let purge = self.stream(Shelf::Snapshots).await?.purge();
            let purge = purge
                .filter(self.subject(format_args!("snapshot.{place}.>")))
                .sequence(snapshot.first);
            purge.await.map_err(|error| self.explain(error))?;
        }
        Ok(())
    }
}
