//! Which routes a topic may match.

use std::collections::HashMap;

use super::fleet::Fleet;
use crate::model::Route;

/// The models' routes as (model, route), by the first level of their filter, so that a message
/// meets only those that may match it.
#[derive(Default)]
pub struct Index {
    by_first_level: HashMap<String, Vec<(usize, usize)>>,
    /// The routes whose filter starts with a wildcard. The lists above have them too.
    anywhere: Vec<(usize, usize)>,
}

fn first_level(topic: &str) -> &str {
    topic.split_once('/').map_or(topic, |(first, _)| first)
}

impl Index {
    pub fn new(fleets: &[Fleet]) -> Self {
        let mut index = Self::default();
        for (model, fleet) in fleets.iter().enumerate() {
            for (route, Route { filter, .. }) in fleet.plan.routes.iter().enumerate() {
                let routes = match first_level(filter.as_str()) {
                    "+" | "#" => &mut index.anywhere,
                    level => index.by_first_level.entry(level.to_owned()).or_default(),
                };
                routes.push((model, route));
            }
        }
        for routes in index.by_first_level.values_mut() {
            routes.extend(&index.anywhere);
            routes.sort_unstable();
        }
        index
    }

    pub fn candidates(&self, topic: &str) -> &[(usize, usize)] {
        self.by_first_level
            .get(first_level(topic))
            .unwrap_or(&self.anywhere)
    }
}
