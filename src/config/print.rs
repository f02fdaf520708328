//! Settings back to text: in full for the journal, and in essence for a model's meaning.

use std::fmt::Write;

use jiff::fmt::temporal::DateTimePrinter;
use toml::Value;

use super::document::spell;
use super::source::FORMATS;
use super::{Model, Settings, Source, Task};
use crate::learn::RobbinsMonro;
use crate::topic::fingerprint;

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

/// Every default is written out, so that the text means the same to a release with other defaults.
fn settings(settings: &Settings) -> String {
    let limits = settings.limits;
    let mut text = format!(
        "[limits]\npayload = {}\ninstances = {}\nmemory = {}\n",
        limits.payload_bytes, limits.instances, limits.memory_bytes
    );
    for model in &settings.models {
        let _ = writeln!(text, "\n[model.{}]", Value::from(model.name.as_str()));
        for (key, value) in entries(model) {
            let _ = writeln!(text, "{key} = {value}");
        }
    }
    text
}

fn entries(model: &Model) -> Entries {
    let is_text = model.task.is_text();
    let mut entries = source(&model.target, if is_text { "text" } else { "target" });
    let inputs = model.inputs.iter().map(|input| {
        let entries = source(input, "field").into_iter();
        Value::Table(entries.map(|(key, value)| (key.into(), value)).collect())
    });
    if !is_text {
        entries.push(("inputs", Value::Array(inputs.collect())));
    }
    entries.extend(model.task.entries());
    let zone = DateTimePrinter::new().time_zone_to_string(&model.zone).ok();
    let names = [
        ("instance", model.instance.clone()),
        ("unit", model.unit.clone()),
        ("timezone", zone),
    ];
    entries.extend(names.into_iter().filter_map(|(k, v)| Some((k, v?.into()))));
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
        ("delay", Some(spell(source.delay).into())),
        ("range", source.range.map(|range| range.to_vec().into())),
        (
            "missing",
            (!source.missing.is_empty()).then(|| source.missing.clone().into()),
        ),
        ("counter", source.counter.then_some(true.into())),
        ("stale", source.stale.map(|stale| spell(stale).into())),
        ("ahead", source.ahead.then_some(true.into())),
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

/// Stored state is filed under this hash, so the text behind it must never change for a config
/// that was valid. It therefore depends on no library's way of printing.
pub(super) fn meaning(model: &Model) -> u64 {
    fn spell_out(value: &Value) -> String {
        match value {
            Value::String(text) => format!("{}:{text}", text.len()),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => format!("{:x}", number.to_bits()),
            Value::Boolean(flag) => flag.to_string(),
            Value::Array(list) => list.iter().map(|value| spell_out(value) + ",").collect(),
            Value::Datetime(_) | Value::Table(_) => unreachable!("not among the values below"),
        }
    }
    let mut entries = Entries::new();
    for source in model.sources() {
        entries.extend([
            ("topic", source.topic.as_str().into()),
            ("field", source.field.as_str().into()),
            ("counter", source.counter.into()),
            ("ahead", source.ahead.into()),
        ]);
    }
    entries.push(("instance", model.instance.as_deref().unwrap_or("").into()));
    entries.extend(match &model.task {
        Task::Estimate { classes, step } => {
            vec![
                ("classes", classes.clone().into()),
                ("step", (*step).into()),
            ]
        }
        Task::ForecastReadings { ahead } => vec![("readings", count(*ahead))],
        Task::ForecastClock { step, ahead, curve } => vec![
            ("step", (*step).into()),
            ("steps", count(*ahead)),
            ("curve", (*curve).into()),
        ],
        Task::Themes { count: themes } => vec![("themes", count(*themes))],
    });
    entries.extend(learning(model));
    let line = |(key, value): &(&str, Value)| format!("{key}={}\n", spell_out(value));
    fingerprint(&entries.iter().map(line).collect::<String>())
}
