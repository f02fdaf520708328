//! Refuses a request, or answers it and records the event that carries it out.

use std::sync::Weak;

use angd_core::engine::{
    Action, AlarmAction, AlarmCommand, Checkpoint, InstanceCommand, InstanceListing, Order, StateId,
};
use angd_core::time::{Micros, spell};
use anyhow::{Context, anyhow, bail, ensure};

use super::keys::{self, name, names};
use super::wire::{Reply, Request};
use crate::durable::{self, Durable};

/// Each key that has a watch, with why that would refuse a command.
pub(super) type Verdicts = Vec<(String, Result<(), String>)>;

/// What a command needs to know of a lone daemon's engine, or of a cluster's partitions.
pub(super) trait Engines {
    fn listing(&self, model: &str) -> anyhow::Result<InstanceListing>;
    /// As `listing`, with the state that no model uses.
    fn listing_with_unused(
        &self,
        model: &str,
        key: Option<&str>,
    ) -> anyhow::Result<InstanceListing>;
    fn export(&self, model: String, key: String) -> anyhow::Result<Vec<Vec<String>>>;
    /// `None` if it has no watch.
    fn export_alarms(&self, model: String, key: String)
    -> anyhow::Result<Option<Vec<Vec<String>>>>;
    /// `None` if it predicts no number and no class.
    fn export_predictions(
        &self,
        model: String,
        key: String,
    ) -> anyhow::Result<Option<Vec<Vec<String>>>>;
    fn check_alarm_action(
        &self,
        model: &str,
        keys: &[String],
        action: AlarmAction,
    ) -> anyhow::Result<Verdicts>;
    /// The answer as JSON. `None` if only the instance's watch exists yet.
    fn what_if(
        &self,
        model: String,
        key: String,
        json: String,
    ) -> anyhow::Result<Option<Result<String, String>>>;
    /// The number of samples that each of these instances has learned.
    fn learned(&self, model: String, meaning: u64, keys: Vec<String>) -> anyhow::Result<Vec<u64>>;
    /// The inner error says why this state cannot be seeded.
    fn check_seed(&self, state: &Checkpoint) -> anyhow::Result<Result<(), String>>;
}

impl Engines for Durable {
    fn listing(&self, model: &str) -> anyhow::Result<InstanceListing> {
        Ok(self.engine().listing(model))
    }

    fn listing_with_unused(
        &self,
        model: &str,
        key: Option<&str>,
    ) -> anyhow::Result<InstanceListing> {
        Ok(Durable::listing(self, model, key)?)
    }

    fn export(&self, model: String, key: String) -> anyhow::Result<Vec<Vec<String>>> {
        Ok(self.engine().export(&model, &key).unwrap_or_default())
    }

    fn export_alarms(
        &self,
        model: String,
        key: String,
    ) -> anyhow::Result<Option<Vec<Vec<String>>>> {
        Ok(self.engine().export_alarms(&model, &key))
    }

    fn export_predictions(
        &self,
        model: String,
        key: String,
    ) -> anyhow::Result<Option<Vec<Vec<String>>>> {
        Ok(self.engine().export_predictions(&model, &key))
    }

    fn check_alarm_action(
        &self,
        model: &str,
        keys: &[String],
        action: AlarmAction,
    ) -> anyhow::Result<Verdicts> {
        Ok(self.engine().check_alarm_action(model, keys, action))
    }

    fn what_if(
        &self,
        model: String,
        key: String,
        json: String,
    ) -> anyhow::Result<Option<Result<String, String>>> {
        let now = jiff::Timestamp::now().as_microsecond();
        Ok(self.engine().what_if_text(&model, &key, &json, now))
    }

    fn learned(&self, model: String, meaning: u64, keys: Vec<String>) -> anyhow::Result<Vec<u64>> {
        let id = |key| StateId {
            model: model.clone(),
            meaning,
            key: Some(key),
        };
        let learned = |key| self.engine().learned(&id(key));
        Ok(keys.into_iter().map(learned).collect())
    }

    fn check_seed(&self, state: &Checkpoint) -> anyhow::Result<Result<(), String>> {
        Ok(self.engine().check_seed(state))
    }
}

