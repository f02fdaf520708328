//! One field of a payload, as a number, a text or a time.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use unicode_normalization::UnicodeNormalization;

use super::number::{self, ParsedNumber, Unit};
use super::stamp::{DateOrder, Stamp};
use crate::fault::{Fault, Reason, printable};
use crate::time::{DAY, Micros};

/// One field, as the device wrote it. It has no text if it is a list or an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Value<'a>(pub(super) Content<'a>);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Content<'a> {
    Text(Cow<'a, str>),
    Null,
    Nested,
}

/// Text in the one Unicode form that two spellings of it share.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        text.nfc().collect()
    }
}

impl<'a> Value<'a> {
    /// Bytes taken as one value whatever they look like, such as a whole payload of log text.
    pub fn plain(bytes: &'a [u8]) -> Self {
        Self(Content::Text(String::from_utf8_lossy(bytes)))
    }

    pub fn number(&self) -> ParsedNumber {
        match (self.text(), &self.0) {
            (Some(text), _) => number::read(text, None),
            (None, Content::Null) => ParsedNumber::Missing,
            (None, _) => ParsedNumber::Invalid,
        }
    }

    /// The unit after a number, if it is written out and can have a prefix.
    pub fn unit(&self) -> Option<Unit> {
        Unit::after(self.text()?)
    }

    /// As a flag of quality: whether it is true, a word for good, or OPC's code for that. Null says nothing.
    pub fn is_good(&self) -> bool {
        let is_word = |text: &str| {
            number::listed("ok valid", text)
                || text
                    .get(..4)
                    .is_some_and(|start| start.eq_ignore_ascii_case("good"))
        };
        match self.number() {
            ParsedNumber::Switch(good) => good,
            ParsedNumber::Value(code) => code == 1.0 || (192.0..=255.0).contains(&code),
            _ => self.0 == Content::Null || self.text().is_some_and(is_word),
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
    /// one closer to `near`, and so is a date whose day and month could be either way round. A
    /// year of two digits is taken to come first only if that puts it within a week.
    /// Whether the moment is plausible is for the caller to judge.
    pub fn time(&self, zone: &TimeZone, near: Micros) -> Result<Micros, Fault> {
        let text = self.text().unwrap_or_default();
        let moment = Stamp::parse(text).and_then(|stamp| {
            let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
            let orders = &orders[..if stamp.needs_order() { 2 } else { 1 }];
            let moments = orders.iter().filter_map(|&o| stamp.moments(o, zone));
            let year_first = stamp
                .may_start_with_year()
                .then(|| stamp.moments(DateOrder::YearFirst, zone))
                .flatten();
            let year_first =
                year_first.filter(|[moment, _]| moment.abs_diff(near) < 7 * DAY as u64);
            moments
                .chain(year_first)
                .flatten()
                .min_by_key(|moment| moment.abs_diff(near))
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
