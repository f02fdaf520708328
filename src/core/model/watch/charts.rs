//! Each watched source's past, beside what was expected of it.

use std::ops::RangeInclusive;

use super::watched_source::WatchedSource;
use crate::model::mean;
use crate::model::plan::Plan;
use crate::model::status::{ChartWindow, SourceChart};
use crate::signal::History;
use crate::time::{HOUR, Micros, end_of_step, timestamp, utc_offset};

/// A chart cuts its time into stretches, and keeps the lowest and the highest value of each. A watch's charts
/// share `ALL_STRETCHES`, within these bounds for each.
const STRETCHES: RangeInclusive<usize> = 60..=300;
const ALL_STRETCHES: usize = 2400;
/// The usual range reaches this many mean errors to either side, which holds 95% of normal ones.
const USUAL_ERRORS: f64 = 2.5;

type Value = (Micros, f64);

fn times(history: &History, window: ChartWindow) -> RangeInclusive<Micros> {
    let end = history.latest().unwrap_or_default();
    match window {
        ChartWindow::Latest => history.rows().next().map_or(end, |row| history.time(row))..=end,
        ChartWindow::Span(span) => end.saturating_sub(span.measures().0)..=end,
        ChartWindow::Between(from, to) => from.as_microsecond()..=to.as_microsecond(),
    }
}

/// `values` are in the order of time.
fn extremes(values: &[Value], stretches: usize) -> Vec<Value> {
    if values.len() <= 2 * stretches {
        return values.to_vec();
    }
    let length = values[values.len() - 1].0 - values[0].0;
    // Counted from 1970 and of a round width, the stretches stay as they are when a reading comes.
    let width = ((length as u64 / stretches as u64) + 1).next_power_of_two() as Micros;
    let mut kept = Vec::new();
    for stretch in values.chunk_by(|a, b| a.0.div_euclid(width) == b.0.div_euclid(width)) {
        let by_value = |a: &&Value, b: &&Value| a.1.total_cmp(&b.1);
        kept.extend(stretch.iter().min_by(by_value));
        kept.extend(stretch.iter().max_by(by_value));
    }
    kept.extend(values.last());
    kept.sort_by_key(|(time, _)| *time);
    kept.dedup();
    kept
}

/// Each at the middle of its hour.
fn hourly_means(values: &[Value]) -> Vec<Value> {
    let middle = |(time, _): &Value| end_of_step(*time, HOUR) - HOUR / 2;
    let hours = values.chunk_by(|a, b| middle(a) == middle(b));
    let of = |hour: &[Value]| {
        Some((
            middle(&hour[0]),
            mean(hour.iter().map(|(_, value)| *value))?,
        ))
    };
    hours.filter_map(of).collect()
}

fn around(mean: f64, error: f64) -> [f64; 3] {
    [-USUAL_ERRORS, 0.0, USUAL_ERRORS].map(|errors| mean + errors * error)
}

/// What a source's given ones made it expect in the last week; or else its habits as they are now.
fn expected(plan: &Plan, source: &WatchedSource, values: &[Value]) -> Vec<(Micros, [f64; 3])> {
    let Some((first, last)) = values.first().zip(values.last()) else {
        return Vec::new();
    };
    if let Some(given) = source.given() {
        let hours = given.judged_hours();
        let hours = hours.map(|(end, hour)| (end - HOUR / 2, around(hour.expected, hour.error)));
        return Vec::from_iter(hours.filter(|(time, _)| (first.0..=last.0).contains(time)));
    }
    let habits = &source.monitor.habits;
    let usual = |&(time, _): &Value| {
        let local = time + utc_offset(&plan.model.zone, time);
        let by_day = habits.routine.usual_at(local);
        let records = habits.value.readings.records();
        (
            time,
            by_day.map_or(records, |(mean, error)| around(mean, error)),
        )
    };
    Vec::from_iter(values.iter().filter(|_| habits.is_armed()).map(usual))
}

pub fn charts(
    plan: &Plan,
    history: &History,
    sources: &[WatchedSource],
    window: ChartWindow,
) -> Vec<SourceChart> {
    let (rules, times) = (&plan.model.watched, times(history, window));
    let stretches =
        (ALL_STRETCHES / rules.len().max(1)).clamp(*STRETCHES.start(), *STRETCHES.end());
    let tables = Vec::from_iter(history.by_time(*times.end()));
    let chart = |column: usize| {
        let (mut values, mut hourly) = (Vec::new(), false);
        for (table, rows) in &tables {
            for &row in rows {
                let time = table.time(row) - table.width / 2;
                if let Some(value) = table.cell(row, column).known()
                    && times.contains(&time)
                {
                    values.push((time, value));
                    hourly |= table.width > 0;
                }
            }
        }
        // Readings beside means would look as if the source had become noisy.
        if hourly {
            values = hourly_means(&values);
        }
        let (source, rule) = (plan.source(column), &rules[column]);
        let values = extremes(&values, stretches);
        let expected = expected(plan, &sources[column], &values).into_iter();
        let mut given = Vec::from_iter(
            rule.given
                .iter()
                .map(|at| plan.source(*at).name().to_owned()),
        );
        // An angle is given as two.
        given.dedup();
        SourceChart {
            field: source.name().to_owned(),
            unit: source.unit.clone(),
            angle: source.angle.is_some(),
            above: rule.above,
            below: rule.below,
            given,
            values: Vec::from_iter(values.iter().map(|&(time, value)| (timestamp(time), value))),
            hourly,
            expected: expected
                .map(|(time, range)| (timestamp(time), range))
                .collect(),
        }
    };
    (0..rules.len()).map(chart).collect()
}
