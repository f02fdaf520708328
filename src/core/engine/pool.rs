//! A fleet model as it is stored, and when it is due again.

use super::types::FleetUpdate;
use crate::time::{DAY, Micros};

/// The fewest and the most messages between two fleet models. Within those bounds, a new one is made when the
/// fleet's count of messages has doubled, or after a day.
const APART: [u64; 2] = [32, 1 << 18];

#[derive(Default)]
pub struct Pool {
    /// The messages on the model's own topic, or the samples that the fleet has learned if those are more.
    messages: u64,
    /// The value of `messages` and the time when the fleet model was last made.
    made: (u64, Micros),
    /// Empty if there is none.
    pub fleet_model: Vec<u8>,
}
crate::mirror!(Pool {
    messages,
    made,
    fleet_model
});

impl Pool {
    /// Whether the fleet model will be due at the next message.
    pub fn is_due(&self, now: Micros) -> bool {
        let (then, time) = self.made;
        let since = self.messages.saturating_add(1).saturating_sub(then);
        since >= then.clamp(APART[0], APART[1])
            || since >= APART[0] && now.abs_diff(time) >= DAY as u64
    }

    /// Counts a message, and returns whether the fleet model is due.
    pub fn count(&mut self, now: Micros) -> bool {
        let is_due = self.is_due(now);
        self.messages = self.messages.saturating_add(1);
        is_due
    }

    /// Takes the fleet model that was made at `now`. If it is empty, the previous one stays.
    pub fn take(&mut self, update: &FleetUpdate, now: Micros) {
        self.messages = self.messages.max(update.learned);
        self.made = (self.messages, now);
        if !update.fleet_model.is_empty() {
            self.fleet_model.clone_from(&update.fleet_model);
        }
    }
}
