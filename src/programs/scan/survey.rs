//! What was heard on each topic, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};

use angd_core::config::Limits;
use angd_core::decode::sparkplug::{Declared, Metrics, NAMESPACE, Sender, Verb};
use angd_core::decode::{self, Format, ParsedNumber};
use angd_core::fault::{Reason, printable};
use angd_core::time::{Micros, SECOND};
use angd_core::topic::{self, fingerprint};

use super::announced::{self, Announced};
use super::names::{self, ValueName};
use super::roles;
use super::shapes::{self, FoundValue};
use super::solar_service::SolarSeries;
use super::statestream::{Descriptions, Entity};
use super::tuning::{BURST_SECONDS, ENOUGH_SENDERS, RESET_SHARE, STEADY_VALUES};

/// Room for a fleet of 10,000 devices with several topics each.
pub const MAX_TOPICS: usize = 50_000;
pub const MAX_FIELDS: usize = 200_000;
pub const MAX_FIELDS_PER_TOPIC: usize = 200;
pub const MAX_TOPIC_BYTES: usize = 512;
const SHOWN_CHARS: usize = 32;

#[derive(Default)]
pub struct Survey {
    pub topics: BTreeMap<String, Topic>,
    /// When it began to listen, and for how long it did.
    pub start: Micros,
    pub seconds: f64,
    /// By topic and field, until `close`.
    announced: BTreeMap<(String, String), Announced>,
    descriptions: Descriptions,
    pub has_home_assistant: bool,
    fields: usize,
    /// Messages on topics that carry no readings.
    pub ignored: u64,
    /// Whether a topic or field was left out for want of room.
    pub full: bool,
}

#[derive(Default)]
pub struct Topic {
    pub format: Format,
    pub fields: Vec<HeardField>,
    /// Messages that were not retained.
    pub live: u64,
    /// The seconds at which the first and the latest of them came.
    span: [f64; 2],
    /// The fields that may name the sender, each with a few of the values that it took.
    senders: Vec<(String, BTreeSet<u64>)>,
    /// For Sparkplug: the metrics of its birth, and whether some have come without one.
    birth: Option<Vec<Declared>>,
    pub lacks_birth: bool,
    /// For Sparkplug: the limit that its latest birth was over.
    pub birth_refusal: Option<String>,
    /// For Home Assistant's Statestream: the entity that it is of, as of the latest `close`.
    pub entity: Option<Entity>,
    /// A solar service's forecast in its latest payload.
    pub solar_series: Option<SolarSeries>,
}

#[derive(Default)]
pub struct HeardField {
    pub path: String,
    /// Its latest value, if that cannot be a secret; and else its kind.
    pub latest: String,
    /// The field with its time, if every live message has had a sound one.
    pub time: Option<String>,
    is_live: bool,
    pub quality: Option<String>,
    pub announced: Option<Announced>,
    pub number: Option<f64>,
    pub tally: ValueTally,
    switches: u64,
    texts: u64,
}

#[derive(Clone, Copy, Default)]
pub struct ValueTally {
    pub numbers: u64,
    pub rises: u64,
    /// How often it fell, not counting falls to about zero, which a meter also has.
    pub falls: u64,
}

impl Survey {
    /// `at` is in seconds since the start, and `None` for a retained message.
    pub fn hear(&mut self, name: &str, payload: &[u8], at: Option<f64>) {
        self.has_home_assistant |= name.starts_with("homeassistant/");
        for (topic, path, announced) in announced::sensors(name, payload) {
            if self.announced.len() < MAX_FIELDS {
                self.announced.insert((topic, path), announced);
            }
        }
        let is_under = |prefix| topic::is_under(name, prefix);
        match Sender::of(name) {
            Some((sender, verb @ (Verb::Birth | Verb::Data))) => {
                self.hear_sparkplug(&sender.data_topic(), verb, payload, at)
            }
            _ if is_under(topic::PREFIX) || is_under(NAMESPACE) || names::is_control(name) => {
                self.ignored += 1
            }
            _ if self.descriptions.hear(name, payload) => self.ignored += 1,
            _ => self.note(name, payload, None, at),
        }
    }

