//! Gives a message on one route to the instances that it is for, and makes those that it calls for.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use super::fleet::ModelState;
use super::pending_inputs::PendingMessage;
use super::run::Run;
use super::scope::CheckFields;
use super::slot::Job;
use super::state::Engine;
use super::types::{Caller, Notice, NoticeKind, Output};
use crate::decode::{self, ReadingPositions, Record, Row};
use crate::fault::{Fault, Reason};
use crate::model::{Plan, Route, SharedMessage, no_field};
use crate::topic::{self, MAX_KEY_BYTES};

/// A message that matches one route of one model.
#[derive(Clone, Copy)]
pub(super) struct Match<'a, 'e> {
    pub run: &'a Run<'e>,
    pub caller: Caller<'a>,
    pub event: usize,
    pub model: usize,
    pub route: usize,
    pub topic: &'a str,
    pub payload: &'a [u8],
    /// The payload's records, if the payload is not the event's own.
    pub own_records: Option<&'a [Record<'a>]>,
}

impl<'a> Match<'a, '_> {
    pub fn number(&self) -> u64 {
        self.run.events[self.event].number
    }

    fn records(&self, plan: &Plan) -> Result<&'a [Record<'a>], Fault> {
        let records = self.own_records.map_or_else(
            || self.run.records(self.event, plan.routes[self.route].format),
            Ok,
        );
        records.map_err(|fault| fault.clone().on(self.topic))
    }

    fn readings(&self, plan: &Plan) -> Result<(&'a [Record<'a>], ReadingPositions), Fault> {
        let records = self.records(plan)?;
        let at = self.run.events[self.event].at;
        let places = plan.places(&plan.routes[self.route], records, at);
        Ok((records, places.map_err(|fault| fault.on(self.topic))?))
    }

    fn waiting(&self) -> Arc<PendingMessage> {
        let event = &self.run.events[self.event];
        Arc::new(PendingMessage {
            event: event.number,
            arrival: event.at,
            topic: self.topic.to_owned(),
            payload: self.payload.to_vec(),
        })
    }

    fn own_payload(&self) -> Option<Bytes> {
        self.own_records
            .map(|_| Bytes::copy_from_slice(self.payload))
    }

    fn job(&self, own: Option<(ReadingPositions, f64)>) -> Job {
        Job::Message {
            route: self.route,
            own: own.map(Box::new),
            payload: self.own_payload(),
            shared: None,
        }
    }
}

/// Whether a message on this route makes its instance. A soft sensor has to remember its inputs from before
/// its first label.
fn starts_instance(route: &Route) -> bool {
    route.has_target() || route.leads
}

/// Checks that a message has a value that an instance could start from, in its `own` readings.
fn check_fields(plan: &Plan, found: &Match, own: Option<&ReadingPositions>) -> Result<(), Fault> {
    let route = &plan.routes[found.route];
    let (records, places) = match own {
        Some(own) => (found.records(plan)?, own.clone()),
        None => found.readings(plan)?,
    };
    let rows: Vec<Row> = places
        .iter()
        .map(|place| place.row(records, route.time.as_deref()))
        .collect();
    let source = plan.source(route.sources[0]);
    let text = plan.model.task.is_text() || !route.has_target() || !plan.classes().is_empty();
    let usable = |value: decode::Value| {
        text || !source.field.is_empty() || value.number() != decode::ParsedNumber::Invalid
    };
    // A device need not have every field that is watched.
    let wanted = if plan.model.task.is_watch() {
        &route.sources[..]
    } else {
        &route.sources[..1]
    };
    let has = |row: &Row| {
        wanted
            .iter()
            .any(|index| row.get(&plan.source(*index).field).is_some_and(usable))
    };
    match rows.iter().any(has) {
        true => Ok(()),
        false if source.field.is_empty() && rows[0].get("").is_some() => {
            Err(Fault::new(Reason::Invalid, "the payload is not a number").on(found.topic))
        }
        false => Err(no_field(&source.field, found.topic, &rows[0])),
    }
}

