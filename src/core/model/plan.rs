//! Which topics a model reads, and the readings that it takes from a message on one of them.

use std::sync::Arc;

use crate::config::{Angle, Model, Source};
use crate::decode::{self, Format, ReadingPositions, Record, Row};
use crate::fault::{Fault, Reason};
use crate::signal::EntryPool;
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
    /// Whether each of its topics serves many instances.
    pub shared: bool,
    /// Whether angd fetches its messages, and addresses them to this model.
    pub is_fed: bool,
    /// Whether it carries a series about the future.
    pub ahead: bool,
    /// Whether it carries the source of `learn_while`, which may be all that it does.
    pub gate: bool,
    /// The terms of sums that it carries, each as the index of its source and its position in that source's
    /// sum.
    pub terms: Vec<(usize, usize)>,
    /// The field of the route's first source or term.
    field: String,
}

/// What a source is to its model.
#[derive(Clone, Copy)]
enum Role {
    Series(usize),
    Gate,
    Term(usize, usize),
}

/// Every source of a model: the target and the inputs, that of `learn_while`, and the terms.
fn roles(model: &Model) -> Vec<(Role, &Source)> {
    let mut roles: Vec<_> = (0..).map(Role::Series).zip(model.sources()).collect();
    roles.extend(model.gate().map(|gate| (Role::Gate, gate)));
    for (index, source) in model.sources().enumerate() {
        roles.extend((0..).map(|term| Role::Term(index, term)).zip(&source.add));
    }
    roles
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
    /// For each watched source that is given others: the settings of its expected value, with those as inputs.
    pub expectations: Vec<Option<Model>>,
    /// The shared series about the future, each kept once for all instances.
    pub shared_series: EntryPool,
}

fn expectation(watch: &Model, given: &[usize]) -> Option<Model> {
    let input = |place: &usize| {
        Some(Source {
            ahead: true,
            ..watch.sources().nth(*place)?.clone()
        })
    };
    let inputs = Vec::from_iter(given.iter().filter_map(input));
    (!inputs.is_empty()).then(|| Model {
        inputs,
        watched: Vec::new(),
        ..watch.clone()
    })
}

impl Plan {
    pub fn new(model: Arc<Model>) -> Self {
        let text = model.task.is_text();

        let is_apart = |input: &Source| input.topic != model.target.topic;
        let soft_sensor = model.task.is_estimate() && model.inputs.iter().all(is_apart);
        let mut routes: Vec<Route> = Vec::new();
        for (role, source) in roles(&model) {
            let whole = text && source.field.is_empty() && matches!(role, Role::Series(_));
            let format = if whole { Format::Whole } else { source.format };
            let shares = |route: &Route| {
                (&route.filter, route.format, &route.time, route.ahead)
                    == (&source.topic, format, &source.time, source.ahead)
                    && route.is_fed == source.feed.is_some()
                    // The members of a sum have a route to themselves.
                    && !(model.sum.is_some() && route.has_target())
            };
            let place = routes.iter().position(shares).unwrap_or_else(|| {
                routes.push(Route {
                    filter: source.topic.clone(),
                    format,
                    time: source.time.clone().filter(|_| !whole),
                    sources: Vec::new(),
                    // Log lines come from many clocks, and none of them is the instance's.
                    leads: !text
                        && matches!(role, Role::Series(index) if (index == 0) != soft_sensor),
                    shared: model.shares(source),
                    is_fed: source.feed.is_some(),
                    ahead: source.ahead,
                    gate: false,
                    terms: Vec::new(),
                    field: source.field.clone(),
                });
                routes.len() - 1
            });
            match role {
                Role::Series(index) => routes[place].sources.push(index),
                Role::Gate => routes[place].gate = true,
                Role::Term(index, term) => routes[place].terms.push((index, term)),
            }
        }
        routes.rotate_left(1);
        let delay = model.sources().map(|source| source.delay).min();
        Self {
            expectations: model
                .watched
                .iter()
                .map(|rule| expectation(&model, &rule.given))
                .collect(),
            shared_series: EntryPool::default(),
            toml: model.to_toml(),
            delay: delay.unwrap_or(0),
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

    /// Where the readings of a route are in a payload that arrived at this time.
    pub fn places(
        &self,
        route: &Route,
        records: &[Record],
        arrival: Micros,
    ) -> Result<ReadingPositions, Fault> {
        // A series about the future is one reading, however many values it has.
        if route.ahead {
            return Ok(decode::whole(records));
        }
        let time = route.time.as_deref();
        decode::places(records, &route.field, time, (&self.model.zone, arrival))
    }

    /// The values of the fields that tell devices apart, unless it has none of them.
    pub fn device(&self, row: &Row) -> Option<Vec<String>> {
        let part = |field: &String| Some(row.get(field)?.text()?.to_owned());
        let parts: Vec<_> = self.model.instance.iter().map(part).collect();
        parts
            .iter()
            .any(Option::is_some)
            .then(|| parts.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// A source as the status names it.
    pub fn describe(&self, index: usize) -> String {
        self.source(index).describe()
    }

    /// An input by its field, with its topic if that is not the model's.
    pub fn input_name(&self, input: usize) -> String {
        let source = &self.model.inputs[input];
        let name = if source.topic == self.model.target.topic {
            source.field.clone()
        } else {
            source.describe()
        };
        match source.angle {
            Some(Angle::Sine) => name + " (east and west)",
            Some(Angle::Cosine) => name + " (north and south)",
            Some(Angle::Whole) | None => name,
        }
    }
}

/// Says that a reading lacks a field, and which fields it does have.
pub fn no_field(field: &str, topic: &str, row: &Row) -> Fault {
    /// The most fields that fit in a line of the log.
    const LISTED: usize = 40;
    let fields = row.fields();
    let paths = fields.iter().map(|(path, _)| path.as_str());
    let paths: Vec<&str> = paths.filter(|path| !path.is_empty()).take(LISTED).collect();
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
