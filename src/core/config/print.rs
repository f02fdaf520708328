//! Settings back to text, for the journal and the checkpoints.

use angd_math::RobbinsMonro;
use jiff::fmt::temporal::DateTimePrinter;
use toml::Value;

use super::document::spell;
use super::source::FORMATS;
use super::watch::ALARMS;
use super::{Angle, Condition, Model, Quality, Settings, Source, Threshold, While};
use crate::topic::PREFIX;

type Entries = Vec<(&'static str, Value)>;

fn count(count: usize) -> Value {
    Value::Integer(count as i64)
}

impl Settings {
    /// Text without secrets, from which `from_toml` gives equal settings. The journal holds it.
    pub fn to_toml(&self) -> String {
        settings(self)
    }
}

impl Model {
    /// The model's table, as a config of its own.
    pub fn to_toml(&self) -> String {
        prefix(&self.prefix) + &self.table()
    }

    fn table(&self) -> String {
        format!(
            "\n[model.{}]\n{}",
            Value::from(self.name.as_str()),
            lines(entries(self))
        )
    }
}

fn prefix(prefix: &str) -> String {
    if prefix == PREFIX {
        String::new()
    } else {
        format!("\n[mqtt]\nprefix = {}\n", Value::from(prefix))
    }
}

fn lines(entries: Entries) -> String {
    entries
        .into_iter()
        .map(|(key, value)| format!("{key} = {value}\n"))
        .collect()
}

fn table(entries: Entries) -> Value {
    Value::Table(
        entries
            .into_iter()
            .map(|(key, value)| (key.into(), value))
            .collect(),
    )
}

fn tables<'a>(sources: impl Iterator<Item = &'a Source>) -> Value {
    let sources = sources.filter(|one| one.angle != Some(Angle::Cosine));
    Value::Array(sources.map(|one| table(source(one, "field"))).collect())
}

fn learn_while(rule: &While) -> Value {
    let mut entries = source(&rule.source, "field");

    entries.extend(match &rule.condition {
        Condition::On => None,
        Condition::Is(values) => Some(("is", values.clone().into())),
        Condition::Above(level) => Some(("above", (*level).into())),
    });
    table(entries)
}

fn quality(Quality { field, is }: &Quality) -> Value {
    table(vec![
        ("field", field.as_str().into()),
        ("is", is.clone().into()),
    ])
}

fn watch(model: &Model) -> Entries {
    let alarms = ALARMS.iter().filter(|(_, alarms)| *alarms == model.alarms);
    let alarms = alarms.map(|&(name, _)| ("alarms", name.into()));
    alarms.chain([("watch", tables(model.sources()))]).collect()
}

/// Every default is written out, so that the text means the same to a release with other defaults.
fn settings(settings: &Settings) -> String {
    let limits = settings.limits;
    let mut text = format!(
        "[limits]\npayload = {}\ninstances = {}\nmemory = {}\n",
        limits.payload_bytes, limits.instances, limits.memory_bytes
    );
    text += &prefix(&settings.prefix);
    // A watch follows the model that it is beside.
    text.extend(settings.models.iter().map(|model| match model.host {
        Some(_) => lines(watch(model)),
        None => model.table(),
    }));
    text
}

fn entries(model: &Model) -> Entries {
    let zone = DateTimePrinter::new().time_zone_to_string(&model.zone).ok();
    let names = [("unit", model.unit.clone()), ("timezone", zone)];
    let mut entries: Entries = names
        .into_iter()
        .filter_map(|(k, v)| Some((k, v?.into())))
        .collect();
    entries
        .extend((!model.instance.is_empty()).then(|| ("instance", model.instance.clone().into())));
    entries.extend(model.rebirth.then_some(("rebirth", true.into())));
    entries.extend(
        model
            .learn_while
            .as_ref()
            .map(|rule| ("learn_while", learn_while(rule))),
    );
    if model.task.is_watch() {
        entries.push(("topic", model.target.topic.as_str().into()));
        return [entries, watch(model)].concat();
    }
    let is_text = model.task.is_text();
    entries.extend(source(
        &model.target,
        if is_text { "text" } else { "target" },
    ));
    entries.extend((!is_text).then(|| ("inputs", tables(model.inputs.iter()))));
    entries.extend(model.task.entries());
    entries.extend(model.threshold.map(|threshold| {
        let (side, level) = match threshold {
            Threshold::Above(level) => ("above", level),
            Threshold::Below(level) => ("below", level),
        };
        ("threshold", table(vec![(side, level.into())]))
    }));
    entries.extend([
        ("retain", model.retain.into()),
        ("fleet", model.fleet.into()),
    ]);
    entries.extend(learning(model));
    entries
}

fn source(source: &Source, field_key: &'static str) -> Entries {
    let format = FORMATS.iter().find(|(_, format)| *format == source.format);
    let entries = [
        ("topic", Some(source.topic.as_str().into())),
        (field_key, Some(source.field.as_str().into())),
        ("format", format.map(|&(name, _)| name.into())),
        ("time", Some(source.time.as_deref().unwrap_or("").into())),
        (
            "delay",
            (source.delay > 0).then(|| spell(source.delay).into()),
        ),
        // Otherwise a tag would inherit the quality field of the target's tag.
        (
            "quality",
            source
                .quality
                .as_ref()
                .map(quality)
                .or(source.field.contains('.').then(|| "".into())),
        ),
        ("scale", (source.scale != 1.0).then(|| source.scale.into())),
        (
            "add",
            (!source.add.is_empty()).then(|| tables(source.add.iter())),
        ),
        ("angle", source.angle.map(|_| true.into())),
        ("range", source.range.map(|range| range.to_vec().into())),
        (
            "missing",
            (!source.missing.is_empty()).then(|| source.missing.clone().into()),
        ),
        ("counter", source.counter.then_some(true.into())),
        ("stale", source.stale.map(|stale| spell(stale).into())),
        ("ahead", source.ahead.then_some(true.into())),
        ("unit", source.unit.as_deref().map(Value::from)),
        (
            "dead_time",
            source
                .response
                .map(|response| spell(response.dead_time).into()),
        ),
        (
            "lag",
            source.response.map(|response| spell(response.lag).into()),
        ),
    ];
    let given = entries.into_iter();
    given.filter_map(|(k, v)| Some((k, v?))).collect()
}

fn learning(model: &Model) -> Entries {
    let (learning, tuning) = (&model.learning, &model.learning.tuning);
    let mut entries = vec![
        ("batch", count(learning.batch)),
        ("window", count(learning.window)),
        ("seed", learning.seed.cast_signed().into()),
    ];
    if !model.task.is_text() {
        let hidden = learning.hidden.iter().map(|&units| count(units));
        entries.extend([
            ("optimizer", tuning.method.name().into()),
            ("hidden", Value::Array(hidden.collect())),
            ("skip", learning.skip.into()),
            ("replay", count(learning.replay)),
            ("tracker", learning.tracker.into()),
        ]);
    }
    let numbers = [
        ("rate", tuning.rate),
        ("prior", tuning.prior),
        ("tau", tuning.schedule.map(RobbinsMonro::tau)),
        ("kappa", tuning.schedule.map(RobbinsMonro::kappa)),
    ];
    entries.extend(
        numbers
            .into_iter()
            .filter_map(|(k, v)| Some((k, v?.into()))),
    );
    entries
}
