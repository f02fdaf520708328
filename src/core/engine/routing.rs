//! Finds the routes that a message is for.

use std::cell::OnceCell;
use std::ops::Range;

use smallvec::SmallVec;

use super::delivery::Match;
use super::run::Run;
use super::state::Engine;
use super::types::{Caller, EventKind, Output};
use crate::config::feed::unaddressed;
use crate::decode::Format;
use crate::topic::is_under;

impl Engine {
    /// Routes a message to these models.
    pub(super) fn route(
        &mut self,
        run: &Run,
        event: usize,
        models: &Range<usize>,
        caller: Caller,
        output: &mut Output,
    ) {
        let EventKind::Message {
            topic: sent,
            payload,
            ..
        } = &run.events[event].kind
        else {
            return;
        };
        let topic = unaddressed(sent);
        let is_own = is_under(topic, &self.settings.prefix);
        let candidates: SmallVec<[(usize, usize); 8]> = self.index.candidates(topic).into();
        // Sparkplug is routed once for each model. Its metrics are not kept with the run, since they may be a
        // thousand times the size of their message.
        let metrics = OnceCell::new();
        let (mut started, mut routed, mut deferred) = (None, None, None);
        for (model, route) in candidates
            .into_iter()
            .filter(|(model, _)| models.contains(model))
        {
            let found = Match {
                run,
                caller,
                event,
                model,
                route,
                topic,
                payload,
                own_records: None,
            };
            let plan = &self.fleets[model].plan;
            let route = &plan.routes[route];
            let is_for_route = match route.is_fed {
                true => *sent == plan.model.addressed(topic),
                false => sent.len() == topic.len(),
            };
            if !is_for_route {
                continue;
            }
            // Only a filter that spells out angd's own prefix may read what angd publishes.
            if is_own && !is_under(route.filter.as_str(), &self.settings.prefix) {
                continue;
            }
            let captures = match route.format {
                Format::Sparkplug if routed.replace(model) == Some(model) => continue,
                Format::Sparkplug => None,
                _ => match route.filter.captures(topic) {
                    None => continue,
                    captures => captures,
                },
            };
            // A fleet model is made in the middle of a message, where there can be no pause.
            if started.replace(model) != Some(model)
                && self.is_fleet_model_due(model, &run.events[event])
            {
                self.work_until_pause(run, caller, output);
            }
            let backlog = &mut self.fleets[model].backlog;
            match captures {
                _ if deferred == Some(model) => {}
                _ if !backlog.is_empty() => {
                    backlog.push(run, event);
                    deferred = Some(model);
                }
                Some(captures) => self.route_match(&found, &captures, output),
                None => self.route_sparkplug(found, &metrics, output),
            }
        }
    }
}