/// For a lone daemon, between runs. The reply holds once the run is applied and the journal is synced.
pub fn judge(
    durable: &mut Durable,
    request: Request,
    pin: Weak<()>,
    at: Micros,
) -> anyhow::Result<Reply> {
    let (reply, order) = match request {
        Request::Ping | Request::Hold(false) => (Reply::Said(String::new()), None),
        Request::Pin | Request::Hold(true) => (Reply::Pinned(durable.pin(pin)?), None),
        request => dispatch(durable, request)?,
    };
    if let Some(order) = order {
        if let Some(problem) = durable.problem() {
            bail!("nothing was done, because the state cannot be written: {problem}");
        }
        durable.record_order(at, order);
    }
    Ok(reply)
}

/// Returns the reply, and the order that must be in the journal before that is sent.
pub(super) fn dispatch(
    engines: &impl Engines,
    request: Request,
) -> anyhow::Result<(Reply, Option<Order>)> {
    let ((action, said), model) = match request {
        Request::Ping | Request::Pin | Request::Hold(_) => bail!("a cluster has no folder"),
        Request::Export { model, key } => {
            let key = keys::find_one(&engines.listing(&model)?, &model, key.as_deref())?;
            return Ok((Reply::Table(engines.export(model, key)?), None));
        }
        Request::ExportAlarms { model, key } => {
            let key = keys::find_one(&engines.listing(&model)?, &model, key.as_deref())?;
            let whom = name(&model, &key);
            let rows = engines.export_alarms(model, key)?;
            let rows = rows.with_context(|| format!("{whom} has no watch, and so no alarms"))?;
            return Ok((Reply::Table(rows), None));
        }
        Request::ExportPredictions { model, key } => {
            let key = keys::find_one(&engines.listing(&model)?, &model, key.as_deref())?;
            let whom = name(&model, &key);
            let rows = engines.export_predictions(model, key)?;
            let rows = rows.with_context(|| format!("{whom} predicts no number and no class"))?;
            return Ok((Reply::Table(rows), None));
        }
        Request::Answer {
            command,
            model,
            key,
        } => (answer(engines, command, &model, key.as_deref())?, model),
        Request::WhatIf { model, key, json } => {
            let key = keys::find_one(&engines.listing(&model)?, &model, key.as_deref())?;
            let whom = name(&model, &key);
            let outcome = engines.what_if(model, key, json)?;
            let outcome = outcome.with_context(|| format!("{whom} has had no reading yet"))?;
            let json = outcome.map_err(|why| anyhow!("{whom}: {why}"))?;
            return Ok((Reply::Json(json), None));
        }
        Request::Learned {
            model,
            meaning,
            keys,
        } => {
            return Ok((Reply::Counts(engines.learned(model, meaning, keys)?), None));
        }
        Request::Reset { model, key } => {
            let listing = engines.listing_with_unused(&model, key.as_deref())?;
            (reset(&listing, &model, key.as_deref())?, model)
        }
        Request::ResetStale { model, key, since } => {
            let listing = engines.listing(&model)?;
            (reset_stale(&listing, &model, key.as_deref(), since)?, model)
        }
        Request::Tell { word, model, key } => {
            let listing = engines.listing(&model)?;
            (tell(&listing, word, &model, key.as_deref())?, model)
        }
        Request::Rename { model, old, new } => {
            let listing = engines.listing(&model)?;
            (rename(&listing, &model, &old, &new)?, model)
        }
        Request::Seed { format, checkpoint } => {
            let state =
                durable::decode_checkpoint(format, &checkpoint).map_err(anyhow::Error::msg)?;
            let (verdict, model) = (engines.check_seed(&state)?, state.id.model.clone());
            (seed(state, verdict)?, model)
        }
    };
    Ok((Reply::Said(said), Some(Order { model, action })))
}

/// An action, and a sentence that tells the user what it did.
type Judged = anyhow::Result<(Action, String)>;

fn reset(listing: &InstanceListing, model: &str, typed: Option<&str>) -> Judged {
    let unused = Vec::from_iter(listing.unused.iter().copied());
    let keys = match typed {
        None if unused.is_empty() => keys::check_model(listing, model).map(|()| None)?,
        None => None,
        Some(key) if keys::matching(listing, typed).is_empty() && listing.is_key_unused => {
            Some(vec![key.to_owned()])
        }
        Some(_) => Some(keys::find_with_unloaded(listing, model, typed)?),
    };
    let whom = keys
        .as_ref()
        .map_or(name(model, ""), |keys| names(model, keys));
    Ok((Action::Reset { keys, unused }, format!("reset {whom}")))
}

