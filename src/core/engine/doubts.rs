//! Stops trusting a Sparkplug sender's aliases and values when one of its messages may have been missed, and
//! trusts them again if none was.

use std::sync::Arc;

use super::births::Birth;
use super::delivery::Match;
use super::slot::Job;
use super::state::Engine;
use super::types::{Notice, NoticeKind, Output};
use crate::decode::Format;
use crate::decode::sparkplug::Sender;
use crate::fault::Reason;
use crate::model::{Plan, Route};
use crate::topic;

pub(super) fn sparkplug_routes(plan: &Plan) -> impl Iterator<Item = (usize, &Route)> {
    let routes = plan.routes.iter().enumerate();
    routes.filter(|(_, route)| route.format == Format::Sparkplug)
}

impl Engine {
    /// Doubts every node, at a reconnect. Sparkplug is sent at QoS 0, which a broker need not keep for angd.
    pub(super) fn doubt_all_nodes(&mut self, model: usize, event: usize, number: u64) {
        let fleet = &mut self.fleets[model];
        let plan = fleet.plan.clone();
        for (route, Route { filter, .. }) in sparkplug_routes(&plan) {
            for address in fleet.sorted.values() {
                self.workers.deliver(*address, event, Job::Doubt { route });
            }
            if let Some(shared) = fleet.shared_for(number) {
                shared.pending.forget(None, filter.as_str());
                shared.latest.forget(None, filter.as_str());
            }
        }
        // A model that an edit has left with no Sparkplug route may still hold births.
        if (sparkplug_routes(&plan).next().is_some() || !fleet.shared.births.senders.is_empty())
            && let Some(shared) = fleet.shared_for(number)
        {
            let births = &mut shared.births;
            for birth in births.senders.values_mut() {
                birth.doubted_since.get_or_insert(number);
            }
            births
                .nodes
                .values_mut()
                .for_each(|node| node.reconnect(number));
            births.is_ask_due = plan.model.rebirth && !births.senders.is_empty();
            births.hears_part = false;
        }
    }

    /// Asks for the births of nodes not heard since the reconnect. This is done at a tick, since the first
    /// tick waits for the subscriptions and for what the broker has kept.
    pub(super) fn ask_unheard_nodes(&mut self, model: usize, number: u64, output: &mut Output) {
        let fleet = &mut self.fleets[model];
        if fleet.shared.births.is_ask_due
            && let Some(shared) = fleet.shared_for(number)
        {
            shared.births.is_ask_due = false;
            let nodes = self.fleets[model].shared.births.nodes.iter();
            let unheard = nodes.filter(|(_, node)| node.is_unheard());
            for (node, _) in unheard.filter_map(|(topic, _)| Sender::of(topic)) {
                self.ask_node(model, number, node, output);
            }
        }
    }

    /// Asks a node for its births, if one of them would be of use.
    pub(super) fn ask_node(&self, model: usize, number: u64, node: Sender, output: &mut Output) {
        let births = &self.fleets[model].shared.births;
        let limit = self.settings.limits.payload_bytes;
        if births
            .of_node(node)
            .any(|birth| !birth.is_refused_at(limit))
        {
            self.ask(model, number, node, output);
        }
    }

    pub(super) fn ask(&self, model: usize, number: u64, sender: Sender, output: &mut Output) {
        let model = self.fleets[model].model();
        if model.rebirth && self.scope.sees_all() {
            output.notices.push(Notice {
                event: number,
                model: model.clone(),
                key: String::new(),
                kind: NoticeKind::WantsBirth(sender.command_topic()),
            });
        }
    }

    /// What is known of the sender with this data topic, for an event to change.
    pub(super) fn known_sender(&mut self, found: &Match, topic: &str) -> Option<&mut Birth> {
        let shared = self.fleets[found.model].shared_for(found.number())?;
        shared.births.senders.get_mut(topic)
    }

