//! The starter config. What devices said enters it only as a TOML string or an escaped comment.

use std::collections::HashSet;

use super::fold::{Family, families};
use super::names::{self, Name};
use super::survey::{Survey, Tally};
use crate::config::{Mqtt, Settings};
use crate::decode::Format;
use crate::fault::printable;
use crate::mqtt::{Client, Options};

/// Where both the scan and the config that it prints find the broker's password.
pub const PASSWORD: &str = "ANGD_MQTT_PASSWORD";

/// More than anyone will read through, and well inside the daemon's own limit.
pub const MAX_MODELS: usize = 200;

/// For sensors that report more often than every so many seconds: the horizon and the step.
const HORIZONS: [(f64, &str, &str); 4] = [
    (0.5, "10s", "1s"),
    (5.0, "1m", "10s"),
    (60.0, "15m", "1m"),
    (f64::INFINITY, "30m", "5m"),
];

#[derive(Default)]
pub struct Starter {
    pub text: String,
    pub models: usize,
}

impl Starter {
    fn line(&mut self, line: &str, comment: &str) {
        let comment = printable(comment, 300);
        self.text += &match (line, comment.as_str()) {
            (_, "") => format!("{line}\n"),
            ("", _) => format!("# {comment}\n"),
            _ => format!("{line:<33} # {comment}\n"),
        };
    }

    fn set(&mut self, key: &str, value: impl Into<toml::Value>, comment: &str) {
        self.line(&format!("{key} = {}", value.into()), comment);
    }
}

pub fn has_password(mqtt: &Mqtt) -> bool {
    (mqtt.login.as_ref()).is_some_and(|login| !login.password.0.is_empty())
}

pub fn write(survey: &Survey, options: &Options) -> Starter {
    let mut config = Starter::default();
    let seconds = survey.seconds;
    let heading = format!("Written by `angd scan`, after {seconds:.0} s of listening.");
    config.line("", &heading);
    config.line(
        "",
        "It runs as it is. Delete the models that you do not need.",
    );
    if survey.has_home_assistant {
        config.line("", "");
        let why = "show each forecast as a device there";
        config.line("# home_assistant = true", why);
    }
    broker(&mut config, options);

    let mut families = families(survey);
    families.sort_by_cached_key(|family| {
        let name = family.name();
        let unfamiliar = !name.is_quantity() && !name.is_meter();
        (unfamiliar, family.filter.clone())
    });
    let mut taken = HashSet::new();
    for family in &families {
        if config.models == MAX_MODELS {
            let more = families.len() - MAX_MODELS;
            config.line("", "");
            config.line(
                "",
                &format!("{more} more were left out; scan with --topic."),
            );
            break;
        }
        let table = model(family, &free_name(family, &mut taken));
        // A wildcard might, for one, take in angd's own predictions.
        if Settings::from_toml(&table).is_ok() {
            config.text += &table;
            config.models += 1;
        }
    }
    config
}

fn broker(config: &mut Starter, options: &Options) {
    let mqtt = &options.mqtt;
    config.line("\n[mqtt]", "");
    config.set("url", Client::describe(options), "");
    if let Some(login) = &mqtt.login {
        config.set("user", login.user.as_str(), "");
    }
    if has_password(mqtt) {
        let comment = "set this variable, or use password_file = \"FILE\"";
        config.set("password_env", PASSWORD, comment);
    }
    let certificate = mqtt.certificate.as_ref();
    for (key, path) in [
        ("ca_file", mqtt.ca_file.as_ref()),
        ("cert_file", certificate.map(|files| &files.cert_file)),
        ("key_file", certificate.map(|files| &files.key_file)),
    ] {
        if let Some(path) = path {
            config.set(key, &*path.to_string_lossy(), "");
        }
    }
}

