//! One device of a portfolio: its readings, its value in a step, and its usual day.

use super::tuning::*;
use crate::config::Sum;
use crate::signal::Series;
use crate::time::{DAY, HOUR, Micros};

/// Where a member is, seen from the step that is open.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Progress {
    /// Its clock has been set back.
    FarBehind,
    Awaited,
    /// It has not reported, and is not expected to.
    Quiet,
    Reported,
    MovedOn,
    FarAhead,
}

#[derive(Clone, Debug)]
pub struct PortfolioMember {
    pub series: Series,
    /// The time of the reading that came last.
    pub latest: Micros,
    /// Its mean in each hour of the day in UTC, and its value in the latest step. NaN until it has had one.
    usual: [f32; 24],
    last: f64,
    /// The mean size of its values.
    pub size: f64,
    /// For how long it has had no value, and whether it has sent nothing since the latest such step.
    pub estimated_for: Micros,
    pub is_silent: bool,
    /// Whether it is one of the latest to join.
    pub is_new: bool,
}
crate::mirror!(PortfolioMember {
    series,
    latest,
    usual,
    last,
    size,
    estimated_for,
    is_silent,
    is_new
});

fn hour(end: Micros) -> usize {
    ((end - 1).rem_euclid(DAY) / HOUR) as usize
}

impl PortfolioMember {
    pub fn new(latest: Micros) -> Self {
        Self {
            series: Series::default(),
            latest,
            usual: [f32::NAN; _],
            last: f64::NAN,
            size: 0.0,
            estimated_for: 0,
            is_silent: false,
            is_new: false,
        }
    }

    /// Whether it has been part of a total.
    pub fn has_joined(&self) -> bool {
        !self.last.is_nan()
    }

    /// Whether a step has its reading nearest to the step's end, and not the mean of several.
    fn is_slow(&self, sum: &Sum) -> bool {
        let cadence = &self.series.cadence;
        !sum.member.counter && (!cadence.is_known() || cadence.usual() >= sum.step * 3 / 4)
    }

    /// Whether its silence means that it is out, and not that its value is the same.
    fn is_regular(&self, sum: &Sum, end: Micros) -> bool {
        let cadence = &self.series.cadence;
        !self.series.rests_at(end)
            && (cadence.is_regular()
                || !cadence.is_known()
                || cadence.is_about_once_every(sum.step))
    }

    pub fn progress(&self, sum: &Sum, end: Micros) -> Progress {
        let (step, lead) = (sum.step, self.latest - end);
        let early = match () {
            () if self.is_slow(sum) => step / 2,
            () if sum.member.counter => step / METER_JITTER_DIVISOR,
            () => 0,
        };
        let is_next_due = lead + self.series.cadence.usual() < step / 2;
        match () {
            () if lead >= MAX_LEAD_STEPS * step => Progress::FarAhead,
            () if lead > step * 3 / 4 => Progress::MovedOn,
            () if lead >= -early => Progress::Reported,
            () if self.is_silent => Progress::Quiet,
            () if lead < -SET_BACK_STEPS * step => Progress::FarBehind,
            () if self.is_regular(sum, end) && (is_next_due || !self.is_slower(sum)) => {
                Progress::Awaited
            }
            () => Progress::Quiet,
        }
    }

    /// Whether some steps pass without a report.
    fn is_slower(&self, sum: &Sum) -> bool {
        self.series.cadence.usual() > sum.step * HOLD_QUARTERS / 4
    }

    /// A meter's mean rate over a step, if its readings cover half of that. Each has the rate before it.
    fn mean_rate(&self, end: Micros, step: Micros) -> Option<f64> {
        let (mut from, mut sum, mut covered) = (end - step, 0.0, 0);
        while let Some(entry) = self.series.timeline.after(from + 1).filter(|_| from < end) {
            if entry.has_value() {
                let span = entry.time.min(end) - from;
                (sum, covered) = (sum + entry.value * span as f64, covered + span);
            }
            from = entry.time;
        }
        (2 * covered >= step).then(|| sum / covered as f64)
    }

    /// Its value in the step that ends at `end`, after which it forgets what only that step needed.
    pub fn close_step(&mut self, sum: &Sum, end: Micros) -> Option<f64> {
        self.series.fill_rest(end);
        let (step, timeline) = (sum.step, &self.series.timeline);
        let at = if self.is_slow(sum) {
            end + step / 2 - 1
        } else {
            end
        };
        let holds_for = match self.is_regular(sum, end) && sum.member.stale.is_none() {
            true => self.series.cadence.usual().max(step) * HOLD_QUARTERS / 4,
            false => Micros::MAX,
        };
        let held = timeline.at(at).filter(|entry| at - entry.time < holds_for);
        let value = match () {
            () if sum.member.counter => {
                let is_overdue = self.progress(sum, end) == Progress::Awaited || self.is_silent;
                let held = held.filter(|_| !is_overdue).map(|entry| entry.value);
                self.mean_rate(end, step).or(held)
            }
            () if self.is_slow(sum) => held.map(|entry| entry.value),
            () => {
                let has_reading = timeline
                    .before(end)
                    .is_some_and(|entry| entry.time > end - step);
                timeline
                    .mean(end, step)
                    .filter(|_| has_reading || holds_for == Micros::MAX)
            }
        };
        self.series.timeline.forget_before(end);
        value
    }

    /// What it usually has in the step that ends at `end`.
    pub fn usual(&self, end: Micros) -> f64 {
        Some(f64::from(self.usual[hour(end)]))
            .filter(|usual| usual.is_finite())
            .unwrap_or(self.last)
    }

    /// Takes its value in a step. An estimate counts too, so that a silent member follows the season.
    pub fn learn(&mut self, step: Micros, end: Micros, value: f64) {
        let rate = |period: Micros| (step as f64 / period as f64).min(1.0) / MEMORY_DAYS;
        let usual = &mut self.usual[hour(end)];
        *usual = match usual.is_finite() {
            true => *usual + rate(HOUR) as f32 * (value as f32 - *usual),
            false => value as f32,
        };
        let rate = if self.has_joined() { rate(DAY) } else { 1.0 };
        self.size += rate * (value.abs() - self.size);
        self.last = value;
    }
}
