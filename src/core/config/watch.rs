//! The `watch` of a `[model.NAME]` table, as a model of its own.
//!
//! Beside another model it has that one's name, but its own state, so that either can be edited without
//! touching the other.

use super::document::{Checked, ConfigItem, ConfigTable};
use super::source::{self, MAX_INPUTS};
use super::{Alarms, Angle, Learning, Model, Source, Task, keys};

pub(super) const ALARMS: [(&str, Alarms); 3] = [
    ("fewer", Alarms::Fewer),
    ("usual", Alarms::Usual),
    ("more", Alarms::More),
];

/// Whether the table asks for a watch.
pub(super) fn is_asked(table: &ConfigTable) -> bool {
    let watch = table.get("watch");
    watch.is_some_and(|item| item.value().as_bool() != Some(false))
}

/// `host` is what the rest of the table says, which is a watch itself if it predicts nothing.
pub(super) fn model(table: &ConfigTable, host: &Model) -> Checked<Model> {
    let sources = table.read("watch", |item| sources(item, host, table.has("target")))?;
    let mut sources = sources.unwrap_or_default();
    // The first source is the one whose messages make an instance, and move its clock.
    let own = |source: &Source| source.topic == host.target.topic;
    let apart = |source: &Source| {
        host.instance.is_empty() && source.topic.wildcards() == host.target.topic.wildcards()
    };
    let first_own = sources.iter().position(own);
    let Some(first) = first_own.or(sources.iter().position(apart)) else {
        let why = "watch needs a source that tells the devices apart as the model's topic does";
        return Err(table.fail("watch", why));
    };
    let alarms = table.read("alarms", |item| item.choice(&ALARMS))?;
    let mut model = Model {
        target: sources.remove(first),
        inputs: sources,
        task: Task::Watch,
        host: (!host.task.is_watch()).then(|| host.task.noun()),
        alarms: alarms.unwrap_or_default(),
        learning: Learning::default(),
        threshold: None,
        holidays: None,
        retain: false,
        fleet: true,
        ..host.clone()
    };
    model.meaning = model.what_it_predicts();
    Ok(model)
}

fn sources(item: &ConfigItem, host: &Model, has_target: bool) -> Checked<Vec<Source>> {
    let target = Source {
        unit: host.unit.clone(),
        ..host.target.clone()
    };
    if item.value().as_bool().is_some() {
        return match host.task.is_text() || host.task.classifies() {
            true => Err(item.fail("this model's target is not a number; list the fields to watch, such as watch = [\"level\"]")),
            false => Ok(vec![target]),
        };
    }
    // With no target, the table's settings for a target apply to each watched field.
    let shares = host.task.is_watch() && !has_target;
    // The exception is the unit, which cannot hold for several fields.
    let is_one = item.value().as_array().is_none_or(|list| list.len() == 1);
    let unit = target.unit.clone().filter(|_| is_one);
    let mut sources: Vec<Source> = Vec::new();
    item.list(|item| {
        let mut source = source::input(item, &target, keys::WATCHED)?;
        let is_same = |other: &&Source| other.topic == source.topic && other.field == source.field;
        if !item.value().is_table() {
            let known = [&target].into_iter().chain(&host.inputs).find(is_same);
            let known = known.filter(|known| !known.ahead && known.away.is_none());
            let shared = shares.then(|| Source {
                field: source.field.clone(),
                unit: unit.clone(),
                ..target.clone()
            });
            source = shared.or(known.cloned()).unwrap_or(source);
        }
        let is_twin = |other: &Source| {
            (&other.topic, &other.field, other.counter)
                == (&source.topic, &source.field, source.counter)
        };
        let why = match source::cannot_join(&source, &target, !host.instance.is_empty()) {
            _ if sources.len() == MAX_INPUTS => {
                &format!("is one more than the limit of {MAX_INPUTS}")
            }
            _ if sources.iter().any(is_twin) => "is listed twice; leave one out",
            Some(why) => why,
            None => {
                source.response = None;
                source.angle = source.angle.map(|_| Angle::Whole);
                sources.push(source);
                return Ok(());
            }
        };
        Err(item.fail(format!("watched source \"{}\" {why}", source.name())))
    })?;
    if sources.is_empty() {
        return Err(item.must_be("true, or the fields to watch, such as [\"temperature\"]"));
    }
    Ok(sources)
}
