//! One state or attribute that a model reads: what it is taken as, and in which unit.

use angd_core::config::{Condition, Feed, Model, Source};
use angd_core::decode::Unit;
use serde_json::Value;

use super::context::Connection;
use crate::config::HomeFacts;
use crate::home_assistant::{Entity, Measure};

/// What a reading holds of a value over its period.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Summary {
    /// The mean of a number, or else the last value.
    Mean,
    /// The last value, for one that is not to be averaged: a class, a condition or an angle.
    Last,
    /// A meter's rise per hour.
    Rate,
    /// A meter's total, for a source with `counter`.
    Total,
}

#[derive(Clone, Debug)]
pub struct Column {
    /// Its name in the message.
    pub field: String,
    pub entity: String,
    pub attribute: String,
    pub summary: Summary,
    /// Which of the recorder's statistics it can be read from.
    pub measure: Option<Measure>,
    /// The unit of its values, or of a meter's rate, and that which the model expects.
    pub sent_unit: String,
    unit: String,
    /// Whether a reading is of no use without it: the target, and what is added to that.
    pub is_needed: bool,
    pub is_term: bool,
    /// Whether it is a meter's rate that a sum takes away.
    pub is_subtracted: bool,
    /// Whether it says where a person is, for `away`. Any zone but the home is then not home.
    is_location: bool,
}

/// A meter's unit, per hour.
fn rate_unit(unit: &str) -> String {
    match unit.strip_suffix("Wh") {
        Some(prefix) => format!("{prefix}W"),
        None if unit.is_empty() => String::new(),
        None => format!("{unit}/h"),
    }
}

/// A value in another unit, if that differs only in its prefix or is the other scale of temperature.
pub fn convert(value: f64, from: &str, to: &str) -> f64 {
    match (from, to, Unit::named(from).zip(Unit::named(to))) {
        ("°F", "°C", _) => (value - 32.0) / 1.8,
        ("°C", "°F", _) => value * 1.8 + 32.0,
        (.., Some((from, to))) if from.base == to.base => {
            value * 10_f64.powi((from.power - to.power) as i32)
        }
        _ => value,
    }
}

impl Column {
    /// `unit` is the one that the model expects.
    fn of(model: &Model, source: &Source, unit: Option<&str>, home: &Connection) -> Option<Self> {
        let Some(Feed::State {
            entity: id,
            attribute,
        }) = &source.feed
        else {
            return None;
        };
        let (live, is_state) = (home.live.borrow(), attribute.is_empty());
        let (entity, statistic) = (
            live.entity(id),
            home.statistics.get(id).filter(|_| is_state),
        );
        let is_meter = statistic.map_or(is_state && entity.is_some_and(Entity::is_meter), |one| {
            one.has_sum
        });
        let is_class = model.task.classifies() && source.field == model.target.field;
        let is_condition = source.away.is_some() || model.gate() == Some(source);
        let summary = match () {
            () if source.counter => Summary::Total,
            () if model.period.is_none() || is_class || is_condition || source.angle.is_some() => {
                Summary::Last
            }
            () if is_meter => Summary::Rate,
            () => Summary::Mean,
        };
        let measure = match summary {
            Summary::Rate | Summary::Total if is_meter => Some(Measure::Sum),
            Summary::Mean => Some(Measure::Mean),
            _ => None,
        };
        let sent = statistic.and_then(|one| one.unit.as_deref());
        let sent = entity
            .map(|entity| entity.unit(attribute))
            .filter(|unit| !unit.is_empty())
            .or(sent);
        let sent_unit = match summary {
            Summary::Rate | Summary::Total => rate_unit(sent.unwrap_or_default()),
            // Its unit elsewhere is that of its rate.
            _ if is_meter => String::new(),
            _ => sent.unwrap_or_default().to_owned(),
        };
        Some(Self {
            field: source.field.clone(),
            entity: id.clone(),
            attribute: attribute.clone(),
            summary,
            measure: measure.filter(|_| statistic.is_some()),
            unit: unit.unwrap_or(&sent_unit).to_owned(),
            sent_unit,
            is_needed: false,
            is_term: false,
            is_subtracted: false,
            is_location: source.away == Some(Condition::On)
                && is_state
                && ["person.", "device_tracker."]
                    .iter()
                    .any(|domain| id.starts_with(domain)),
        })
    }

    /// A model's columns, each once. A value is in the model's `unit`, or else in the one that it first had.
    /// A term is in the unit of its sum. With a `scale`, the config has seen to that.
    pub fn all(model: &Model, facts: &HomeFacts, home: &Connection) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        let first_unit = |source: &Source| facts.units.get(&source.field).map(String::as_str);
        for (place, source) in model.sources().chain(model.gate()).enumerate() {
            let stated = source
                .unit
                .as_deref()
                .or(model.unit.as_deref().filter(|_| place == 0));
            let unit = stated
                .filter(|_| source.scale == 1.0)
                .or(first_unit(source));
            let terms = source.add.iter().map(|term| {
                let is_unscaled = source.scale == 1.0 && term.scale.abs() == 1.0;
                let term = Source {
                    counter: source.counter,
                    ..term.clone()
                };
                let column = Self::of(
                    model,
                    &term,
                    unit.filter(|_| is_unscaled).or(first_unit(&term)),
                    home,
                )?;
                Some(Self {
                    is_term: true,
                    is_subtracted: term.scale < 0.0 && column.summary == Summary::Rate,
                    ..column
                })
            });
            for column in [Self::of(model, source, unit, home)]
                .into_iter()
                .chain(terms)
                .flatten()
            {
                if all.iter().all(|known| known.field != column.field) {
                    all.push(Self {
                        is_needed: place == 0,
                        ..column
                    });
                }
            }
        }
        all
    }

    /// A value as the model is given it.
    pub fn convert(&self, value: Value) -> Value {
        match number(&value) {
            Some(number) if self.sent_unit != self.unit => {
                convert(number, &self.sent_unit, &self.unit).into()
            }
            None if self.is_location && !value.is_null() && value != "home" => "not_home".into(),
            _ => value,
        }
    }
}

/// A state is text, also where it is a number.
pub fn number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    number.filter(|number| number.is_finite())
}
