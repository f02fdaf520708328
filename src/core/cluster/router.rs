//! Finds the partitions that each message is for, and says when to ask them for a fleet model.

use std::collections::HashMap;
use std::sync::Arc;

use super::partition::{EVERYWHERE, PartitionSet, partition};
use crate::config::Model;
use crate::engine::{CheckFields, FleetSurvey, FollowSeq, Scope};
use crate::fault::{Fault, Reason};
use crate::stored::journal::{Continuity, SeqCheck};
use crate::topic::fingerprint;

/// A fleet needs this many instances for a fleet model.
const ENOUGH_KEYS: usize = 2;

#[derive(Default)]
pub struct Router {
    routing: Routing,
    /// By a model's name and meaning. Asking the partitions stops the intake, so they are not asked about a fleet
    /// that is known to have one instance. This is not stored: a new router asks once more than it needs to.
    fleets: HashMap<(u64, u64), KnownKeys>,
}

/// What the router has found in a message.
#[derive(Default)]
pub struct Routing {
    /// The partitions that it is for.
    pub partitions: PartitionSet,
    /// Verdicts on its Sparkplug `seq`, which those partitions need before it.
    pub seq_checks: Vec<SeqCheck>,
    /// The models whose fleet model is to be made before it.
    pub fleet_models_due: Vec<Arc<Model>>,
}

#[derive(Default)]
struct KnownKeys {
    /// Whether any message has had the fields that an instance starts from.
    has_started: bool,
    /// Some of the keys with such a message since the partitions were last asked.
    keys: Vec<String>,
    /// Whether the fleet has no other keys.
    is_complete: bool,
}

impl Router {
    /// What it has found since the last call.
    pub fn take_routing(&mut self) -> Routing {
        std::mem::take(&mut self.routing)
    }

    /// Whether a fleet has enough instances for a fleet model. If not, none is due until a new key comes.
    pub fn has_enough(&mut self, model: &Model, survey: &FleetSurvey) -> bool {
        let is_enough = survey.keys.len() >= ENOUGH_KEYS;
        if !is_enough {
            let known = self.known(model);
            known.keys.retain(|key| !survey.keys.contains(key));
            known.keys.extend(survey.keys.iter().cloned());
            known.is_complete = true;
        }
        is_enough
    }

    fn known(&mut self, model: &Model) -> &mut KnownKeys {
        let id = (fingerprint(&model.name), model.meaning);
        self.fleets.entry(id).or_default()
    }
}

impl Scope for Router {
    fn holds(&self, _: &str, _: &str) -> bool {
        false
    }

    fn pass_on(
        &mut self,
        model: &Model,
        key: &str,
        may_start: Option<CheckFields>,
    ) -> Result<(), Fault> {
        self.routing.partitions |= 1 << partition(&model.name, key);
        let Some(check_fields) = may_start else {
            return Ok(());
        };
        let known = self.known(model);
        if known.keys.len() >= ENOUGH_KEYS || known.keys.iter().any(|other| other == key) {
            return Ok(());
        }
        match check_fields() {
            Ok(()) => {
                known.has_started = true;
                known.keys.push(key.to_owned());
                Ok(())
            }
            Err(fault) if fault.reason == Reason::NoField && !known.has_started => Err(fault),
            Err(_) => Ok(()),
        }
    }

    fn pass_to_all(&mut self) {
        self.routing.partitions = EVERYWHERE;
    }

    fn check_seq(&mut self, event: u64, model: &Model, follow: FollowSeq) -> Continuity {
        let continuity = follow();
        if continuity != Continuity::InOrder {
            self.routing.seq_checks.push(SeqCheck {
                event,
                model: model.name.clone(),
                meaning: model.meaning,
                continuity,
            });
        }
        continuity
    }

    fn note_fleet_model_due(&mut self, model: &Arc<Model>) {
        let known = self.known(model);
        if !known.is_complete || known.keys.len() >= ENOUGH_KEYS {
            known.keys.clear();
            known.is_complete = false;
            self.routing.fleet_models_due.push(model.clone());
        }
    }

    /// A command may add instances without a message.
    fn note_command(&mut self, model: &Model) {
        self.known(model).is_complete = false;
    }
}
