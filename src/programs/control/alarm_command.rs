//! Checks the commands that answer an alarm, as they are typed or as they come in JSON.

use angd_core::engine::{AlarmAction, AlarmCommand};
use angd_core::fault::printable;
use angd_core::time::{DAY, Micros, read_duration};
use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;

/// In characters. Each note takes room from the log of alarms.
const MAX_BY: usize = 64;
const MAX_NOTE: usize = 300;
/// Room for both, with every character escaped.
const MAX_JSON_BYTES: usize = 8 << 10;
const LONGEST_SHELVING: Micros = 366 * DAY;

fn line(name: &str, text: &str, max_chars: usize) -> anyhow::Result<String> {
    ensure!(
        text.chars().count() <= max_chars,
        "\"{name}\" is longer than {max_chars} characters"
    );
    Ok(printable(text.trim(), max_chars))
}

pub fn alarm_command(action: AlarmAction, by: &str, note: &str) -> anyhow::Result<AlarmCommand> {
    Ok(AlarmCommand {
        action,
        by: line("by", by, MAX_BY)?,
        note: line("note", note, MAX_NOTE)?,
    })
}

/// To shelve for no time is to unshelve.
pub fn shelving(duration: &str) -> anyhow::Result<AlarmAction> {
    match read_duration(duration) {
        Some(0) => Ok(AlarmAction::Unshelve),
        Some(duration @ 1..=LONGEST_SHELVING) => Ok(AlarmAction::Shelve { duration }),
        _ => bail!("\"for\" must be a duration of at most 366d, such as \"30m\" or \"2d\""),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a JSON object")]
struct Json {
    r#do: String,
    r#for: Option<String>,
    alarm: Option<u64>,
    by: Option<String>,
    note: Option<String>,
}

/// `channel` is named in the log if the command does not say who gave it.
pub fn read_alarm_command(json: &[u8], channel: &str) -> anyhow::Result<AlarmCommand> {
    ensure!(json.len() <= MAX_JSON_BYTES, "it is longer than 8 KB");
    let json: Json = serde_json::from_slice(json).map_err(|error| {
        let why = printable(&error.to_string(), 200);
        anyhow!("{why}; send JSON such as {{\"do\": \"ack\", \"by\": \"Ann\"}}")
    })?;
    let (verb, alarm) = (json.r#do.as_str(), json.alarm);
    let action = match verb {
        "ack" => AlarmAction::Acknowledge { alarm },
        "accept" => AlarmAction::Accept { alarm },
        "shelve" => {
            let duration = json.r#for.as_deref();
            shelving(duration.context("shelve needs \"for\", such as \"2h\"")?)?
        }
        "unshelve" => AlarmAction::Unshelve,
        _ => bail!("\"do\" must be \"ack\", \"shelve\", \"unshelve\" or \"accept\""),
    };
    ensure!(
        json.r#for.is_none() || verb == "shelve",
        "\"for\" is only for shelve"
    );
    let by = json.by.filter(|by| !by.trim().is_empty());
    let note = json.note.unwrap_or_default();
    alarm_command(action, by.as_deref().unwrap_or(channel), &note)
}

#[cfg(test)]
mod tests {
    use angd_core::time::HOUR;

    use super::*;

    #[test]
    fn a_command_names_its_channel_if_it_names_no_one_and_its_note_is_one_line() {
        let json = br#"{"do": "shelve", "for": "2h", "note": "a\nb", "by": null}"#;
        let command = read_alarm_command(json, "mqtt").unwrap();
        assert_eq!(command.action, AlarmAction::Shelve { duration: 2 * HOUR });
        assert_eq!([command.by, command.note], ["mqtt", "a\\nb"]);
    }

    #[test]
    fn a_bad_command_is_told_what_is_wrong() {
        let long = format!(r#"{{"do": "ack", "note": "{}"}}"#, "é".repeat(301));
        for (json, why) in [
            ("ack", "send JSON such as"),
            (r#"{"do": "reset"}"#, "must be \"ack\""),
            (r#"{"do": "shelve"}"#, "needs \"for\""),
            (r#"{"do": "shelve", "for": "-1h"}"#, "must be a duration"),
            (r#"{"do": "shelve", "for": "400d"}"#, "at most 366d"),
            (r#"{"do": "ack", "for": "1h"}"#, "only for shelve"),
            (r#"{"do": "accept", "id": 3}"#, "unknown field `id`"),
            (&long, "longer than 300 characters"),
        ] {
            let error = read_alarm_command(json.as_bytes(), "mqtt").unwrap_err();
            assert!(error.to_string().contains(why), "{json}: {error}");
        }
    }
}
