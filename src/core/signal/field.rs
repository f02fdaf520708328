//! One value of a reading, as decoded.

use crate::config::Condition;
use crate::decode::{ParsedNumber, Value, composed};
use crate::fault::printable;
pub use crate::stored::Field;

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
            ParsedNumber::Value(number) => Self::Number(number),
            ParsedNumber::Switch(on) => Self::Switch(f64::from(on)),
            ParsedNumber::Missing => Self::Missing,
            ParsedNumber::Invalid => Self::Text(printable(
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

    /// Whether it meets a condition, as a switch. A value that cannot tell stays as it is.
    pub fn meets(&self, condition: &Condition) -> Self {
        let is_met = match (condition, self) {
            (_, Self::Absent | Self::Missing | Self::Sentinel(_)) => return self.clone(),
            (Condition::Is(values), _) => values.iter().any(|value| self.is_spelt(value)),
            (Condition::Above(level), Self::Number(value) | Self::Switch(value)) => value > level,
            (Condition::On, Self::Number(value) | Self::Switch(value)) => *value != 0.0,
            (_, Self::Text(_)) => return self.clone(),
        };
        Self::Switch(is_met.into())
    }

    /// The index of the class that a value names: by its text, or else as `1.0` names `1` and
    /// `true` names `on`.
    pub fn class(value: &Value, classes: &[String]) -> Self {
        let text = value.text().unwrap_or_default();
        let field = Self::of(value);
        let same_word = |class: &String| class.to_lowercase() == text.to_lowercase();
        let found = (classes.iter().position(|class| class == text))
            .or_else(|| classes.iter().position(same_word))
            .or_else(|| classes.iter().position(|class| field.is_spelt(class)));
        match (found, field) {
            (Some(index), _) => Self::Switch(index as f64),
            (None, Self::Missing) => Self::Missing,
            (None, _) => Self::Text(printable(text, SHOWN_CHARS)),
        }
    }
}
