//! What the history can say of an input: whether it has varied on its own, and over which values.
//!
//! An input that only ever moved with others, or with the time of day, has an effect that cannot be told from theirs.

use std::ops::Range;

use angd_math::random::mix;
use nalgebra::DMatrix;

use crate::config::Model;
use crate::signal::History;
use crate::time::{DAY, Micros, utc_offset};

/// The rows that are drawn. A change that is in fewer than one of these has taught a model little.
const DRAWN_ROWS: usize = 128;
/// An input varies on its own if the others leave this share of its variance: a tenth of its standard deviation.
const MIN_OWN_SHARE: f64 = 0.01;
/// Keeps the covariance invertible.
const RIDGE: f64 = 1e-6;
/// A value is far if it is outside all that was learned by this share of their range.
const FAR_RANGES: f64 = 0.25;

/// The rows that a model has learned from. Only a forecast in clock time goes by more than its window.
fn learned_rows(model: &Model, history: &History) -> Range<u64> {
    let rows = history.rows();
    let window = model.learning.capacity(!model.task.is_estimate()) as u64;
    match model.task.clock_step() {
        Some(_) => rows,
        None => rows.start.max(rows.end.saturating_sub(window))..rows.end,
    }
}

/// A word counts as its indicator's number.
fn value(history: &History, row: u64, place: usize) -> f64 {
    let cell = history.cell(row, 1 + place);
    let word = cell.indicator.filter(|_| !cell.is_unfit());
    word.map_or(cell.value, f64::from)
}

pub fn is_far(model: &Model, history: &History, place: usize, asked: f64) -> bool {
    let values = learned_rows(model, history).map(|row| history.cell(row, 1 + place).value);
    let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
    let [low, high] = values.fold([f64::NAN; 2], widen);
    // The history rounds its values.
    let margin = FAR_RANGES * (high - low) + f64::from(f32::EPSILON) * asked.abs();
    !(low - margin..=high + margin).contains(&asked)
}

/// The row at the same local time, one `period` earlier.
fn row_before(model: &Model, history: &History, row: u64, period: Micros) -> Option<u64> {
    let (time, step) = (history.time(row), model.task.clock_step()?);
    let shift = utc_offset(&model.zone, time - period) - utc_offset(&model.zone, time);
    let wanted = time - period - shift;
    // After a gap it is fewer rows back.
    let mut range = row
        .saturating_sub(((time - wanted) / step) as u64)
        .max(history.rows().start)..row;
    let mut guess = range.start;
    while !range.is_empty() {
        match history.time(guess) - wanted {
            off if off.abs() <= step / 2 => return Some(guess),
            ..0 => range.start = guess + 1,
            _ => range.end = guess,
        }
        guess = range.start.midpoint(range.end);
    }
    None
}

pub struct Variation {
    /// Rows of the history, drawn evenly.
    pub rows: Vec<u64>,
    /// The inverse of the inputs' covariance, in each one's standard deviations.
    precision: Option<DMatrix<f64>>,
}

impl Variation {
    /// A forecast in clock time knows the calendar. So its inputs count by their change since the week before, or
    /// while the history is short, since the day before.
    pub fn of(model: &Model, history: &History) -> Self {
        let (all, inputs) = (learned_rows(model, history), model.inputs.len());
        let held = all.end - all.start;
        let count = held.min(DRAWN_ROWS.max(2 * inputs) as u64);
        // A draw within each stretch keeps them out of step with any cycle.
        let draw = |turn: u64| all.start + turn * held / count + mix(turn) % (held / count);
        let rows = Vec::from_iter((0..count).map(draw));
        let step = model.task.clock_step().filter(|step| *step <= DAY);
        let span = step.map_or(0, |step| step.saturating_mul(held as Micros));
        let period = [7 * DAY, DAY].into_iter().find(|period| span >= 2 * period);
        let pair = |row: &u64| match period {
            Some(period) => Some((*row, Some(row_before(model, history, *row, period)?))),
            None => Some((*row, None)),
        };
        let pairs = Vec::from_iter(rows.iter().filter_map(pair));
        let mut changes = DMatrix::zeros(pairs.len(), inputs);
        for (place, mut column) in changes.column_iter_mut().enumerate() {
            let value = |row: u64| value(history, row, place);
            let now = Vec::from_iter(pairs.iter().map(|(row, _)| value(*row)));
            let known = Vec::from_iter(now.iter().filter(|value| !value.is_nan()));
            let mean_of = |term: &dyn Fn(f64) -> f64| {
                known.iter().map(|value| term(**value)).sum::<f64>() / known.len() as f64
            };
            // Taken from the first, so that a constant has exactly no spread.
            let first = known.first().map_or(0.0, |first| **first);
            let mean = first + mean_of(&|value| value - first);
            let sd = mean_of(&|value| (value - mean).powi(2)).sqrt();
            for ((change, now), (_, before)) in column.iter_mut().zip(&now).zip(&pairs) {
                let scaled = (now - before.map_or(mean, value)) / sd;
                *change = if scaled.is_finite() { scaled } else { 0.0 };
            }
        }
        let freedom = pairs.len().checked_sub(inputs).filter(|left| *left > 0);
        let covariance = |freedom: usize| {
            changes.tr_mul(&changes) / freedom as f64 + DMatrix::identity(inputs, inputs) * RIDGE
        };
        let root = freedom.and_then(|freedom| covariance(freedom).cholesky());
        Self {
            rows,
            precision: root.map(|root| root.inverse()),
        }
    }

    /// Whether the input at these places has varied apart from all others.
    pub fn varies_alone(&self, places: &Range<usize>) -> bool {
        let left = self.precision.as_ref().and_then(|precision| {
            let block = precision.view_range(places.clone(), places.clone());
            block.into_owned().try_inverse()
        });
        left.is_some_and(|left| left.diagonal().max() >= MIN_OWN_SHARE)
    }

    /// The numbers in a column of the drawn rows, the least first.
    pub fn sorted(&self, history: &History, column: usize) -> Vec<f64> {
        let cells = self.rows.iter().map(|row| history.cell(*row, column));
        let mut values = Vec::from_iter(cells.filter_map(|cell| cell.known()));
        values.sort_by(f64::total_cmp);
        values
    }
}
