//! The sum of a curve over a day.

use std::ops::Range;

use crate::model::prediction::CurvePoint;
use crate::time::Micros;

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
            let width = slot.hours_in(day) * (2.0 * widths[side] + widths[1 - side]) / 3.0;
            variance += width * (width + 2.0 * earlier);
            earlier = likeness * (earlier + width);
        }
        Some(f64::sqrt(variance))
    };
    let sum = curve
        .iter()
        .map(|slot| slot.hours_in(day) * slot.value)
        .sum();
    Some((sum, reach(0).zip(reach(1)).map(Into::into)))
}
