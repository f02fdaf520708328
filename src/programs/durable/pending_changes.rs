//! The changes to the store that are not done yet.
//!
//! A change is held back until the journal before it is synced. Otherwise a power cut could leave a
//! checkpoint with a message that the journal has no memory of, and its redelivery would be learned
//! a second time. A recovery hands over nothing until it has succeeded, so state that is refused
//! stays as it was.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::sync::{Arc, Weak};

use angd_core::config::Model;
use angd_core::engine::{Checkpoint, RemovedState, StateId};
use angd_core::stored::FORMAT;

use super::checkpoint;
use super::journal::{Journal, Ticket};
use crate::store::{
    Change, CheckpointGroup, CheckpointName, Generation, Status, Store, StoredCheckpoint,
};

/// The checkpoints of removed state are made while fewer changes than this are on their way to the store.
const MAX_AHEAD: usize = 64;

/// A change that has not been handed on yet.
enum NewChange {
    Made(Arc<Change>),
    /// With the number of generations that it is stored as.
    Removed(CheckpointName, RemovedState, usize),
}

/// A checkpoint that is newer than the store's.
#[derive(Clone, Copy)]
pub enum Unstored<'a> {
    Bytes(&'a [u8]),
    Removed(&'a RemovedState),
}

impl<'a> Unstored<'a> {
    pub fn bytes(self) -> Cow<'a, [u8]> {
        match self {
            Self::Bytes(bytes) => bytes.into(),
            Self::Removed(state) => checkpoint::encode(&state.checkpoint()).into(),
        }
    }
}

/// A change, with both ways of saving as one.
enum Effect<'a> {
    Save(&'a CheckpointName, Unstored<'a>),
    Other(&'a Change),
}

impl<'a> Effect<'a> {
    fn of(change: &'a Change) -> Self {
        match change {
            Change::Save(name, bytes) => Self::Save(name, Unstored::Bytes(bytes)),
            other => Self::Other(other),
        }
    }
}

#[derive(Default)]
pub struct PendingChanges {
    /// In order: those that the store has, those that wait for a sync, and new ones.
    submitted: VecDeque<Arc<Change>>,
    held: VecDeque<(Ticket, Arc<Change>)>,
    new: VecDeque<NewChange>,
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
        self.new.push_back(NewChange::Made(change.into()));
    }

    /// Has it stored in its turn, as this many `generations`.
    pub fn push_removed(&mut self, state: RemovedState, generations: usize) {
        self.new.push_back(NewChange::Removed(
            checkpoint::name(&state.id),
            state,
            generations,
        ));
    }

    /// Whether some changes can be handed on only after the store has done earlier ones.
    pub fn is_backed_up(&self) -> bool {
        !self.new.is_empty()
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
        while let Some(new) = self.new.pop_front_if(|new| {
            matches!(new, NewChange::Made(_)) || self.held.len() + self.submitted.len() < MAX_AHEAD
        }) {
            match new {
                NewChange::Made(change) => self.held.push_back((ticket, change)),
                NewChange::Removed(_, state, generations) => {
                    let change = Arc::new(checkpoint::save(&state.checkpoint()));
                    self.bytes += generations * bytes(&change);
                    self.held
                        .extend(std::iter::repeat_n((ticket, change), generations));
                }
            }
        }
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

    fn changes(&self) -> impl DoubleEndedIterator<Item = Effect<'_>> {
        let held = self.held.iter().map(|(_, change)| change);
        let new = self.new.iter().map(|new| match new {
            NewChange::Made(change) => Effect::of(change),
            NewChange::Removed(name, state, _) => Effect::Save(name, Unstored::Removed(state)),
        });
        self.submitted
            .iter()
            .chain(held)
            .map(|change| Effect::of(change))
            .chain(new)
    }

    /// An instance's latest sound checkpoint, here or in the store.
    pub fn read(&self, store: &dyn Store, id: &StateId) -> Result<Option<Checkpoint>, String> {
        let wanted = checkpoint::name(id);
        for change in self.changes().rev() {
            if let Effect::Save(name, unstored) = change
                && *name == wanted
            {
                return checkpoint::decode(FORMAT, &unstored.bytes()).map(Some);
            }
        }
        for generation in [Generation::Current, Generation::Previous] {
            let found = store
                .read(&wanted, generation)
                .map_err(|error| format!("{error:#}"))?;
            if let StoredCheckpoint::Sound { format, bytes } = found {
                return Ok(checkpoint::decode(format, &bytes).ok());
            }
        }
        Ok(None)
    }

    /// The keys of the instances that a model's latest own state lists as unloaded.
    pub fn unloaded_keys(&self, store: &dyn Store, model: &Model) -> Vec<String> {
        let own = self.read(store, &StateId::of_model(model)).ok().flatten();
        own.iter().flat_map(Checkpoint::unloaded_keys).collect()
    }

    /// The groups that there will be once all is done.
    pub fn groups(&self, store: &dyn Store) -> io::Result<Vec<CheckpointGroup>> {
        let mut groups = BTreeSet::from_iter(store.groups()?);
        for change in self.changes() {
            match change {
                Effect::Save(name, _) => groups.insert(name.group.clone()),
                Effect::Other(Change::Remove(group)) => groups.remove(group),
                Effect::Other(Change::Rename { from, to }) => {
                    groups.remove(from) | groups.insert(to.clone())
                }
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
    ) -> io::Result<BTreeMap<String, Option<Unstored<'_>>>> {
        let stored = store.items(group)?.into_iter();
        let mut items: BTreeMap<_, _> = stored.map(|item| (item, None)).collect();
        for change in self.changes() {
            match change {
                Effect::Save(name, unstored) if name.group == *group => {
                    items.insert(name.item.clone(), Some(unstored));
                }
                Effect::Other(Change::Forget(name)) if name.group == *group => {
                    items.remove(&name.item);
                }
                Effect::Other(Change::Remove(from) | Change::Rename { from, .. })
                    if from == group =>
                {
                    items.clear();
                }
                _ => {}
            }
        }
        Ok(items)
    }
}
