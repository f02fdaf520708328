//! The values that the prior looks back on, one for each step, and the clock that their days keep.

use std::ops::Deref;

use bincode::{Decode, Encode};
use jiff::tz::TimeZone;

use crate::config::Model;
use crate::model::expected::Day;
use crate::prior::{DAYS, View};
use crate::signal::History;
use crate::time::{DAY, HOUR, Micros, YEAR, utc_offset};

/// Eleven days of minutes.
const MAX_STEPS: usize = 16384;
/// Old values are dropped this many at a time.
const SLACK: usize = 256;
const WEEK: Micros = 7 * DAY;
/// For how many days after the clocks change it goes on learning whether the signal followed them.
const LESSON: usize = 14;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Past {
    pub step: Micros,
    /// The end of the latest step.
    end: Micros,
    /// Oldest first, with NaN for a gap. On a holiday or a day away, each is what it would have been on an ordinary day.
    values: Vec<f64>,
    /// How far the target has been from the days before a change of the clocks, by UTC and by local
    /// time. The sun keeps the first, and people the second.
    misfits: [f64; 2],
}

/// The shortest cycle that has several steps.
pub fn cycle(step: Micros) -> Micros {
    match step {
        ..DAY => DAY,
        _ if 2 * step <= WEEK => WEEK,
        _ => YEAR.max(step),
    }
}

/// The prior's view, with an hour more for a change of the clocks.
fn capacity(step: Micros) -> usize {
    let viewed = (DAYS as Micros + 1)
        .saturating_mul(cycle(step))
        .saturating_add(HOUR)
        / step;
    (viewed as usize + 1).min(MAX_STEPS)
}

impl Past {
    pub fn new(step: Micros) -> Self {
        Self {
            step,
            end: 0,
            values: Vec::new(),
            misfits: [0.0; 2],
        }
    }

    /// The steps up to `until`. The hours that are older than the history's steps are joined by straight lines.
    /// Holidays and days away are gaps.
    pub fn as_of(model: &Model, step: Micros, history: &History, until: Micros) -> Self {
        let mut past = Self::new(step);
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
                past.push(&model.zone, index * step, value);
            }
        }
        for row in history.rows_by_time(until) {
            let end = history.time(row);
            let day = Day::at(model, end, step, |input| history.cell(row, 1 + input).value);
            let label = history.cell(row, 0).known().filter(|_| day.is_ordinary());
            past.push(&model.zone, end, label.unwrap_or(f64::NAN));
        }
        past
    }

    /// Oldest first, with NaN for a gap.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn full_bytes(step: Micros) -> usize {
        (capacity(step) + SLACK) * size_of::<f64>()
    }

    pub fn fits(&self, model: &Model) -> bool {
        Some(self.step) == model.task.clock_step() && self.end.unsigned_abs() < 1 << 62
    }

    /// Makes ready for the step that ends at `end`. If the clock has come back from a wrong time, the
    /// days before that step are taken from the history again.
    pub fn catch_up<H: Deref<Target = History>>(
        &mut self,
        model: &Model,
        end: Micros,
        history: impl FnOnce() -> H,
    ) {
        let from = match end - self.end {
            ..=0 => end - self.step * capacity(self.step) as Micros,
            passed if passed > self.step => self.end + 1,
            _ => return,
        };
        let history = &*history();
        if history
            .rows()
            .any(|row| (from..end).contains(&history.time(row)))
        {
            *self = Self::as_of(model, self.step, history, end - self.step);
        }
    }

    /// Adds a step, after the gap before it.
    pub fn push(&mut self, zone: &TimeZone, end: Micros, value: f64) {
        let (capacity, skipped) = (capacity(self.step), end - self.end - self.step);
        // After the clock was set back to before the history, the days so far are kept, as the days before this one.
        let undone = (-skipped.min(0) % cycle(self.step) / self.step) as usize;
        let gap = ((skipped.max(0) / self.step) as usize).min(capacity);
        let values = &mut self.values;
        values.truncate(values.len().saturating_sub(undone));
        let gap = if values.is_empty() { 0 } else { gap };
        if values.len() + gap >= capacity + SLACK {
            values.drain(..values.len() + gap - capacity);
        }
        if values.len() + gap >= values.capacity() {
            // Room for all is not resident until it is written, and leaves no holes in the heap.
            let room = if values.len() + gap < SLACK {
                SLACK
            } else {
                capacity + SLACK
            };
            values.reserve_exact(room - values.len());
        }
        values.resize(values.len() + gap, f64::NAN);
        values.push(value);
        self.end = end;
        self.learn_clock(zone, value);
    }

    fn learn_clock(&mut self, zone: &TimeZone, value: f64) {
        if self.shift(zone, self.end, LESSON) == 0 {
            return;
        }
        let values = &self.values;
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
            true => utc_offset(zone, time - days as Micros * DAY) - utc_offset(zone, time),
            false => 0,
        }
    }

    /// The values as they were at `end`, up to the latest that is known; and how many steps before
    /// `end` that is. `None` if there is no such value in view.
    pub fn view(&self, zone: &TimeZone, end: Micros) -> Option<(View<'_>, usize)> {
        let later = usize::try_from((self.end - end) / self.step).ok()?;
        let target = &self.values[..self.values.len().checked_sub(later)?];
        let last = target.iter().rposition(|value| !value.is_nan())?;
        let (cycle, unknown) = (cycle(self.step), target.len() - 1 - last);
        let now = end - self.step * unknown as Micros;
        // Days are counted from a Thursday.
        let local = now - self.step / 2 + utc_offset(zone, now) + 3 * DAY;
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
        view.values = &target[first..=last];
        Some((view, unknown))
    }
}
