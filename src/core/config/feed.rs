//! Sources that angd fetches itself: Home Assistant's entities, and the weather.
//!
//! To the engine they are topics like any other, but each message on them is for one model only, since each
//! model is given the past that it lacks. All present values of a model come in one message, like a table's row.

use std::collections::BTreeMap;

use super::document::{Checked, ConfigItem, ConfigTable};
use super::source::MAX_STALE;
use super::task::read_step;
use super::tuning::ENTITY_STEP;
use super::{Model, Source, Task};
use crate::time::Micros;
use crate::topic::Filter;

/// The topics, which messages about a source quote.
pub const STATES_TOPIC: &str = "Home Assistant";
pub const WEATHER_TOPIC: &str = "the weather forecast";
/// The field with a row's time.
pub const ROW_TIME: &str = "time";
pub const WEATHER_FIELDS: [&str; 6] = ["temperature", "sun", "clouds", "wind", "humidity", "rain"];

#[derive(Clone, Debug, PartialEq)]
pub enum Feed {
    /// An entity's state, or one of its attributes.
    State {
        entity: String,
        attribute: String,
    },
    /// What an entity says of the future. Its id is the topic.
    Series {
        entity: String,
    },
    Weather,
}

impl Feed {
    pub fn entity(&self) -> Option<&str> {
        match self {
            Self::State { entity, .. } | Self::Series { entity } => Some(entity),
            Self::Weather => None,
        }
    }
}

/// Whether it has the form `domain.name`, or `domain:name` for a statistic that no entity is behind.
fn is_entity_id(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_word = |word: &str| {
        word.split('_')
            .all(|part| !part.is_empty() && part.chars().all(is_plain))
    };
    (text.split_once(['.', ':'])).is_some_and(|(domain, name)| is_word(domain) && is_word(name))
}

/// Whether an id is that of a statistic that no entity is behind.
pub fn is_external_statistic(id: &str) -> bool {
    id.contains(':')
}

fn is_calendar(id: &str) -> bool {
    id.starts_with("calendar.")
}

pub fn entity_id(item: &ConfigItem) -> Checked<String> {
    let id = item.name()?.trim().to_lowercase();
    let wrong = || item.must_be("an entity's id, such as \"sensor.house_power\"");
    is_entity_id(&id).then_some(id).ok_or_else(wrong)
}

fn fed(topic: &str, field: String, feed: Feed) -> Source {
    let topic = Filter::new(topic).expect("these topics and an entity's id are plain");
    Source {
        ahead: !matches!(feed, Feed::State { .. }),
        feed: Some(feed),
        ..Source::new(topic, field)
    }
}

fn state(entity: String, attribute: String) -> Source {
    let field = match attribute.as_str() {
        "" => entity.clone(),
        attribute => format!("{entity}.{attribute}"),
    };
    fed(STATES_TOPIC, field, Feed::State { entity, attribute })
}

/// What a bare name stands for beside a source that is an entity: another entity, or else an attribute of that one.
pub(super) fn sibling(source: &Source, name: &str) -> Option<Source> {
    let entity = source.feed.as_ref()?.entity()?;
    Some(match is_entity_id(name) {
        true => state(name.to_owned(), String::new()),
        false => state(entity.to_owned(), name.to_owned()),
    })
}

/// The source that a table names with `entity` or `weather`, if it does.
pub(super) fn read(table: &ConfigTable, field: &str, ahead: bool) -> Checked<Option<Source>> {
    let choices = WEATHER_FIELDS.map(|name| (name, name));
    if let Some(name) = table.read("weather", |item| item.choice(&choices))? {
        let others = [
            "topic", "entity", "field", "format", "time", "quality", "ahead",
        ];
        table.refuse(&others, "cannot go with weather; leave it out")?;
        return Ok(Some(fed(WEATHER_TOPIC, name.to_owned(), Feed::Weather)));
    }
    let Some(entity) = table.read("entity", entity_id)? else {
        return Ok(None);
    };
    table.refuse(&["topic"], "cannot go with entity; leave one out")?;
    let why = "is for a topic's payloads, and cannot go with entity";
    table.refuse(&["format", "quality", "instance"], why)?;
    if !ahead {
        table.refuse(&["time"], &format!("{why} unless that is ahead"))?;
        return Ok(Some(state(entity, field.to_owned())));
    }
    if field.is_empty() && !is_calendar(&entity) {
        let why = "needs the field that has the forecast, such as field = \"temperature\"";
        return Err(table.fail("entity", format!("an entity that is ahead {why}")));
    }
    let topic = entity.clone();
    Ok(Some(fed(&topic, field.to_owned(), Feed::Series { entity })))
}

