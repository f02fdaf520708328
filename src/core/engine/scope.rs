//! Lets several engines divide the work of one. `cluster` has the scopes that do so.

use std::any::Any;
use std::sync::Arc;

use crate::config::Model;
use crate::fault::Fault;
use crate::stored::journal::Continuity;

/// Checks that a message has the fields that an instance starts from.
pub type CheckFields<'a> = &'a dyn Fn() -> Result<(), Fault>;
/// Compares a message's Sparkplug `seq` with those before it.
pub type FollowSeq<'a> = &'a mut dyn FnMut() -> Continuity;

/// The part of the work that an engine does. The defaults are for an engine that does all of it.
pub trait Scope: Any + Send + Sync {
    /// Whether the instance with this key belongs to this engine.
    fn holds(&self, _model: &str, _key: &str) -> bool {
        true
    }

    /// Whether the engine gets every message. Only then does it count the faults of a message as a whole,
    /// and decide when fleet models are due.
    fn sees_all(&self) -> bool {
        true
    }

    fn max_instances(&self, limit: usize) -> usize {
        limit
    }

    fn max_memory(&self, limit: u64) -> u64 {
        limit
    }

    /// Says for the status that one of those two is reached.
    fn limit_reached(&self, limit: &str) -> String {
        format!("the limit of {limit} is reached")
    }

    /// Takes a message for an instance that belongs elsewhere, with a check if the message may start that instance.
    /// The engine counts a fault that it returns.
    fn pass_on(&mut self, _: &Model, _key: &str, _: Option<CheckFields>) -> Result<(), Fault> {
        Ok(())
    }

    /// Takes a message that may concern any instance.
    fn pass_to_all(&mut self) {}

    fn check_seq(&mut self, _event: u64, _: &Model, follow: FollowSeq) -> Continuity {
        follow()
    }

    /// A fleet model is due, and the engine has too few instances to make it.
    fn note_fleet_model_due(&mut self, _: &Arc<Model>) {}

    fn note_command(&mut self, _: &Model) {}
}

pub(super) struct Whole;

impl Scope for Whole {}
