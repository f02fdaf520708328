//! A watch's log of alarms and commands, and what it has announced.

use bincode::{Decode, Encode};

use super::sections::sections;
use super::watch::Alarm;

sections!(AlarmLog: "alarm log" 1);

#[derive(Encode, Decode)]
pub struct AlarmLog {
    /// Oldest first.
    pub entries: Vec<LogEntry>,
    pub announced: Option<AlarmMessage>,
    pub withheld: Option<AlarmMessage>,
    pub shelved_until: Option<i64>,
}

#[derive(Encode, Decode)]
pub enum LogEntry {
    Alarm(LoggedAlarm),
    Command(LoggedCommand),
}

/// Its times are on the instance's clock.
#[derive(Encode, Decode)]
pub struct LoggedAlarm {
    /// Its latest `on` message, with the time of the first and with `ended`.
    pub message: AlarmMessage,
    pub until: Option<i64>,
}

/// Its times are on the gateway's clock.
#[derive(Encode, Decode)]
pub struct LoggedCommand {
    pub time: i64,
    /// Such as `ack`.
    pub name: String,
    /// The id of the alarm that it was about.
    pub alarm: Option<u64>,
    /// For how long a `shelve` was to last.
    pub until: Option<i64>,
    pub by: String,
    pub note: String,
}

#[derive(Encode, Decode)]
pub struct AlarmMessage {
    pub alarm: Alarm,
    pub acknowledged: Option<Acknowledgement>,
}

#[derive(Clone, Encode, Decode)]
pub struct Acknowledgement {
    pub time: i64,
    pub by: String,
}
