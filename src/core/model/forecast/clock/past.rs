//! The values that the prior looks back on, one for each step, and the clock that their days keep.

use bincode::{Decode, Encode};
use jiff::tz::TimeZone;

use crate::config::Model;
use crate::prior::{DAYS, View};
use crate::signal::History;
use crate::time::{DAY, HOUR, Micros, SECOND, YEAR, timestamp};

/// Eleven days of minutes.
const MAX_STEPS: usize = 16384;
/// Old values are dropped this many at a time.
const SLACK: usize = 256;
const WEEK: Micros = 7 * DAY;
/// For how many days after the clocks change it goes on learning whether the signal followed them.
const LESSON: usize = 14;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Past {
    step: Micros,
    /// The end of the latest step.
    end: Micros,
    /// The target's, then those of the `ahead` inputs. Oldest first, with NaN for a gap.
    columns: Vec<Vec<f64>>,
    /// How far the target has been from the days before a change of the clocks, by UTC and by local
    /// time. The sun keeps the first, and people the second.
    misfits: [f64; 2],
}

fn offset(zone: &TimeZone, time: Micros) -> Micros {
    i64::from(zone.to_offset(timestamp(time)).seconds()) * SECOND
}

/// The shortest cycle that has several steps.
fn cycle(step: Micros) -> Micros {
    match step {
        ..DAY => DAY,
        _ if 2 * step <= WEEK => WEEK,
        _ => YEAR.max(step),
    }
}

/// The prior's view, and as much as a retraining goes over.
fn capacity(step: Micros) -> usize {
    let viewed = (DAYS as Micros + 1).saturating_mul(cycle(step)) / step;
    (viewed as usize).clamp(History::ROWS, MAX_STEPS)
}

/// The sources that it keeps, by their columns in the history.
fn kept(model: &Model) -> impl Iterator<Item = usize> {
    let sources = model.sources().enumerate();
    sources.filter_map(|(index, source)| (index == 0 || source.ahead).then_some(index))
}

impl Past {
    pub fn new(model: &Model, step: Micros) -> Self {
        Self {
            step,
            end: 0,
            columns: kept(model).map(|_| Vec::new()).collect(),
            misfits: [0.0; 2],
        }
    }

    pub fn from_history(model: &Model, step: Micros, history: &History) -> Self {
        Self::as_of(model, step, history, history.latest().unwrap_or(0))
    }

    /// The steps up to `until`. The hours that are older than the history's steps are joined by straight lines.
    fn as_of(model: &Model, step: Micros, history: &History, until: Micros) -> Self {
        let mut past = Self::new(model, step);
        let oldest = until - step * capacity(step) as Micros;
        let hours: Vec<_> = history
            .earlier_hours()
            .filter(|(end, _)| (oldest + 1..=until).contains(end))
            .collect();
        for &[(earlier, before), (end, mean)] in hours.array_windows() {
            let from = earlier - HOUR / 2 + step / 2;
            for index in (from / step + 1..=(from + HOUR) / step).filter(|_| end - earlier == HOUR)
            {
                let value = before + (mean - before) * (index * step - from) as f64 / HOUR as f64;
                past.push(model, index * step, |column| {
                    if column == 0 { value } else { f64::NAN }
                });
            }
        }
        for row in history.rows_by_time(until) {
            past.push(model, history.time(row), |column| {
                history.cell(row, column).value
            });
        }
        past
    }

    pub fn full_bytes(model: &Model, step: Micros) -> usize {
        kept(model).count() * (capacity(step) + SLACK) * size_of::<f64>()
    }

    pub fn fits(&self, model: &Model, step: Micros) -> bool {
        self.step == step
            && self.end.unsigned_abs() < 1 << 62
            && self.columns.len() == kept(model).count()
            && self
                .columns
                .iter()
                .all(|column| column.len() == self.columns[0].len())
    }

    /// Makes ready for the step that ends at `end`. If the clock has come back from a wrong time, the
    /// days before that step are taken from the history again.
    pub fn catch_up(&mut self, model: &Model, history: &History, end: Micros) {
        let from = match end - self.end {
            ..=0 => end - self.step * capacity(self.step) as Micros,
            passed if passed > self.step => self.end + 1,
            _ => return,
        };
        let history = &history.seen();
        if history
            .rows()
            .any(|row| (from..end).contains(&history.time(row)))
        {
            *self = Self::as_of(model, self.step, history, end - self.step);
        }
    }

