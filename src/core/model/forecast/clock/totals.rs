//! The sum of a curve over a day.

use std::ops::Range;

use jiff::tz::TimeZone;

use crate::model::prediction::CurvePoint;
use crate::time::{HOUR, Micros, timestamp};

/// What is left of today, and tomorrow, for a curve that begins at `start`.
pub fn days(zone: &TimeZone, start: Micros) -> Option<[Range<Micros>; 2]> {
    let today = zone.to_datetime(timestamp(start)).date();
    let midnight = |days: i32| {
        let date = today.checked_add(jiff::Span::new().days(days)).ok()?;
        Some(
            date.to_zoned_datetime(zone.clone())
                .ok()?
                .timestamp()
                .as_microsecond(),
        )
    };
    Some([start..midnight(1)?, midnight(1)?..midnight(2)?])
}

/// The hours of a slot that lie in a day.
pub fn hours(slot: &CurvePoint, day: &Range<Micros>) -> f64 {
    (slot.time.min(day.end) - slot.start.max(day.start)).max(0) as f64 / HOUR as f64
}

/// The sum, and how far it reaches to each side if each slot's error has this `likeness` to the one
/// before. `None` unless the curve covers the day.
pub fn total(
    curve: &[CurvePoint],
    day: &Range<Micros>,
    likeness: f64,
) -> Option<(f64, Option<[f64; 2]>)> {
    curve.last().filter(|last| last.time >= day.end)?;
    let reach = |side: usize| {
        let (mut variance, mut earlier) = (0.0, 0.0);
        for slot in curve {
            // A sum is less lopsided than its parts.
            let widths = slot.point().widths()?;
            let width = hours(slot, day) * (2.0 * widths[side] + widths[1 - side]) / 3.0;
            variance += width * (width + 2.0 * earlier);
            earlier = likeness * (earlier + width);
        }
        Some(f64::sqrt(variance))
    };
    let sum = curve.iter().map(|slot| hours(slot, day) * slot.value).sum();
    Some((sum, reach(0).zip(reach(1)).map(Into::into)))
}
