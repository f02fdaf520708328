//! Loads a model's checkpoints into the engine, and finds out which are damaged or gone.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use angd_core::config::Model;
use angd_core::engine::{Checkpoint, Engine, StateId};
use angd_core::migrate;
use angd_core::stored::FORMAT;
use anyhow::Context;
use tracing::{info, warn};

use super::checkpoint::{self, OWN_ITEM, group_of, spell};
use super::pending_changes::{PendingChanges, Unstored};
use crate::store::{Change, CheckpointGroup, CheckpointName, Generation, Store, StoredCheckpoint};

/// Called often during long work. A start is called off when it returns `false`.
pub type ProgressCallback = Arc<dyn Fn() -> bool + Send + Sync>;

/// What loading has found so far. It is logged only once all has gone well.
#[derive(Default)]
pub struct Findings {
    /// The groups that had state.
    pub loaded: HashSet<CheckpointGroup>,
    /// The highest event that a checkpoint includes, and their size.
    pub last_event: u64,
    pub bytes: u64,
    /// A current checkpoint could not be used, so the retired segments are needed.
    pub fell_back: bool,
    /// Something was in an earlier format.
    pub outdated: bool,
    /// The groups with checkpoints of format 1 that wait for the settings of their time.
    pub deferred: BTreeSet<CheckpointGroup>,
    /// A sentence on each thing that was damaged or gone, and on each that is only worth knowing.
    pub losses: Vec<String>,
    pub news: Vec<String>,
}

impl Findings {
    /// Takes what was found, once no other settings are to come.
    pub fn close(&mut self) -> Self {
        for CheckpointGroup { model, meaning } in std::mem::take(&mut self.deferred) {
            self.losses.push(format!(
                "{model}/{meaning} has checkpoints of format 1 that cannot be read, because the \
                 settings of their time are unknown"
            ));
        }
        std::mem::take(self)
    }

    /// Whether the store is not as it should be until all is written anew.
    pub fn wants_round(&self) -> bool {
        self.fell_back || self.outdated || !self.losses.is_empty()
    }

    pub fn log(&self, place: &str) {
        if self.outdated {
            info!("bringing the state in {place} to format {FORMAT}, which no older angd reads");
        }
        self.news.iter().for_each(|news| info!("{news}"));
        (self.losses.iter()).for_each(|loss| warn!("in {place}, {loss}"));
    }
}

pub struct Loader<'a> {
    pub engine: &'a mut Engine,
    pub store: &'a dyn Store,
    pub findings: &'a mut Findings,
    pub progress: &'a ProgressCallback,
    /// The first event of the journal, while it is replayed.
    pub first_event: Option<u64>,
    /// What the store needs after this load, in order.
    pub repairs: Vec<Change>,
}

/// One checkpoint of a model.
struct WantedCheckpoint<'a> {
    model: &'a Model,
    /// Where it is read from, and its name by the time that the repairs are made.
    source: CheckpointName,
    name: CheckpointName,
}

/// Decodes a checkpoint of `model`. Format 1 does not hold the settings that it needs, but only
/// their hash: `None` if those are not the model's.
pub fn decode(model: &Model, format: u32, bytes: &[u8]) -> Result<Option<Checkpoint>, String> {
    let mut state = checkpoint::decode(format, bytes)?;
    if format == 1 {
        if state.id.meaning != migrate::meaning(model) {
            return Ok(None);
        }
        state.id.meaning = model.meaning;
    }
    Ok(Some(state))
}

fn item_names(keys: impl Iterator<Item = impl AsRef<str>>) -> HashSet<String> {
    keys.map(|key| checkpoint::item(Some(key.as_ref())))
        .collect()
}

