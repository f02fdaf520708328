//! Asks an instance what if, why, and how far it has read. None of it changes anything.

use super::state::Engine;
use super::types::{Identity, StateId};
use crate::config::Model;
use crate::model::{AskableInput, Explained, FeedPosition, InputResponse, Prediction, Refusal};
use crate::time::Micros;

/// What the page shows of an instance's reasons.
#[derive(serde::Serialize)]
pub struct Reasons {
    pub answer: Option<Explained>,
    pub inputs: Vec<AskableInput>,
    pub responses: Vec<InputResponse>,
}

impl Engine {
    /// `None` if there is no such instance. The `question` is JSON.
    pub fn what_if(
        &self,
        model: &str,
        key: &str,
        question: &str,
        now: Micros,
    ) -> Option<Result<Explained, Refusal>> {
        let slot = self.slot_by_key(model, key)?;
        Some(slot.instance.ask(&slot.plan, question, now))
    }

    /// As `what_if`, with the answer as JSON and a refusal as its sentence.
    pub fn what_if_text(
        &self,
        model: &str,
        key: &str,
        question: &str,
        now: Micros,
    ) -> Option<Result<String, String>> {
        Some(match self.what_if(model, key, question, now)? {
            Ok(explained) => Ok(explained.to_json()),
            Err(why) => Err(why.to_string()),
        })
    }

    /// A prediction with its reasons, if it is still its instance's latest.
    pub fn explain(&self, from: &Identity, prediction: &Prediction) -> Option<Explained> {
        let slot = self.slot_by_key(&from.model.name, &from.key)?;
        slot.instance.explain(&slot.plan, Some(prediction))
    }

    /// For a model that has one instance. `None` if the engine lacks that.
    pub fn feed_position(&self, model: &Model) -> Option<FeedPosition> {
        let fleet = &self.fleets[self.position(&StateId::of_model(model))?];
        let slot = self.workers.slot(*fleet.instances.get("")?);
        Some(slot.instance.feed_position(&slot.plan))
    }

    pub fn reasons(&self, model: &str, key: &str) -> Option<Reasons> {
        let slot = self.slot_by_key(model, key)?;
        Some(Reasons {
            answer: slot.instance.explain(&slot.plan, None),
            inputs: slot.instance.askable_inputs(&slot.plan),
            responses: slot.instance.responses(&slot.plan),
        })
    }
}
