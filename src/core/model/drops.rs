//! The messages and values that were not used.

use super::status::Dropped;
use crate::config::Model;
use crate::fault::{Fault, Reason};

/// How often each reason has come up, with its latest example.
#[derive(Clone, Debug, Default)]
pub struct Drops {
    counts: Vec<(Reason, u64, String)>,
}

crate::mirror!(Drops { counts });

impl Drops {
    pub fn count(&mut self, fault: &Fault) {
        self.add(fault.reason, 1, &fault.detail);
    }

    fn add(&mut self, reason: Reason, times: u64, detail: &str) {
        match self.counts.iter_mut().find(|(known, ..)| *known == reason) {
            Some((_, count, example)) => {
                *count = count.saturating_add(times);
                detail.clone_into(example);
            }
            None => self.counts.push((reason, times, detail.to_owned())),
        }
    }

    pub fn retract(&mut self, reason: Reason) {
        self.counts.retain(|(known, ..)| *known != reason);
    }

    pub fn merge(&mut self, other: &Self) {
        for (reason, count, example) in &other.counts {
            self.add(*reason, *count, example);
        }
    }

    pub fn list(&self, model: &Model) -> Vec<Dropped> {
        let dropped = |(reason, count, example): &(Reason, u64, String)| Dropped {
            reason: *reason,
            count: *count,
            example: shown_example(model, example),
        };
        self.counts.iter().map(dropped).collect()
    }
}

/// A fault's detail as it may be shown. One that begins by quoting a payload does not for a text model,
/// whose payloads may hold secrets.
pub fn shown_example(model: &Model, detail: &str) -> String {
    match detail.rsplit_once("\" is not ") {
        Some((_, what)) if model.task.is_text() && detail.starts_with('"') => {
            format!("a part of the payload is not {what}")
        }
        _ => detail.to_owned(),
    }
}
