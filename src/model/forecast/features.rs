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
/// A step this many times the third largest on record is a break in the signal, not a movement.
const BREAK: f64 = 4.0;
/// After a break this many times that step, the past says nothing about the present.
const UNRELATED: f64 = 100.0;
/// Breaks closer together than this many steps are one episode.
const EPISODE: u64 = 32;

/// Tells a break, such as a glitch or a sensor that was swapped, from a movement.
#[derive(Clone, Debug, Default)]
struct Breaks {
    /// The three largest steps on record, largest first. They fade over a window's length.
    largest: [f64; 3],
    steps: u64,
    last: u64,
}

crate::mirror!(Breaks {
    largest,
    steps,
    last
});

impl Breaks {
    fn is_break(&mut self, change: f64, learn: bool) -> bool {
        self.steps += 1;
        let size = change.abs();
        let broke =
            self.steps > 2 * EPISODE && self.largest[2] > 0.0 && size > BREAK * self.largest[2];
        if learn && (!broke || self.steps - self.last > EPISODE) {
            self.largest = self.largest.map(|step| step * (1.0 - 1.0 / 8192.0));
            self.largest[2] = self.largest[2].max(size);
            self.largest.sort_by(|a, b| b.total_cmp(a));
            if broke {
                self.last = self.steps;
            }
        }
        broke
    }
}

#[derive(Clone, Debug)]
pub struct Features {
    /// The latest values of the target, latest first.
    levels: VecDeque<f64>,
    averages: [f64; 3],
    /// A moving average of each input.
    trends: Vec<f64>,
    span: f64,
    calendar: Option<Calendar>,
    breaks: Breaks,
}

crate::mirror!(Features {
    levels,
    averages,
    trends,
    span,
    calendar,
    breaks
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
            breaks: Breaks::default(),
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
        let broke = self.breaks.is_break(change, learn);
        if broke && change.abs() > UNRELATED * self.breaks.largest[2] {
            self.levels.clear();
        }
        if self.levels.is_empty() {
            self.averages = [y; 3];
        }
        self.levels.truncate(LONGEST_LAG);
        self.levels.push_front(y);
        for (average, spans) in self.averages.iter_mut().zip(SPANS) {
            *average += 2.0 / (1.0 + spans * self.span) * (y - *average);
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
            // A break would come back as the usual change at this time of day.
            calendar.push(local, y, if broke { 0.0 } else { change });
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
