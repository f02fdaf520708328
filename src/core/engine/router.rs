//! What only a cluster's router keeps: enough of each fleet's keys to know when to ask the partitions for a fleet model.
//!
//! It has no instances, and asking stops the intake, so it does not ask while a fleet is known to have only one.

use std::collections::HashMap;

use super::fleet_training::FleetSurvey;
use crate::fault::{Fault, Reason};

/// A fleet needs this many instances for a fleet model.
const ENOUGH_KEYS: usize = 2;

/// By the index of the model. It is not stored: a new one asks once more than it needs to.
#[derive(Default)]
pub struct Router {
    fleets: HashMap<usize, KnownKeys>,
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
    /// Notes the key of a message that may start an instance. Returns any fault that the router has to count.
    pub(super) fn note_key(
        &mut self,
        model: usize,
        key: &str,
        check_fields: impl FnOnce() -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let known = self.fleets.entry(model).or_default();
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

    /// For a fleet model that is due: whether to ask the partitions for their fleet surveys.
    pub(super) fn wants_fleet_survey(&mut self, model: usize) -> bool {
        let known = self.fleets.entry(model).or_default();
        let wants = !known.is_complete || known.keys.len() >= ENOUGH_KEYS;
        if wants {
            (known.keys, known.is_complete) = Default::default();
        }
        wants
    }

    /// Returns whether the fleet has enough instances for a fleet model. If not, it is not asked again until a new key comes.
    pub(super) fn take_fleet_survey(&mut self, model: usize, survey: &FleetSurvey) -> bool {
        let is_enough = survey.keys.len() >= ENOUGH_KEYS;
        if !is_enough {
            let known = self.fleets.entry(model).or_default();
            known.keys.retain(|key| !survey.keys.contains(key));
            known.keys.extend(survey.keys.iter().cloned());
            known.is_complete = true;
        }
        is_enough
    }

    /// A command may add instances without a message.
    pub(super) fn note_command(&mut self, model: usize) {
        self.fleets.entry(model).or_default().is_complete = false;
    }
}