    fn hear_sparkplug(&mut self, name: &str, verb: Verb, payload: &[u8], at: Option<f64>) {
        let limit = Limits::default().payload_bytes;
        let Some(topic) = self.topic(name) else {
            return;
        };
        let metrics = match payload.len() > limit {
            true => Err(decode::too_many_bytes(limit)),
            false => Metrics::decode(payload, limit),
        };
        let resolved = match (verb, metrics) {
            (Verb::Birth, Ok(metrics)) => {
                let mut declared = metrics.declared(|_| true);
                declared.truncate(MAX_FIELDS_PER_TOPIC);
                (topic.birth, topic.lacks_birth, topic.birth_refusal) =
                    (Some(declared), false, None);
                metrics.as_birth()
            }
            (Verb::Birth, Err(fault)) => {
                topic.birth = None;
                topic.birth_refusal = (fault.reason == Reason::TooLarge).then_some(fault.detail);
                return;
            }
            (_, Ok(metrics)) => metrics.resolve(topic.birth.as_deref(), false, |_| true),
            (_, Err(_)) => return,
        };
        topic.lacks_birth |= resolved.lacks_birth;
        self.note(name, &resolved.payload(), Some(Format::Sparkplug), at);
    }

    fn note(&mut self, name: &str, payload: &[u8], format: Option<Format>, at: Option<f64>) {
        let Some(topic) = self.topic(name) else {
            return;
        };
        if let Some(at) = at {
            topic.span = [if topic.live == 0 { at } else { topic.span[0] }, at];
            topic.live += 1;
        }
        if topic.fields.is_empty() {
            topic.format = format.unwrap_or_else(|| shapes::format_of(payload));
        }
        let format = topic.format;
        let now = self.start + (at.unwrap_or(0.0) * SECOND as f64) as Micros;
        for record in decode::parse(payload, format).iter().flatten() {
            if let Some(topic) = self.topics.get_mut(name) {
                topic.solar_series = SolarSeries::find(name, record, now);
            }
            for found in shapes::values(record, format, now) {
                let Some(field) = self.field(name, found.path.clone()) else {
                    break;
                };
                field.note(name, &found, at.is_some());
                if let Some(topic) = self.topics.get_mut(name) {
                    topic.note_sender(&found.path, &found.value);
                }
            }
        }
    }

    /// Adds what is announced, also of the devices that have said nothing.
    pub fn close(&mut self) {
        for ((name, path), announced) in std::mem::take(&mut self.announced) {
            if let Some(topic) = self.topic(&name) {
                topic.entity = None;
                if let Some(field) = self.field(&name, path) {
                    field.announced = Some(announced);
                }
            }
        }
        self.descriptions.apply(&mut self.topics);
        self.has_home_assistant |= self.topics.values().any(|topic| topic.entity.is_some());
    }

    /// The topic of this name, which is added if there is room.
    fn topic(&mut self, name: &str) -> Option<&mut Topic> {
        if !self.topics.contains_key(name)
            && self.topics.len() < MAX_TOPICS
            && name.len() <= MAX_TOPIC_BYTES
        {
            self.topics.insert(name.to_owned(), Topic::default());
        }
        self.full |= !self.topics.contains_key(name);
        self.topics.get_mut(name)
    }

    fn field(&mut self, name: &str, path: String) -> Option<&mut HeardField> {
        let fields = &mut self.topics.get_mut(name)?.fields;
        let known = fields.iter().position(|field| field.path == path);
        let index = known.unwrap_or(fields.len());
        if index == fields.len() && index < MAX_FIELDS_PER_TOPIC && self.fields < MAX_FIELDS {
            self.fields += 1;
            fields.push(HeardField {
                path,
                ..HeardField::default()
            });
        }
        self.full |= index == fields.len();
        fields.get_mut(index)
    }
}

impl HeardField {
    fn note(&mut self, topic: &str, found: &FoundValue, is_live: bool) {
        let (value, time) = (&found.value, &found.time);
        // Any text may be a password, whatever its field is called.
        self.latest = match value.number() {
            _ if names::may_be_secret(topic, &self.path) => "(not shown)".into(),
            ParsedNumber::Invalid => "(text)".into(),
            _ => printable(value.text().unwrap_or("null"), SHOWN_CHARS),
        };
        self.time = time.clone().filter(|_| !self.is_live || self.time == *time);
        self.is_live |= is_live;
        self.quality = found.quality.clone().or(self.quality.take());
        match value.number() {
            ParsedNumber::Value(number) => {
                let before = self.number.replace(number).unwrap_or(number);
                self.tally.numbers += 1;
                self.tally.rises += u64::from(number > before);
                self.tally.falls +=
                    u64::from(number < before && number.abs() > RESET_SHARE * before);
            }
            ParsedNumber::Switch(_) => self.switches += 1,
            ParsedNumber::Invalid => self.texts += 1,
            ParsedNumber::Missing => {}
        }
    }
}

