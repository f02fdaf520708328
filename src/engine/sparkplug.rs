//! Routes a Sparkplug message: a birth as data that also names the metrics, data with those names filled
//! in, and a death to all that read from the sender.

use super::births::Birth;
use super::delivery::Match;
use super::run::Run;
use super::slot::Job;
use super::state::Engine;
use super::types::{EVERYWHERE, Notice, NoticeKind, Output};
use crate::config::Model;
use crate::decode::Format;
use crate::decode::sparkplug::{Metrics, Sender, Verb};
use crate::fault::{Fault, Reason};
use crate::topic::{self, Filter, fingerprint};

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

/// Whether a filter for data may match a node or any of its devices.
fn reaches(filter: &Filter, node: Sender) -> bool {
    let devices = Filter::new(
        &Sender {
            device: Some("+"),
            ..node
        }
        .data_topic(),
    );
    filter.captures(&node.data_topic()).is_some()
        || devices.is_ok_and(|devices| filter.overlaps(&devices))
}

impl Engine {
    /// For one route of one model. A replay that skips the model's own state finds the births in it.
    pub(super) fn route_sparkplug(&mut self, found: Match, output: &mut Output) {
        let Some((sender, verb)) = Sender::of(found.topic) else {
            return;
        };
        let (plan, topic) = (self.fleets[found.model].plan.clone(), sender.data_topic());
        let filter = &plan.routes[found.route].filter;
        let captures = filter.captures(&topic);
        if captures.is_none()
            && (verb == Verb::Data || sender.device.is_some() || !reaches(filter, sender))
        {
            return;
        }
        let metrics = match self
            .check_size(&found)
            .and_then(|()| metrics(found.run, found.event, found.topic))
        {
            Ok(metrics) => metrics,
            Err(fault) => return self.refuse(&found, fault, output),
        };
        let names = wanted(&plan.model);
        let (is_wanted, wanted) = (
            |name: &str| names.binary_search(&name).is_ok(),
            fingerprint(&names.join("\n")),
        );
        if verb != Verb::Data {
            output.reach = EVERYWHERE;
        }
        let payload = match verb {
            Verb::Death => return self.bury(&found, sender, metrics.session()),
            Verb::Birth
                if sender.device.is_some()
                    && self.is_elsewhere(&plan.model, captures.as_deref()) =>
            {
                None
            }
            Verb::Birth => {
                let birth = Birth {
                    session: metrics.session(),
                    wanted,
                    metrics: Some(metrics.declared(is_wanted)),
                };
                if let Some(shared) = self.fleets[found.model].shared_for(found.number()) {
                    shared
                        .births
                        .family(sender)
                        .iter()
                        .for_each(|topic| shared.births.void(topic));
                    shared.births.note(&topic, birth);
                    shared.drops.retract(Reason::NoBirth);
                }
                captures.is_some().then(|| metrics.as_birth())
            }
            Verb::Data => {
                let birth = self.fleets[found.model].shared.births.get(&topic);
                let (payload, is_unknown) =
                    metrics.resolve(birth.and_then(|birth| birth.metrics.as_deref()), is_wanted);
                let is_outdated = birth.is_some_and(|birth| {
                    birth.wanted != wanted
                        && birth
                            .metrics
                            .as_ref()
                            .is_some_and(|known| known.len() < names.len())
                });
                // Its node's death has to find it.
                if birth.is_none()
                    && let Some(shared) = self.fleets[found.model].shared_for(found.number())
                {
                    shared.births.note(&topic, Birth::default());
                }
                if self.share.sees_all() && (is_unknown || is_outdated && metrics.has_aliases()) {
                    self.lack_birth(&found, sender, output);
                }
                payload
            }
        };
        if let Some((payload, captures)) = payload.zip(captures) {
            let records = crate::decode::parse(&payload, Format::Sparkplug).unwrap_or_default();
            let found = Match {
                payload: &payload,
                own_records: Some(&records),
                ..found
            };
            self.route_match(&found, &captures, output);
        }
    }

    /// Whether this is a partition, and the topic of a device shows that all of its data goes to another.
    fn is_elsewhere(&self, model: &Model, captures: Option<&[&str]>) -> bool {
        let mut key = String::new();
        topic::write_key(&mut key, captures.unwrap_or_default());
        let tells = !self.share.sees_all() && model.instance.is_empty() && !key.is_empty();
        tells && !self.share.holds(&model.name, &key)
    }

    fn lack_birth(&mut self, found: &Match, sender: Sender, output: &mut Output) {
        let model = self.fleets[found.model].model().clone();
        let advice = if model.rebirth {
            "angd asks the node for one"
        } else {
            "restart the node, or set rebirth = true to let angd ask it for one"
        };
        let detail = format!(
            "the metrics on {} cannot be told apart until its next birth; {advice}",
            found.topic
        );
        self.refuse(found, Fault::new(Reason::NoBirth, detail), output);
        output.notices.extend(model.rebirth.then(|| Notice {
            event: found.number(),
            model,
            key: String::new(),
            kind: NoticeKind::WantsBirth(sender.command_topic()),
        }));
    }

    /// A broker may publish a node's last will after the birth of its next session. Sessions count from 0
    /// to 255 and round again; a node that says farewell itself may already use its next number.
    fn bury(&mut self, found: &Match, sender: Sender, session: Option<u64>) {
        let fleet = &mut self.fleets[found.model];
        let born = fleet
            .shared
            .births
            .get(&sender.data_topic())
            .and_then(|birth| birth.session);
        let is_earlier = |(born, died): (u64, u64)| (born.wrapping_sub(died) as i8) > 0;
        if born.zip(session).is_some_and(is_earlier) {
            return;
        }
        for topic in fleet.shared.births.family(sender) {
            fleet
                .shared_for(found.number())
                .into_iter()
                .for_each(|shared| shared.births.void(&topic));
            let Some(captures) = fleet.plan.routes[found.route].filter.captures(&topic) else {
                continue;
            };
            let mut key = String::new();
            topic::write_key(&mut key, &captures);
            for (_, address) in fleet.under(&key) {
                self.crew
                    .deliver(*address, found.event, Job::Death { route: found.route });
            }
        }
    }
}

fn metrics<'r>(run: &'r Run, event: usize, topic: &str) -> Result<&'r Metrics, Fault> {
    run.metrics(event).map_err(|fault| fault.clone().on(topic))
}
