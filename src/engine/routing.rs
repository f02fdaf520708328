//! Finds the instances that a message is for, and makes those that it calls for.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::lobby::Waiting;
use super::run::Run;
use super::slot::Job;
use super::state::Engine;
use super::types::{EventKind, Notice, NoticeKind, Output};
use crate::decode::{self, Record};
use crate::fault::{Fault, Reason};
use crate::model::{Instance, Plan, Route, no_field};
use crate::topic;

/// A longer key would make a topic that some brokers refuse.
const MAX_KEY_BYTES: usize = 512;

/// A message that matches one route of one model.
#[derive(Clone, Copy)]
struct Match<'a, 'e> {
    run: &'a Run<'e>,
    event: usize,
    model: usize,
    route: usize,
    topic: &'a str,
    payload: &'a [u8],
}

impl<'a> Match<'a, '_> {
    fn records(&self, route: &Route) -> Result<&'a [Record<'a>], Fault> {
        let records = self.run.records(self.event, route.format);
        records.map_err(|fault| fault.clone().on(self.topic))
    }
}

/// Checks that a message has a value that an instance could start from.
fn check_fields(plan: &Plan, route: &Route, found: &Match) -> Result<(), Fault> {
    let records = found.records(route)?;
    let source = plan.source(route.sources[0]);
    let text = plan.model.task.is_text() || !route.has_target() || !plan.classes().is_empty();
    let usable = |value: decode::Value| {
        text || !source.field.is_empty() || value.number() != decode::Number::Invalid
    };
    // A device need not have every field that is watched.
    let wanted = if plan.model.task.is_watch() {
        &route.sources[..]
    } else {
        &route.sources[..1]
    };
    let has = |record: &Record| {
        wanted
            .iter()
            .any(|index| record.get(&plan.source(*index).field).is_some_and(usable))
    };
    match records.iter().any(has) {
        true => Ok(()),
        false if source.field.is_empty() && records[0].get("").is_some() => {
            Err(Fault::new(Reason::Invalid, "the payload is not a number").on(found.topic))
        }
        false => Err(no_field(&source.field, found.topic, &records[0])),
    }
}

/// The devices that a message speaks of, by the model's `instance` field, each with its records.
fn devices(
    plan: &Plan,
    route: &Route,
    field: &str,
    found: &Match,
) -> Result<BTreeMap<String, Vec<usize>>, Fault> {
    let (records, mut devices) = (found.records(route)?, BTreeMap::<_, Vec<_>>::new());
    for (index, record) in records.iter().enumerate() {
        if let Some(device) = plan.device(record) {
            devices.entry(device).or_default().push(index);
        }
    }
    match devices.is_empty() {
        true => Err(no_field(field, found.topic, &records[0])),
        false => Ok(devices),
    }
}

impl Engine {
    pub(super) fn route(&mut self, run: &Run, event: usize, output: &mut Output) {
        let EventKind::Message { topic, payload, .. } = &run.events[event].kind else {
            return;
        };
        let candidates: SmallVec<[(usize, usize); 8]> = self.index.candidates(topic).into();
        for (model, route) in candidates {
            let Some(captures) = self.fleets[model].plan.routes[route].filter.captures(topic)
            else {
                continue;
            };
            if self.fleets[model].plan.routes[route].has_target() {
                self.teach(model, run, event, output);
            }
            let found = Match {
                run,
                event,
                model,
                route,
                topic,
                payload,
            };
            if let Err(fault) = self.dispatch(&found, &captures, output) {
                self.refuse(&found, fault, output);
            }
        }
    }

    fn refuse(&mut self, found: &Match, fault: Fault, output: &mut Output) {
        let (fleet, event) = (
            &mut self.fleets[found.model],
            found.run.events[found.event].number,
        );
        if let Some(shared) = fleet.shared_for(event) {
            shared.drops.count(&fault);
            output.notices.push(Notice {
                event,
                model: fleet.model().clone(),
                key: String::new(),
                kind: NoticeKind::Dropped(fault),
            });
        }
    }

