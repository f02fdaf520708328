//! A watch's values, as its monitors take them from the sources' series.

use super::conditions::GivenValue;
use crate::fault::Reason;
use crate::model::expected::Day;
use crate::model::kind::KindContext;
use crate::signal::{Cell, Field, number};
use crate::time::Micros;

/// A source's number in a reading, and whether it is trusted. What the judge withholds, or the range rules out, may
/// be the fault itself.
pub fn number_of(cx: &KindContext, source: usize, field: &Field) -> Option<(f64, bool)> {
    let series = &cx.sensors.series[source];
    let is_beyond_range = || {
        matches!(
            number(cx.plan.source(source), field),
            Err((Reason::OutOfRange, _))
        )
    };
    match (series.timeline.last()?, field) {
        (entry, _) if entry.indicator.is_some() => None,
        (entry, _) if !entry.value.is_nan() => Some((entry.value, true)),
        (_, Field::Number(value)) if series.doubting || is_beyond_range() => Some((*value, false)),
        _ => None,
    }
}

/// What a source that is given says at a time.
pub fn given_at(cx: &KindContext, source: usize, time: Micros) -> GivenValue {
    let (settings, series) = (cx.plan.source(source), &cx.sensors.series[source]);
    if settings.ahead {
        return GivenValue::Number(series.ahead_at(settings, time).unwrap_or(f64::NAN));
    }
    match series.cell_at(time) {
        Cell {
            indicator: Some(word),
            ..
        } => GivenValue::Word(word),
        // Among other words, on and off are two more.
        Cell { value, .. } if !series.words.is_empty() && !value.is_nan() => {
            GivenValue::Word(u8::MAX - u8::from(value == 0.0))
        }
        Cell { value, .. } => GivenValue::Number(value),
    }
}

pub fn day_at(cx: &KindContext, time: Micros) -> Day {
    let input = |input: usize| match given_at(cx, 1 + input, time) {
        GivenValue::Number(value) => value,
        GivenValue::Word(_) => 0.0,
    };
    Day::at(&cx.plan.model, time, 0, input)
}
