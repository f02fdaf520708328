//! The log of alarms and commands as the rows of a table.

use crate::model::alarm_message::AlarmMessage;
use crate::model::instance::Instance;
use crate::stored::{LogEntry, LoggedAlarm, LoggedCommand, Mirror};
use crate::time::{Micros, timestamp};

const COLUMNS: [&str; 13] = [
    "time",
    "event",
    "alarm",
    "until",
    "ended",
    "reason",
    "field",
    "observed",
    "expected",
    "deviation",
    "by",
    "note",
    "text",
];

/// Each with the name of its column. The other columns stay empty.
type Cells = Vec<(&'static str, Option<String>)>;

fn time(moment: Micros) -> String {
    format!("{:.0}", timestamp(moment))
}

fn number(value: Option<f64>) -> Option<String> {
    let finite = value.filter(|value| value.is_finite())?;
    Some(zmij::Buffer::new().format(finite).to_owned())
}

fn alarm_cells(logged: LoggedAlarm) -> Option<Cells> {
    let alarm = AlarmMessage::restore(logged.message)?.alarm;
    let ended = alarm.ended.map(|how| format!("{how:?}").to_lowercase());
    Some(vec![
        ("time", Some(time(alarm.since.as_microsecond()))),
        ("event", Some("alarm".to_owned())),
        ("alarm", Some(alarm.id.to_string())),
        ("until", logged.until.map(time)),
        ("ended", ended),
        ("reason", Some(alarm.reason.name())),
        ("field", Some(alarm.field)),
        ("observed", number(Some(alarm.observed))),
        ("expected", number(alarm.expected)),
        ("deviation", number(alarm.deviation)),
        ("text", Some(alarm.text)),
    ])
}

fn command_cells(command: LoggedCommand) -> Cells {
    vec![
        ("time", Some(time(command.time))),
        ("event", Some(command.name)),
        ("alarm", command.alarm.map(|id| id.to_string())),
        ("until", command.until.map(time)),
        ("by", Some(command.by)),
        ("note", Some(command.note)),
    ]
}

impl Instance {
    /// A header, and then a row for each alarm and each command, oldest first.
    pub fn export_alarms(&self) -> Vec<Vec<String>> {
        let row = |entry| {
            let cells = match entry {
                LogEntry::Alarm(alarm) => alarm_cells(alarm)?,
                LogEntry::Command(command) => command_cells(command),
            };
            let cell = |column| cells.iter().find(|cell| cell.0 == column)?.1.clone();
            Some(
                COLUMNS
                    .map(|column| cell(column).unwrap_or_default())
                    .into(),
            )
        };
        let mut rows = vec![COLUMNS.map(String::from).into()];
        rows.extend(self.alarms.log.entries().into_iter().filter_map(row));
        rows
    }
}
