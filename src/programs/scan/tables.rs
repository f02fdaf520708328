//! A proposal as a `[model.NAME]` table. What devices said enters it only as a TOML string or an escaped comment.

use std::collections::HashSet;

use angd_core::decode::Format;
use angd_core::fault::printable;
use toml::Value;

use super::cold;
use super::flows::Flow;
use super::fold::{HeardSeries, SeriesFamily};
use super::home::Load;
use super::names::{listed, plain, words};
use super::purpose::Proposal;
use super::tuning::{
    COLD_LIMIT_FOR, CURVE_HORIZON, DAILY_STALE, HORIZONS, MAX_WATCHED, RESTING_STALE, ROOM_HORIZON,
    SUGGESTIVE_RISES,
};

const MAX_COMMENT_CHARS: usize = 300;

#[derive(Default)]
pub struct TomlText(pub String);

impl TomlText {
    pub fn line(&mut self, line: &str) {
        self.0 += &format!("{line}\n");
    }

    pub fn comment(&mut self, comment: &str) {
        self.line(&format!("# {}", printable(comment, MAX_COMMENT_CHARS)));
    }

    /// A line with a comment at its end, unless that is empty.
    pub fn commented(&mut self, line: &str, comment: &str) {
        match printable(comment, MAX_COMMENT_CHARS).as_str() {
            "" => self.line(line),
            comment => self.line(&format!("{line:<33} # {comment}")),
        }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>, comment: &str) {
        self.commented(&format!("{key} = {}", value.into()), comment);
    }
}

/// The first of these names that is free, or else the last with a number added.
pub(super) fn free_name(choices: &[String], taken: &mut HashSet<String>) -> String {
    const MAX_BYTES: usize = 56;
    let spell = |text: &String| {
        let mut name = words(text).join("_");
        name.truncate(name.floor_char_boundary(MAX_BYTES));
        name.retain(|c| c.is_alphanumeric() || c == '_');
        name
    };
    let last = choices.last().map(spell).unwrap_or_default();
    let numbered = (2..).map(|number| format!("{last}_{number}"));
    let mut names = choices.iter().map(spell).chain(numbered);
    let free = names.find(|name| !name.is_empty() && taken.insert(name.clone()));
    free.unwrap_or_default()
}

/// What its device is called, as far as that is told.
fn device_name(series: &HeardSeries) -> String {
    const GENERIC: &str = "zigbee2mqtt tele SENSOR sensor state status shellies value main";
    let of_entity = series.entity().map(|_| series.machine());
    of_entity.or(series.announced_device()).unwrap_or_else(|| {
        let mut levels = series.device_levels();
        levels.retain(|level| !listed(GENERIC, level));
        levels.join(" ")
    })
}

fn guess_note(all: &[HeardSeries]) -> &'static str {
    let is_guessed = |one: &HeardSeries| one.entity().is_some_and(|entity| !entity.has_unit);
    match all.iter().any(is_guessed) {
        true => "no unit was published, so check `scale`",
        false => "",
    }
}

/// How a series is read: the settings beside its topic and its field.
fn reading(series: &HeardSeries) -> Vec<(&'static str, Value, &'static str)> {
    let mut settings = match series.topic.format {
        Format::Csv => vec![("format", "csv".into(), "columns count from 0")],
        Format::Influx => vec![("format", "influx".into(), "")],
        Format::Auto | Format::Sparkplug | Format::Whole => Vec::new(),
    };
    if let Some(time) = series.field.time.as_deref() {
        settings.push(("time", time.into(), "the device's own clock"));
    }
    if let Some(quality) = series.field.quality.as_deref() {
        settings.push(("quality", quality.into(), ""));
    }
    if series.unit() == Some("°") {
        settings.push(("angle", true.into(), ""));
    }
    settings
}

/// A series as a source in a model on the topic `own`.
fn source(series: &HeardSeries, own: &str) -> toml::Table {
    let mut source = toml::Table::new();
    if series.name != own {
        source.insert("topic".into(), series.name.into());
    }
    if !series.field.path.is_empty() {
        source.insert("field".into(), series.field.path.as_str().into());
    }
    for (key, value, _) in reading(series) {
        source.insert(key.into(), value);
    }
    if series.entity().is_some() {
        let stale = match series.is_temperature() {
            true => DAILY_STALE,
            false => RESTING_STALE,
        };
        source.insert("stale".into(), stale.into());
    }
    source
}

