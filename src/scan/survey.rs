//! What was heard on each topic, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::names::{self, Name};
use crate::decode::{self, Format, Number, Record};
use crate::fault::printable;
use crate::topic::{self, fingerprint};

/// Room for a fleet of 10,000 devices with several topics each.
pub const MAX_TOPICS: usize = 50_000;
const MAX_FIELDS: usize = 200_000;
pub const MAX_FIELDS_PER_TOPIC: usize = 200;
const MAX_TOPIC_BYTES: usize = 512;
const SHOWN_CHARS: usize = 32;

#[derive(Default)]
pub struct Survey {
    pub topics: BTreeMap<String, Topic>,
    pub seconds: f64,
    pub has_home_assistant: bool,
    fields: usize,
    /// Messages on topics that carry no readings.
    ignored: u64,
    /// Whether a topic or field was left out for want of room.
    pub full: bool,
}

#[derive(Default)]
pub struct Topic {
    pub format: Format,
    pub fields: Vec<Field>,
    /// Messages that were not retained.
    live: u64,
    /// The seconds at which the first and the latest of them came.
    span: [f64; 2],
    /// The fields that may name the sender, each with a few of the values that it took.
    senders: Vec<(String, BTreeSet<u64>)>,
}

#[derive(Default)]
pub struct Field {
    pub path: String,
    pub latest: String,
    pub number: Option<f64>,
    pub tally: Tally,
    switches: u64,
    texts: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub numbers: u64,
    pub rises: u64,
    /// Apart from those to about zero, which a meter also has.
    pub falls: u64,
}

impl Survey {
    /// `at` is in seconds, and `None` for a retained message.
    pub fn hear(&mut self, name: &str, payload: &[u8], at: Option<f64>) {
        self.has_home_assistant |= name.starts_with("homeassistant/");
        if name.split('/').next() == Some(topic::PREFIX) || names::is_plumbing(name) {
            self.ignored += 1;
            return;
        }
        let room = self.topics.len() < MAX_TOPICS && name.len() <= MAX_TOPIC_BYTES;
        if !room && !self.topics.contains_key(name) {
            self.full = true;
            return;
        }
        let topic = self.topics.entry(name.to_owned()).or_default();
        if let Some(at) = at {
            topic.span = [if topic.live == 0 { at } else { topic.span[0] }, at];
            topic.live += 1;
        }
        if topic.fields.is_empty() {
            topic.format = format_of(payload);
        }
        for record in decode::parse(payload, topic.format).iter().flatten() {
            for (path, value) in readings(record, topic.format) {
                let known = topic.fields.iter().position(|field| field.path == path);
                let room = topic.fields.len() < MAX_FIELDS_PER_TOPIC && self.fields < MAX_FIELDS;
                if known.is_none() && !room {
                    self.full = true;
                    break;
                }
                topic.note_sender(&path, &value);
                let index = known.unwrap_or_else(|| {
                    self.fields += 1;
                    topic.fields.push(Field {
                        path,
                        ..Field::default()
                    });
                    topic.fields.len() - 1
                });
                topic.fields[index].note(&value);
            }
        }
    }

    /// Each topic with its rate, fields and latest values, safe for a terminal.
    pub fn report(&self) -> String {
        let mut text = String::new();
        for (name, topic) in &self.topics {
            let rate = match topic.interval() {
                Some(seconds) if seconds < 0.5 => format!("{:.0} a second", 1.0 / seconds),
                Some(seconds) => format!("every {seconds:.1} s"),
                None if topic.live == 0 => "retained only".into(),
                None => format!("{} in {:.0} s", topic.live, self.seconds),
            };
            let _ = writeln!(text, "\n{}  ({rate})", printable(name, MAX_TOPIC_BYTES));
            for field in &topic.fields {
                let path = match field.path.as_str() {
                    "" => "(payload)".into(),
                    path => printable(path, 256),
                };
                let note = topic.objection(name, field);
                let note = note.map_or(String::new(), |why| format!("left out: {why}"));
                let line = format!("  {path:<28} {:<20} {note}", field.latest);
                let _ = writeln!(text, "{}", line.trim_end());
            }
        }
        let _ = writeln!(
            text,
            "\nTopics heard: {}. Messages passed over as commands, discovery or angd's own: {}.",
            self.topics.len(),
            self.ignored
        );
        if self.full {
            let _ = writeln!(
                text,
                "Some were left out: a scan keeps {MAX_TOPICS} topics of up to {MAX_TOPIC_BYTES} \
                 bytes, {MAX_FIELDS_PER_TOPIC} fields of each and {MAX_FIELDS} in all. \
                 Narrow it with --topic."
            );
        }
        text
    }
}

