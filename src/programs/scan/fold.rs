//! Folds the same field of like devices into one wildcard topic.

use std::collections::{BTreeMap, HashMap};

use super::announced::Announced;
use super::names::{self, ValueName};
use super::statestream::Entity;
use super::survey::{HeardField, Topic};

/// One field of one topic.
#[derive(Clone, Copy)]
pub struct HeardSeries<'a> {
    pub name: &'a str,
    pub topic: &'a Topic,
    pub field: &'a HeardField,
}

/// The series that one model will cover. There is at least one.
pub struct SeriesFamily<'a> {
    pub filter: String,
    pub members: Vec<HeardSeries<'a>>,
}

impl<'a> SeriesFamily<'a> {
    pub fn alone(series: HeardSeries<'a>) -> Self {
        Self {
            filter: series.name.to_owned(),
            members: vec![series],
        }
    }
}

/// Series by the levels of their filter.
type Patterns<'a> = BTreeMap<Vec<&'a str>, Vec<HeardSeries<'a>>>;

impl<'a> HeardSeries<'a> {
    pub fn announced(&self) -> Option<&'a Announced> {
        self.field.announced.as_ref()
    }

    /// The entity of Home Assistant's Statestream that it is of.
    pub fn entity(&self) -> Option<&'a Entity> {
        self.topic.entity.as_ref()
    }

    /// Its device's name in Home Assistant's discovery.
    pub fn announced_device(&self) -> Option<String> {
        Some(self.announced()?.device.clone()).filter(|name| !name.is_empty())
    }

    /// The levels of its topic that stand for the device: those before the value's name, and at least one.
    pub fn device_levels(&self) -> Vec<&'a str> {
        let count = self.called().level.unwrap_or(usize::MAX).max(1);
        self.name.split('/').take(count).collect()
    }

    /// The unit from Home Assistant's discovery, or else the one that the name suggests.
    pub fn unit(&self) -> Option<&'a str> {
        let announced = self.announced().and_then(|one| one.unit.as_deref());
        announced.or_else(|| names::unit(self.name, &self.field.path, self.field.number))
    }

    pub fn called(&self) -> ValueName {
        ValueName::of(self.name, &self.field.path)
    }

    /// For a value that a level of its topic names: all before that level, and the level's
    /// letters. `plc/TI101` gives `plc` and `ti`.
    fn numbered(&self, name: &ValueName) -> Option<((String, &str), String)> {
        let parent: Vec<&str> = self.name.split('/').take(name.level?).collect();
        let mut letters = name.words.concat();
        letters.retain(|c| !c.is_ascii_digit());
        Some(((parent.join("/"), &self.field.path), letters))
    }
}

pub fn families(mut all: Vec<HeardSeries>) -> Vec<SeriesFamily> {
    // A wildcard among a Statestream's entities would match them all.
    let entities = Vec::from_iter(all.extract_if(.., |series| series.entity().is_some()));
    // Names that differ in their number are like devices, unless a wildcard there would also
    // match another name.
    let mut uniform = HashMap::new();
    for series in &all {
        if let Some((place, letters)) = series.numbered(&series.called()) {
            let (first, same) = uniform.entry(place).or_insert((letters.clone(), true));
            *same &= *first == letters;
        }
    }
    let mut alike: BTreeMap<_, Patterns> = BTreeMap::new();
    for series in &all {
        let HeardSeries { name, topic, field } = *series;
        let sender = topic.senders(name).map(|(fields, _)| fields);
        let mut levels: Vec<&str> = name.split('/').collect();
        let called = series.called();
        // Devices that were silent during the scan then join by themselves.
        if let Some(level) = names::device_level(&levels).filter(|_| called.level.is_none()) {
            levels[level] = "+";
        }
        let kind = match series.numbered(&called) {
            Some((place, letters)) if uniform[&place].1 && !called.is_quantity() => letters,
            _ => called.words.concat(),
        };
        let format = topic.format as u8;
        let shape = (levels.len(), called.level, format, sender, series.unit());
        let patterns = alike.entry((kind, &field.path, shape)).or_default();
        patterns.entry(levels).or_default().push(*series);
    }
    let patterns = alike.into_values().flat_map(fold);
    let family = |(levels, members): (Vec<&str>, _)| SeriesFamily {
        filter: levels.join("/"),
        members,
    };
    let entities = entities.into_iter().map(SeriesFamily::alone);
    patterns.map(family).chain(entities).collect()
}

/// Puts a wildcard at the level that joins the most patterns, for as long as one joins any.
fn fold(mut patterns: Patterns<'_>) -> Patterns<'_> {
    let depth = patterns.keys().next().map_or(0, Vec::len);
    while patterns.len() > 1 {
        let options = (0..depth).map(|level| join(&patterns, level));
        // Of equals `min` takes the first, and a later level is the likelier device.
        match options.rev().min_by_key(BTreeMap::len) {
            Some(best) if best.len() < patterns.len() => patterns = best,
            _ => break,
        }
    }
    patterns
}

/// Joins the patterns that differ only at `level`.
fn join<'a>(patterns: &Patterns<'a>, level: usize) -> Patterns<'a> {
    let mut groups: BTreeMap<Vec<&str>, Vec<_>> = BTreeMap::new();
    for pattern in patterns {
        let mut wider = pattern.0.clone();
        // ESPHome starts a topic with the device; other first levels are unrelated systems.
        if level > 0 || wider.len() > 1 && !wider.contains(&"+") {
            wider[level] = "+";
        }
        let literal = wider.iter().any(|level| *level != "+");
        let key = if literal { wider } else { pattern.0.clone() };
        groups.entry(key).or_default().push(pattern);
    }
    let joined = groups.into_iter().map(|(wider, group)| {
        let members = group.iter().flat_map(|(_, members)| *members).copied();
        let levels = match group[..] {
            [(only, _)] => only.clone(),
            _ => wider,
        };
        (levels, members.collect())
    });
    joined.collect()
}
