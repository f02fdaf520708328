//! An alarm as it is published: what the watch has found, and who has seen it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::alarm::{Alarm, AlarmEnd, AlarmState};
use crate::stored::{self, Mirror};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Acknowledgement {
    pub time: Timestamp,
    pub by: String,
}
crate::mirror!(Acknowledgement { time, by });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AlarmMessage {
    #[serde(flatten)]
    pub alarm: Alarm,
    pub acknowledged: Option<Acknowledgement>,
}

impl std::ops::Deref for AlarmMessage {
    type Target = Alarm;

    fn deref(&self) -> &Alarm {
        &self.alarm
    }
}

impl From<Alarm> for AlarmMessage {
    fn from(alarm: Alarm) -> Self {
        Self {
            alarm,
            acknowledged: None,
        }
    }
}

impl AlarmMessage {
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("writing to memory cannot fail")
    }

    /// The message that ends this alarm because its watch is gone.
    pub fn removed(mut self, time: Timestamp) -> Self {
        let alarm = &mut self.alarm;
        (alarm.state, alarm.ended) = (AlarmState::Off, Some(AlarmEnd::Removed));
        alarm.time = time;
        alarm.text = "The watch was removed or reset. The fault may still be there.".to_owned();
        self
    }
}

impl Mirror for AlarmMessage {
    type Stored = stored::AlarmMessage;

    fn store(&self) -> Self::Stored {
        stored::AlarmMessage {
            state: self.state.store(),
            id: self.id,
            since: self.since.store(),
            time: self.time.store(),
            reason: self.reason.store(),
            field: self.field.clone(),
            observed: self.observed,
            expected: self.expected,
            deviation: self.deviation,
            text: self.text.clone(),
            ended: self.ended.store(),
            acknowledged: self.acknowledged.store(),
        }
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        let alarm = Alarm {
            state: Mirror::restore(stored.state)?,
            id: stored.id,
            since: Mirror::restore(stored.since)?,
            time: Mirror::restore(stored.time)?,
            reason: Mirror::restore(stored.reason)?,
            field: stored.field,
            observed: stored.observed,
            expected: stored.expected,
            deviation: stored.deviation,
            text: stored.text,
            ended: Mirror::restore(stored.ended)?,
        };
        Some(Self {
            alarm,
            acknowledged: Mirror::restore(stored.acknowledged)?,
        })
    }
}