impl Topic {
    fn note_sender(&mut self, path: &str, value: &decode::Value) {
        let is_tag = self.format == Format::Influx && value.number() == ParsedNumber::Invalid;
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
        if values.len() < ENOUGH_SENDERS {
            values.insert(fingerprint(value.text().unwrap_or_default()));
        }
    }

    /// The fields that tell apart several devices on this topic, and how many there were. An `id`
    /// that does not repeat numbers the messages instead.
    pub fn senders(&self, name: &str) -> Option<(Vec<&str>, usize)> {
        let has = |path: &&str| self.fields.iter().find(|field| field.path == *path);
        // A radio's id is unique only for one model and channel.
        if name.starts_with("rtl_433") && name.ends_with("/events") {
            let count = self.senders.iter().map(|(_, values)| values.len()).max()?;
            let mut fields = vec!["model", "channel", "id"];
            fields.retain(|path| has(path).is_some());
            return Some((fields, count));
        }
        self.senders.iter().find_map(|(field, values)| {
            let count = values.len();
            let heard = has(&field.as_str()).map_or(0, |field| field.tally.numbers + field.texts);
            let repeats = count < ENOUGH_SENDERS && heard >= 2 * count as u64;
            let several = count > 1 && (repeats || field != "id" && names::is_sender(field));
            several.then(|| (vec![field.as_str()], count))
        })
    }

    /// The mean seconds between messages, unless they were too few or came in one burst.
    pub fn interval(&self) -> Option<f64> {
        let span = self.span[1] - self.span[0];
        (span > BURST_SECONDS).then(|| span / (self.live - 1) as f64)
    }

    /// All that is said of a field: in its topic, its path and its announcement. The base of a
    /// Statestream says nothing of an entity.
    pub fn all_names(&self, topic: &str, field: &HeardField) -> String {
        let own = self.entity.as_ref().map_or(topic, |entity| &entity.object);
        let mut parts = vec![own, &field.path];
        if let Some(announced) = &field.announced {
            parts.extend([announced.device.as_str(), &announced.name]);
        }
        parts.join(" ")
    }

    fn is_forecast(&self, topic: &str, field: &HeardField) -> bool {
        // angd may run under another prefix.
        let is_own_alarm =
            topic.ends_with("/alarm") && self.fields.iter().any(|one| one.path == "expected");
        is_own_alarm
            || self.solar_series.is_some()
            || roles::is_forecast(&self.all_names(topic, field))
    }

    /// Why the field is not worth a model.
    pub fn objection(&self, topic: &str, field: &HeardField) -> Option<&'static str> {
        let name = ValueName::of(topic, &field.path);
        let tally = field.tally;
        let familiar = name.is_quantity() || name.is_meter() || field.announced.is_some();
        let plain = |text: &str| printable(text, usize::MAX) == text;

        let is_unix_seconds = |n: f64| (1.5e9..2.5e9).contains(&n);
        let unix_time = |n: f64| [1.0, 1e3, 1e6, 1e9].iter().any(|u| is_unix_seconds(n / u));
        if names::may_be_secret(topic, &field.path) {
            Some("it may be a secret")
        } else if self.is_forecast(topic, field) {
            Some(names::FORECAST)
        } else if let Some(why) = self.entity.as_ref().and_then(|entity| entity.objection) {
            Some(why)
        } else if tally.numbers == 0 && field.announced.is_none()
            || tally.numbers < field.switches + field.texts
        {
            Some(match (field.switches, field.texts) {
                (0, 0) => "no value",
                (switches, texts) if switches > texts => "on or off",
                _ => "text",
            })
        } else if !plain(topic) || !plain(&field.path) || topic::Filter::new(topic).is_err() {
            Some("its name cannot be written safely")
        } else if let Some(announced) = &field.announced
            && (announced.is_diagnostic || !announced.class.is_empty())
        {
            let is_own = announced.is_diagnostic || name.objection() == Some(names::HOUSEKEEPING);
            names::objection_to_class(&announced.class).or(is_own.then_some(names::HOUSEKEEPING))
        } else if let Some(why) = name.objection() {
            Some(why)
        } else if !familiar && field.number.is_some_and(unix_time) {
            Some(names::TIME)
        } else if !familiar && tally.numbers >= STEADY_VALUES && tally.rises + tally.falls == 0 {
            Some("it never changed")
        } else {
            None
        }
    }
}
