//! Which topics a model reads, and the readings that it takes from a message on one of them.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::config::{Model, Source};
use crate::decode::{Format, Record};
use crate::fault::{Fault, Reason};
use crate::signal::Field;
use crate::time::Micros;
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
    /// Whether it carries the source of `learn_while`, which may be all that it does.
    pub gate: bool,
}

impl Route {
    pub fn has_target(&self) -> bool {
        self.sources.first() == Some(&0)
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
    /// The delay that all of its sources have. An estimate is for that long ago.
    pub delay: Micros,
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
        let sources = model
            .sources()
            .enumerate()
            .map(|(index, source)| (Some(index), source));
        for (index, source) in sources.chain(model.gate().map(|gate| (None, gate))) {
            let whole = text && source.field.is_empty() && index.is_some();
            let format = if whole { Format::Whole } else { source.format };
            let shares = |route: &Route| {
                (&route.filter, route.format, &route.time, route.ahead)
                    == (&source.topic, format, &source.time, source.ahead)
            };
            let place = routes.iter().position(shares).unwrap_or_else(|| {
                routes.push(Route {
                    filter: source.topic.clone(),
                    format,
                    time: source.time.clone().filter(|_| !whole),
                    sources: Vec::new(),
                    // Log lines come from many clocks, and none of them is the instance's.
                    leads: !text && index.is_some_and(|index| (index == 0) != soft_sensor),
                    ahead: source.ahead,
                    gate: false,
                });
                routes.len() - 1
            });
            routes[place].sources.extend(index);
            routes[place].gate |= index.is_none();
        }
        routes.rotate_left(1);
        Self {
            toml: model.to_toml(),
            delay: model
                .sources()
                .map(|source| source.delay)
                .min()
                .unwrap_or(0),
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
        self.source(index).describe()
    }

    /// An input by its field, with its topic if that is not the model's.
    pub fn input_name(&self, input: usize) -> String {
        match &self.model.inputs[input] {
            source if source.topic == self.model.target.topic => source.field.clone(),
            source => source.describe(),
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
