//! An alarm as it is published: what the watch has found, and who has seen it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::alarm::{Alarm, AlarmEnd, AlarmState};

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
crate::mirror!(AlarmMessage {
    alarm,
    acknowledged
});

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