fn reset_stale(
    listing: &InstanceListing,
    model: &str,
    typed: Option<&str>,
    since: Micros,
) -> Judged {
    let mut keys = keys::find_with_unloaded(listing, model, typed)?;
    keys.retain(|key| listing.member(key).heard < since);
    let said = match keys.is_empty() {
        true => format!(
            "no instance of {} has been silent for that long",
            name(model, "")
        ),
        false => format!("reset {}", names(model, &keys)),
    };
    Ok((
        Action::Reset {
            keys: Some(keys),
            unused: Vec::new(),
        },
        said,
    ))
}

fn tell(
    listing: &InstanceListing,
    word: InstanceCommand,
    model: &str,
    typed: Option<&str>,
) -> Judged {
    let keys = keys::find(listing, model, typed)?;
    let done = match word {
        InstanceCommand::Freeze => "froze",
        InstanceCommand::Resume => "resumed",
        InstanceCommand::Accept => bail!("the daemon is of a later release; use its own angd"),
    };
    let mut said = format!("{done} {}", names(model, &keys));
    let unloaded = keys::matching(listing, typed).len() - keys.len();
    if unloaded > 0 {
        said += &format!(", but not the {unloaded} that are unloaded after a long silence");
    }
    Ok((Action::Tell { word, keys }, said))
}

/// It goes to those of the chosen instances that would not refuse it.
fn answer(
    engines: &impl Engines,
    command: AlarmCommand,
    model: &str,
    typed: Option<&str>,
) -> Judged {
    let listing = engines.listing(model)?;
    let chosen = match command.action {
        // Each instance counts its alarms apart.
        AlarmAction::Accept { alarm: Some(_) } | AlarmAction::Acknowledge { alarm: Some(_) } => {
            vec![keys::find_one(&listing, model, typed)?]
        }
        _ => keys::find(&listing, model, typed)?,
    };
    let (mut keys, mut refusal) = (
        Vec::new(),
        "there is no watch, so no alarm is up".to_owned(),
    );
    for (key, verdict) in engines.check_alarm_action(model, &chosen, command.action)? {
        match verdict {
            Ok(()) => keys.push(key),
            Err(why) => refusal = why,
        }
    }
    ensure!(
        !keys.is_empty(),
        "nothing was done for {}: {refusal}",
        names(model, &chosen)
    );
    let whom = names(model, &keys);
    let said = match command.action {
        AlarmAction::Acknowledge { .. } => format!("acknowledged the alarm of {whom}"),
        AlarmAction::Accept { alarm: None } => format!("accepted the alarm of {whom}"),
        AlarmAction::Accept { alarm: Some(id) } => format!("accepted alarm {id} of {whom}"),
        AlarmAction::Shelve { duration } => format!("shelved {whom} for {}", spell(duration)),
        AlarmAction::Unshelve => format!("unshelved {whom}"),
    };
    Ok((Action::Answer { command, keys }, said))
}

/// A device has usually sent a few readings under its new name by then, which give way.
fn rename(listing: &InstanceListing, model: &str, old: &str, new: &str) -> Judged {
    let old = keys::only(model, keys::find_with_unloaded(listing, model, Some(old))?)?;
    ensure!(
        !old.is_empty(),
        "{} has only one instance, which has no key",
        name(model, "")
    );
    let levels = old.split('/').count();
    // A key of one level is a device's name, letter for letter.
    let new = if levels == 1 {
        new.replace('%', "%25")
    } else {
        new.to_owned()
    };
    let new = keys::key_of(&new, levels).ok_or_else(|| {
        anyhow!("the new key must have as many levels as the old, which has {levels}; write a / within a level as %2f")
    })?;
    ensure!(new != old, "the new key is the old one");
    let [own, other] = [&old, &new].map(|key| listing.member(key).readings);
    let [from, to] = [&old, &new].map(|key| name(model, key));
    ensure!(
        other <= own,
        "{to} has had {other} readings, and the old one only {own}; reset it first if they are to go"
    );
    let replaced = match other {
        0 => String::new(),
        _ => format!(", in place of what that had from {other} readings"),
    };
    Ok((
        Action::Rename { old, new },
        format!("{from} is now {to}{replaced}"),
    ))
}

/// With the engine's `verdict` on it.
fn seed(state: Checkpoint, verdict: Result<(), String>) -> Judged {
    let key = state.id.key.context("a seed must be an instance's")?;
    let whom = name(&state.id.model, &key);
    verdict.map_err(|why| anyhow!("cannot seed {whom}: {why}"))?;
    let action = Action::Seed {
        key,
        meaning: state.id.meaning,
        format: state.format,
        body: state.body,
    };
    Ok((action, format!("seeded {whom}")))
}