    /// Adds a step, after the gap before it. `value` gives each source's.
    pub fn push(&mut self, model: &Model, end: Micros, value: impl Fn(usize) -> f64) {
        let (capacity, skipped) = (capacity(self.step), end - self.end - self.step);
        // After the clock was set back to before the history, the days so far are kept, as the days before this one.
        let undone = (-skipped.min(0) % cycle(self.step) / self.step) as usize;
        let gap = ((skipped.max(0) / self.step) as usize).min(capacity);
        for (column, source) in self.columns.iter_mut().zip(kept(model)) {
            column.truncate(column.len().saturating_sub(undone));
            let gap = if column.is_empty() { 0 } else { gap };
            if column.len() + gap >= capacity + SLACK {
                column.drain(..column.len() + gap - capacity);
            }
            if column.len() + gap >= column.capacity() {
                // Room for all is not resident until it is written, and leaves no holes in the heap.
                let room = if column.len() + gap < SLACK {
                    SLACK
                } else {
                    capacity + SLACK
                };
                column.reserve_exact(room - column.len());
            }
            column.resize(column.len() + gap, f64::NAN);
            column.push(value(source));
        }
        self.end = end;
        self.learn_clock(&model.zone, value(0));
    }

    fn learn_clock(&mut self, zone: &TimeZone, value: f64) {
        if self.shift(zone, self.end, LESSON) == 0 {
            return;
        }
        let values = &self.columns[0];
        let at = |ago: Micros| values.iter().rev().nth((ago / self.step) as usize);
        let (mut sums, mut count) = ([0.0; 2], 0.0);
        for days in 1..=LESSON {
            let (ago, shift) = (days as Micros * DAY, self.shift(zone, self.end, days));
            let both = at(ago).zip(at(ago + shift)).filter(|_| shift != 0);
            if let Some((utc, local)) =
                both.filter(|(utc, local)| !(*utc + *local + value).is_nan())
            {
                (sums, count) = ([sums[0] + utc, sums[1] + local], count + 1.0);
            }
        }
        let keep = 1.0 - self.step as f64 / (LESSON as Micros * DAY) as f64;
        for (misfit, sum) in self.misfits.iter_mut().zip(sums).filter(|_| count > 0.0) {
            *misfit = keep * *misfit + (value - sum / count).powi(2);
        }
    }

    /// The UTC offset `days` days before `time`, less that at `time`. It is zero for steps of over an hour.
    fn shift(&self, zone: &TimeZone, time: Micros, days: usize) -> Micros {
        match self.step <= HOUR {
            true => offset(zone, time - days as Micros * DAY) - offset(zone, time),
            false => 0,
        }
    }

    /// How far the target moved in the step that ended at `end`. NaN if that is not known.
    pub fn change(&self, end: Micros) -> f64 {
        let mut values = self.columns[0]
            .iter()
            .rev()
            .skip(((self.end - end) / self.step) as usize);
        values
            .next()
            .zip(values.next())
            .map_or(f64::NAN, |(now, before)| (now - before).abs())
    }

    /// Each column as it was at `end`, up to the target's latest known value; and how many steps before
    /// `end` that is. `None` if there is no such value in view.
    pub fn views(&self, zone: &TimeZone, end: Micros) -> Option<(Vec<View<'_>>, usize)> {
        let later = usize::try_from((self.end - end) / self.step).ok()?;
        let target = &self.columns[0][..self.columns[0].len().checked_sub(later)?];
        let last = target.iter().rposition(|value| !value.is_nan())?;
        let (cycle, unknown) = (cycle(self.step), target.len() - 1 - last);
        let now = end - self.step * unknown as Micros;
        // Days are counted from a Thursday.
        let local = now - self.step / 2 + offset(zone, now) + 3 * DAY;
        let weekday = (cycle == DAY).then(|| local.rem_euclid(WEEK) as f64 / DAY as f64);
        let mut view = View::new(&[], cycle as f64 / self.step as f64, weekday);
        if self.misfits[1] <= self.misfits[0] && self.shift(zone, now, DAYS) != 0 {
            view.back = std::array::from_fn(|days| {
                let ago = days as Micros * DAY + self.shift(zone, now, days);
                (ago.max(0) as f64 / self.step as f64).round() as usize
            });
        }
        let oldest = last.saturating_sub((view.back[DAYS] + view.back[1]).min(MAX_STEPS));
        let first = oldest + target[oldest..].iter().position(|value| !value.is_nan())?;
        let mut views = vec![view; self.columns.len()];
        for (view, column) in views.iter_mut().zip(&self.columns) {
            view.values = &column[first..=last];
        }
        Some((views, unknown))
    }
}
