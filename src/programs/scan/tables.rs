//! A proposal as a `[model.NAME]` table. What devices said enters it only as a TOML string or an escaped comment.

use std::collections::HashSet;

use angd_core::decode::Format;
use angd_core::fault::printable;
use toml::Value;

use super::fold::{HeardSeries, SeriesFamily};
use super::names::{listed, plain, words};
use super::purpose::Proposal;

/// A bound on a sensor's interval in seconds, and the horizon and the step for sensors below it.
const HORIZONS: [(f64, &str, &str); 4] = [
    (0.5, "10s", "1s"),
    (5.0, "1m", "10s"),
    (60.0, "15m", "1m"),
    (f64::INFINITY, "30m", "5m"),
];

#[derive(Default)]
pub struct TomlText(pub String);

impl TomlText {
    pub fn line(&mut self, line: &str, comment: &str) {
        let comment = printable(comment, 300);
        self.0 += &match (line, comment.as_str()) {
            (_, "") => format!("{line}\n"),
            ("", _) => format!("# {comment}\n"),
            _ => format!("{line:<33} # {comment}\n"),
        };
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>, comment: &str) {
        self.line(&format!("{key} = {}", value.into()), comment);
    }
}

/// The first of these names that is free, or else the last with a number added.
fn free_name(choices: &[String], taken: &mut HashSet<String>) -> String {
    const MAX_BYTES: usize = 56;
    let spell = |text: &String| {
        let mut name = words(text).join("_");
        name.truncate(name.floor_char_boundary(MAX_BYTES));
        name.retain(|c| c.is_alphanumeric() || c == '_');
        name
    };
    let last = choices.last().map(spell).unwrap_or_default();
    let mut names = choices
        .iter()
        .map(spell)
        .chain((2..).map(|number| format!("{last}_{number}")));
    names
        .find(|name| !name.is_empty() && taken.insert(name.clone()))
        .unwrap_or_default()
}

/// What its device is called, as far as that is told.
fn device_name(series: &HeardSeries) -> String {
    let announced = series
        .field
        .announced
        .as_ref()
        .map(|one| one.device.clone())
        .filter(|name| !name.is_empty());
    let is_own = |level: &&str| {
        !listed(
            "zigbee2mqtt tele SENSOR sensor state status shellies value main",
            level,
        )
    };
    let levels = series.name.split('/').take(
        series
            .called()
            .level
            .map_or(usize::MAX, |level| level.max(1)),
    );
    announced.unwrap_or_else(|| levels.filter(is_own).collect::<Vec<_>>().join(" "))
}

/// How a series is read: the settings beside its topic and its field.
fn reading(series: &HeardSeries) -> Vec<(&'static str, Value, &'static str)> {
    let format = match series.topic.format {
        Format::Csv => Some(("format", "csv".into(), "columns count from 0")),
        Format::Influx => Some(("format", "influx".into(), "")),
        Format::Auto | Format::Sparkplug | Format::Whole => None,
    };
    let time = series
        .field
        .time
        .as_deref()
        .map(|time| ("time", time.into(), "the device's own clock"));
    let quality = series
        .field
        .quality
        .as_deref()
        .map(|field| ("quality", field.into(), ""));
    let angle = (series.unit() == Some("°")).then_some(("angle", true.into(), ""));
    [format, time, quality, angle]
        .into_iter()
        .flatten()
        .collect()
}

impl TomlText {
    fn open(&mut self, first: &HeardSeries, others: usize, (filter, name): (&str, &str)) {
        let announced = first
            .field
            .announced
            .as_ref()
            .filter(|one| !one.name.is_empty());
        let what = announced.map_or(String::new(), |one| format!("{}: ", one.name));
        let others = if others == 0 {
            String::new()
        } else {
            format!(", and {others} more")
        };
        self.line("", "");
        self.line(
            "",
            &match first.field.latest.as_str() {
                "" => format!("{what}Announced on {}{others}", first.name),
                latest => format!("{what}Last {latest} on {}{others}", first.name),
            },
        );
        self.line(
            &if name.is_ascii() {
                format!("[model.{name}]")
            } else {
                format!("[model.\"{name}\"]")
            },
            "",
        );
        self.set(
            "topic",
            filter,
            if filter.contains('+') {
                "each device is learned apart"
            } else {
                ""
            },
        );
        if let Some((fields, _)) = first.topic.senders(first.name) {
            let fields: Value = if let [one] = fields[..] {
                one.into()
            } else {
                fields.into()
            };
            self.set("instance", fields, "several devices share this topic");
        }
    }

