//! The changes to the store that are not done yet.
//!
//! A change is held back until the journal before it is synced. Otherwise a power cut could leave a
//! checkpoint with a message that the journal has no memory of, and its redelivery would be learned
//! a second time. A recovery hands over nothing until it has succeeded, so state that is refused
//! stays as it was.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::sync::{Arc, Weak};

use super::journal::{Journal, Ticket};
use crate::store::{Change, CheckpointGroup, Status, Store};

#[derive(Default)]
pub struct PendingChanges {
    /// In order: those that the store has, those that wait for a sync, and new ones.
    submitted: VecDeque<Arc<Change>>,
    held: VecDeque<(Ticket, Arc<Change>)>,
    new: Vec<Arc<Change>>,
    done: u64,
    bytes: usize,
    /// While one of these lives, the store is being copied, and is handed nothing.
    pub pins: Vec<Weak<()>>,
}

fn bytes(change: &Change) -> usize {
    /// A checkpoint takes at least a page, and its time.
    const PAGE: usize = 4096;
    match change {
        Change::Save(_, bytes) => bytes.len().max(PAGE),
        _ => 0,
    }
}

impl PendingChanges {
    pub fn push(&mut self, change: Change) {
        self.bytes += bytes(&change);
        self.new.push(change.into());
    }

    /// Of the checkpoints that wait.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.submitted.is_empty() && self.held.is_empty() && self.new.is_empty()
    }

    /// Whether the store is still at work on what it was handed before it was pinned.
    pub fn is_settling(&self) -> bool {
        !self.pins.is_empty() && !self.submitted.is_empty()
    }

    /// Lets go of what is done, and hands over what may be done now.
    pub fn advance(&mut self, store: &mut dyn Store, journal: &mut Journal, status: &Status) {
        let finished = self
            .submitted
            .drain(..(status.changes - self.done) as usize);
        self.bytes -= finished.map(|change| bytes(&change)).sum::<usize>();
        self.done = status.changes;
        let ticket = journal.ticket();
        (self.held).extend(self.new.drain(..).map(|change| (ticket, change)));
        if (self.held.back()).is_some_and(|(ticket, _)| *ticket > journal.last_asked()) {
            journal.sync(store);
        }
        self.pins.retain(|pin| pin.strong_count() > 0);
        while self.pins.is_empty()
            && let Some((_, change)) = self.held.pop_front_if(|held| held.0 <= status.syncs)
        {
            store.submit(change.clone());
            self.submitted.push_back(change);
        }
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        let held = self.held.iter().map(|(_, change)| change);
        let all = self.submitted.iter().chain(held).chain(&self.new);
        all.map(|change| &**change)
    }

    /// The groups that there will be once all is done.
    pub fn groups(&self, store: &dyn Store) -> io::Result<Vec<CheckpointGroup>> {
        let mut groups = BTreeSet::from_iter(store.groups()?);
        for change in self.changes() {
            match change {
                Change::Save(name, _) => groups.insert(name.group.clone()),
                Change::Remove(group) => groups.remove(group),
                Change::Rename { from, to } => groups.remove(from) | groups.insert(to.clone()),
                _ => continue,
            };
        }
        Ok(groups.into_iter().collect())
    }

    /// A group's items as they will be once all is done, each with its checkpoint if that is newer
    /// than the store's.
    pub fn items(
        &self,
        store: &dyn Store,
        group: &CheckpointGroup,
    ) -> io::Result<BTreeMap<String, Option<&[u8]>>> {
        let stored = store.items(group)?.into_iter();
        let mut items: BTreeMap<_, _> = stored.map(|item| (item, None)).collect();
        for change in self.changes() {
            match change {
                Change::Save(name, bytes) if name.group == *group => {
                    items.insert(name.item.clone(), Some(&bytes[..]));
                }
                Change::Forget(name) if name.group == *group => drop(items.remove(&name.item)),
                Change::Remove(from) | Change::Rename { from, .. } if from == group => {
                    items.clear();
                }
                _ => {}
            }
        }
        Ok(items)
    }
}
