//! Format 1 kept no history, but most of one can be read out of a learner's window.
//!
//! A window has no times. Those of a forecast in clock time are found from the time of day among
//! its features, so only a gap of whole days goes unnoticed. Others are spaced at the sensor's
//! usual interval.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use super::layout as old;
use crate::config::Model;
use crate::signal::{Cell, Granularity, History};
use crate::time::{DAY, Micros, SECOND, timestamp};

/// Where a forecast's features are: after the level, its lags and its averages come the calendar's,
/// then for a curve the lead, then two for each input.
const BY_READINGS: usize = 11;
const SINE: usize = 11;
const BY_CLOCK: usize = 15;

/// A window's numbers in two parts, the older first.
pub fn in_order(window: &old::Window) -> Option<[&[f32]; 2]> {
    let next = window.next.checked_mul(window.origin.len())?;
    let (newer, older) = window.offsets.split_at_checked(next)?;
    Some([older, newer])
}

/// Calls `take` with the label and the features of the latest `most` samples, oldest first.
fn samples(window: &old::Window, most: usize, mut take: impl FnMut(f64, &[f64])) -> Option<()> {
    let width = Some(window.origin.len()).filter(|width| *width > 0)?;
    let [older, newer] = in_order(window)?;
    let rows = older.chunks_exact(width).chain(newer.chunks_exact(width));
    let mut row = vec![0.0; width];
    for offsets in rows.skip((window.offsets.len() / width).saturating_sub(most)) {
        for ((value, origin), offset) in row.iter_mut().zip(&window.origin).zip(offsets) {
            *value = origin + f64::from(*offset);
        }
        // One without a label was taken back.
        if !row[0].is_nan() {
            take(row[0], &row[1..]);
        }
    }
    Some(())
}

/// Appends the inputs' cells. Each has `each` features, and the indicators of words follow them all.
fn inputs(model: &Model, sensors: &old::Sensors, x: &[f64], each: usize, cells: &mut Vec<Cell>) {
    let at = |feature: usize| x.get(feature).copied().unwrap_or(f64::NAN);
    let inputs = model.inputs.iter().zip(sensors.series.iter().skip(1));
    for (input, (source, series)) in inputs.enumerate() {
        let change = if source.ahead {
            at(each * input + 1)
        } else {
            0.0
        };
        let is_set = |indicator: &u8| at(each * model.inputs.len() + usize::from(*indicator)) > 0.5;
        cells.push(Cell {
            value: at(each * input) - change,
            indicator: series.words.iter().map(|word| word.1).find(is_set),
        });
    }
}

fn evenly_spaced(
    grain: Granularity,
    model: &Model,
    sensors: &old::Sensors,
    cells: &[Cell],
) -> Option<History> {
    let latest = sensors.clock.latest.unwrap_or(0);
    let usual = sensors.series.first()?.cadence.usual;
    let (mut history, rows) = (History::new(grain), cells.chunks(1 + model.inputs.len()));
    for (age, row) in (0..rows.len() as i64).rev().zip(rows) {
        history.record(latest.saturating_sub(usual.saturating_mul(age)), row);
    }
    Some(history)
}

pub fn of_estimate(model: &Model, sensors: &old::Sensors, window: &old::Window) -> Option<History> {
    let mut cells = Vec::with_capacity(window.offsets.len());
    samples(window, History::ROWS, |y, x| {
        cells.push(Cell::number(y));
        inputs(model, sensors, x, 1, &mut cells);
    })?;
    evenly_spaced(Granularity::Samples, model, sensors, &cells)
}

pub fn of_forecast(
    model: &Model,
    sensors: &old::Sensors,
    forecast: &old::Forecast,
) -> Option<History> {
    let forecaster = forecast.shock_recovery.leader();
    let (regressor, leads) = forecaster.bands.first()?;
    let (step, curve) = (model.task.clock_step(), model.task.has_curve());
    let own = step.map_or(BY_READINGS, |_| BY_CLOCK + usize::from(curve));
    let window = &regressor.learner.window;
    // The samples that still wait for their labels have the latest steps.
    let pending = forecaster.pending.iter().take(*leads).flatten();
    let waiting = pending.filter(|made| made.features.len() >= own);
    let append = |x: &[f64], cells: &mut Vec<Cell>| {
        cells.push(Cell::number(x[0]));
        inputs(model, sensors, &x[own..], 2, cells);
    };
    (window.origin.len() > own).then_some(())?;
    let Some(step) = step else {
        let mut cells = Vec::new();
        samples(window, usize::MAX, |_, x| append(x, &mut cells))?;
        waiting.for_each(|made| append(&made.features, &mut cells));
        return evenly_spaced(Granularity::Readings, model, sensors, &cells);
    };

    let mut history = History::new(Granularity::Steps(step));
    let is_plausible = |closed: &Micros| closed.unsigned_abs() < 1 << 60;
    let Some(closed) = forecast.closed.filter(is_plausible) else {
        return Some(history);
    };
    let horizon = model.task.steps_ahead()? as i64;
    let lead = |x: &[f64]| match curve {
        true => step * (x[BY_CLOCK].round() as i64).clamp(1, horizon),
        false => step * horizon,
    };
    let period = if step < DAY { DAY } else { 7 * DAY };
    let (mut cells, mut made) = (Vec::new(), Vec::new());
    samples(window, usize::MAX, |change, x| {
        let phase = (x[SINE].atan2(x[SINE + 1]) / TAU * period as f64) as Micros;
        made.push((phase, lead(x), x[0] + change));
        append(x, &mut cells);
    })?;
    let (mut steps, mut bound) = (BTreeMap::new(), closed);
    for (&(phase, lead, label), row) in made.iter().zip(cells.chunks(1 + model.inputs.len())).rev()
    {
        // Samples stand in the order of their labels, and only a curve has two with one label.
        let latest = bound - lead;
        let local = latest + i64::from(model.zone.to_offset(timestamp(latest)).seconds()) * SECOND;
        let time = latest - (local - phase + step.min(period) / 2).rem_euclid(period) / step * step;
        steps
            .entry(time + lead)
            .or_insert_with(|| vec![Cell::number(label)]);
        steps.insert(time, row.to_vec());
        bound = time + lead - if curve { 0 } else { step };
    }
    for made in waiting {
        let due = made.due.saturating_sub(forecaster.steps);
        let due = due.min(horizon as u64) as i64;
        let mut row = Vec::new();
        append(&made.features, &mut row);
        steps.insert(closed + due * step - lead(&made.features), row);
    }
    steps.entry(closed).or_default();
    for (time, mut row) in steps {
        row.resize(1 + model.inputs.len(), Cell::MISSING);
        history.record(time, &row);
    }
    Some(history)
}
