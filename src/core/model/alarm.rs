//! An alarm, as it is published and as it is remembered.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlarmState {
    On,
    Off,
}
crate::mirror_choice!(AlarmState { 0 => On, 1 => Off });

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlarmReason {
    High,
    Low,
    Pattern,
    Relation,
    Stuck,
    Silent,
    Limit,
}
crate::mirror_choice!(AlarmReason { 0 => High, 1 => Low, 2 => Pattern, 3 => Relation, 4 => Stuck, 5 => Silent, 6 => Limit });

impl AlarmReason {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Why an alarm is over.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlarmEnd {
    Recovered,
    Accepted,
    Removed,
}
crate::mirror_choice!(AlarmEnd { 0 => Recovered, 1 => Accepted, 2 => Removed });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub state: AlarmState,
    /// Counts the instance's alarms, from 1.
    pub id: u64,
    /// When it began, and when this change came.
    pub since: Timestamp,
    pub time: Timestamp,
    pub reason: AlarmReason,
    /// The source that is most at fault.
    pub field: String,
    /// Its latest reading, and what would have been usual.
    pub observed: f64,
    pub expected: Option<f64>,
    /// For a source that is given others: observed over expected, less one, since it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deviation: Option<f64>,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<AlarmEnd>,
}
crate::mirror!(Alarm {
    state,
    id,
    since,
    time,
    reason,
    field,
    observed,
    expected,
    deviation,
    text,
    ended
});

impl Alarm {
    pub fn is_on(&self) -> bool {
        self.state == AlarmState::On
    }
}

/// An alarm as it was last published, with its end if it has had one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PastAlarm {
    #[serde(flatten)]
    pub alarm: Alarm,
    pub until: Option<Timestamp>,
}
