//! A curve in a few figures: for tomorrow, or for the whole curve if that does not reach to tomorrow's end.

use std::ops::Range;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::prediction::{CurvePoint, Numeric};
use crate::config::Model;
use crate::time::{HOUR, Micros, spell, timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurveOutlook {
    /// `tomorrow`, or such as `next 24h`.
    pub period: String,
    /// In the target's unit times hours. Only tomorrow's has an interval.
    pub total: f64,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    /// False if the unit is that of a level, such as °C, whose total says little.
    pub adds_up: bool,
}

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

impl CurvePoint {
    /// The hours of this slot that lie in a period.
    pub fn hours_in(&self, period: &Range<Micros>) -> f64 {
        (self.time.min(period.end) - self.start.max(period.start)).max(0) as f64 / HOUR as f64
    }
}

impl CurveOutlook {
    /// `None` without a curve, and for an angle.
    pub fn of(model: &Model, number: &Numeric) -> Option<Self> {
        let (curve, tomorrow) = (&number.curve, number.totals.tomorrow);
        let whole = curve.first()?.start..curve.last()?.time;
        let (period, span) = match tomorrow {
            Some(_) => (
                "tomorrow".into(),
                days(&model.zone, whole.start)?[1].clone(),
            ),
            None => (format!("next {}", spell(whole.end - whole.start)), whole),
        };
        let slots = || curve.iter().filter(|slot| slot.hours_in(&span) > 0.0);
        let total = slots().map(|slot| slot.hours_in(&span) * slot.value).sum();
        let bounds = tomorrow.and_then(|total| total.bounds);
        model.target.angle.is_none().then_some(Self {
            period,
            total,
            lower: bounds.map(|[lower, _]| lower),
            upper: bounds.map(|[_, upper]| upper),
            mean: total * HOUR as f64 / (span.end - span.start) as f64,
            min: slots().map(|slot| slot.value).reduce(f64::min)?,
            max: slots().map(|slot| slot.value).reduce(f64::max)?,
            adds_up: model.target.counter
                || model.total_unit().is_none_or(|unit| !unit.ends_with("·h")),
        })
    }
}