/// Influx or CSV only where the payload is no value as it stands, and is numbers in that format.
fn format_of(payload: &[u8]) -> Format {
    let numbers = |format| {
        let records = decode::parse(payload, format).ok()?;
        let fields = records[0].fields();
        let numbers = fields.iter().map(|(_, value)| value.number());
        let numbers = numbers.filter(|number| matches!(number, Number::Value(_)));
        Some((numbers.count(), fields.len()))
    };
    let is_text = decode::parse(payload, Format::Auto).is_ok_and(|records| {
        let value = records[0].get("");
        value.is_some_and(|value| value.number() == Number::Invalid)
    });
    // `1,234` may be one number.
    let is_row = |(n, all)| n > 2 && n + 1 >= all || (n, all) == (2, 2) && payload.contains(&b'.');
    if is_text && numbers(Format::Influx).is_some_and(|(numbers, _)| numbers > 0) {
        Format::Influx
    } else if is_text && numbers(Format::Csv).is_some_and(is_row) {
        Format::Csv
    } else {
        Format::Auto
    }
}

/// A record's fields without its long lists, which are histories or forecasts. Lists of up to
/// four are channels or phases.
fn readings<'r>(record: &'r Record, format: Format) -> Vec<(String, decode::Value<'r>)> {
    let mut fields = record.fields();
    fields.retain(|(path, _)| {
        let ends = path.match_indices('.').map(|(dot, _)| dot + 1);
        !ends.chain((format != Format::Csv).then_some(0)).any(|end| {
            let (list, rest) = path.split_at(end);
            let index = rest.split('.').next().unwrap_or_default();
            index.parse::<usize>().is_ok() && record.get(&format!("{list}4")).is_some()
        })
    });
    fields
}

impl Field {
    fn note(&mut self, value: &decode::Value) {
        self.latest = printable(value.text().unwrap_or("null"), SHOWN_CHARS);
        match value.number() {
            Number::Value(number) => {
                let before = self.number.replace(number).unwrap_or(number);
                self.tally.numbers += 1;
                self.tally.rises += u64::from(number > before);
                self.tally.falls += u64::from(number < before && number.abs() > 0.01 * before);
            }
            Number::Switch(_) => self.switches += 1,
            Number::Invalid => self.texts += 1,
            Number::Missing => {}
        }
    }
}

impl Topic {
    const ENOUGH_SENDERS: usize = 64;

    fn note_sender(&mut self, path: &str, value: &decode::Value) {
        let is_tag = self.format == Format::Influx && value.number() == Number::Invalid;
        let known = self.senders.iter().position(|(field, _)| field == path);
        let index = match known {
            Some(index) => index,
            None if is_tag || names::is_sender(path) => {
                self.senders.push((path.to_owned(), BTreeSet::new()));
                self.senders.len() - 1
            }
            None => return,
        };
        let values = &mut self.senders[index].1;
        if values.len() < Self::ENOUGH_SENDERS {
            values.insert(fingerprint(value.text().unwrap_or_default()));
        }
    }

    /// The field that tells apart several devices on this topic, and how many there were. An `id`
    /// that does not repeat numbers the messages instead.
    pub fn senders(&self, name: &str) -> Option<(&str, usize)> {
        let is_radio = name.starts_with("rtl_433") && name.ends_with("/events");
        self.senders.iter().find_map(|(field, values)| {
            let count = values.len();
            let repeats = count < Self::ENOUGH_SENDERS && self.live >= 2 * count as u64;
            let several = count > 1 && (repeats || field != "id" && names::is_sender(field));
            (several || is_radio).then_some((field.as_str(), count))
        })
    }

    /// The mean seconds between messages, unless they were too few or came in one burst.
    pub fn interval(&self) -> Option<f64> {
        const BURST_SECONDS: f64 = 0.5;
        let span = self.span[1] - self.span[0];
        (span > BURST_SECONDS).then(|| span / (self.live - 1) as f64)
    }

    /// Why the field is not worth a model.
    pub fn objection(&self, topic: &str, field: &Field) -> Option<&'static str> {
        /// After this many equal values, an unfamiliar field is taken for a setting.
        const STEADY: u64 = 10;
        let name = Name::of(topic, &field.path);
        let Tally {
            numbers,
            rises,
            falls,
        } = field.tally;
        let familiar = name.is_quantity() || name.is_meter();
        let plain = |text: &str| printable(text, usize::MAX) == text;
        let has = |path: &str| self.fields.iter().any(|field| field.path == path);
        let unix_time = |n: f64| {
            [1.0, 1e3, 1e6, 1e9]
                .iter()
                .any(|u| (1.5e9..2.5e9).contains(&(n / u)))
        };
        if numbers == 0 || numbers < field.switches + field.texts {
            Some(match (field.switches, field.texts) {
                (0, 0) => "no value",
                (switches, texts) if switches > texts => "on or off",
                _ => "text",
            })
        } else if !plain(topic) || !plain(&field.path) || topic::Filter::new(topic).is_err() {
            Some("its name cannot be written safely")
        } else if let Some(why) = name.objection() {
            Some(why)
        } else if field.path == "voltage" && has("battery") && has("linkquality") {
            Some(names::HOUSEKEEPING)
        } else if !familiar && field.number.is_some_and(unix_time) {
            Some(names::TIME)
        } else if !familiar && numbers >= STEADY && rises + falls == 0 {
            Some("it never changed")
        } else {
            None
        }
    }
}
