//! What a forecast remembers of its target and inputs, and the features that it takes from that.
//! They depend on the step and the horizon alone.

use std::collections::VecDeque;

use super::calendar::Calendar;
use crate::time::Micros;

/// Lags in steps. Without a calendar, a forecast by readings needs more of them to see a cycle.
const CLOCK_LAGS: &[usize] = &[1, 2];
const READING_LAGS: &[usize] = &[1, 2, 3, 4, 6, 8, LONGEST_LAG];
pub const LONGEST_LAG: usize = 12;
/// The moving averages reach this many horizons back.
const SPANS: [f64; 3] = [1.0, 4.0, 16.0];

#[derive(Clone, Debug)]
pub struct Features {
    /// The latest values of the target, latest first.
    levels: VecDeque<f64>,
    averages: [f64; 3],
    /// A moving average of each input.
    trends: Vec<f64>,
    span: f64,
    calendar: Option<Calendar>,
}

crate::mirror!(Features {
    levels,
    averages,
    trends,
    span,
    calendar
});

impl Features {
    /// With no `step`, a step is a reading.
    pub fn new(step: Option<Micros>, horizon: usize, inputs: usize) -> Self {
        Self {
            levels: VecDeque::new(),
            averages: [0.0; 3],
            trends: vec![f64::NAN; inputs],
            span: horizon.max(2) as f64,
            calendar: step.map(Calendar::new),
        }
    }

    pub fn full_bytes(step: Option<Micros>) -> usize {
        step.map_or(0, Calendar::bytes)
    }

    pub fn fits(&self, step: Option<Micros>, inputs: usize) -> bool {
        self.trends.len() == inputs
            && match (&self.calendar, step) {
                (Some(calendar), Some(step)) => calendar.fits(step),
                (calendar, step) => calendar.is_none() && step.is_none(),
            }
    }

    fn lags(&self) -> &'static [usize] {
        if self.calendar.is_some() {
            CLOCK_LAGS
        } else {
            READING_LAGS
        }
    }

    /// The names of the features that come before the calendar's.
    pub fn names(clock: bool) -> Vec<String> {
        let lags = if clock { CLOCK_LAGS } else { READING_LAGS };
        let lags = lags.iter().map(|lag| format!("lag {lag}"));
        let averages = SPANS.iter().map(|span| format!("average {span}"));
        ["level".to_owned()]
            .into_iter()
            .chain(lags)
            .chain(averages)
            .collect()
    }

    pub fn count(clock: bool) -> usize {
        1 + SPANS.len()
            + if clock {
                CLOCK_LAGS.len()
            } else {
                READING_LAGS.len()
            }
    }

    pub fn calendar(&mut self) -> Option<&mut Calendar> {
        self.calendar.as_mut()
    }

    /// Moves on by a step. A target that is not known is bridged with its last value. `adjacent`
    /// says whether the step before was known, and `learn` whether the long memories may change.
    pub fn push(
        &mut self,
        local: Micros,
        y: Option<f64>,
        inputs: &[f64],
        adjacent: bool,
        learn: bool,
    ) {
        let latest = self.levels.front().copied();
        let Some(y) = y.or(latest) else { return };
        let change = y - latest.unwrap_or(y);
        if self.levels.is_empty() {
            self.averages = [y; 3];
        }
        self.levels.truncate(LONGEST_LAG);
        self.levels.push_front(y);
        for (average, spans) in self.averages.iter_mut().zip(SPANS) {
            *average += 2.0 / (1.0 + spans * self.span) * (y - *average);
        }
        // One that is kept from learning a fault must not remember it in its averages either.
        if !learn {
            let [low, high] = self.levels.iter().fold([y; 2], |[low, high], level| {
                [low.min(*level), high.max(*level)]
            });
            self.averages = self.averages.map(|average| average.max(low).min(high));
        }
        for (trend, input) in self
            .trends
            .iter_mut()
            .zip(inputs)
            .filter(|(_, input)| !input.is_nan())
        {
            *trend = if trend.is_nan() {
                *input
            } else {
                *trend + 2.0 / (1.0 + self.span) * (input - *trend)
            };
        }
        if let Some(calendar) = self.calendar.as_mut().filter(|_| adjacent && learn) {
            calendar.push(local, y, change);
        }
    }

    /// The target's features, for a forecast `lead` steps ahead.
    pub fn append(&self, local: Micros, lead: usize, x: &mut Vec<f64>) {
        let level = self.levels.front().copied().unwrap_or(0.0);
        x.push(level);
        let lagged = |lag: &usize| {
            self.levels
                .get(*lag)
                .or(self.levels.back())
                .map_or(0.0, |past| past - level)
        };
        x.extend(self.lags().iter().map(lagged));
        x.extend(self.averages.map(|average| average - level));
        if let Some(calendar) = &self.calendar {
            calendar.features(local, lead, level, x);
        }
    }

    pub fn trend(&self, input: usize) -> f64 {
        self.trends[input]
    }
}
