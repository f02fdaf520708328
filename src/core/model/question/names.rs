//! A model's inputs, by the names that a question gives them.

use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;

use crate::config::{Angle, Model, Source};
use crate::model::sensors::Sensors;

/// The parts of an answer that are no input's.
const RESERVED: [&str; 4] = ["usual", "calendar", "away", "lately"];

pub struct NamedInput {
    pub name: String,
    /// Its places among the model's inputs. An angle has two.
    pub places: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    Number,
    Word,
    Switch,
    Angle,
}

/// The shortest first: the field, then with its topic, then with how it is read.
fn spellings(source: &Source) -> [String; 3] {
    let [short, long] = [true, false].map(|is_alone| source.heading(is_alone));
    let how = match source {
        Source { ahead: true, .. } => "ahead",
        Source { counter: true, .. } => "per hour",
        Source { angle: Some(_), .. } => "angle",
        _ => "now",
    };
    let longest = format!("{long} {how}");
    [short, long, longest]
}

/// Each has the shortest name that no other has.
pub fn named_inputs(model: &Model) -> Vec<NamedInput> {
    let sources = model.inputs.iter().enumerate();
    let sources = sources.filter(|(_, source)| source.angle != Some(Angle::Cosine));
    let spelt = Vec::from_iter(sources.map(|(place, source)| (place, source, spellings(source))));
    let mut uses = HashMap::<(usize, &str), usize>::new();
    for (.., names) in spelt.iter().filter(|(_, one, _)| one.away.is_none()) {
        for key in names.iter().map(String::as_str).enumerate() {
            *uses.entry(key).or_default() += 1;
        }
    }
    let is_free = |key: &(usize, &str)| uses.get(key) == Some(&1) && !RESERVED.contains(&key.1);
    let named = spelt.iter().map(|(place, source, names)| {
        let free = names.iter().map(String::as_str).enumerate().find(is_free);
        let name = free.map_or(names[2].as_str(), |(_, name)| name);
        NamedInput {
            name: source.away.as_ref().map_or(name, |_| "away").to_owned(),
            places: *place..place + 1 + usize::from(source.angle.is_some()),
        }
    });
    named.collect()
}

impl NamedInput {
    pub fn source<'m>(&self, model: &'m Model) -> &'m Source {
        &model.inputs[self.places.start]
    }

    /// The words that it has had, each with its indicator.
    pub fn words<'s>(&self, sensors: &'s Sensors) -> &'s [(String, u8)] {
        &sensors.inputs()[self.places.start].words
    }

    pub fn kind(&self, model: &Model, sensors: &Sensors) -> InputKind {
        match self.source(model) {
            Source { away: Some(_), .. } => InputKind::Switch,
            Source { angle: Some(_), .. } => InputKind::Angle,
            _ if self.words(sensors).is_empty() => InputKind::Number,
            _ => InputKind::Word,
        }
    }
}
