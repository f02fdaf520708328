//! Gets a partition past an event that kills the process, by the rule of `durable::crash_guard`.
//!
//! A node that takes a partition over marks it until it has caught up with the journal. If that node dies, the
//! next finds the mark, and stores a trace before each run of events. The skipped events stay in that trace, where
//! every later replay finds them.

use std::ops::RangeInclusive;

use angd_core::engine::Output;
use anyhow::Context;
use tracing::warn;

use super::frames::FrameRecords;
use super::part::PartitionEngine;
use crate::cluster::{Key, Nats};
use crate::durable::JournalRecord;
use crate::durable::crash_guard::{CrashGuard, describe};

const NOTE: &str = "trace";
/// The mark of a takeover. No event has this number, so it makes none a suspect.
const CATCHING_UP: RangeInclusive<u64> = 0..=0;

pub async fn read_trace(nats: &Nats, place: usize) -> anyhow::Result<CrashGuard> {
    let note = nats.get(Key::Note(place, NOTE)).await?;
    Ok(CrashGuard::read(&String::from_utf8_lossy(&note)))
}

pub async fn write_trace(nats: &Nats, place: usize, trace: String) -> anyhow::Result<()> {
    nats.put(Key::Note(place, NOTE), trace).await
}

impl PartitionEngine {
    /// Returns the trace to store before it catches up, unless the last owner's must stay.
    pub fn mark_takeover(&mut self) -> Option<String> {
        (!self.crash_guard.has_deaths()).then(|| self.crash_guard.applying(CATCHING_UP))
    }

    /// As `apply`, for a partition whose last owner died while catching up. Returns how many events it began to skip.
    ///
    /// A trace that cannot be stored only delays the search, unless it has a newly skipped event.
    pub async fn apply_traced(
        &mut self,
        frames: &[FrameRecords],
        output: &mut Output,
        mut store: impl AsyncFnMut(String) -> anyhow::Result<()>,
    ) -> anyhow::Result<u64> {
        let (place, mut skipped) = (self.place, 0);
        let new = frames.iter().filter(|steps| steps.frame > self.frame);
        let own = new
            .flat_map(|steps| &steps.records)
            .filter(|(reach, _)| reach >> place & 1 == 1);
        let records: Vec<&JournalRecord> = own.map(|(_, record)| record).collect();
        let is_suspect = |record: &JournalRecord| {
            record
                .event()
                .is_some_and(|event| self.crash_guard.is_suspect(event.number))
        };
        let runs = Vec::from_iter(records.chunk_by(|a, b| !is_suspect(a) && !is_suspect(b)));
        for run in runs {
            let mut events = run.iter().filter_map(|record| record.event());
            match events.next() {
                Some(event) if self.crash_guard.start_skipping(event) => {
                    let (number, what) = (event.number, describe(event));
                    let stored = store(self.crash_guard.survived()).await;
                    stored
                        .with_context(|| format!("cannot record that event {number} is skipped"))?;
                    warn!(
                        "partition {place} skips event {number}, because two nodes died at it: {what}"
                    );
                    skipped += 1;
                }
                Some(first) => {
                    let last = events.next_back().unwrap_or(first);
                    let _ = store(self.crash_guard.applying(first.number..=last.number)).await;
                }
                None => {}
            }
            run.iter()
                .try_for_each(|record| self.take(record, output))?;
            self.finish_run(output);
        }
        // Another partition may be the next to kill the process.
        if !records.is_empty() {
            let _ = store(self.crash_guard.survived()).await;
        }
        self.frame = frames.last().map_or(0, |steps| steps.frame).max(self.frame);
        Ok(skipped)
    }
}
