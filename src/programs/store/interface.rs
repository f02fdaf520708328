//! What a store must do, whether it is a folder, memory or a cluster.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

/// The checkpoints that belong together. The parts of this and of a [`CheckpointName`] are not empty, and
/// have only lower-case ASCII letters, digits and `-_%~`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CheckpointGroup {
    pub model: String,
    pub meaning: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CheckpointName {
    pub group: CheckpointGroup,
    pub item: String,
}

/// A store keeps the last two checkpoints of each name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Current,
    Previous,
}

/// What became of a checkpoint.
#[derive(Clone, Debug, PartialEq)]
pub enum StoredCheckpoint {
    Sound {
        format: u32,
        bytes: Bytes,
    },
    Absent,
    /// It is absent because a kill came while it was being replaced, which is no loss.
    Unfinished,
    /// With what is wrong.
    Damaged(String),
}

/// A stretch of the journal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment {
    pub number: u64,
    /// Only the previous checkpoints need it.
    pub retired: bool,
}

/// What a segment holds.
#[derive(Debug, Default)]
pub struct SegmentRecords {
    pub sound: Vec<Bytes>,
    pub format: u32,
    /// The bytes at its end that a write left when it was cut short.
    pub torn: usize,
    /// Whether more is wrong than a write that was cut short can explain.
    pub damaged: bool,
}

/// Work that a store does in the background. A kill may come in the middle of any.
#[derive(Debug)]
pub enum Change {
    /// The current checkpoint becomes the previous one.
    Save(CheckpointName, Vec<u8>),
    /// Deletes both generations.
    Forget(CheckpointName),
    /// Moves a damaged checkpoint to where only a person looks.
    SetAside(CheckpointName, Generation),
    Remove(CheckpointGroup),
    /// All at once or not at all. `to` holds nothing.
    Rename {
        from: CheckpointGroup,
        to: CheckpointGroup,
    },
    /// Deletes the retired segments, and retires those before this one.
    Retire {
        before: u64,
    },
    /// Makes every segment one that is not retired.
    Recall,
    Note(&'static str, String),
}

/// How far the work in the background has come since the store was opened.
#[derive(Clone, Debug, Default)]
pub struct Status {
    /// How many of the calls to `sync` are over, and how many attempts failed. The records of a
    /// failed one may be lost even if a later one succeeds.
    pub syncs: u64,
    pub failed_syncs: u64,
    /// How many changes are done.
    pub changes: u64,
    /// Why the last sync or change failed.
    pub problem: Option<String>,
}

/// One writer's hold on its state. Dropping it is like a kill.
///
/// Its lists have all that it *should* hold, so that what has gone missing shows when it is read.
/// They and its reads need not reflect a change until that is done. Bytes of a newer format give
/// the error [`Newer`](super::Newer).
pub trait Store: Send {
    /// Where the store is, in words for a message.
    fn place(&self) -> String;

    /// Oldest first.
    fn segments(&self) -> io::Result<Vec<Segment>>;
    /// `None` if the segment is gone.
    fn read_segment(&mut self, number: u64) -> anyhow::Result<Option<SegmentRecords>>;
    /// Starts a segment, and returns its number. All before it must be committed.
    fn begin_segment(&mut self) -> u64;
    /// Adds to the last segment, which has been begun, or else read and found sound.
    fn append(&mut self, record: &[u8]);
    /// Makes what was appended outlive this process. After an error it waits for the next call.
    fn commit(&mut self) -> io::Result<()>;
    /// Starts to make what was committed, also by an earlier process, outlive a power cut.
    fn sync(&mut self);

    fn groups(&self) -> io::Result<Vec<CheckpointGroup>>;
    /// The names of a group's checkpoints, in order.
    fn items(&self, group: &CheckpointGroup) -> io::Result<Vec<String>>;
    fn read(
        &self,
        name: &CheckpointName,
        generation: Generation,
    ) -> anyhow::Result<StoredCheckpoint>;

    /// Changes are done in order, and one that fails is tried until it succeeds.
    fn submit(&mut self, change: Arc<Change>);
    fn status(&self) -> Status;
    /// Waits until every sync and change is over, or `longest` has passed.
    fn wait(&self, longest: Duration);

    fn note(&self, name: &str) -> io::Result<Option<String>>;
    /// As [`Change::Note`], but it is done when this returns.
    fn write_note(&mut self, name: &str, text: &str) -> io::Result<()>;

    /// What the last call to `leave_trace` left, in this process or an earlier one.
    fn trace(&self) -> String;
    /// Keeps a line that outlives this process, though perhaps not a power cut. It is cheap enough
    /// to call for each event, and does nothing if it cannot write.
    fn leave_trace(&mut self, line: &str);
}
