//! The `watch` of a `[model.NAME]` table, as a model of its own.
//!
//! Beside another model it has that one's name, but its own state, so that either can be edited without
//! touching the other.

use super::document::{Checked, ConfigItem, ConfigTable};
use super::source::{self, MAX_INPUTS};
use super::{Alarms, Angle, Learning, Model, Source, Task, WatchRule, keys};
use crate::time::{DAY, Micros, SECOND};

pub(super) const ALARMS: [(&str, Alarms); 3] = [
    ("fewer", Alarms::Fewer),
    ("usual", Alarms::Usual),
    ("more", Alarms::More),
];

/// A watched source, before those that it is given have their places in the model.
struct Listed {
    source: Source,
    given: Vec<Source>,
    rule: WatchRule,
}

/// Whether the table asks for a watch.
pub(super) fn is_asked(table: &ConfigTable) -> bool {
    let watch = table.get("watch");
    watch.is_some_and(|item| item.value().as_bool() != Some(false))
}

/// `host` is what the rest of the table says, which is a watch itself if it predicts nothing.
pub(super) fn model(table: &ConfigTable, host: &Model) -> Checked<Model> {
    let listed = table.read("watch", |item| list(item, host, table.has("target")))?;
    let mut listed = listed.unwrap_or_default();
    // The first source is the one whose messages make an instance, and move its clock.
    let own = |one: &Listed| one.source.topic == host.target.topic;
    let apart = |one: &Listed| {
        host.instance.is_empty() && one.source.topic.wildcards() == host.target.topic.wildcards()
    };
    let first_own = listed.iter().position(own);
    let Some(first) = first_own.or(listed.iter().position(apart)) else {
        let why = "watch needs a source that tells the devices apart as the model's topic does";
        return Err(table.fail("watch", why));
    };
    let alarms = table.read("alarms", |item| item.choice(&ALARMS))?;
    listed[..=first].rotate_right(1);
    let (mut sources, watched) = arrange(listed);
    sources.extend(host.away().map(|(_, away)| away.clone()));
    if sources.len() > MAX_INPUTS {
        let why = format!("watch has more than {MAX_INPUTS} sources, with those that are given");
        return Err(table.fail("watch", why));
    }
    let mut model = Model {
        target: sources.remove(0),
        inputs: sources,
        watched,
        accept_after: table.read("accept_after", accept_after)?.flatten(),
        task: Task::Watch,
        host: (!host.task.is_watch()).then(|| host.task.noun()),
        alarms: alarms.unwrap_or_default(),
        learning: Learning::default(),
        threshold: None,
        retain: false,
        fleet: true,
        ..host.clone()
    };
    model.meaning = model.what_it_predicts();
    Ok(model)
}

fn accept_after(item: &ConfigItem) -> Checked<Option<Micros>> {
    match item.value().as_str() {
        Some("never") => Ok(None),
        _ => item.duration(SECOND..=3660 * DAY).map(Some),
    }
}

/// The watched sources and then the given ones, each once; and the rules of the former.
fn arrange(listed: Vec<Listed>) -> (Vec<Source>, Vec<WatchRule>) {
    let mut sources = Vec::from_iter(listed.iter().map(|one| one.source.clone()));
    let mut place = |given: Source| {
        let is_same =
            |other: &Source| is_twin(other, &given) && other.conversion() == given.conversion();
        sources.iter().position(is_same).unwrap_or_else(|| {
            sources.push(given);
            sources.len() - 1
        })
    };
    let rule = |one: Listed| WatchRule {
        given: one.given.into_iter().map(&mut place).collect(),
        ..one.rule
    };
    let rules = listed.into_iter().map(rule).collect();
    (sources, rules)
}

fn is_twin(a: &Source, b: &Source) -> bool {
    (&a.topic, &a.field, a.counter, a.ahead) == (&b.topic, &b.field, b.counter, b.ahead)
}