impl TomlText {
    /// A list of tables, one on each line with its comment.
    fn set_list(&mut self, key: &str, items: Vec<(toml::Table, &str)>, comment: &str) {
        self.commented(&format!("{key} = ["), comment);
        for (item, comment) in items {
            self.commented(&format!("    {},", Value::from(item)), comment);
        }
        self.line("]");
    }

    /// The start of the table `name`, which reads `members` on the topics of `filter`.
    fn open(name: &str, filter: &str, members: &[HeardSeries]) -> Self {
        let (first, mut table) = (&members[0], Self::default());
        let announced = first.announced().filter(|one| !one.name.is_empty());
        let what = announced.map_or(String::new(), |one| format!("{}: ", one.name));
        let mut heard = match first.field.latest.as_str() {
            "" => format!("{what}Announced on {}", first.name),
            latest => format!("{what}Last {latest} on {}", first.name),
        };
        if members.len() > 1 {
            heard += &format!(", and {} more", members.len() - 1);
        }
        table.line("");
        table.comment(&heard);
        let quote = if name.is_ascii() { "" } else { "\"" };
        table.line(&format!("[model.{quote}{name}{quote}]"));
        match filter.contains('+') {
            true => table.set("topic", filter, "each device is learned apart"),
            false => table.set("topic", filter, ""),
        }
        if let Some((fields, _)) = first.topic.senders(first.name) {
            let fields: Value = match fields[..] {
                [one] => one.into(),
                _ => fields.into(),
            };
            table.set("instance", fields, "several devices share this topic");
        }
        table
    }

    /// The start of a table for one value of like devices. `what` it is, if its own name is not to say so.
    pub(super) fn family(
        family: &SeriesFamily,
        what: Option<&str>,
        taken: &mut HashSet<String>,
    ) -> Self {
        let SeriesFamily { filter, members } = family;
        let first = &members[0];
        let (name, path) = (first.called(), plain(&first.field.path));
        let own = match (what, name.level) {
            (Some(what), _) => what.to_owned(),
            (None, Some(_)) => format!("{} {path}", name.words.join(" ")),
            (None, None) => path.to_string(),
        };
        let choices = match (filter.contains('+'), what) {
            _ if first.entity().is_some() => vec![name.words.join(" ")],
            (true, _) => vec![own.clone(), format!("{filter} {own}")],
            (false, None) => vec![own.clone(), format!("{} {own}", device_name(first))],
            (false, Some(_)) => vec![format!("{} {own}", device_name(first))],
        };
        let mut table = Self::open(&free_name(&choices, taken), filter, members);
        if !path.is_empty() {
            table.set("target", &*first.field.path, "");
        }
        let shares_time = members.iter().all(|one| one.field.time == first.field.time);
        for (key, value, comment) in reading(first) {
            if key != "time" || shares_time {
                table.set(key, value, comment);
            }
        }
        let tally = first.field.tally;
        if first.is_counter() {
            table.set("counter", true, "a meter: it goes by the rise per hour");
        } else if tally.rises >= SUGGESTIVE_RISES && tally.falls == 0 && !name.is_quantity() {
            let hint = "it only rose; set this if it is a meter";
            table.commented("# counter = true", hint);
        }
        match (first.to_kilowatts(), first.unit()) {
            (Some(scale), Some(unit)) => {
                if scale != 1.0 {
                    table.set("scale", scale, &format!("it is sent in {unit}"));
                }
                table.set("unit", "kW", guess_note(&members[..1]));
            }
            (_, Some(unit)) if first.is_counter() => table.set("unit", format!("{unit}/h"), ""),
            (_, Some(unit)) => table.set("unit", unit, ""),
            _ => {}
        }
        table
    }

    fn machine(
        all: &[HeardSeries],
        given: Option<&HeardSeries>,
        taken: &mut HashSet<String>,
    ) -> Self {
        let first = &all[0];
        let name = free_name(&[device_name(first), first.name.to_owned()], taken);
        let mut table = Self::open(&name, first.name, all);
        let watched = |series: &HeardSeries| {
            let mut watched = source(series, first.name);
            let mut unit = series.unit();
            if let Some(scale) = series.to_kilowatts().filter(|_| series.is_counter()) {
                watched.insert("counter".into(), true.into());
                watched.extend((scale != 1.0).then(|| ("scale".into(), scale.into())));
                unit = Some("kW");
            }
            watched.extend(unit.map(|unit| ("unit".into(), unit.into())));
            if let Some(limit) = cold::limit(series) {
                watched.insert("above".into(), limit.into());
                watched.insert("for".into(), COLD_LIMIT_FOR.into());
            }
            let given = given.map(|given| vec![source(given, first.name)]);
            watched.extend(given.map(|given| ("given".into(), given.into())));
            (watched, "")
        };
        let sources = all.iter().take(MAX_WATCHED).map(watched).collect();
        table.set_list("watch", sources, "an alarm when it misbehaves");
        table
    }

