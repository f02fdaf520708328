//! Why a message or a value was not used. The log, the status and the metrics share these reasons.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The payload is not in the model's format.
    Malformed,
    /// The payload is past the limit of size or nesting.
    TooLarge,
    /// The payload has none of the fields that the model reads.
    NoField,
    /// The device says that it has no value.
    Missing,
    /// The value is not a number, or not one of the classes.
    Invalid,
    OutOfRange,
    /// The device's timestamp is unreadable or implausible, so the arrival time was used.
    BadTime,
    /// The reading is too old to be used.
    Late,
    /// A reading with this timestamp was already taken.
    Repeated,
    /// Sparkplug data has come without the birth that names its metrics.
    NoBirth,
    /// Messages of a Sparkplug node were missed.
    Gap,
    /// A new instance would pass the limit of instances or memory.
    Limit,
    /// The model failed on this message.
    Panic,
    /// A prediction was not a finite number, and was not published.
    NotFinite,
}

impl crate::stored::Mirror for Reason {
    type Stored = String;

    fn store(&self) -> String {
        self.name().to_owned()
    }

    fn restore(name: String) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::TooLarge => "too_large",
            Self::NoField => "no_field",
            Self::Missing => "missing",
            Self::Invalid => "invalid",
            Self::OutOfRange => "out_of_range",
            Self::BadTime => "bad_time",
            Self::Late => "late",
            Self::Repeated => "repeated",
            Self::NoBirth => "no_birth",
            Self::Gap => "gap",
            Self::Limit => "limit",
            Self::Panic => "panic",
            Self::NotFinite => "not_finite",
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    pub reason: Reason,
    /// One line of bounded length, safe to log or print.
    pub detail: String,
}

impl Fault {
    /// Names the topic that the fault was found on.
    pub fn on(self, topic: &str) -> Self {
        Self {
            reason: self.reason,
            detail: format!("{} (on {})", self.detail, printable(topic, 200)),
        }
    }

    pub fn new(reason: Reason, detail: impl AsRef<str>) -> Self {
        /// Room for a topic and a list of its fields.
        const MAX_CHARS: usize = 400;
        Self {
            reason,
            detail: printable(detail.as_ref(), MAX_CHARS),
        }
    }
}

/// Users' text, cut to `max_chars`, with whatever could break a line or steer a terminal escaped.
pub fn printable(text: &str, max_chars: usize) -> String {
    let mut line = String::new();
    for (count, c) in text.chars().enumerate() {
        if count == max_chars {
            line.push('…');
            break;
        }
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}