    /// The start of a table for one value of like devices. `what` it is, if its own name is not to say so.
    fn family(family: &SeriesFamily, what: Option<&str>, taken: &mut HashSet<String>) -> Self {
        /// Fewer rises in a row are common in any reading.
        const SUGGESTIVE_RISES: u64 = 5;
        let (first, mut table) = (&family.members[0], Self::default());
        let (name, path) = (first.called(), plain(&first.field.path));
        let own = what.map_or_else(
            || {
                format!(
                    "{} {path}",
                    if name.level.is_some() {
                        name.words.join(" ")
                    } else {
                        String::new()
                    }
                )
            },
            String::from,
        );
        let long = match family.filter.contains('+') {
            true => format!("{} {own}", family.filter),
            false => format!("{} {own}", device_name(first)),
        };
        let choices = if what.is_some() && !family.filter.contains('+') {
            vec![long]
        } else {
            vec![own, long]
        };
        table.open(
            first,
            family.members.len() - 1,
            (&family.filter, &free_name(&choices, taken)),
        );
        if !path.is_empty() {
            table.set("target", &*first.field.path, "");
        }
        let is_shared = |key: &str| {
            key != "time"
                || family
                    .members
                    .iter()
                    .all(|one| one.field.time == first.field.time)
        };
        for (key, value, comment) in reading(first)
            .into_iter()
            .filter(|(key, ..)| is_shared(key))
        {
            table.set(key, value, comment);
        }
        let tally = first.field.tally;
        if first.is_counter() {
            table.set("counter", true, "a meter: it goes by the rise per hour");
        } else if tally.rises >= SUGGESTIVE_RISES && tally.falls == 0 && !name.is_quantity() {
            table.line(
                "# counter = true",
                "it only rose; set this if it is a meter",
            );
        }
        match (first.to_kilowatts(), first.unit()) {
            (Some(scale), Some(unit)) => {
                if scale != 1.0 {
                    table.set("scale", scale, &format!("it is sent in {unit}"));
                }
                table.set("unit", "kW", "");
            }
            (_, Some(unit)) => table.set(
                "unit",
                format!("{unit}{}", if first.is_counter() { "/h" } else { "" }),
                "",
            ),
            _ => {}
        }
        table
    }

    fn machine(all: &[HeardSeries], taken: &mut HashSet<String>) -> Self {
        const MAX_SOURCES: usize = 32;
        let (first, mut table) = (&all[0], Self::default());
        table.open(
            first,
            all.len() - 1,
            (
                first.name,
                &free_name(&[device_name(first), first.name.to_owned()], taken),
            ),
        );
        let source = |series: &HeardSeries| {
            let topic = (series.name != first.name).then(|| ("topic", series.name.into()));
            let field = Some(&series.field.path)
                .filter(|path| !path.is_empty())
                .map(|path| ("field", path.as_str().into()));
            let unit = series.unit().map(|unit| ("unit", unit.into()));
            let rest = reading(series)
                .into_iter()
                .map(|(key, value, _)| (key, value));
            Value::Table(
                topic
                    .into_iter()
                    .chain(field)
                    .chain(rest)
                    .chain(unit)
                    .map(|(key, value)| (key.to_owned(), value))
                    .collect(),
            )
        };
        table.set(
            "watch",
            all.iter().take(MAX_SOURCES).map(source).collect::<Vec<_>>(),
            "an alarm when it misbehaves",
        );
        table
    }
}

/// The seconds between the reports of a typical device; infinite if it was not heard twice.
fn interval(family: &SeriesFamily) -> f64 {
    let of = |member: &HeardSeries| {
        let senders = member
            .topic
            .senders(member.name)
            .map_or(1, |(_, count)| count);
        member.topic.interval().unwrap_or(f64::MAX) * senders as f64
    };
    let mut intervals: Vec<f64> = family.members.iter().map(of).collect();
    intervals.sort_by(f64::total_cmp);
    intervals[intervals.len() / 2]
}

/// The table for a proposal, under a name that is not `taken`.
pub fn model(proposal: &Proposal, taken: &mut HashSet<String>) -> String {
    let mut table = match proposal {
        Proposal::Machine(all) => TomlText::machine(all, taken),
        Proposal::Curve(family) => TomlText::family(family, Some("power"), taken),
        Proposal::Water(family) => TomlText::family(family, Some("flow"), taken),
        Proposal::Room(family) | Proposal::Other(family) => TomlText::family(family, None, taken),
    };
    match proposal {
        Proposal::Machine(_) => {}
        Proposal::Curve(_) => {
            table.set("horizon", "48h", "today and tomorrow");
            table.set("curve", true, "");
        }
        Proposal::Water(_) => table.set("watch", true, "an alarm on a leak"),
        Proposal::Room(_) => table.set("horizon", "1h", "how far ahead to predict"),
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
