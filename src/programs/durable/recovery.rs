//! Loads checkpoints, and replays the journal under the settings of its time.

use std::sync::Arc;

use angd_core::config::Settings;
use angd_core::engine::Output;
use angd_core::stored::FORMAT;
use anyhow::bail;
use tracing::warn;

use super::crash_guard::{CrashGuard, describe};
use super::journal::FRAME_BYTES;
use super::loader::ProgressCallback;
use super::record::{JournalEntry, JournalRecord, ReplayContext, read_admitted, read_fleet_update};
use super::state::EngineState;
use crate::store::{Segment, SegmentRecords, Store};

/// Events replayed at once: enough to spread over threads.
const RUN: usize = 1024;
/// An event that killed the daemon is in its last run, so the journal's last events are replayed
/// one at a time from the start. That finds it with one death less.
const LAST_EVENTS: usize = 2 * RUN;

/// The start was called off.
#[derive(Debug, thiserror::Error)]
#[error("stopped while replaying the journal")]
pub struct Interrupted;

pub struct Recovered {
    pub state: EngineState,
    /// The bytes of the last segment, if records can be added to it.
    pub open_segment: Option<u64>,
    /// The bytes of the segments that had events.
    pub journal_bytes: u64,
    pub events_skipped: u64,
}

/// `settings` stand in for any that cannot be read. It changes nothing in the store but the trace.
pub fn recover(
    store: &mut dyn Store,
    crash_guard: &mut CrashGuard,
    settings: Option<&Arc<Settings>>,
    threads: usize,
    progress: &ProgressCallback,
) -> anyhow::Result<Recovered> {
    let segments = store.segments()?;
    let retired = segments.iter().take_while(|s| s.retired).count();
    let mut replay = |segments: &[Segment], is_all: bool| {
        let replay = Replay {
            store,
            crash_guard,
            settings,
            done: Recovered {
                state: EngineState::new(threads, progress.clone()),
                open_segment: None,
                journal_bytes: 0,
                events_skipped: 0,
            },
            last_read: None,
        };
        replay.run(segments, is_all)
    };
    let recovered = replay(&segments[retired..], retired == 0).and_then(|mut recovered| {
        if recovered.state.findings.fell_back && retired > 0 {
            drop(recovered);
            recovered = replay(&segments, true)?;
        }
        Ok(recovered)
    });
    store.leave_trace(&crash_guard.survived());
    let mut recovered = recovered?;
    if segments.is_empty() && !store.groups()?.is_empty() {
        let loss = "the journal is missing; the readings since the last checkpoints are lost";
        recovered.state.findings.losses.push(loss.into());
    }
    recovered.state.replayed = None;
    Ok(recovered)
}

struct Replay<'a> {
    store: &'a mut dyn Store,
    crash_guard: &'a mut CrashGuard,
    settings: Option<&'a Arc<Settings>>,
    done: Recovered,
    /// The last event that the journal has told of.
    last_read: Option<u64>,
}