/// The devices that a message speaks of, by the model's `instance` fields, each with its readings.
fn devices(
    plan: &Plan,
    found: &Match,
) -> Result<(BTreeMap<Vec<String>, ReadingPositions>, usize), Fault> {
    let ((records, places), mut devices) = (
        found.readings(plan)?,
        BTreeMap::<_, ReadingPositions>::new(),
    );
    let time = plan.routes[found.route].time.as_deref();
    for place in &places {
        if let Some(device) = plan.device(&place.row(records, time)) {
            devices.entry(device).or_default().push(place.clone());
        }
    }
    match devices.is_empty() {
        true => Err(no_field(
            &plan.model.instance[0],
            found.topic,
            &places[0].row(records, time),
        )),
        false => Ok((devices, places.len())),
    }
}

impl Engine {
    /// Delivers a message that matches a route. `captures` are the topic levels that its filter's wildcards
    /// matched.
    pub(super) fn route_match(&mut self, found: &Match, captures: &[&str], output: &mut Output) {
        if self.fleets[found.model].plan.routes[found.route].has_target() {
            self.renew_fleet_model(found.model, found.run, found.event, output);
        }
        // A sum has one instance, which tells its members apart.
        let is_sum = self.fleets[found.model].model().sum.is_some();
        let captures = if is_sum { &[] } else { captures };
        if let Err(fault) = self.dispatch(found, captures, output) {
            self.refuse(found, fault, output);
        }
    }

    /// Counts a fault of the message as a whole.
    pub(super) fn refuse(&mut self, found: &Match, fault: Fault, output: &mut Output) {
        if self.scope.sees_all() {
            self.count(found, fault, output);
        }
    }