    fn load(load: &Load, taken: &mut HashSet<String>) -> Self {
        let meters = Vec::from_iter(load.terms.iter().map(|(_, meter)| *meter));
        let scale =
            |(flow, meter): &(Flow, HeardSeries)| flow.sign() * meter.to_kilowatts().unwrap_or(1.0);
        let (main, main_scale, added) = match load.pace {
            Some(pace) => (pace, 0.0, &load.terms[..]),
            None => (meters[0], scale(&load.terms[0]), &load.terms[1..]),
        };
        let name = free_name(&["house load".into()], taken);
        let mut table = Self::open(&name, main.name, &[main]);
        if load.pace.is_some() {
            table.set(
                "scale",
                main_scale,
                "it adds nothing: each of its changes gives a sum",
            );
        } else if main_scale != 1.0 {
            table.set("scale", main_scale, "to kW");
        }
        if !added.is_empty() {
            let term = |term: &(Flow, HeardSeries)| {
                let mut source = source(&term.1, main.name);
                source.insert("scale".into(), scale(term).into());
                (source, term.0.describe())
            };
            table.set_list("add", added.iter().map(term).collect(), "");
        }
        if meters[0].is_counter() {
            table.set("counter", true, "a meter: it goes by the rise per hour");
        } else if !added.is_empty() {
            // Not for totals, whose brief falls must be kept to offset the rises that follow.
            table.commented("range = [0, inf]", "meters change one after the other");
        }
        table.set("unit", "kW", guess_note(&meters));
        table
    }

    /// The rest of the table of a curve.
    fn curve(&mut self, first: &HeardSeries) {
        if first.entity().is_some() {
            self.set("stale", DAILY_STALE, "only changes are sent");
        }
        self.set("horizon", CURVE_HORIZON, "today and tomorrow");
        self.set("curve", true, "");
    }
}

/// The seconds between the reports of a typical device; infinite if it was not heard twice.
fn interval(family: &SeriesFamily) -> f64 {
    let of = |member: &HeardSeries| {
        let (_, senders) = member.topic.senders(member.name).unzip();
        member.topic.interval().unwrap_or(f64::MAX) * senders.unwrap_or(1) as f64
    };
    let mut intervals: Vec<f64> = family.members.iter().map(of).collect();
    intervals.sort_by(f64::total_cmp);
    intervals[intervals.len() / 2]
}

/// The table for a proposal, under a name that is not `taken`.
pub fn model(proposal: &Proposal, taken: &mut HashSet<String>) -> String {
    let mut table = match proposal {
        Proposal::Load(load) => TomlText::load(load, taken),
        Proposal::HeatPump(all, outdoor) => TomlText::machine(all, Some(outdoor), taken),
        Proposal::Machine(all) => TomlText::machine(all, None, taken),
        Proposal::Curve(family) | Proposal::Solar(family, _) => {
            TomlText::family(family, Some("power"), taken)
        }
        Proposal::Water(family) => TomlText::family(family, Some("flow"), taken),
        Proposal::Room(family) | Proposal::Other(family) => TomlText::family(family, None, taken),
    };
    match proposal {
        Proposal::Machine(_) | Proposal::HeatPump(..) => {}
        Proposal::Load(load) => table.curve(&load.terms[0].1),
        Proposal::Curve(family) => table.curve(&family.members[0]),
        Proposal::Solar(family, forecast) => {
            table.curve(&family.members[0]);
            if let Some((topic, series)) = forecast {
                table.set("other_forecast", series.source(topic), "a solar service's");
            }
        }
        Proposal::Water(family) => {
            if family.members[0].entity().is_some() {
                table.set("stale", RESTING_STALE, "only changes are sent");
            }
            table.set("watch", true, "an alarm on a leak");
        }
        Proposal::Room(_) => table.set("horizon", ROOM_HORIZON, "how far ahead to predict"),
        Proposal::Other(family) => {
            let interval = interval(family);
            let fitting = HORIZONS.iter().find(|(seconds, ..)| interval < *seconds);
            let (_, horizon, step) = *fitting.unwrap_or(&HORIZONS[HORIZONS.len() - 1]);
            table.set("horizon", horizon, "how far ahead to predict");
            table.set("step", step, "how often");
        }
    }
    table.0
}
