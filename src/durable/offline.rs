//! Changes to the state while the daemon is stopped.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;

use super::checkpoint;
use super::engine::Durable;
use super::writer::BACKLOG_BYTES;
use crate::engine::Checkpoint;
use crate::fault::printable;
use crate::store::{Change, Found, Generation, Name, Store};
use crate::stored::FORMAT;
use crate::topic::file_name;

/// Puts trained state in place of what these instances had.
pub fn seed(store: impl Store + 'static, mut checkpoints: Vec<Checkpoint>) -> anyhow::Result<()> {
    let mut durable = open(store)?;
    let last_event = &mut durable.state.context.last_event;
    *last_event = (checkpoints.iter()).fold(*last_event, |last, seed| last.max(seed.last_event));
    settle(&mut durable)?;
    checkpoints.sort_by_key(|checkpoint| checkpoint.id.key.is_none());
    for checkpoint in checkpoints {
        make(&mut durable, checkpoint::save(&checkpoint))?;
    }
    finish(&mut durable)
}

/// Deletes all state of a model, or of one of its instances, under every meaning that it has had.
pub fn reset(store: impl Store + 'static, model: &str, key: Option<&str>) -> anyhow::Result<()> {
    let place = store.place();
    let mut durable = open(store)?;
    settle(&mut durable)?;
    let mut groups = durable.writer.store.groups()?;
    groups.retain(|group| group.model == file_name(model));
    let known = durable.engine().settings().models.iter();
    let known: Vec<_> = known.map(|model| model.name.as_str()).collect();
    let (name, known) = (printable(model, 100), known.join(", "));
    ensure!(
        !groups.is_empty(),
        "model \"{name}\" has no state in {place}; the last run had: {known}"
    );
    let mut changes = Vec::new();
    for group in groups {
        let item = checkpoint::item(key);
        if key.is_none() {
            changes.push(Change::Remove(group));
        } else if durable.writer.store.items(&group)?.contains(&item) {
            changes.push(Change::Forget(Name { group, item }));
        }
    }
    let key = printable(key.unwrap_or_default(), 200);
    ensure!(
        !changes.is_empty(),
        "model \"{name}\" has no instance \"{key}\"; spell it as in its prediction topic"
    );
    (changes.into_iter()).try_for_each(|change| make(&mut durable, change))?;
    finish(&mut durable)
}

fn open(store: impl Store + 'static) -> anyhow::Result<Durable> {
    Durable::open(store, None, 1, Arc::new(|| true))
}

/// Folds the whole journal into checkpoints, so that no replay can undo a change to them.
fn settle(durable: &mut Durable) -> anyhow::Result<()> {
    durable.writer.rounds.urgent = true;
    finish(durable)?;
    // Each previous checkpoint becomes a copy of the current one, since its journal is about to go.
    for group in durable.state.groups() {
        for item in durable.writer.store.items(&group)? {
            let group = group.clone();
            let name = Name { group, item };
            if let Found::Sound {
                format: FORMAT,
                bytes,
            } = durable.writer.store.read(&name, Generation::Current)?
            {
                make(durable, Change::Save(name, bytes.into()))?;
            }
        }
    }
    // A second round deletes the segments that the first retired.
    durable.writer.rounds.urgent = true;
    finish(durable)
}

fn make(durable: &mut Durable, change: Change) -> anyhow::Result<()> {
    durable.state.backlog.push(change);
    match durable.state.backlog.bytes() > BACKLOG_BYTES {
        true => finish(durable),
        false => Ok(()),
    }
}

fn finish(durable: &mut Durable) -> anyhow::Result<()> {
    durable.checkpoint_all(Duration::MAX).map(drop)
}
