//! The journal's files, and the note of which there should be.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::folder::{self, Folder, absent_is_fine, locked};
use crate::store::interface::Segment;

/// A segment that a start replays.
const LIVE: &str = "log";
/// A segment that only a previous checkpoint needs.
const RETIRED: &str = "old";
/// The first and the last segment that a start needs. It lies outside the journal's folder, so that
/// it outlives that.
pub const EXTENT_NOTE: &str = "segments";
/// A range of numbers that is wider than this comes from a stray file or a damaged note.
const MOST_MISSING: u64 = 10_000;

pub struct Segments {
    folder: Arc<Folder>,
    extent: Mutex<Option<(u64, u64)>>,
}

impl Segments {
    pub fn open(folder: Arc<Folder>) -> io::Result<Self> {
        let extent = folder.note(EXTENT_NOTE)?.and_then(|text| {
            let (first, last) = text.trim().split_once(' ')?;
            first.parse().ok().zip(last.parse().ok())
        });
        let extent = Mutex::new(extent);
        Ok(Self { folder, extent })
    }

    fn home(&self) -> PathBuf {
        self.folder.root().join("journal")
    }

    pub fn path(&self, Segment { number, retired }: Segment) -> PathBuf {
        let ending = if retired { RETIRED } else { LIVE };
        self.home().join(format!("{number:012}.{ending}"))
    }

    fn live(&self, number: u64) -> PathBuf {
        let retired = false;
        self.path(Segment { number, retired })
    }

    /// Whether each segment that has a file is retired, by its number.
    fn present(&self) -> io::Result<BTreeMap<u64, bool>> {
        let segment = |name: String| {
            let (number, ending) = name.split_once('.')?;
            let number = number.parse().ok().filter(|&number| number < u64::MAX)?;
            matches!(ending, LIVE | RETIRED).then_some((number, ending == RETIRED))
        };
        let names = folder::list(&self.home())?;
        Ok(names.into_iter().filter_map(segment).collect())
    }

    /// The segments that are there, and those that a start needs but are missing.
    pub fn expected(&self) -> io::Result<Vec<Segment>> {
        let mut segments = self.present()?;
        let live = segments.iter().filter(|(_, retired)| !**retired);
        let mut ends: Vec<u64> = live.map(|(&number, _)| number).collect();
        ends.extend(locked(&self.extent).iter().flat_map(|&(a, b)| [a, b]));
        if let Some((&first, &last)) = ends.iter().min().zip(ends.iter().max()) {
            for number in first.max(last.saturating_sub(MOST_MISSING))..=last {
                segments.entry(number).or_insert(false);
            }
        }
        let segment = |(number, retired)| Segment { number, retired };
        Ok(segments.into_iter().map(segment).collect())
    }

    /// Makes these segments outlive a power cut, whoever wrote them, and notes the last.
    pub fn sync_new(&self, first: u64, last: u64) -> io::Result<()> {
        for (&number, _) in self.present()?.range(first..last) {
            folder::sync(&self.live(number))?;
        }
        folder::sync(&self.home())?;
        let mut extent = locked(&self.extent);
        let first = extent.map_or(last, |(first, _)| first);
        // Without room for the note, the records are safe all the same.
        let _ = self.note_extent(&mut extent, (first, last));
        Ok(())
    }

    fn note_extent(&self, noted: &mut Option<(u64, u64)>, new: (u64, u64)) -> io::Result<()> {
        if *noted != Some(new) {
            let text = format!("{} {}\n", new.0, new.1);
            self.folder.write_note(EXTENT_NOTE, &text)?;
            *noted = Some(new);
        }
        Ok(())
    }

    /// Deletes the retired segments, and retires those that checkpoints now cover.
    pub fn retire(&self, before: u64) -> io::Result<()> {
        let present = self.present()?;
        for (&number, &retired) in present.iter().filter(|(_, retired)| **retired) {
            fs::remove_file(self.path(Segment { number, retired }))?;
        }
        let mut extent = locked(&self.extent);
        let last = extent.map_or(before, |(_, last)| last.max(before));
        self.note_extent(&mut extent, (before, last))?;
        drop(extent);
        for (&number, _) in present.range(..before).filter(|(_, retired)| !**retired) {
            let path = self.live(number);
            fs::rename(&path, path.with_extension(RETIRED))?;
        }
        folder::sync(&self.home())
    }

    /// Makes every segment one that a start replays.
    pub fn recall(&self) -> io::Result<()> {
        for (number, retired) in self.present()?.into_iter().rev() {
            let path = self.path(Segment { number, retired });
            absent_is_fine(fs::rename(path, self.live(number)))?;
        }
        folder::sync(&self.home())
    }
}

/// The end of the journal, where records are added.
#[derive(Default)]
pub struct Tail {
    pub number: u64,
    /// How much of the segment is written. Whatever the file holds beyond it is cut off.
    pub written: u64,
    /// Bytes that are not yet written.
    pub pending: Vec<u8>,
    /// Opened anew after a failure, in case the disk was mounted again.
    pub file: Option<Arc<File>>,
    /// The file's length, with the zeros behind its records.
    length: u64,
}

impl Tail {
    pub fn new(number: u64, pending: Vec<u8>) -> Self {
        Self {
            number,
            pending,
            ..Self::default()
        }
    }

    /// Writes all that is pending with one call.
    pub fn write(&mut self, segments: &Segments) -> io::Result<()> {
        /// More than a run needs; what a failing disk piled up is given back.
        const KEPT_CAPACITY: usize = 1 << 20;
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                segments.folder.raise_format()?;
                self.length = self.written;
                let path = segments.live(self.number);
                segments.folder.create(&path, self.written)?.into()
            }
        };
        file.write_all_at(&self.pending, self.written)?;
        self.written += self.pending.len() as u64;
        self.pending.clear();
        self.pending.shrink_to(KEPT_CAPACITY);
        if self.written > self.length {
            self.make_room(&file);
        }
        self.file = Some(file);
        Ok(())
    }

    /// Fills the file with zeros some way ahead. A sync then has only the page with the new records
    /// to write, and not the file's new length too, which halves the wear from a slow stream.
    fn make_room(&mut self, file: &File) {
        const PAGE: u64 = 4096;
        const ROOM: u64 = 8 * PAGE;
        self.length = self.written;
        // Page by page, or the system may hold them as one and write them all for each change.
        while !self.length.is_multiple_of(ROOM) {
            let zeros = &[0; PAGE as usize][(self.length % PAGE) as usize..];
            if file.write_all_at(zeros, self.length).is_err() {
                return;
            }
            self.length += zeros.len() as u64;
        }
    }
}
