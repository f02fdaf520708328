//! Finds the routes that a message is for.

use std::cell::OnceCell;

use smallvec::SmallVec;

use super::delivery::Match;
use super::run::Run;
use super::state::Engine;
use super::types::{EventKind, Output};
use crate::decode::Format;
use crate::topic::is_under;

impl Engine {
    pub(super) fn route(&mut self, run: &Run, event: usize, output: &mut Output) {
        let EventKind::Message { topic, payload, .. } = &run.events[event].kind else {
            return;
        };
        let is_own = is_under(topic, &self.settings.prefix);
        let candidates: SmallVec<[(usize, usize); 8]> = self.index.candidates(topic).into();
        // Sparkplug is routed once for each model. Its metrics are not kept with the run, since they may be a
        // thousand times the size of their message.
        let (metrics, mut routed) = (OnceCell::new(), None);
        for (model, route) in candidates {
            let found = Match {
                run,
                event,
                model,
                route,
                topic,
                payload,
                own_records: None,
            };
            let route = &self.fleets[model].plan.routes[route];
            // Only a filter that spells out angd's own prefix may read what angd publishes.
            if is_own && !is_under(route.filter.as_str(), &self.settings.prefix) {
                continue;
            }
            if route.format == Format::Sparkplug {
                if routed.replace(model) != Some(model) {
                    self.route_sparkplug(found, &metrics, output);
                }
            } else if let Some(captures) = route.filter.captures(topic) {
                self.route_match(&found, &captures, output);
            }
        }
    }
}