/// What a watched source depends on. An angle is given as its sine and its cosine.
fn given(table: &ConfigTable, watched: &Source, host: &Model) -> Checked<Vec<Source>> {
    let mut all: Vec<Source> = Vec::new();
    table.list("given", |item| {
        let mut one = source::input(item, &host.target, keys::GIVEN)?;
        if !item.value().is_table() {
            let is_same = |input: &&Source| is_twin(input, &one) && input.away.is_none();
            one = host.inputs.iter().find(is_same).cloned().unwrap_or(one);
        }
        let why = match source::cannot_join(&one, &host.target, !host.instance.is_empty()) {
            _ if is_twin(&one, watched) => "is the watched source itself; leave it out",
            _ if all.iter().any(|other| is_twin(other, &one)) => "is listed twice; leave one out",
            _ if one.ahead && one.counter => "cannot be both ahead and a counter; leave one out",
            Some(why) => why,
            None => {
                all.extend(source::angle_parts(&one).iter().map(|&angle| Source {
                    angle,
                    response: None,
                    ..one.clone()
                }));
                return Ok(());
            }
        };
        Err(item.fail(format!("given source \"{}\" {why}", one.name())))
    })?;
    Ok(all)
}

fn limits(table: &ConfigTable) -> Checked<WatchRule> {
    let level = |item: &ConfigItem| match item.number()? {
        level if level.is_finite() => Ok(level),
        _ => Err(item.must_be("a finite number")),
    };
    let (above, below) = (table.read("above", level)?, table.read("below", level)?);
    if above.or(below).is_none() {
        table.refuse(&["for"], "needs a limit, such as above = 80")?;
    }
    if above
        .zip(below)
        .is_some_and(|(above, below)| above <= below)
    {
        let why = "above must be higher than below, or every value would raise an alarm";
        return Err(table.fail("above", why));
    }
    Ok(WatchRule {
        given: Vec::new(),
        above,
        below,
        lasting: table
            .read("for", |item| item.duration(0..=366 * DAY))?
            .unwrap_or(0),
    })
}

fn list(item: &ConfigItem, host: &Model, has_target: bool) -> Checked<Vec<Listed>> {
    let target = Source {
        unit: host.unit.clone(),
        ..host.target.clone()
    };
    if item.value().as_bool().is_some() {
        let is_given = |input: &&Source| {
            input.away.is_none() && !input.is_other_forecast && !is_twin(input, &target)
        };
        let given = host.inputs.iter().filter(is_given).map(|input| Source {
            response: None,
            ..input.clone()
        });
        let given = given.collect();
        return match host.task.is_text() || host.task.classifies() {
            true => Err(item.fail("this model's target is not a number; list the fields to watch, such as watch = [\"level\"]")),
            false => Ok(vec![Listed { source: target, given, rule: WatchRule::default() }]),
        };
    }
    // With no target, the table's settings for a target apply to each watched field.
    let shares = host.task.is_watch() && !has_target;
    // The exception is the unit, which cannot hold for several fields.
    let is_one = item.value().as_array().is_none_or(|list| list.len() == 1);
    let unit = target.unit.clone().filter(|_| is_one);
    let mut sources: Vec<Listed> = Vec::new();
    item.list(|item| {
        let mut source = source::input(item, &target, keys::WATCHED)?;
        let is_same = |other: &&Source| other.topic == source.topic && other.field == source.field;
        if !item.value().is_table() {
            let known = [&target].into_iter().chain(&host.inputs).find(is_same);
            let known = known.filter(|known| !known.ahead && known.away.is_none());
            let shared = shares.then(|| Source {
                field: source.field.clone(),
                feed: source.feed.clone(),
                unit: unit.clone(),
                ..target.clone()
            });
            source = shared.or(known.cloned()).unwrap_or(source);
        }
        let why = match source::cannot_join(&source, &target, !host.instance.is_empty()) {
            _ if sources.len() == MAX_INPUTS => {
                &format!("is one more than the limit of {MAX_INPUTS}")
            }
            _ if sources.iter().any(|other| is_twin(&other.source, &source)) => {
                "is listed twice; leave one out"
            }
            Some(why) => why,
            None => {
                source.response = None;
                source.angle = source.angle.map(|_| Angle::Whole);
                let (mut given, mut rule) = Default::default();
                if item.value().is_table() {
                    let table = item.table()?;
                    (given, rule) = (self::given(&table, &source, host)?, limits(&table)?);
                }
                sources.push(Listed {
                    source,
                    given,
                    rule,
                });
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
