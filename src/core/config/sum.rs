//! `sum = true`: one instance, whose target is the total of all devices that the table would tell apart.

use std::borrow::Cow;

use super::document::{Checked, ConfigTable};
use super::{Model, Source};
use crate::decode::Format;
use crate::time::{DAY, MINUTE, Micros, SECOND};
use crate::topic::fingerprint;

/// The step of a total that is only watched: the interval of most meters.
const WATCH_STEP: Micros = 15 * MINUTE;

#[derive(Clone, Debug, PartialEq)]
pub struct Sum {
    /// The target as it is written, which says how each member's values are read.
    pub member: Source,
    /// The fields of `instance`, which tell members on one topic apart.
    pub fields: Vec<String>,
    pub step: Micros,
    /// The same as long as the members and their values are.
    pub id: u64,
}

/// Makes a model that was read as usual the model of its devices' total, if its table asks for that. `step` is
/// that of the table's forecast.
pub(super) fn apply(table: &ConfigTable, mut model: Model, step: Option<Micros>) -> Checked<Model> {
    if !table.flag_or("sum", false)? {
        return Ok(model);
    }
    let member = model.target.clone();
    let has_wildcard = |source: &Source| source.topic.wildcards() > 0;
    let why = if model.is_single() {
        "needs devices to add up: a wildcard in the topic, or instance"
    } else if step.is_none() && !model.task.is_watch() {
        "needs a horizon in clock time, such as \"24h\", or a model that only watches"
    } else if member.format == Format::Sparkplug {
        "cannot read Sparkplug"
    } else if member.angle.is_some() || !member.add.is_empty() {
        "cannot go with angle or add"
    } else if model.all_sources().skip(1).any(has_wildcard) {
        "adds up one field, so every other source needs a topic of its own, without a wildcard"
    } else {
        ""
    };
    if !why.is_empty() {
        return Err(table.fail("sum", format!("sum {why}")));
    }
    let step = match step {
        Some(step) => step,
        None => {
            (table.read("step", |item| item.duration(SECOND..=366 * DAY))?).unwrap_or(WATCH_STEP)
        }
    };
    let (fields, topic) = (std::mem::take(&mut model.instance), member.topic.as_str());
    let read = format!("{:?} {fields:?} {}", member.field, member.counter);
    let id = fingerprint(&format!("{topic} {read}{}", member.conversion()));
    // A watch would not notice by itself that the members are converted otherwise.
    let conversion = format!("{} {}", member.counter, member.conversion());
    model.meaning = fingerprint(&format!("sum of {} {conversion}", model.meaning));
    model.target = Source {
        delay: 0,
        range: None,
        missing: Vec::new(),
        counter: false,
        stale: None,
        scale: 1.0,
        ..model.target
    };
    model.sum = Some(Box::new(Sum {
        member,
        fields,
        step,
        id,
    }));
    Ok(model)
}

impl Model {
    /// With the target and `instance` as its table has them.
    pub fn as_written(&self) -> Cow<'_, Self> {
        self.sum.as_ref().map_or(Cow::Borrowed(self), |sum| {
            Cow::Owned(Self {
                target: sum.member.clone(),
                instance: sum.fields.clone(),
                ..self.clone()
            })
        })
    }
}
