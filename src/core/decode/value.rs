//! One field of a payload, as a number, a text or a time.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use unicode_normalization::UnicodeNormalization;

use super::number::{self, ParsedNumber, Unit};
use super::stamp::{DateOrder, Stamp};
use crate::fault::{Fault, Reason, printable};
use crate::time::{DAY, Micros};

/// A year of two digits seldom comes first, so that order must put a time this near to the expected one.
const YEAR_FIRST_WITHIN: Micros = 7 * DAY;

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
        // The strict check is the faster one.
        let text =
            str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        Self(Content::Text(text))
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
            let start = text.get(..4).unwrap_or_default();
            number::listed("ok valid", text) || start.eq_ignore_ascii_case("good")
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
    /// one closer to `near`, and so is a date whose day and month could be either way round.
    /// Whether the moment is plausible is for the caller to judge.
    pub fn time(&self, zone: &TimeZone, near: Micros) -> Result<Micros, Fault> {
        let text = self.text().unwrap_or_default();
        let moment = Stamp::parse(text).and_then(|stamp| {
            let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
            let orders = &orders[..if stamp.needs_order() { 2 } else { 1 }];
            let moments = orders.iter().filter_map(|&o| stamp.moments(o, zone));
            let year_first = stamp.may_start_with_year().then_some(DateOrder::YearFirst);
            let year_first = year_first.and_then(|order| stamp.moments(order, zone));
            let year_first =
                year_first.filter(|[moment, _]| moment.abs_diff(near) < YEAR_FIRST_WITHIN as u64);
            let moments = moments.chain(year_first).flatten();
            moments.min_by_key(|moment| moment.abs_diff(near))
        });
        moment.ok_or_else(|| {
            let text = printable(text, 60);
            let detail =
                format!("\"{text}\" is not a time, such as 2026-03-01T10:15:00Z or 1772360100");
            Fault::new(Reason::BadTime, detail)
        })
    }
}