    pub(super) fn count(&mut self, found: &Match, fault: Fault, output: &mut Output) {
        let fleet = &mut self.fleets[found.model];
        let event = found.run.events[found.event].number;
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

    pub(super) fn check_size(&self, found: &Match) -> Result<(), Fault> {
        let limit = self.settings.limits.payload_bytes;
        // A Sparkplug payload was checked as it came, before its names were filled in.
        if found.own_records.is_none() && found.payload.len() > limit {
            return Err(decode::too_many_bytes(limit).on(found.topic));
        }
        Ok(())
    }

    fn dispatch(
        &mut self,
        found: &Match,
        captures: &[&str],
        output: &mut Output,
    ) -> Result<(), Fault> {
        self.check_size(found)?;
        self.note_fields(found);
        let fleet = &self.fleets[found.model];
        let (model, route) = (fleet.model(), &fleet.plan.routes[found.route]);
        if !model.instance.is_empty() && route.filter == model.target.topic {
            let (devices, count) = devices(&fleet.plan, found)?;
            for (device, places) in devices {
                let parts: SmallVec<[&str; 4]> = captures
                    .iter()
                    .copied()
                    .chain(device.iter().map(String::as_str))
                    .collect();
                let share = places.len() as f64 / count as f64;
                self.offer(found, &parts, Some((places, share)), output);
            }
        } else if route.shared {
            self.deliver_shared(found, captures);
        } else {
            self.offer(found, captures, None, output);
        }
        Ok(())
    }

    /// Delivers a message to all instances whose keys start with these levels, and keeps it for later ones.
    fn deliver_shared(&mut self, found: &Match, levels: &[&str]) {
        let mut start = String::new();
        topic::write_key(&mut start, levels);
        let (payload, shared) = (found.own_payload(), Arc::<SharedMessage>::default());
        for (_, address) in self.fleets[found.model].under(&start) {
            let job = Job::Message {
                route: found.route,
                own: None,
                payload: payload.clone(),
                shared: Some(shared.clone()),
            };
            self.workers.deliver(*address, found.event, job);
        }
        self.keep_waiting(found, &start);
        self.scope.pass_to_all();
    }

    /// Delivers the message to the instance with this key, or passes it on.
    fn offer(
        &mut self,
        found: &Match,
        parts: &[&str],
        own: Option<(ReadingPositions, f64)>,
        output: &mut Output,
    ) {
        self.key.clear();
        topic::write_key(&mut self.key, parts);
        let plan = &self.fleets[found.model].plan;
        let outcome = if self.scope.holds(&plan.model.name, &self.key) {
            self.deliver(found, own, output)
        } else {
            let places = own.as_ref().map(|(places, _)| places);
            let check: CheckFields = &|| check_fields(plan, found, places);
            let may_start = !plan.model.is_single() && starts_instance(&plan.routes[found.route]);
            self.scope
                .pass_on(&plan.model, &self.key, may_start.then_some(check))
        };
        if let Err(fault) = outcome {
            self.count(found, fault, output);
        }
    }

    fn deliver(
        &mut self,
        found: &Match,
        own: Option<(ReadingPositions, f64)>,
        output: &mut Output,
    ) -> Result<(), Fault> {
        let fleet = &mut self.fleets[found.model];
        if let Some(address) = fleet.instances.get(self.key.as_str()) {
            self.workers.deliver(*address, found.event, found.job(own));
            let route = &fleet.plan.routes[found.route];
            if let Some(filter) = (!route.has_target()).then(|| route.filter.clone())
                && let Some(shared) = fleet.shared_for(found.number())
            {
                shared
                    .latest
                    .put(&self.key, filter.as_str(), found.waiting());
            }

            return Ok(());
        }
        let (key, plan) = (self.key.clone(), self.fleets[found.model].plan.clone());
        let route = &plan.routes[found.route];
        if key.len() > MAX_KEY_BYTES {
            let detail = format!("an instance's key is over the limit of {MAX_KEY_BYTES} bytes");
            return Err(Fault::new(Reason::TooLarge, detail).on(found.topic));
        }
        if !starts_instance(route) {
            self.keep_waiting(found, &key);
            return Ok(());
        }
        // In a replay, an unloaded instance may have had this message.
        let unloaded = self.fleets[found.model].unloaded.get(&key);
        if unloaded.is_some_and(|instance| found.number() <= instance.last_event) {
            return Ok(());
        }
        match check_fields(&plan, found, own.as_ref().map(|(places, _)| places)) {
            // Other devices have the field, so it is not misspelt: this is a device of another kind.
            // Only an engine that sees all messages can tell that none has it.
            Err(fault)
                if fault.reason == Reason::NoField
                    && !(self.scope.sees_all()
                        && self.fleets[found.model].instances.is_empty()) =>
            {
                return Ok(());
            }
            checked => checked?,
        }
        self.admit(found, &key, output)?;
        let loaded = self.load(found.model, &key, found.caller, output);
        loaded.map_err(|why| Fault::new(Reason::Limit, why).on(found.topic))?;
        let fleet = &mut self.fleets[found.model];
        if !fleet.instances.contains_key(key.as_str()) {
            fleet.enter(&key, self.workers.insert(fleet.new_slot(&key, 0)));
        }
        let address = fleet.instances[key.as_str()];
        self.give_latest_inputs(found.model, &key, (found.event, found.number()));
        self.workers.deliver(address, found.event, found.job(own));
        Ok(())
    }

    /// Gives an instance that an event has just made the latest message of each of its inputs.
    pub(super) fn give_latest_inputs(
        &mut self,
        model: usize,
        key: &str,
        (event, number): (usize, u64),
    ) {
        let fleet = &mut self.fleets[model];
        let (
            address,
            ModelState {
                pending, latest, ..
            },
        ) = (fleet.instances[key], &mut fleet.shared);
        let routes = fleet.plan.routes.iter().enumerate();
        for (route, Route { filter, shared, .. }) in routes.filter(|(_, route)| !route.has_target())
        {
            let message = if *shared {
                let levels = Vec::from_iter(key.split('/').take(filter.wildcards()));
                pending.get(&levels.join("/"), filter.as_str(), number)
            } else {
                if let Some(message) = pending.get(key, filter.as_str(), number) {
                    pending.forget(Some(key), filter.as_str());
                    latest.put(key, filter.as_str(), message);
                }
                latest.get(key, filter.as_str(), number)
            };
            if let Some(message) = message {
                self.workers
                    .deliver(address, event, Job::Earlier { route, message });
            }
        }
    }

    fn note_fields(&mut self, found: &Match) {
        let fleet = &mut self.fleets[found.model];
        let (plan, seen_fields) = (&fleet.plan, &mut fleet.seen_fields[found.route]);
        if self.scope.sees_all()
            && !seen_fields.is_complete()
            && let Ok((records, places)) = found.readings(plan)
        {
            let (route, now) = (&plan.routes[found.route], found.run.events[found.event].at);
            for place in &places {
                let row = place.row(records, route.time.as_deref());
                seen_fields.note(plan, route, &row, now);
            }
        }
    }

    fn keep_waiting(&mut self, found: &Match, key: &str) {
        let fleet = &mut self.fleets[found.model];
        let plan = fleet.plan.clone();
        if let Some(shared) = fleet.shared_for(found.number()) {
            let filter = plan.routes[found.route].filter.as_str();
            shared.pending.put(key, filter, found.waiting());
        }
    }
}
