//! Which fields a model's topics have, until each that the model names has come. It is not stored: the
//! next messages tell it again.

use std::collections::BTreeSet;

use super::types::Lacking;
use crate::decode::Row;
use crate::fault::printable;
use crate::model::{Plan, Route};
use crate::time::Micros;

/// The most fields that are listed for the user, and the longest name among them.
const MAX_FIELDS: usize = 100;
const MAX_NAME_CHARS: usize = 100;
/// The most messages whose fields are listed, since that costs more than learning from them.
const MAX_LISTED: usize = 10_000;

/// What has been seen on one route.
pub struct SeenFields {
    /// The fields that the model names and that no message has had.
    unseen: Vec<String>,
    fields: BTreeSet<String>,
    listed: usize,
}

impl SeenFields {
    /// One for each route.
    pub fn of(plan: &Plan) -> Vec<Self> {
        let model = &plan.model;
        let routes = plan.routes.iter().map(|route| {
            let is_target = route.filter == model.target.topic;
            let devices = model.instance.iter().filter(|_| is_target);
            let sources = route.sources.iter().map(|index| plan.source(*index));
            let terms = (route.terms.iter()).map(|&(index, term)| &plan.source(index).add[term]);
            let sources = sources
                .chain(terms)
                .chain(model.gate().filter(|_| route.gate));
            let fields = sources.map(|source| &source.field);
            let named = devices.chain(fields).chain(&route.time);
            Self {
                unseen: named.cloned().collect(),
                fields: BTreeSet::new(),
                listed: 0,
            }
        });
        routes.collect()
    }

    pub fn is_complete(&self) -> bool {
        self.unseen.is_empty()
    }

    pub fn note(&mut self, plan: &Plan, route: &Route, row: &Row, now: Micros) {
        // A series about the future is no one value.
        let has_points = |field: &str, time: Option<&str>| {
            !(row.record.points(field, time, &plan.model.zone, now)).is_empty()
        };
        let time = route.time.as_deref();
        let has = |field: &str| match route.ahead {
            true => has_points(field, time) || has_points(field, Some(field)),
            false if time == Some(field) => row.time(field).is_some(),
            false => row.get(field).is_some(),
        };
        self.unseen.retain(|field| !has(field));
        if self.is_complete() || self.listed >= MAX_LISTED {
            return;
        }
        self.listed += 1;
        for (path, _) in row.fields() {
            if !path.is_empty() && self.fields.len() < MAX_FIELDS {
                self.fields.insert(printable(&path, MAX_NAME_CHARS));
            }
        }
    }

    /// Nothing until a message has come on the `topic`.
    pub fn lacking(&self, topic: &str) -> Option<Lacking> {
        (self.listed > 0 && !self.is_complete()).then(|| Lacking {
            topic: topic.to_owned(),
            fields: self.unseen.clone(),
            has: self.fields.iter().cloned().collect(),
        })
    }
}
