//! The store of a lone daemon: a folder on its disk. docs/internals/format.md lists the files.

mod background;
mod checkpoints;
mod copy;
mod folder;
mod segments;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use super::format;
use super::interface::{
    Change, CheckpointGroup, CheckpointName, Generation, Segment, SegmentRecords, Status, Store,
    StoredCheckpoint,
};
use background::{Background, Files};
use checkpoints::Checkpoints;
use folder::{Folder, absent_is_fine};
use segments::{Segments, Tail};

const TRACE_NOTE: &str = "replay";

pub struct Disk {
    tail: Tail,
    /// The segments before the tail that no sync has been asked for.
    finished: Vec<(u64, Arc<File>)>,
    trace: Option<File>,
    background: Background,
    files: Arc<Files>,
}

impl Disk {
    /// Creates the folder if need be, and locks it. `synced` is called after each sync.
    pub fn open(root: &Path, synced: impl Fn() + Send + 'static) -> anyhow::Result<Self> {
        let open = || {
            let folder = Arc::new(Folder::open(root)?);
            let files = Arc::new(Files {
                segments: Segments::open(folder.clone())?,
                checkpoints: Checkpoints::open(folder.clone())?,
                folder,
            });
            let last = files.segments.expected()?.pop();
            anyhow::Ok(Self {
                tail: Tail::new(last.map_or(0, |last| last.number), Vec::new()),
                finished: Vec::new(),
                trace: None,
                background: Background::start(&files, Box::new(synced))?,
                files,
            })
        };
        open().with_context(|| format!("cannot use the state folder {}", root.display()))
    }

    /// Whether angd has ever used the folder at `root`.
    pub fn exists(root: &Path) -> bool {
        Folder::exists(root)
    }
}

impl Store for Disk {
    fn place(&self) -> String {
        self.files.folder.root().display().to_string()
    }

    fn segments(&self) -> io::Result<Vec<Segment>> {
        self.files.segments.expected()
    }

    fn read_segment(&mut self, number: u64) -> anyhow::Result<Option<SegmentRecords>> {
        for retired in [false, true] {
            let path = self.files.segments.path(Segment { number, retired });
            let named = || path.display().to_string();
            if let Some(file) = absent_is_fine(fs::read(&path)).with_context(named)? {
                let (records, end) = format::read_segment(&file.into()).with_context(named)?;
                if number == self.tail.number {
                    self.tail.written = end as u64;
                }
                return Ok(Some(records));
            }
        }
        Ok(None)
    }

    fn begin_segment(&mut self) -> u64 {
        let next = Tail::new(self.tail.number + 1, format::segment_header());
        let Tail { number, file, .. } = std::mem::replace(&mut self.tail, next);
        self.finished.extend(file.map(|file| (number, file)));
        self.tail.number
    }

    fn append(&mut self, record: &[u8]) {
        format::frame(record, &mut self.tail.pending);
    }

    fn commit(&mut self) -> io::Result<()> {
        self.tail.write(&self.files.segments)
    }

    fn sync(&mut self) {
        let tail = self.tail.file.clone().map(|file| (self.tail.number, file));
        self.background.sync(self.finished.drain(..).chain(tail));
    }

    fn groups(&self) -> io::Result<Vec<CheckpointGroup>> {
        self.files.checkpoints.groups()
    }

    fn items(&self, group: &CheckpointGroup) -> io::Result<Vec<String>> {
        self.files.checkpoints.items(group)
    }

    fn read(
        &self,
        name: &CheckpointName,
        generation: Generation,
    ) -> anyhow::Result<StoredCheckpoint> {
        self.files.checkpoints.read(name, generation)
    }

    fn submit(&mut self, change: Arc<Change>) {
        self.background.submit(change);
    }

    fn status(&self) -> Status {
        self.background.status()
    }

    fn wait(&self, longest: Duration) {
        self.background.wait(longest);
    }

    fn note(&self, name: &str) -> io::Result<Option<String>> {
        self.files.folder.note(name)
    }

    fn write_note(&mut self, name: &str, text: &str) -> io::Result<()> {
        self.files.folder.write_note(name, text)
    }

    fn trace(&self) -> String {
        let text = self.note(TRACE_NOTE).ok().flatten().unwrap_or_default();
        text.lines().next().unwrap_or_default().into()
    }

    fn leave_trace(&mut self, line: &str) {
        let folder = &self.files.folder;
        if line.is_empty() {
            self.trace = None;
            let _ = folder.remove_note(TRACE_NOTE);
            return;
        }
        if self.trace.is_none() {
            self.trace = folder.create(&folder.root().join(TRACE_NOTE), 0).ok();
        }
        // What a longer line left behind this one's end is never read.
        if let Some(file) = &self.trace {
            let _ = file.write_all_at(format!("{line}\n").as_bytes(), 0);
        }
    }
}