impl Family<'_> {
    fn path(&self) -> &str {
        &self.members[0].field.path
    }

    fn name(&self) -> Name {
        self.members[0].called()
    }

    fn tally(&self) -> Tally {
        let mut sum = Tally::default();
        for member in &self.members {
            sum.rises += member.field.tally.rises;
            sum.falls += member.field.tally.falls;
        }
        sum
    }

    /// The seconds between the reports of a typical device; infinite if it was not heard twice.
    fn interval(&self) -> f64 {
        let mut intervals: Vec<f64> = (self.members.iter())
            .map(|member| {
                let senders = member.topic.senders(member.name).map_or(1, |(_, n)| n);
                member.topic.interval().unwrap_or(f64::MAX) * senders as f64
            })
            .collect();
        intervals.sort_by(f64::total_cmp);
        intervals[intervals.len() / 2]
    }
}

/// The quantity's name; where that is taken, with the topic's words, and then with a number.
fn free_name(family: &Family, taken: &mut HashSet<String>) -> String {
    const MAX_BYTES: usize = 56;
    let spell = |words: Vec<String>| {
        let mut name = words.join("_");
        name.truncate(name.floor_char_boundary(MAX_BYTES));
        name.retain(|c| c.is_alphanumeric() || c == '_');
        name
    };
    let (name, path) = (family.name(), family.path());
    let short = match name.level {
        None => spell(names::words(path)),
        Some(_) => spell([name.words, names::words(path)].concat()),
    };
    let long = spell(names::words(&format!("{} {path}", family.filter)));
    let numbered = (2..).map(|number| format!("{long}_{number}"));
    let mut choices = [short, long.clone()].into_iter().chain(numbered);
    let free = choices.find(|name| !name.is_empty() && taken.insert(name.clone()));
    free.unwrap_or_default()
}

fn model(family: &Family, called: &str) -> String {
    /// Fewer rises in a row are common in any reading.
    const SUGGESTIVE_RISES: u64 = 5;
    let (first, name, path) = (family.members[0], family.name(), family.path());
    let sender = first.topic.senders(first.name).map(|(field, _)| field);
    let Tally { rises, falls, .. } = family.tally();
    let is_meter = match (name.is_meter(), name.may_be_meter()) {
        // Several senders' totals are mixed on one topic, and seem to fall.
        (true, _) => 10 * falls <= rises || sender.is_some(),
        (_, true) => rises > 1 && falls == 0,
        _ => false,
    };

    let mut table = Starter::default();
    table.line("", "");
    let others = match family.members.len() - 1 {
        0 => String::new(),
        more => format!(", and heard on {more} more"),
    };
    let heard = format!("Last {} on {}{others}", first.field.latest, first.name);
    table.line("", &heard);
    match called.is_ascii() {
        true => table.line(&format!("[model.{called}]"), ""),
        false => table.line(&format!("[model.\"{called}\"]"), ""),
    }
    let apart = family.filter.contains('+');
    let apart = apart.then_some("each device is learned apart");
    table.set("topic", &*family.filter, apart.unwrap_or_default());
    match first.topic.format {
        Format::Auto | Format::Whole => {}
        Format::Csv => table.set("format", "csv", "columns count from 0"),
        Format::Influx => table.set("format", "influx", ""),
    }
    if !path.is_empty() {
        table.set("target", path, "");
    }
    if let Some(field) = sender {
        table.set("instance", field, "several devices share this topic");
    }
    if is_meter {
        table.set("counter", true, "a meter: predict its rise per hour");
    } else if rises >= SUGGESTIVE_RISES && falls == 0 && !name.is_quantity() {
        table.line(
            "# counter = true",
            "it only rose; set this if it is a meter",
        );
    }
    if let Some(unit) = names::unit(first.name, path, is_meter) {
        table.set("unit", unit, "");
    }
    let interval = family.interval();
    let fitting = HORIZONS.iter().find(|(seconds, ..)| interval < *seconds);
    let (_, horizon, step) = *fitting.unwrap_or(&HORIZONS[HORIZONS.len() - 1]);
    table.set("horizon", horizon, "how far ahead to predict");
    table.set("step", step, "how often");
    table.text
}
