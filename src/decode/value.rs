//! One field of a payload, as a number, a text or a time.

use std::borrow::Cow;

use jiff::tz::TimeZone;

use super::number::{self, Number};
use super::stamp::{DateOrder, Stamp};
use crate::fault::{Fault, Reason, printable};
use crate::time::Micros;

/// One field, as the device wrote it. It has no text if it is a list or an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Value<'a>(pub(super) Content<'a>);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Content<'a> {
    Text(Cow<'a, str>),
    Null,
    Nested,
}

impl<'a> Value<'a> {
    /// Bytes taken as one value whatever they look like, such as a whole payload of log text.
    pub fn plain(bytes: &'a [u8]) -> Self {
        Self(Content::Text(String::from_utf8_lossy(bytes)))
    }

    pub fn number(&self) -> Number {
        match (self.text(), &self.0) {
            (Some(text), _) => number::read(text, None),
            (None, Content::Null) => Number::Missing,
            (None, _) => Number::Invalid,
        }
    }

    /// The text, without quotes or padding; `None` for null, a list or an object.
    pub fn text(&self) -> Option<&str> {
        match &self.0 {
            Content::Text(text) => {
                Some(text.trim_matches(|c: char| c == '\0' || c.is_whitespace()))
            }
            Content::Null | Content::Nested => None,
        }
    }

    /// The moment that the value spells. A local time that summer time repeats is taken as the
    /// one closer to `near`, and so is a date whose day and month could be either way round.
    /// Whether the moment is plausible is for the caller to judge.
    pub fn time(&self, zone: &TimeZone, near: Micros) -> Result<Micros, Fault> {
        let text = self.text().unwrap_or_default();
        let moment = Stamp::parse(text).and_then(|stamp| {
            let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
            let orders = &orders[..if stamp.needs_order() { 2 } else { 1 }];
            let moments = orders.iter().filter_map(|&o| stamp.moments(o, zone));
            moments.flatten().min_by_key(|moment| moment.abs_diff(near))
        });
        moment.ok_or_else(|| {
            let detail = format!(
                "\"{}\" is not a time, such as 2026-03-01T10:15:00Z or 1772360100",
                printable(text, 60)
            );
            Fault::new(Reason::BadTime, detail)
        })
    }
}