impl Replay<'_> {
    /// Gives up as soon as it needs a previous checkpoint, unless these are all the segments.
    fn run(mut self, segments: &[Segment], is_all: bool) -> anyhow::Result<Recovered> {
        let (mut updates, mut admitted) = (Vec::new(), Vec::new());
        for Segment { number, .. } in segments {
            let records = self
                .store
                .read_segment(*number)?
                .into_iter()
                .flat_map(|records| records.sound);
            for record in records {
                updates.extend(read_fleet_update(&record));
                admitted.extend(read_admitted(&record));
            }
            self.apply()?;
        }
        self.done.state.engine.recall(updates, admitted);
        for (index, Segment { number, .. }) in segments.iter().enumerate() {
            let flaw = match self.store.read_segment(*number)? {
                None => Some("is missing; its readings are lost"),
                Some(records) => {
                    let sound = self.segment(&records, index + 1 == segments.len(), is_all)?;
                    if self.done.state.findings.fell_back && !is_all {
                        return Ok(self.done);
                    }
                    if sound && records.torn > 0 {
                        let torn = records.torn;
                        warn!("cutting off the torn last {torn} bytes of journal segment {number}");
                    }
                    (!sound).then_some("is damaged; the readings that cannot be read are lost")
                }
            };
            if let Some(flaw) = flaw {
                self.done.open_segment = None;
                let loss = format!("journal segment {number} {flaw}");
                self.done.state.findings.losses.push(loss);
            }
        }
        self.apply()?;
        self.done.state.engine.recall(Vec::new(), Vec::new());
        Ok(self.done)
    }

    /// Returns whether all of it could be read.
    fn segment(
        &mut self,
        records: &SegmentRecords,
        is_last: bool,
        is_all: bool,
    ) -> anyhow::Result<bool> {
        let count = records.sound.len();
        let alone_from = count.saturating_sub(if is_last { LAST_EVENTS } else { 0 });
        let (mut sound, mut opened, mut eventful) = (!records.damaged, false, false);
        for (index, record) in records.sound.iter().enumerate() {
            match JournalRecord::read(record) {
                Some(JournalRecord::Context(context)) => {
                    self.context(context)?;
                    opened = true;
                }
                Some(JournalRecord::Event(entry)) => {
                    self.event(entry, index >= alone_from)?;
                    eventful = true;
                }
                Some(
                    JournalRecord::FleetUpdate(_)
                    | JournalRecord::Admitted(_)
                    | JournalRecord::SeqCheck(_),
                ) => {}
                None => sound = false,
            }
            if self.done.state.findings.fell_back && !is_all {
                break;
            }
        }
        let lengths = records.sound.iter().map(|record| record.len() as u64);
        let bytes = lengths.sum::<u64>() + FRAME_BYTES * count as u64;
        self.done.journal_bytes += if eventful { bytes } else { 0 };
        self.done.state.findings.outdated |= records.format != FORMAT;
        self.done.open_segment = (opened && records.format == FORMAT).then_some(bytes);
        Ok(sound)
    }

    fn context(&mut self, mut context: ReplayContext) -> anyhow::Result<()> {
        self.apply()?;
        let state = &mut self.done.state;
        let first = state.replayed.as_ref().map(|events| *events.start());
        let first = first.unwrap_or(context.last_event.saturating_add(1));
        state.replayed = Some(first..=context.last_event);
        if context.settings != state.context.settings {
            match Settings::from_toml(&context.settings) {
                Ok(settings) => state.switch(self.store, settings.into())?,
                Err(error) => warn!("cannot use the settings in the journal: {error:#}"),
            }
        }
        let last_read = self.last_read.replace(context.last_event);
        if last_read.is_some_and(|last| last < context.last_event) {
            // A power cut can spare a new segment and take the end of the one before. Those
            // messages were not acknowledged, and must not be taken for known when they come again.
            context.deliveries = std::mem::take(&mut state.context.deliveries);
        }
        context.last_event = context.last_event.max(state.context.last_event);
        context
            .connected
            .inspect(|time| state.engine.listen_since(*time));
        state.context = context;
        Ok(())
    }

    fn event(&mut self, entry: JournalEntry, alone: bool) -> anyhow::Result<()> {
        let state = &mut self.done.state;
        let unset = state.engine.settings().models.is_empty();
        if let Some(settings) = self.settings.filter(|_| unset) {
            state.switch(self.store, settings.clone())?;
        }
        self.last_read = Some(entry.event.number);
        self.crash_guard.start_skipping(&entry.event);
        if self.crash_guard.is_skipped(&entry.event) {
            state.context.remember(&entry);
            let (number, what) = (entry.event.number, describe(&entry.event));
            let loss = format!("event {number} is skipped, because two starts died at it: {what}");
            state.findings.losses.push(loss);
            self.done.events_skipped += 1;
            return self.apply();
        }
        let alone = alone || self.crash_guard.is_suspect(entry.event.number);
        if alone && !state.run.events.is_empty() {
            self.apply()?;
        }
        self.done.state.admit(entry);
        if alone || self.done.state.run.events.len() >= RUN {
            self.apply()?;
        }
        Ok(())
    }

    /// The predictions were published when they were new, and the notices logged.
    fn apply(&mut self) -> anyhow::Result<()> {
        let state = &mut self.done.state;
        if let Some((first, last)) = state.run.events.first().zip(state.run.events.last()) {
            let trace = self.crash_guard.applying(first.number..=last.number);
            self.store.leave_trace(&trace);
            state.apply(self.store, &|| false, &mut Output::default());
        }
        if !(state.progress)() {
            bail!(Interrupted);
        }
        Ok(())
    }
}
