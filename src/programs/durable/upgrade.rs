//! Finds the state that format 1 filed under a hash of all of a model's settings.
//!
//! Its group is renamed to the model's meaning, and the next round writes each checkpoint anew. Each
//! file tells its own format, so a kill at any point leaves a folder that opens whole, and the
//! upgrade needs no more room than any round.
//!
//! Several hashes can have one meaning. If one turns up when that meaning has state already, each
//! instance goes on from whichever has had more readings.

use std::io;
use std::sync::Arc;

use angd_core::config::{Model, Settings};
use angd_core::engine::{Checkpoint, Engine};
use angd_core::migrate;

use super::checkpoint::{self, OWN_ITEM, group, group_of};
use super::loader::{Loader, decode};
use super::pending_changes::PendingChanges;
use crate::store::{Change, CheckpointGroup, CheckpointName, Generation, StoredCheckpoint};

fn old_group(model: &Model) -> CheckpointGroup {
    group(&model.name, migrate::meaning(model))
}

/// The group that a model which joins the config is to be loaded from.
pub fn home(
    loader: &mut Loader,
    model: &Model,
    pending: &PendingChanges,
) -> io::Result<CheckpointGroup> {
    let (from, to) = (old_group(model), group_of(model));
    let is_empty = |group| io::Result::Ok(pending.items(loader.store, group)?.is_empty());
    if is_empty(&from)? || !is_empty(&to)? {
        return Ok(to);
    }
    let home = from.clone();
    loader.repairs.push(Change::Rename { from, to });
    Ok(home)
}

/// Takes in what format 1 has for exactly these settings, beside the state that the model has.
/// `position` is the last event before the settings came.
pub fn merge(
    loader: &mut Loader,
    model: &Arc<Model>,
    position: u64,
    pending: &PendingChanges,
) -> anyhow::Result<()> {
    let (own, from) = (group_of(model), old_group(model));
    if loader.findings.deferred.contains(&own)
        && take_longer(loader, model, &own, position, pending)?.is_some()
    {
        loader.findings.deferred.remove(&own);
    }
    let Some((won, lost)) = take_longer(loader, model, &from, position, pending)? else {
        return Ok(());
    };
    // Under another name it cannot come back over a later reset, and it ages like any unused state.
    let (taken, mut to) = (pending.groups(loader.store)?, from.clone());
    while taken.contains(&to) {
        to.meaning += "-merged";
    }
    loader.findings.news.push(format!(
        "model \"{}\" has an older state for exactly these settings: {won} instances have had more \
         readings there, and give up their present state for it; {lost} go on as they are",
        model.name
    ));
    loader.repairs.push(Change::Rename { from, to });
    Ok(())
}

/// Restores and stores each instance that has had more readings in `group` than in the engine.
/// Returns how many have and how many have not, or `None` if it has nothing for these settings.
fn take_longer(
    loader: &mut Loader,
    model: &Arc<Model>,
    group: &CheckpointGroup,
    position: u64,
    pending: &PendingChanges,
) -> anyhow::Result<Option<(usize, usize)>> {
    let alone = Arc::new(Settings {
        models: vec![model.clone()],
        ..Settings::clone(loader.engine.settings())
    });
    let (mut won, mut lost) = (0, 0);
    let items = pending.items(loader.store, group)?.into_keys();
    for item in items.filter(|item| item != OWN_ITEM) {
        (loader.progress)();
        let group = group.clone();
        let Some(mut state) = read(loader, model, &CheckpointName { group, item })? else {
            continue;
        };
        state.last_event = state.last_event.max(position);
        let mut trial = Engine::new(alone.clone(), 1);
        let better = trial.restore(&state).is_ok()
            && readings(&trial, &state) > readings(loader.engine, &state);
        if better && loader.engine.restore(&state).is_ok() {
            let saved = loader.engine.checkpoint(&state.id);
            loader.repairs.extend(saved.as_ref().map(checkpoint::save));
            loader.findings.last_event = loader.findings.last_event.max(state.last_event);
            won += 1;
        } else {
            lost += 1;
        }
    }
    Ok((won + lost > 0).then_some((won, lost)))
}

fn read(
    loader: &Loader,
    model: &Model,
    name: &CheckpointName,
) -> anyhow::Result<Option<Checkpoint>> {
    for generation in [Generation::Current, Generation::Previous] {
        if let StoredCheckpoint::Sound { format, bytes } = loader.store.read(name, generation)? {
            let state = decode(model, format, &bytes).ok().flatten();
            return Ok(state.filter(|_| format == 1));
        }
    }
    Ok(None)
}

fn readings(engine: &Engine, Checkpoint { id, .. }: &Checkpoint) -> u64 {
    let detail = engine.detail(&id.model, id.key.as_deref().unwrap_or_default(), 0);
    detail.map_or(0, |detail| detail.status.readings)
}