impl Loader<'_> {
    /// `home` is the group that has the model's checkpoints now.
    pub fn load(
        &mut self,
        model: &Model,
        home: &CheckpointGroup,
        pending: &PendingChanges,
    ) -> anyhow::Result<()> {
        let items = pending.items(self.store, home);
        let mut items = items.with_context(|| format!("model \"{}\"", model.name))?;
        if !items.is_empty() {
            self.findings.loaded.insert(group_of(model));
        }
        let wanted = |item: &str| {
            let [source, name] = [home.clone(), group_of(model)].map(|group| CheckpointName {
                group,
                item: item.to_owned(),
            });
            WantedCheckpoint {
                model,
                source,
                name,
            }
        };
        // The model's own state says which instances are unloaded, but its generation depends on how the others fare.
        let own = items
            .remove(OWN_ITEM)
            .map(|unstored| (wanted(OWN_ITEM), unstored));
        let unloaded = item_names(pending.unloaded_keys(self.store, model).iter());
        let mut instance_behind = false;
        for (item, unstored) in items.extract_if(.., |item, _| !unloaded.contains(item)) {
            instance_behind |= !self.load_item(&wanted(&item), unstored)?;
        }
        match own {
            // The replay brings such an instance up, with the model's state as it was then.
            Some((own, None)) if instance_behind && self.is_in_journal(&own.source) => {
                let previous = self.load_generation(&own, Generation::Previous)?;
                self.go_back(own.name, previous);
            }
            Some((own, unstored)) => _ = self.load_item(&own, unstored)?,
            None => {}
        }
        let unloaded = item_names(self.engine.unloaded_keys(&StateId::of_model(model)));
        for (item, unstored) in items.extract_if(.., |item, _| !unloaded.contains(item)) {
            self.load_item(&wanted(&item), unstored)?;
        }
        Ok(())
    }

    pub fn hand_over(&mut self, pending: &mut PendingChanges) {
        (self.repairs.drain(..)).for_each(|repair| pending.push(repair));
    }

    /// Returns whether the current generation could be used.
    fn load_item(
        &mut self,
        wanted: &WantedCheckpoint,
        unstored: Option<Unstored>,
    ) -> anyhow::Result<bool> {
        (self.progress)();
        if let Some(unstored) = unstored {
            self.restore(wanted, FORMAT, &unstored.bytes())
                .map_err(anyhow::Error::msg)?;
            return Ok(true);
        }
        let fault = match self.load_generation(wanted, Generation::Current)? {
            StoredCheckpoint::Sound { .. } => return Ok(true),
            StoredCheckpoint::Unfinished => None,
            StoredCheckpoint::Absent => Some("is missing".into()),
            StoredCheckpoint::Damaged(fault) => {
                Some(format!("is damaged ({fault}), and is set aside"))
            }
        };
        if !std::mem::replace(&mut self.findings.fell_back, true) {
            self.repairs.insert(0, Change::Recall);
        }
        let name = wanted.name.clone();
        let previous = self.load_generation(wanted, Generation::Previous)?;

        let remedy = match self.go_back(name, previous) {
            true => "the previous one is used with the journal",
            false => "there is no previous one, so all that is not in the journal is lost",
        };
        let loss = |fault| format!("the checkpoint {} {fault}; {remedy}", spell(&wanted.source));
        self.findings.losses.extend(fault.map(loss));
        Ok(false)
    }

    /// Makes the previous generation the current one, and returns whether there is one. No later event
    /// may change it, and then no round would write it.
    fn go_back(&mut self, name: CheckpointName, previous: StoredCheckpoint) -> bool {
        let StoredCheckpoint::Sound { format, bytes } = previous else {
            self.repairs.push(Change::Forget(name));
            return false;
        };
        self.repairs
            .extend((format == FORMAT).then(|| Change::Save(name, bytes.into())));
        true
    }

    /// Restores it if it is sound, and has it set aside if it is damaged.
    fn load_generation(
        &mut self,
        wanted: &WantedCheckpoint,
        which: Generation,
    ) -> anyhow::Result<StoredCheckpoint> {
        let mut found = self.store.read(&wanted.source, which)?;
        if let StoredCheckpoint::Sound { format, bytes } = &found {
            match self.restore(wanted, *format, bytes) {
                Ok(true) => {}
                Ok(false) if which == Generation::Current => {
                    self.findings.deferred.insert(wanted.name.group.clone());
                }
                Ok(false) => found = StoredCheckpoint::Damaged("its settings are unknown".into()),
                Err(fault) => found = StoredCheckpoint::Damaged(fault),
            }
        }
        if matches!(found, StoredCheckpoint::Damaged(_)) {
            (self.repairs).push(Change::SetAside(wanted.name.clone(), which));
        }
        Ok(found)
    }

    /// Returns `false` if it needs other settings.
    fn restore(
        &mut self,
        wanted: &WantedCheckpoint,
        format: u32,
        bytes: &[u8],
    ) -> Result<bool, String> {
        let Some(state) = decode(wanted.model, format, bytes)? else {
            return Ok(false);
        };
        if checkpoint::name(&state.id) != wanted.name {
            return Err("it belongs under another name".into());
        }
        self.engine.restore(&state)?;
        self.findings.last_event = self.findings.last_event.max(state.last_event);
        self.findings.bytes += bytes.len() as u64;
        self.findings.outdated |= format != FORMAT;
        Ok(true)
    }

    /// Whether the journal reaches back to before this checkpoint's predecessor was replaced.
    fn is_in_journal(&self, name: &CheckpointName) -> bool {
        let Ok(StoredCheckpoint::Sound { format, bytes }) =
            self.store.read(name, Generation::Current)
        else {
            return false;
        };
        let state = checkpoint::decode(format, &bytes).ok();
        (state.zip(self.first_event)).is_some_and(|(state, first)| state.last_event >= first)
    }
}
