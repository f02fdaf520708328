//! Moments and durations, as the core counts them.

use jiff::{Span, SpanRelativeTo, Timestamp};

/// A duration, or a moment counted from the Unix epoch, in microseconds.
pub type Micros = i64;

pub const MILLISECOND: Micros = 1_000;
pub const SECOND: Micros = 1_000 * MILLISECOND;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;
pub const YEAR: Micros = 31_556_952 * SECOND;

/// The moment as a timestamp, which displays as RFC 3339 in UTC.
pub fn timestamp(moment: Micros) -> Timestamp {
    let [first, last] = [Timestamp::MIN, Timestamp::MAX].map(Timestamp::as_microsecond);
    Timestamp::from_microsecond(moment.clamp(first, last)).unwrap_or(Timestamp::MAX)
}

/// What is added to a moment for the local time.
pub fn utc_offset(zone: &jiff::tz::TimeZone, moment: Micros) -> Micros {
    i64::from(zone.to_offset(timestamp(moment)).seconds()) * SECOND
}

/// The end of the step that `time` lies in.
pub fn end_of_step(time: Micros, step: Micros) -> Micros {
    time.saturating_add(step - 1).div_euclid(step) * step
}

/// A duration such as `90s` or `2d`. One that is too long to count is the longest that is not.
pub fn read_duration(text: &str) -> Option<Micros> {
    let span: Span = text.trim().parse().ok()?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    Some(duration.as_micros().try_into().unwrap_or(Micros::MAX))
}

/// A duration as a config would spell it, such as `1h 30m`.
pub fn spell(duration: Micros) -> String {
    format!("{:#}", jiff::SignedDuration::from_micros(duration))
}
