//! One value of a reading, as decoded.

use crate::decode::{Number, Value, composed};
use crate::fault::printable;
use crate::stored::{self, Mirror};

/// A field of a reading.
#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    Absent,
    Missing,
    Number(f64),
    /// On or off, as 1 or 0.
    Switch(f64),
    Text(String),
    /// A number that the source's settings say is no value.
    Sentinel(f64),
}

impl Mirror for Field {
    type Stored = stored::Field;

    fn store(&self) -> stored::Field {
        match self {
            Self::Absent => stored::Field::Absent,
            Self::Missing => stored::Field::Missing,
            Self::Number(value) => stored::Field::Number(*value),
            Self::Switch(value) => stored::Field::Switch(*value),
            Self::Text(text) => stored::Field::Text(text.clone()),
            Self::Sentinel(value) => stored::Field::Sentinel(*value),
        }
    }

    fn restore(stored: stored::Field) -> Option<Self> {
        Some(match stored {
            stored::Field::Absent => Self::Absent,
            stored::Field::Missing => Self::Missing,
            stored::Field::Number(value) => Self::Number(value),
            stored::Field::Switch(value) => Self::Switch(value),
            stored::Field::Text(text) => Self::Text(text),
            stored::Field::Sentinel(value) => Self::Sentinel(value),
        })
    }
}

/// Enough of a value for a message, and more than a text input may have.
const SHOWN_CHARS: usize = 60;

impl Field {
    /// The same for the same value, and seldom for another.
    pub fn checksum(&self) -> u64 {
        match self {
            Self::Absent | Self::Missing => 0,
            Self::Number(value) | Self::Switch(value) | Self::Sentinel(value) => value.to_bits(),
            Self::Text(text) => crate::topic::fingerprint(text),
        }
    }

    pub fn of(value: &Value) -> Self {
        match value.number() {
            Number::Value(number) => Self::Number(number),
            Number::Switch(on) => Self::Switch(f64::from(on)),
            Number::Missing => Self::Missing,
            Number::Invalid => Self::Text(printable(
                &composed(value.text().unwrap_or("{…}")),
                SHOWN_CHARS,
            )),
        }
    }

    /// Whether a payload with this text would have given it, in any letter case.
    pub fn is_spelt(&self, text: &str) -> bool {
        match (self, Self::of(&Value::plain(text.as_bytes()))) {
            (Self::Number(a) | Self::Switch(a), Self::Number(b) | Self::Switch(b)) => *a == b,
            (Self::Text(own), _) => own.trim().to_lowercase() == composed(text).to_lowercase(),
            _ => false,
        }
    }

    /// The index of the class that a value names: by its text, or else as `1.0` names `1` and
    /// `true` names `on`.
    pub fn class(value: &Value, classes: &[String]) -> Self {
        let text = value.text().unwrap_or_default();
        let field = Self::of(value);
        let same_number = |class: &String| field.is_spelt(class);
        let found = (classes.iter().position(|class| class == text))
            .or_else(|| {
                classes
                    .iter()
                    .position(|class| class.to_lowercase() == text.to_lowercase())
            })
            .or_else(|| classes.iter().position(same_number));
        match (found, field) {
            (Some(index), _) => Self::Switch(index as f64),
            (None, Self::Missing) => Self::Missing,
            (None, _) => Self::Text(printable(text, SHOWN_CHARS)),
        }
    }
}