    fn dispatch(
        &mut self,
        found: &Match,
        captures: &[&str],
        output: &mut Output,
    ) -> Result<(), Fault> {
        let limit = self.settings.limits.payload_bytes;
        if found.payload.len() > limit {
            return Err(Fault::new(
                Reason::TooLarge,
                format!("the payload is over the limit of {limit} bytes"),
            )
            .on(found.topic));
        }
        let fleet = &self.fleets[found.model];
        let (model, route) = (fleet.model(), &fleet.plan.routes[found.route]);
        if let Some(field) = model
            .instance
            .as_ref()
            .filter(|_| route.filter == model.target.topic)
        {
            for (device, records) in devices(&fleet.plan, route, field, found)? {
                let parts: SmallVec<[&str; 4]> =
                    captures.iter().copied().chain([device.as_str()]).collect();
                if let Err(fault) = self.deliver(found, &parts, Some(records), output) {
                    self.refuse(found, fault, output);
                }
            }
        } else if captures.is_empty() && !fleet.model().is_single() {
            for address in fleet.sorted.values() {
                self.crew.deliver(
                    *address,
                    found.event,
                    Job::Message {
                        route: found.route,
                        records: None,
                    },
                );
            }
            self.keep_waiting(found, "");
        } else {
            self.deliver(found, captures, None, output)?;
        }
        Ok(())
    }

    fn deliver(
        &mut self,
        found: &Match,
        parts: &[&str],
        records: Option<Vec<usize>>,
        output: &mut Output,
    ) -> Result<(), Fault> {
        self.key.clear();
        topic::write_key(&mut self.key, parts);
        if let Some(address) = self.fleets[found.model].instances.get(self.key.as_str()) {
            self.crew.deliver(
                *address,
                found.event,
                Job::Message {
                    route: found.route,
                    records,
                },
            );
            return Ok(());
        }
        let (key, plan) = (self.key.clone(), self.fleets[found.model].plan.clone());
        let route = &plan.routes[found.route];
        if key.len() > MAX_KEY_BYTES {
            return Err(Fault::new(
                Reason::TooLarge,
                format!("an instance's key is over the limit of {MAX_KEY_BYTES} bytes"),
            )
            .on(found.topic));
        }
        // A soft sensor has to remember its inputs from before its first label.
        if !route.has_target() && !route.leads {
            self.keep_waiting(found, &key);
            return Ok(());
        }
        match check_fields(&plan, route, found) {
            // Other devices have the field, so it is not misspelt: this is a device of another kind.
            Err(fault)
                if fault.reason == Reason::NoField
                    && !self.fleets[found.model].instances.is_empty() =>
            {
                return Ok(());
            }
            checked => checked?,
        }
        self.make_room(
            found.model,
            found.run,
            &found.run.events[found.event],
            output,
        )
        .map_err(|why| {
            Fault::new(
                Reason::Limit,
                format!("no instance for {}: {why}; see [limits]", found.topic),
            )
        })?;
        let fleet = &mut self.fleets[found.model];
        let address = self
            .crew
            .insert(fleet.slot(&key, (Instance::new(&plan), plan.clone()), 0));
        fleet.enter(&key, address);
        let number = found.run.events[found.event].number;
        let mut earlier: SmallVec<[(&str, Waiting); 4]> = SmallVec::new();
        for (index, Route { filter, .. }) in plan
            .routes
            .iter()
            .enumerate()
            .filter(|(_, route)| !route.has_target())
        {
            let owner = if filter.wildcards() == 0 { "" } else { &key };
            earlier.extend(
                fleet
                    .shared
                    .lobby
                    .take(owner, filter.as_str(), number)
                    .map(|message| (filter.as_str(), message)),
            );
            if let Some((_, message)) = earlier.iter().find(|(known, _)| *known == filter.as_str())
            {
                self.crew.deliver(
                    address,
                    found.event,
                    Job::Earlier {
                        route: index,
                        message: Box::new(message.clone()),
                    },
                );
            }
        }
        self.crew.deliver(
            address,
            found.event,
            Job::Message {
                route: found.route,
                records,
            },
        );
        Ok(())
    }

    fn keep_waiting(&mut self, found: &Match, key: &str) {
        let (fleet, event) = (
            &mut self.fleets[found.model],
            &found.run.events[found.event],
        );
        let plan = fleet.plan.clone();
        if let Some(shared) = fleet.shared_for(event.number) {
            let message = Waiting {
                event: event.number,
                arrival: event.at,
                topic: found.topic.to_owned(),
                payload: found.payload.to_vec(),
            };
            shared
                .lobby
                .put(key, plan.routes[found.route].filter.as_str(), message);
        }
    }
}