/// Whether a table names a calendar, which tells of the future unless the table says otherwise.
pub(super) fn names_calendar(table: &ConfigTable) -> bool {
    let entity = table.read("entity", entity_id);
    entity.is_ok_and(|entity| entity.is_some_and(|id| is_calendar(&id)))
}

impl Source {
    /// Whether it is an entity's present state or attribute.
    pub fn is_state(&self) -> bool {
        matches!(self.feed, Some(Feed::State { .. }))
    }
}

/// How often a model's entities are read, unless each change is a reading. `host` is the period of the model
/// that a watch is beside.
fn period(table: &ConfigTable, model: &Model, host: Option<Micros>) -> Checked<Option<Micros>> {
    Ok(match &model.task {
        _ if !model.target.is_state() => None,
        Task::Watch if model.host.is_some() => host.or(Some(ENTITY_STEP)),
        Task::Estimate { .. } if !model.inputs.iter().any(Source::is_state) => None,
        Task::Watch | Task::Estimate { .. } => read_step(table)?.or(Some(ENTITY_STEP)),
        task => task.clock_step(),
    })
}

/// Settles how a model that has been read gets its entities. `units` are those of the fields, as far as known.
pub(super) fn apply(
    table: &ConfigTable,
    model: &mut Model,
    host: Option<Micros>,
    units: &BTreeMap<String, String>,
) -> Checked<()> {
    let states = || model.all_sources().filter(|source| source.is_state());
    let differs = |a: &Source, b: &Source| a.field == b.field && a.counter != b.counter;
    let main_states = || model.sources().filter(|source| source.is_state());
    if let Some(twice) = main_states().find(|a| main_states().any(|b| differs(a, b))) {
        let why =
            "is read both with counter and without; leave counter out, since angd knows a meter";
        return Err(table.fail("entity", format!("{} {why}", twice.field)));
    }
    if states().next().is_none() {
        return Ok(());
    }
    let period = period(table, model, host)?;
    model.period = period;
    if let (Task::Estimate { step, .. }, Some(period)) = (&mut model.task, period) {
        *step = period;
    }
    let unit = |source: &Source| units.get(&source.field).filter(|_| source.scale == 1.0);
    let settle = |source: &mut Source| match period {
        _ if !source.is_state() => {}
        Some(_) => source.time = Some(ROW_TIME.to_owned()),
        // An entity that is read whenever it changes holds until the next change.
        None => _ = source.stale.get_or_insert(MAX_STALE),
    };
    let is_watch = model.task.is_watch();
    if model.target.is_state() && model.unit.is_none() && !is_watch {
        model.unit = unit(&model.target).cloned();
    }
    for source in [&mut model.target].into_iter().chain(&mut model.inputs) {
        settle(source);
        let is_state = source.is_state();
        if is_state && is_watch && source.unit.is_none() && source.away.is_none() {
            source.unit = unit(source).cloned();
        }
        for term in &mut source.add {
            settle(term);
            term.is_never_late = is_state && term.is_state();
        }
    }
    if let Some(rule) = &mut model.learn_while {
        settle(&mut rule.source);
        rule.source.stale = None;
    }
    model.meaning = model.what_it_predicts();
    Ok(())
}

impl Model {
    /// The topic of a message on `topic` that is for this model alone. No MQTT topic has a `#`.
    pub fn addressed(&self, topic: &str) -> String {
        format!("#{} {:x}#{topic}", self.name, self.meaning)
    }
}

/// A message's topic, without the model that it may be `addressed` to.
pub fn unaddressed(topic: &str) -> &str {
    let rest = topic
        .strip_prefix('#')
        .and_then(|rest| rest.split_once('#'));
    rest.map_or(topic, |(_, topic)| topic)
}
