//! Refuses a request, or answers it and records the event that carries it out.

use std::sync::Weak;

use anyhow::{anyhow, bail, ensure};

use super::keys::{self, name, names};
use super::wire::{Reply, Request};
use crate::durable::{self, Durable};
use crate::engine::{Action, Checkpoint, Order, Roll, StateId, Word};
use crate::time::Micros;

/// To be called between runs. The reply holds once the run is applied and the journal is synced.
pub fn judge(
    durable: &mut Durable,
    request: Request,
    pin: Weak<()>,
    at: Micros,
) -> anyhow::Result<Reply> {
    let engine = durable.engine();
    let (model, (action, said)) = match request {
        Request::Ping => return Ok(Reply::Said(String::new())),
        Request::Pin => return durable.pin(pin).map(Reply::Pinned),
        Request::Export { model, key } => {
            let key = keys::find_one(&engine.roll(&model), &model, key.as_deref())?;
            return Ok(Reply::Table(
                engine.export(&model, &key).unwrap_or_default(),
            ));
        }
        Request::Learned {
            model,
            meaning,
            keys,
        } => {
            let learned = |key| {
                engine.learned(&StateId {
                    model: model.clone(),
                    meaning,
                    key: Some(key),
                })
            };
            return Ok(Reply::Counts(keys.into_iter().map(learned).collect()));
        }
        Request::Reset { model, key } => (
            model.clone(),
            reset(
                &durable.roll(&model, key.as_deref())?,
                &model,
                key.as_deref(),
            )?,
        ),
        Request::Tell { word, model, key } => (
            model.clone(),
            tell(&engine.roll(&model), word, &model, key.as_deref())?,
        ),
        Request::Rename { model, old, new } => (
            model.clone(),
            rename(&engine.roll(&model), &model, &old, &new)?,
        ),
        Request::Seed { format, checkpoint } => {
            let state =
                durable::decode_checkpoint(format, &checkpoint).map_err(anyhow::Error::msg)?;
            let verdict = engine.check_seed(&state);
            (state.id.model.clone(), seed(state, verdict)?)
        }
    };
    if let Some(problem) = durable.problem() {
        bail!("nothing was done, because the state cannot be written: {problem}");
    }
    durable.record_order(at, Order { model, action });
    Ok(Reply::Said(said))
}

/// With a sentence on it.
pub(super) type Judged = anyhow::Result<(Action, String)>;

pub(super) fn reset(roll: &Roll, model: &str, typed: Option<&str>) -> Judged {
    let unused = Vec::from_iter(roll.unused.iter().copied());
    let keys = match typed {
        None if unused.is_empty() => keys::check_model(roll, model).map(|()| None)?,
        None => None,
        Some(key) if keys::matching(roll, typed).is_empty() && roll.is_key_unused => {
            Some(vec![key.to_owned()])
        }
        Some(_) => Some(keys::find(roll, model, typed)?),
    };
    let whom = keys
        .as_ref()
        .map_or(name(model, ""), |keys| names(model, keys));
    Ok((Action::Reset { keys, unused }, format!("reset {whom}")))
}

pub(super) fn tell(roll: &Roll, word: Word, model: &str, typed: Option<&str>) -> Judged {
    let mut keys = keys::find(roll, model, typed)?;
    if word == Word::Accept {
        let whom = names(model, &keys);
        keys.retain(|key| roll.member(key).is_alarmed);
        ensure!(!keys.is_empty(), "no alarm is up for {whom}");
    }
    let done = match word {
        Word::Freeze => "froze",
        Word::Resume => "resumed",
        Word::Accept => "accepted the alarm of",
    };
    let said = format!("{done} {}", names(model, &keys));
    Ok((Action::Tell { word, keys }, said))
}

/// A device has usually sent a few readings under its new name by then, which give way.
pub(super) fn rename(roll: &Roll, model: &str, old: &str, new: &str) -> Judged {
    let old = keys::find_one(roll, model, Some(old))?;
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
    let [own, other] = [&old, &new].map(|key| roll.member(key).readings);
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
pub(super) fn seed(state: Checkpoint, verdict: Result<(), String>) -> Judged {
    let key = state
        .id
        .key
        .clone()
        .ok_or_else(|| anyhow!("a seed must be an instance's"))?;
    let whom = name(&state.id.model, &key);
    verdict.map_err(|why| anyhow!("cannot seed {whom}: {why}"))?;
    let Checkpoint {
        id, format, body, ..
    } = state;
    Ok((
        Action::Seed {
            key,
            meaning: id.meaning,
            format,
            body,
        },
        format!("seeded {whom}"),
    ))
}
