//! What a frame of the journal holds: records as a lone daemon's, each after the partitions that it is
//! for and its length. The router takes them all. Pure.

use angd_core::cluster::{EVERYWHERE, PartitionSet, Routing};
use angd_core::engine::FleetUpdate;
use anyhow::Context as _;
use bytes::{Buf, BufMut};

use crate::cluster::Frame;
use crate::durable::{
    JournalEntry, JournalRecord, ReplayContext, write_fleet_update, write_seq_check,
};

/// A frame that is being written.
#[derive(Default)]
pub struct FrameBuilder {
    pub bytes: Vec<u8>,
}

impl FrameBuilder {
    fn add(&mut self, reach: PartitionSet, write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.put_u64_le(reach);
        self.bytes.put_u32_le(0);
        let start = self.bytes.len();
        write(&mut self.bytes);
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    pub fn entry(&mut self, reach: PartitionSet, entry: &JournalEntry) {
        self.add(reach, |bytes| entry.write(bytes));
    }

    /// A message, with what the router has found in it.
    pub fn routed(&mut self, routing: &Routing, entry: &JournalEntry) {
        for check in &routing.seq_checks {
            self.add(routing.partitions, |bytes| write_seq_check(check, bytes));
        }
        self.entry(routing.partitions, entry);
    }

    pub fn context(&mut self, reach: PartitionSet, context: &ReplayContext) {
        self.add(reach, |bytes| context.write(bytes));
    }

    /// It goes before its event.
    pub fn fleet_update(&mut self, update: &FleetUpdate) {
        self.add(EVERYWHERE, |bytes| write_fleet_update(update, bytes));
    }
}

/// A frame that has been read.
pub struct FrameRecords {
    pub frame: u64,
    pub bytes: usize,
    /// Whether it stands for frames that JetStream has lost.
    pub is_lost: bool,
    pub records: Vec<(PartitionSet, JournalRecord)>,
}

impl FrameRecords {
    /// Empties `frames`.
    pub fn read_all(
        frames: &mut Vec<Frame>,
        wanted: Option<PartitionSet>,
    ) -> anyhow::Result<Vec<Self>> {
        let read = |frame| Self::read(&frame, wanted);
        frames.drain(..).map(read).collect()
    }

    /// With only the records for the `wanted` partitions, or with all.
    pub fn read(frame: &Frame, wanted: Option<PartitionSet>) -> anyhow::Result<Self> {
        let bytes = frame.bytes.as_deref().unwrap_or_default();
        let (mut rest, mut records) = (bytes, Vec::new());
        let mut next = || {
            while !rest.is_empty() {
                let (reach, length) = (rest.try_get_u64_le().ok()?, rest.try_get_u32_le().ok()?);
                let record = rest.split_off(..length as usize)?;
                if wanted.is_none_or(|wanted| wanted & reach != 0) {
                    records.push((reach, JournalRecord::read(record)?));
                }
            }
            Some(())
        };
        next().with_context(|| {
            format!(
                "frame {} of the journal cannot be read; is another node of a later release?",
                frame.number
            )
        })?;
        Ok(Self {
            frame: frame.number,
            bytes: bytes.len(),
            is_lost: frame.bytes.is_none(),
            records,
        })
    }
}