    /// Doubts all senders of a node, at a gap in `seq`: any of them may have had a birth or a change.
    pub(super) fn doubt_node(&mut self, found: &Match, node: Sender) {
        for topic in self.fleets[found.model].shared.births.family(node) {
            if let Some(birth) = self.known_sender(found, &topic) {
                birth.doubted_since.get_or_insert(found.number());
            }
            self.end_values(found, &topic);
        }
    }

    /// Marks a sender's values as stale, each until it comes again. Returns whether any held.
    pub(super) fn end_values(&mut self, found: &Match, topic: &str) -> bool {
        let held = self
            .known_sender(found, topic)
            .map(|birth| std::mem::take(&mut birth.held));
        let has_held = held.is_some_and(|held| !held.is_empty());
        if has_held {
            self.tell_readers(found, topic, |route| Job::Doubt { route });
        }
        has_held
    }

    /// Trusts a node again: nothing was missed from the event `since` on. Earlier doubts remain.
    pub(super) fn trust_node(&mut self, found: &Match, node: Sender, since: u64) {
        // With `instance`, a sender's latest value of a metric need not be that of each instance.
        let has_own_values = self.fleets[found.model].model().instance.is_empty();
        for topic in self.fleets[found.model].shared.births.family(node) {
            let Some(birth) = self.known_sender(found, &topic) else {
                continue;
            };
            let fields: Arc<[String]> = birth.held.as_slice().into();
            let doubt = birth.doubted_since.take_if(|event| *event >= since);
            if doubt.is_some() && birth.metrics.is_some() {
                let drops = &mut self.fleets[found.model].shared.drops;
                drops.retract(Reason::NoBirth);
            }
            if has_own_values && !fields.is_empty() {
                self.tell_readers(found, &topic, |route| Job::Confirm {
                    route,
                    fields: fields.clone(),
                });
            }
        }
    }

    /// Takes a sender's death. A device's is final; a node's may yet turn out to be that of an earlier
    /// session.
    pub(super) fn take_death(&mut self, found: &Match, sender: Sender) {
        for topic in self.fleets[found.model].shared.births.family(sender) {
            match self.known_sender(found, &topic) {
                Some(birth) if sender.device.is_some() => {
                    (birth.metrics, birth.held) = (None, Vec::new())
                }
                Some(birth) => birth.doubted_since = birth.doubted_since.or(Some(found.number())),
                None => {}
            }
            self.tell_readers(found, &topic, |route| Job::Death { route });
        }
    }

    /// Whether an event is to give jobs to those that read a data topic. In a replay the model's own state may be
    /// ahead, and no longer shows which messages were ignored. But no event after the latest that gave jobs gave any,
    /// and an instance skips those up to there by itself.
    pub(super) fn note_delivery(&mut self, found: &Match, topic: &str) -> bool {
        if let Some(birth) = self.known_sender(found, topic) {
            birth.delivered = found.number();
        }
        let birth = self.fleets[found.model].shared.births.senders.get(topic);
        birth.is_none_or(|birth| found.number() <= birth.delivered)
    }

    /// Gives a job to each instance that reads a data topic. The message from there that waits for new instances
    /// is dropped, since they would not get the job.
    fn tell_readers(&mut self, found: &Match, topic: &str, job: impl Fn(usize) -> Job) {
        if !self.note_delivery(found, topic) {
            return;
        }
        let fleet = &mut self.fleets[found.model];
        let plan = fleet.plan.clone();
        for (route, Route { filter, .. }) in sparkplug_routes(&plan) {
            let Some(captures) = filter.captures(topic) else {
                continue;
            };
            let mut key = String::new();
            topic::write_key(&mut key, &captures);
            for (_, address) in fleet.under(&key) {
                self.workers.deliver(*address, found.event, job(route));
            }
            if let Some(shared) = fleet.shared_for(found.number()) {
                shared.pending.forget(Some(&key), filter.as_str());
                shared.latest.forget(Some(&key), filter.as_str());
            }
        }
    }
}
