//! Settings back to text, for the journal and the checkpoints.

use angd_math::RobbinsMonro;
use jiff::fmt::temporal::DateTimePrinter;
use toml::Value;

use super::document::spell;
use super::source::FORMATS;
use super::watch::ALARMS;
use super::{
    Angle, Condition, Feed, Model, Quality, Settings, Source, Threshold, WatchRule, While,
};
use crate::topic::PREFIX;

/// A table's settings, in the order in which they are written.
#[derive(Default)]
struct Entries(Vec<(&'static str, Value)>);

impl Entries {
    fn add(&mut self, key: &'static str, value: impl Into<Value>) {
        self.0.push((key, value.into()));
    }

    fn add_some(&mut self, key: &'static str, value: Option<impl Into<Value>>) {
        self.0.extend(value.map(|value| (key, value.into())));
    }

    fn lines(self) -> String {
        let line = |(key, value)| format!("{key} = {value}\n");
        self.0.into_iter().map(line).collect()
    }

    fn table(self) -> Value {
        let entries = self.0.into_iter().map(|(key, value)| (key.into(), value));
        Value::Table(entries.collect())
    }
}

pub(super) fn count(count: usize) -> Value {
    Value::Integer(count as i64)
}

impl Settings {
    /// Text without secrets, from which `from_toml` gives equal settings. The journal holds it.
    /// Every default is written out, so that the text means the same to a release with other defaults.
    pub fn to_toml(&self) -> String {
        let limits = self.limits;
        let mut text = format!(
            "[limits]\npayload = {}\ninstances = {}\nmemory = {}\n",
            limits.payload_bytes, limits.instances, limits.memory_bytes
        );
        text += &prefix(&self.prefix);
        // A watch follows the model that it is beside.
        text.extend(self.models.iter().map(|model| match model.host {
            Some(_) => watch(&model.as_written()).lines(),
            None => model.table(),
        }));
        text
    }
}

impl Model {
    /// The model's table, as a config of its own.
    pub fn to_toml(&self) -> String {
        prefix(&self.prefix) + &self.table()
    }

    fn table(&self) -> String {
        let name = Value::from(self.name.as_str());
        format!("\n[model.{name}]\n{}", entries(&self.as_written()).lines())
    }
}

fn prefix(prefix: &str) -> String {
    match prefix {
        PREFIX => String::new(),
        _ => format!("\n[mqtt]\nprefix = {}\n", Value::from(prefix)),
    }
}

fn tables<'a>(sources: impl Iterator<Item = &'a Source>) -> Value {
    let sources = sources.filter(|one| one.angle != Some(Angle::Cosine) && one.away.is_none());
    Value::Array(sources.map(|one| source(one, "field").table()).collect())
}

fn rule(of: &Source, condition: &Condition) -> Value {
    let mut entries = source(
        &Source {
            stale: None,
            ..of.clone()
        },
        "field",
    );
    match condition {
        Condition::On => {}
        Condition::Is(values) => entries.add("is", values.clone()),
        Condition::Above(level) => entries.add("above", *level),
    }
    entries.table()
}

fn quality(quality: &Quality) -> Value {
    let mut entries = Entries::default();
    entries.add("field", quality.field.as_str());
    entries.add("is", quality.is.clone());
    entries.table()
}

fn threshold(threshold: Threshold) -> Value {
    let entry = match threshold {
        Threshold::Above(level) => ("above", level.into()),
        Threshold::Below(level) => ("below", level.into()),
    };
    Entries(vec![entry]).table()
}

fn watch(model: &Model) -> Entries {
    let mut entries = Entries::default();
    let alarms = ALARMS.iter().find(|(_, alarms)| *alarms == model.alarms);
    entries.add_some("alarms", alarms.map(|&(name, _)| name));
    entries.add_some("accept_after", model.accept_after.map(spell));
    let sources = Vec::from_iter(model.sources());
    let watched = |(one, rule): (&&Source, &WatchRule)| {
        let (mut entries, given) = (
            source(one, "field"),
            rule.given.iter().map(|place| sources[*place]),
        );
        entries.add_some("given", (given.len() > 0).then(|| tables(given)));
        entries.add_some("above", rule.above);
        entries.add_some("below", rule.below);
        entries.add_some("for", (rule.lasting > 0).then(|| spell(rule.lasting)));
        entries.table()
    };
    entries.add(
        "watch",
        Value::Array(sources.iter().zip(&model.watched).map(watched).collect()),
    );
    entries
}

fn entries(model: &Model) -> Entries {
    let mut entries = Entries::default();
    let zone = DateTimePrinter::new().time_zone_to_string(&model.zone);
    entries.add_some("unit", model.unit.as_deref());
    entries.add_some("timezone", zone.ok());
    if !model.instance.is_empty() {
        entries.add("instance", model.instance.clone());
    }
    if let Some(sum) = &model.sum {
        entries.add("sum", true);
        entries.add_some("step", model.task.is_watch().then(|| spell(sum.step)));
    }
    entries.add_some("rebirth", model.rebirth.then_some(true));
    if let Some(While { source, condition }) = &model.learn_while {
        entries.add("learn_while", rule(source, condition));
    }
    if let Some((
        _,
        source @ Source {
            away: Some(condition),
            ..
        },
    )) = model.away()
    {
        let mut away = rule(source, condition);
        if let (Some(away), true) = (away.as_table_mut(), source.is_state()) {
            away.insert("ahead".into(), false.into());
        }
        entries.add("away", away);
    }
    entries.add_some("holidays", model.holidays.as_ref().map(|all| &*all.region));
    if model.task.is_watch() {
        match model.target.feed.as_ref().and_then(Feed::entity) {
            Some(entity) => entries.add("entity", entity),
            None => entries.add("topic", model.target.topic.as_str()),
        }
        entries.add_some("step", model.period.map(spell));
        entries.0.extend(watch(model).0);
        return entries;
    }
    if model.task.is_text() {
        entries.0.extend(source(&model.target, "text").0);
    } else {
        entries.0.extend(source(&model.target, "target").0);
        let inputs = model.inputs.iter().filter(|one| !one.is_other_forecast);
        entries.add("inputs", tables(inputs));
    }
    if let Some((_, other)) = model.other_forecast() {
        let mut other = source(other, "field");
        other.0.retain(|(key, _)| *key != "ahead");
        entries.add("other_forecast", other.table());
    }
    entries.0.extend(model.task.entries());
    entries.add_some("threshold", model.threshold.map(threshold));
    entries.add("retain", model.retain);
    entries.add("fleet", model.fleet);
    add_learning(&mut entries, model);
    entries
}

/// The settings that say where a source's values are.
fn place(source: &Source, field_key: &'static str) -> Entries {
    let (mut entries, time) = (Entries::default(), source.time.as_deref().unwrap_or(""));
    match &source.feed {
        Some(Feed::State { entity, attribute }) => {
            entries.add("entity", entity.as_str());
            entries.add(field_key, attribute.as_str());
        }
        Some(Feed::Series { entity }) => {
            entries.add("entity", entity.as_str());
            entries.add(field_key, source.field.as_str());
            entries.add("time", time);
        }
        Some(Feed::Weather) => entries.add("weather", source.field.as_str()),
        None => {
            let format = FORMATS.iter().find(|(_, format)| *format == source.format);
            entries.add("topic", source.topic.as_str());
            entries.add(field_key, source.field.as_str());
            entries.add_some("format", format.map(|&(name, _)| name));
            entries.add("time", time);
        }
    }
    entries
}

fn source(source: &Source, field_key: &'static str) -> Entries {
    let mut entries = place(source, field_key);
    entries.add_some("delay", (source.delay > 0).then(|| spell(source.delay)));
    // Otherwise a tag would inherit the quality field of the target's tag.
    let no_quality = (source.feed.is_none() && source.field.contains('.')).then(|| "".into());
    entries.add_some(
        "quality",
        source.quality.as_ref().map(quality).or(no_quality),
    );
    entries.add_some("scale", (source.scale != 1.0).then_some(source.scale));
    if !source.add.is_empty() {
        entries.add("add", tables(source.add.iter()));
    }
    entries.add_some("angle", source.angle.map(|_| true));
    entries.add_some("range", source.range.map(Vec::from));
    if !source.missing.is_empty() {
        entries.add("missing", source.missing.clone());
    }
    entries.add_some("counter", source.counter.then_some(true));
    entries.add_some("stale", source.stale.map(spell));
    entries.add_some(
        "ahead",
        (source.ahead && source.feed != Some(Feed::Weather)).then_some(true),
    );
    entries.add_some("unit", source.unit.as_deref());
    if let Some(response) = source.response {
        entries.add("dead_time", spell(response.dead_time));
        entries.add("lag", spell(response.lag));
    }
    entries
}

fn add_learning(entries: &mut Entries, model: &Model) {
    let (learning, tuning) = (&model.learning, &model.learning.tuning);
    entries.add("batch", count(learning.batch));
    entries.add("window", count(learning.window));
    entries.add("seed", learning.seed.cast_signed());
    if !model.task.is_text() {
        let hidden = learning.hidden.iter().map(|&units| count(units));
        entries.add("optimizer", tuning.method.name());
        entries.add("hidden", Value::Array(hidden.collect()));
        entries.add("skip", learning.skip);
        entries.add("replay", count(learning.replay));
        entries.add("tracker", learning.tracker);
    }
    entries.add_some("rate", tuning.rate);
    entries.add_some("prior", tuning.prior);
    entries.add_some("tau", tuning.schedule.map(RobbinsMonro::tau));
    entries.add_some("kappa", tuning.schedule.map(RobbinsMonro::kappa));
}
