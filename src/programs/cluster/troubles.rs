//! What keeps failing on this node, and what it has found lost. Its tasks note it, and its health shows it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// A failure that passes sooner than this is a change of leader, or a race with another node.
const GRACE: Duration = Duration::from_secs(2);
/// Writes that were under way may still succeed for this long after a server has said that it is full.
const SETTLING: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeTask {
    Append,
    Follow,
    OpenIntake,
    Load,
    Snapshot,
}

#[derive(Default)]
pub struct Troubles {
    /// Since when each has failed, and its latest error.
    failing: BTreeMap<NodeTask, (Instant, String)>,
    /// When a server last refused a write for lack of room, unless writes have succeeded since. A full server
    /// refuses one write and then leads no stream, which from there on looks like a lost majority.
    pub(super) server_full: Option<Instant>,
    /// From the first to the last entry of the journal that a reader had to go without.
    pub lost: Option<RangeInclusive<u64>>,
}

impl Troubles {
    /// `None` for a success.
    pub fn note(&mut self, task: NodeTask, error: Option<&anyhow::Error>) {
        let before = self.failing.remove(&task);
        if let Some(error) = error {
            let since = before.map_or_else(Instant::now, |(since, _)| since);
            self.failing.insert(task, (since, format!("{error:#}")));
        }
    }

    /// The latest error of a task that has kept failing.
    pub fn of(&self, task: NodeTask) -> Option<String> {
        let (since, error) = self.failing.get(&task)?;
        (since.elapsed() >= GRACE).then(|| error.clone())
    }

    pub(super) fn stored(&mut self) {
        self.server_full.take_if(|at| at.elapsed() > SETTLING);
    }

    pub(super) fn lose(&mut self, entries: RangeInclusive<u64>) {
        let known = self.lost.take().unwrap_or(entries.clone());
        self.lost = Some(*known.start().min(entries.start())..=*known.end().max(entries.end()));
    }
}
