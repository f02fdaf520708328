//! Routes a Sparkplug message: a birth as data that also names the metrics, data with those names filled
//! in, and a death to all that read from the sender. Each first shows whether others were missed.

use std::cell::OnceCell;

use super::births::Birth;
use super::delivery::Match;
use super::doubts::sparkplug_routes;
use super::sequence::NodeMessage;
use super::state::Engine;
use super::types::{EventKind, Output};
use crate::config::Model;
use crate::decode::Format;
use crate::decode::sparkplug::{Metrics, Resolved, Sender, Verb};
use crate::fault::{Fault, Reason};
use crate::stored::journal::Continuity;
use crate::topic::{self, fingerprint};

/// The jobs for a larger payload are done at once, so that a run of small compressed messages cannot fill the memory.
const MAX_QUEUED_BYTES: usize = 16 << 10;

/// The names of the metrics that a model reads.
fn wanted(model: &Model) -> Vec<&str> {
    let sources = model
        .all_sources()
        .filter(|source| source.format == Format::Sparkplug);
    let fields = sources.flat_map(|source| {
        [
            Some(&source.field),
            source.time.as_ref(),
            source.quality.as_ref().map(|quality| &quality.field),
        ]
    });
    let mut names: Vec<&str> = fields
        .flatten()
        .chain(&model.instance)
        .map(String::as_str)
        .collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn is_retained(found: &Match) -> bool {
    matches!(
        found.run.events[found.event].kind,
        EventKind::Message { retained: true, .. }
    )
}

impl Engine {
    /// Routes a Sparkplug message along all routes of one model. A replay that skips the model's own state
    /// finds the births in that state.
    pub(super) fn route_sparkplug(
        &mut self,
        found: Match,
        decoded: &OnceCell<Result<Metrics, Fault>>,
        output: &mut Output,
    ) {
        let Some((sender, verb)) = Sender::of(found.topic) else {
            return;
        };
        let (plan, topic) = (self.fleets[found.model].plan.clone(), sender.data_topic());
        let filters = || sparkplug_routes(&plan).map(|(_, route)| &route.filter);
        if !filters().any(|filter| sender.shares_node_with(filter.as_str())) {
            return;
        }
        let metrics = decoded.get_or_init(|| {
            self.check_size(&found)?;
            let limit = self.settings.limits.payload_bytes;
            Metrics::decode(found.payload, limit).map_err(|fault| fault.on(found.topic))
        });
        self.fleets[found.model].shared.births.is_full = self.lacks_memory(None).is_some();
        let continuity = self.check_seq(&found, sender, verb, metrics.as_ref().ok());
        let node = sender.edge_node();
        match continuity {
            Continuity::Obsolete => return,
            Continuity::Gap => self.doubt_node(&found, node),
            Continuity::Confirmed { since } => self.trust_node(&found, node, since),
            Continuity::InOrder | Continuity::Filled { .. } => {}
        }
        let is_read = filters()
            .filter_map(|filter| filter.captures(&topic))
            .any(|captures| !self.is_elsewhere(&plan.model, &captures));
        let is_about_node = sender.device.is_none() && verb != Verb::Data;
        if (is_read || is_about_node)
            && let Err(fault) = metrics
        {
            self.refuse(&found, fault.clone(), output);
        }
        if is_about_node || is_read && verb != Verb::Data || continuity != Continuity::InOrder {
            self.scope.pass_to_all();
        }
        if is_about_node && verb == Verb::Birth {
            // The births of its devices follow, and may give their aliases to other metrics.
            for topic in self.fleets[found.model].shared.births.family(node) {
                if let Some(birth) = self.known_sender(&found, &topic) {
                    birth.metrics = None;
                }
            }
        }
        match (verb, metrics) {
            (Verb::Death, _) if is_read || is_about_node => self.take_death(&found, sender),
            (Verb::Birth, Ok(metrics)) if is_read => {
                self.take_birth(&found, &topic, metrics, output)
            }
            (Verb::Birth, Err(fault)) if is_read => self.refuse_birth(&found, &topic, fault),
            (Verb::Data, Ok(metrics)) if is_read => self.take_data(&found, sender, metrics, output),
            (Verb::Data, Err(_)) if is_read => {
                let had_values = self.end_values(&found, &topic);
                if had_values {
                    self.scope.pass_to_all();
                }
            }
            _ => {}
        }
        self.fleets[found.model].shared.births.recount(&topic);
        match continuity {
            // Only now is the node trusted again: the messages that overtook this one could not be read, and
            // may have had later values.
            Continuity::Filled { since } => self.trust_node(&found, node, since),
            Continuity::Gap if !is_about_node && !is_retained(&found) => {
                self.report_gap(&found, node, output)
            }
            _ => {}
        }
    }

    fn check_seq(
        &mut self,
        found: &Match,
        sender: Sender,
        verb: Verb,
        metrics: Option<&Metrics>,
    ) -> Continuity {
        let (event, fleet) = (found.number(), &mut self.fleets[found.model]);
        let model = fleet.model().clone();
        let mut follow = || {
            let births = &mut fleet.shared_for(event)?.births;
            let seq = metrics.and_then(|metrics| metrics.seq);
            let message = NodeMessage {
                event,
                verb,
                is_of_device: sender.device.is_some(),
                retained: is_retained(found),
                metrics,
                seq: seq.filter(|_| !births.hears_part),
                checksum: found.run.checksum(found.event) ^ crc32fast::hash(found.topic.as_bytes()),
            };
            Some(births.node(sender)?.follow(&message))
        };
        let mut follow = || follow().unwrap_or(Continuity::InOrder);
        self.scope.check_seq(event, &model, &mut follow)
    }

    fn report_gap(&mut self, found: &Match, node: Sender, output: &mut Output) {
        let births = &self.fleets[found.model].shared.births;
        if births.of_node(node).next().is_some() {
            let detail = format!(
                "messages of the node {}/{} may have been missed, so each of its values is stale until it comes again; \
                if this goes on, let angd read all of the node's topics",
                node.group, node.node
            );
            self.refuse(found, Fault::new(Reason::Gap, detail), output);
            self.ask_node(found.model, found.number(), node, output);
        }
    }

    fn take_birth(&mut self, found: &Match, topic: &str, metrics: &Metrics, output: &mut Output) {
        let model = self.fleets[found.model].model().clone();
        let names = wanted(&model);
        let is_wanted = |name: &str| names.binary_search(&name).is_ok();
        let (declared, resolved) = (metrics.declared(is_wanted), metrics.as_birth());
        let is_gone = |name: &String| declared.iter().all(|metric| metric.name != *name);
        if self
            .known_sender(found, topic)
            .is_some_and(|old| old.held.iter().any(is_gone))
        {
            self.end_values(found, topic);
        }
        let mut birth = Birth {
            wanted: fingerprint(&names.join("\n")),
            metrics: Some(declared),
            ..Birth::default()
        };
        birth.hold(resolved.names().filter(|name| is_wanted(name)));
        if let Some(shared) = self.fleets[found.model].shared_for(found.number()) {
            if shared.births.replace(topic, birth) {
                shared.drops.retract(Reason::NoBirth);
            } else if let Some(why) = self.lacks_memory(None) {
                let detail = format!(
                    "the names in the birth on {} are not kept: {why}; see [limits]",
                    found.topic
                );
                self.count(found, Fault::new(Reason::Limit, detail), output);
            }
        }
        self.route_resolved(found, topic, &resolved, output);
    }

    fn refuse_birth(&mut self, found: &Match, topic: &str, fault: &Fault) {
        let advice = if fault.reason == Reason::TooLarge {
            "; see [limits]"
        } else {
            ""
        };
        self.end_values(found, topic);
        if let Some(shared) = self.fleets[found.model].shared_for(found.number())
            && let Some(birth) = shared.births.sender(topic)
        {
            *birth = Birth {
                refusal: Some((
                    fault.detail.clone() + advice,
                    self.settings.limits.payload_bytes,
                )),
                delivered: birth.delivered,
                counted: birth.counted,
                ..Birth::default()
            };
        }
    }

    fn take_data(&mut self, found: &Match, sender: Sender, metrics: &Metrics, output: &mut Output) {
        let (model, topic) = (self.fleets[found.model].model().clone(), found.topic);
        let (names, unknown) = (wanted(&model), Birth::default());
        let senders = &self.fleets[found.model].shared.births.senders;
        let birth = senders.get(topic).unwrap_or(&unknown);
        let is_doubted = birth.doubted_since.is_some();
        let resolved = metrics.resolve(birth.metrics.as_deref(), is_doubted, |name| {
            names.binary_search(&name).is_ok()
        });
        // An edit has added a metric whose alias was not kept.
        let is_incomplete = birth.metrics.as_ref().is_some_and(|known| {
            let is_unknown = |name: &&str| known.iter().all(|metric| metric.name != *name);
            names.iter().any(is_unknown) && birth.wanted != fingerprint(&names.join("\n"))
        });
        let lacks_birth = resolved.lacks_birth || is_incomplete && metrics.has_aliases();
        let limit = self.settings.limits.payload_bytes;
        if (lacks_birth || is_doubted) && !birth.is_refused_at(limit) {
            self.ask(found.model, found.number(), sender, output);
        }
        if lacks_birth {
            self.refuse(found, no_birth(&model, topic, birth, limit), output);
        }
        if let Some(shared) = self.fleets[found.model].shared_for(found.number())
            && let Some(birth) = shared.births.sender(topic)
        {
            birth.hold(resolved.names());
        }
        if !resolved.is_empty() {
            self.route_resolved(found, topic, &resolved, output);
        }
    }

    /// Routes metrics that have been given their names, as data on `topic`.
    fn route_resolved(
        &mut self,
        found: &Match,
        topic: &str,
        resolved: &Resolved,
        output: &mut Output,
    ) {
        if !self.note_delivery(found, topic) {
            return;
        }
        let (plan, payload) = (self.fleets[found.model].plan.clone(), resolved.payload());
        let records = match crate::decode::parse(&payload, Format::Sparkplug) {
            Ok(records) => records,
            Err(fault) => return self.refuse(found, fault.on(found.topic), output),
        };
        for (route, own) in sparkplug_routes(&plan) {
            if let Some(captures) = own.filter.captures(topic) {
                let found = Match {
                    route,
                    payload: &payload,
                    own_records: Some(&records),
                    ..*found
                };
                self.route_match(&found, &captures, output);
            }
        }
        if payload.len() > MAX_QUEUED_BYTES {
            self.work(found.run, output);
        }
    }

    /// Whether a device's topic shows that all of its data is for another engine. One that sees all must still read it.
    fn is_elsewhere(&self, model: &Model, captures: &[&str]) -> bool {
        if self.scope.sees_all() || captures.len() < model.key_levels() {
            return false;
        }
        let mut key = String::new();
        topic::write_key(&mut key, captures);
        !key.is_empty() && !self.scope.holds(&model.name, &key)
    }
}

/// Why a sender's data cannot be read, and what to do.
fn no_birth(model: &Model, topic: &str, birth: &Birth, limit: usize) -> Fault {
    let advice = match model.rebirth {
        true => "angd asks the node for one",
        false => "restart the node, or set rebirth = true to let angd ask it for one",
    };
    let why = match &birth.refusal {
        Some((why, _)) if birth.is_refused_at(limit) => {
            format!("since its birth was refused: {why}")
        }
        _ if birth.doubted_since.is_some() => {
            format!("until its next birth, since one may have been missed; {advice}")
        }
        _ => format!("until its next birth; {advice}"),
    };
    Fault::new(
        Reason::NoBirth,
        format!("the metrics on {topic} cannot be told apart {why}"),
    )
}
