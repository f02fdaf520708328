//! A store in memory, whose background work is done when it is told to, and whose power can be cut.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use angd_core::stored::FORMAT;
use bytes::Bytes;

use super::interface::{
    Change, CheckpointGroup, CheckpointName, Generation, Segment, SegmentRecords, Status, Store,
    StoredCheckpoint,
};

/// Its clones share what it holds.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    segments: BTreeMap<u64, Written>,
    checkpoints: BTreeMap<(CheckpointName, Generation), Bytes>,
    notes: BTreeMap<String, String>,
    trace: String,
    process: Process,
}

#[derive(Default)]
struct Written {
    records: Vec<Bytes>,
    /// How many of them a power cut leaves.
    synced: usize,
    retired: bool,
}

/// What a kill loses.
#[derive(Default)]
struct Process {
    appended: Vec<Bytes>,
    /// For each sync that is under way, the last segment and its length when it was asked for.
    syncs: VecDeque<(u64, usize)>,
    changes: VecDeque<Arc<Change>>,
    status: Status,
}

impl Memory {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Finishes the oldest sync. Returns whether there was one.
    pub fn finish_sync(&self) -> bool {
        let mut contents = self.contents();
        let Some((last, length)) = contents.process.syncs.pop_front() else {
            return false;
        };
        for (&number, segment) in contents.segments.range_mut(..=last) {
            let all = segment.records.len();
            segment.synced = if number == last { length } else { all };
        }
        contents.process.status.syncs += 1;
        true
    }

    /// Makes the oldest change. Returns whether there was one.
    pub fn finish_change(&self) -> bool {
        let mut contents = self.contents();
        let Some(change) = contents.process.changes.pop_front() else {
            return false;
        };
        contents.make(&change);
        contents.process.status.changes += 1;
        true
    }

    /// Drops all that was not committed, and the work in the background.
    pub fn kill(&self) {
        self.contents().process = Process::default();
    }

    /// As `kill`, and drops all that was not synced.
    pub fn cut_power(&self) {
        self.kill();
        let mut contents = self.contents();
        contents.trace.clear();
        contents.segments.retain(|_, segment| {
            segment.records.truncate(segment.synced);
            segment.synced > 0
        });
    }
}

impl Contents {
    fn make(&mut self, change: &Change) {
        let (checkpoints, segments) = (&mut self.checkpoints, &mut self.segments);
        match change {
            Change::Save(name, bytes) => {
                let current = (name.clone(), Generation::Current);
                if let Some(old) = checkpoints.insert(current, bytes.clone().into()) {
                    checkpoints.insert((name.clone(), Generation::Previous), old);
                }
            }
            Change::Forget(name) => checkpoints.retain(|(held, _), _| held != name),
            Change::SetAside(name, which) => drop(checkpoints.remove(&(name.clone(), *which))),
            Change::Remove(group) => checkpoints.retain(|(held, _), _| held.group != *group),
            Change::Rename { from, to } => {
                let moved = checkpoints.extract_if(.., |(held, _), _| held.group == *from);
                for ((mut name, generation), bytes) in moved.collect::<Vec<_>>() {
                    name.group = to.clone();
                    checkpoints.insert((name, generation), bytes);
                }
            }
            Change::Retire { before } => {
                segments.retain(|_, segment| !segment.retired);
                let covered = segments.range_mut(..before);
                covered.for_each(|(_, segment)| segment.retired = true);
            }
            Change::Recall => (segments.values_mut()).for_each(|segment| segment.retired = false),
            Change::Note(name, text) => drop(self.notes.insert((*name).into(), text.clone())),
        }
    }
}

impl Store for Memory {
    fn place(&self) -> String {
        "memory".into()
    }

    fn segments(&self) -> io::Result<Vec<Segment>> {
        let segment = |(&number, written): (&u64, &Written)| Segment {
            number,
            retired: written.retired,
        };
        Ok(self.contents().segments.iter().map(segment).collect())
    }

    fn read_segment(&mut self, number: u64) -> anyhow::Result<Option<SegmentRecords>> {
        let records = |written: &Written| SegmentRecords {
            sound: written.records.clone(),
            format: FORMAT,
            ..SegmentRecords::default()
        };
        Ok(self.contents().segments.get(&number).map(records))
    }

    fn begin_segment(&mut self) -> u64 {
        let segments = &mut self.contents().segments;
        let number = segments.keys().next_back().map_or(1, |last| last + 1);
        segments.insert(number, Written::default());
        number
    }

    fn append(&mut self, record: &[u8]) {
        let record = Bytes::copy_from_slice(record);
        self.contents().process.appended.push(record);
    }

    fn commit(&mut self) -> io::Result<()> {
        let contents = &mut *self.contents();
        let mut last = (contents.segments.last_entry()).ok_or(io::ErrorKind::NotFound)?;
        (last.get_mut().records).append(&mut contents.process.appended);
        Ok(())
    }

    fn sync(&mut self) {
        let mut contents = self.contents();
        let last = contents.segments.last_key_value();
        let reach = last.map_or((0, 0), |(&number, last)| (number, last.records.len()));
        contents.process.syncs.push_back(reach);
    }

    fn groups(&self) -> io::Result<Vec<CheckpointGroup>> {
        let contents = self.contents();
        let groups = contents.checkpoints.keys().map(|(name, _)| &name.group);
        Ok(Vec::from_iter(groups.cloned().collect::<BTreeSet<_>>()))
    }

    fn items(&self, group: &CheckpointGroup) -> io::Result<Vec<String>> {
        let contents = self.contents();
        let names = contents.checkpoints.keys().map(|(name, _)| name);
        let mut items: Vec<_> = (names.filter(|name| name.group == *group))
            .map(|name| name.item.clone())
            .collect();
        items.dedup();
        Ok(items)
    }

    fn read(
        &self,
        name: &CheckpointName,
        generation: Generation,
    ) -> anyhow::Result<StoredCheckpoint> {
        let contents = self.contents();
        let held = contents.checkpoints.get(&(name.clone(), generation));
        let sound = |bytes| StoredCheckpoint::Sound {
            format: FORMAT,
            bytes,
        };
        Ok(held.cloned().map_or(StoredCheckpoint::Absent, sound))
    }

    fn submit(&mut self, change: Arc<Change>) {
        self.contents().process.changes.push_back(change);
    }

    fn status(&self) -> Status {
        self.contents().process.status.clone()
    }

    fn wait(&self, _longest: Duration) {
        while self.finish_sync() || self.finish_change() {}
    }

    fn note(&self, name: &str) -> io::Result<Option<String>> {
        Ok(self.contents().notes.get(name).cloned())
    }

    fn write_note(&mut self, name: &str, text: &str) -> io::Result<()> {
        self.contents().notes.insert(name.into(), text.into());
        Ok(())
    }

    fn trace(&self) -> String {
        self.contents().trace.clone()
    }

    fn leave_trace(&mut self, line: &str) {
        self.contents().trace = line.into();
    }
}
