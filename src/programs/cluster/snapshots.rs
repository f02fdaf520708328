//! Snapshots: rows of items, cut into chunks. Each snapshot has a subject of its own.

use angd_core::stored::FORMAT;
use angd_core::stored::cluster::Snapshot;
use anyhow::{Context, ensure};
use async_nats::jetstream::message::PublishMessage;
use bytes::{Buf, Bytes, BytesMut};

use super::nats::{CHUNK_BYTES, Nats, StreamKind};

fn subject(nats: &Nats, place: usize, id: u64) -> String {
    nats.subject(format_args!("snapshot.{place}.{id:x}"))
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
        let chunk = self.waiting.split_to(self.waiting.len().min(CHUNK_BYTES));
        let snapshot = &mut self.snapshot;
        let subject = subject(&self.nats, self.place, snapshot.id);
        snapshot.bytes += chunk.len() as u64;
        let message = PublishMessage::build().payload(chunk.freeze());
        let stored = self.nats.store(subject, message).await?;
        if snapshot.first == 0 {
            snapshot.first = stored.unwrap_or_default();
        }
        Ok(())
    }
}

pub struct SnapshotReader {
    nats: Nats,
    subject: String,
    /// Where the next chunk is looked for, and how many bytes are still to come.
    next: u64,
    left: u64,
    read: BytesMut,
}

impl SnapshotReader {
    pub fn new(nats: &Nats, place: usize, snapshot: Snapshot) -> Self {
        Self {
            nats: nats.clone(),
            subject: subject(nats, place, snapshot.id),
            next: snapshot.first,
            left: snapshot.bytes,
            read: BytesMut::new(),
        }
    }

    pub async fn next(&mut self) -> anyhow::Result<Option<Bytes>> {
        loop {
            let header = self.read.first_chunk();
            let length = header.map(|length| u64::from_le_bytes(*length) as usize);
            if let Some(length) = length.filter(|length| self.read.len() - 8 >= *length) {
                self.read.advance(8);
                return Ok(Some(self.read.split_to(length).freeze()));
            }
            if self.left == 0 {
                ensure!(self.read.is_empty(), "it is cut short");
                return Ok(None);
            }
            let nats = &self.nats;
            let chunk = nats.first(StreamKind::Snapshots, &self.subject, self.next);
            let is_whole = |length: usize| length as u64 == self.left.min(CHUNK_BYTES as u64);
            let chunk = chunk.await?.filter(|chunk| is_whole(chunk.payload.len()));
            let chunk = chunk.with_context(|| format!("{} is gone", self.subject))?;
            (self.next, self.left) = (chunk.sequence + 1, self.left - chunk.payload.len() as u64);
            self.read.extend_from_slice(&chunk.payload);
        }
    }
}

impl Nats {
    /// Deletes all that was begun for a place before this snapshot, whether or not it was finished.
    pub async fn keep_only(&self, place: usize, snapshot: &Snapshot) -> anyhow::Result<()> {
        let subjects = self.subject(format_args!("snapshot.{place}.*"));
        let mut from = 1;
        while let Some(old) = self.first(StreamKind::Snapshots, &subjects, from).await?
            && old.sequence < snapshot.first
        {
            // A rollup takes the place of all on its subject.
            let rollup = PublishMessage::build().header("Nats-Rollup", "sub");
            if let Some(stored) = self.store(old.subject.to_string(), rollup).await? {
                self.delete(StreamKind::Snapshots, stored).await?;
            }
            from = old.sequence + 1;
        }
        Ok(())
    }
}
