//! Which topics a model reads, and the readings that it takes from a message on one of them.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::config::{Model, Source};
use crate::decode::{Format, Record};
use crate::fault::{Fault, Reason};
use crate::signal::Field;
use crate::topic::Filter;

/// The sources that share a topic, a format and a timestamp.
#[derive(Debug)]
pub struct Route {
    pub filter: Filter,
    pub format: Format,
    pub time: Option<String>,
    /// The target is 0, and the inputs follow.
    pub sources: Vec<usize>,
    /// Whether its readings move the instance's clock.
    pub leads: bool,
    /// Whether it carries a series about the future.
    pub ahead: bool,
}

impl Route {
    pub fn has_target(&self) -> bool {
        self.sources[0] == 0
    }
}

/// A model, with what follows from its settings.
#[derive(Debug)]
pub struct Plan {
    pub model: Arc<Model>,
    /// The target's comes last, so that a message fills its inputs first.
    pub routes: Vec<Route>,
    /// An estimate whose inputs are all on other topics.
    pub soft_sensor: bool,
    /// The settings as each checkpoint holds them.
    pub toml: String,
}

/// One for each source of a route.
pub type Fields = SmallVec<[Field; 8]>;

impl Plan {
    pub fn new(model: Arc<Model>) -> Self {
        let text = model.task.is_text();

        let soft_sensor = model.task.is_estimate()
            && model
                .inputs
                .iter()
                .all(|input| input.topic != model.target.topic);
        let mut routes: Vec<Route> = Vec::new();
        for (index, source) in model.sources().enumerate() {
            let whole = text && source.field.is_empty();
            let format = if whole { Format::Whole } else { source.format };
            let shares = |route: &&mut Route| {
                (&route.filter, route.format, &route.time, route.ahead)
                    == (&source.topic, format, &source.time, source.ahead)
            };
            match routes.iter_mut().find(shares) {
                Some(route) => route.sources.push(index),
                None => routes.push(Route {
                    filter: source.topic.clone(),
                    format,
                    time: source.time.clone().filter(|_| !whole),
                    sources: vec![index],
                    // Log lines come from many clocks, and none of them is the instance's.
                    leads: !text && (index == 0) != soft_sensor,
                    ahead: source.ahead,
                }),
            }
        }
        routes.rotate_left(1);
        Self {
            toml: model.to_toml(),
            model,
            routes,
            soft_sensor,
        }
    }

    pub fn source(&self, index: usize) -> &Source {
        index
            .checked_sub(1)
            .map_or(&self.model.target, |input| &self.model.inputs[input])
    }

    /// Empty unless the model is a classifier.
    pub fn classes(&self) -> &[String] {
        self.model.task.classes()
    }

    pub fn fields(&self, route: &Route, record: &Record) -> Fields {
        let field = |index: &usize| match record.get(&self.source(*index).field) {
            None => Field::Absent,
            Some(value) if self.model.task.is_text() => value
                .text()
                .map_or(Field::Missing, |text| Field::Text(text.to_owned())),
            Some(value) if *index == 0 && !self.classes().is_empty() => {
                Field::class(&value, self.classes())
            }
            Some(value) => Field::of(&value),
        };
        route.sources.iter().map(field).collect()
    }

    /// The value of the field that tells devices apart.
    pub fn device(&self, record: &Record) -> Option<String> {
        Some(
            record
                .get(self.model.instance.as_ref()?)?
                .text()?
                .to_owned(),
        )
    }

    /// A source as the status names it.
    pub fn describe(&self, index: usize) -> String {
        let Source { topic, field, .. } = self.source(index);
        if field.is_empty() {
            topic.as_str().to_owned()
        } else {
            format!("{field} on {}", topic.as_str())
        }
    }
}

/// Says that a record lacks a field, and which fields it does have.
pub fn no_field(field: &str, topic: &str, record: &Record) -> Fault {
    /// More would not fit in a line of the log.
    const LISTED: usize = 40;
    let fields = record.fields();
    let paths: Vec<&str> = fields
        .iter()
        .map(|(path, _)| path.as_str())
        .filter(|path| !path.is_empty())
        .take(LISTED)
        .collect();
    let detail = match (field, paths.join(", ")) {
        ("", has) => {
            format!("the payload on {topic} is not a plain value; name one of its fields: {has}")
        }
        (_, has) if has.is_empty() => {
            format!("no field \"{field}\" on {topic}; its payload has no fields")
        }
        (_, has) => format!("no field \"{field}\" on {topic}; it has {has}"),
    };
    Fault::new(Reason::NoField, detail)
}
