//! What was published beside what came true: the running score, and the page's charts.

use std::collections::VecDeque;

use super::prediction::Point;
use super::status::{ChartPoint, Score};
use crate::time::{Micros, timestamp};

/// The running figures are over about this many labels.
const MEMORY: f64 = 1000.0;
/// A score needs this many.
const ENOUGH: u64 = 16;
const CHART_POINTS: usize = 240;
const CHART_SCORES: usize = 96;
/// The chart of scores reaches back this many labels for each of its points, at most.
const MAX_STRIDE: u64 = 256;

/// A label and what was predicted for it.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub time: Micros,
    pub actual: f64,
    /// With what the baseline said.
    pub predicted: Option<(Point, f64)>,
    pub anomaly: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Scoreboard {
    count: u64,
    /// Mean squared errors, or shares of wrong classes.
    error: f64,
    baseline: f64,
    bounded: u64,
    coverage: f64,
    /// The observed and predicted values, the bounds and the anomaly score; NaN where unknown.
    points: VecDeque<(Micros, [f32; 5])>,
    scores: VecDeque<(Micros, [f32; 3])>,
    stride: u64,
}

crate::mirror!(Scoreboard {
    count,
    error,
    baseline,
    bounded,
    coverage,
    points,
    scores,
    stride
});

/// The shortest decimal that the `f32` stands for, so that 21.3 is not shown as 21.299999.
fn known(value: f32) -> Option<f64> {
    value
        .is_finite()
        .then(|| value.to_string().parse().ok())
        .flatten()
}

impl Scoreboard {
    pub const FULL_BYTES: usize = 32 * CHART_POINTS + 24 * CHART_SCORES;

    /// Keeps the chart of the labels, but not the score, which was that of other settings.
    pub fn restart(&mut self) {
        *self = Self {
            points: std::mem::take(&mut self.points),
            ..Self::default()
        };
    }

    pub fn record(&mut self, outcome: Outcome, classes: bool) {
        let Outcome {
            time,
            actual,
            predicted,
            anomaly,
        } = outcome;
        let [lower, upper] = predicted
            .and_then(|(point, _)| point.bounds)
            .unwrap_or([f64::NAN; 2]);
        if self.points.len() >= CHART_POINTS {
            self.points.pop_front();
        }
        let value = predicted.map_or(f64::NAN, |(point, _)| point.value);
        self.points.push_back((
            time,
            [actual, value, lower, upper, anomaly.unwrap_or(f64::NAN)].map(|v| v as f32),
        ));
        let Some((point, naive)) = predicted else {
            return;
        };
        let loss = |value: f64| {
            if classes {
                f64::from(value != actual)
            } else {
                (value - actual).powi(2)
            }
        };
        self.count += 1;
        // Later labels weigh more from the first, so that the untrained start is soon forgotten.
        let rate = (3.0 / (self.count + 2) as f64).max(1.0 / MEMORY);
        self.error += rate * (loss(point.value) - self.error);
        self.baseline += rate * (loss(naive) - self.baseline);
        if point.bounds.is_some() {
            self.bounded += 1;
            self.coverage += (f64::from((lower..=upper).contains(&actual)) - self.coverage)
                / (self.bounded as f64).min(MEMORY);
        }
        if let Some(score) = self
            .count
            .is_multiple_of(self.stride.max(1))
            .then(|| self.score(classes))
            .flatten()
        {
            self.chart(time, score);
        }
    }

    fn chart(&mut self, time: Micros, score: Score) {
        if self.scores.len() >= CHART_SCORES && self.stride < MAX_STRIDE {
            self.scores = self.scores.iter().copied().step_by(2).collect();
            self.stride = 2 * self.stride.max(1);
        } else if self.scores.len() >= CHART_SCORES {
            self.scores.pop_front();
        }
        self.scores.push_back((
            time,
            [
                score.error,
                score.baseline,
                score.coverage.unwrap_or(f64::NAN),
            ]
            .map(|v| v as f32),
        ));
    }

    pub fn score(&self, classes: bool) -> Option<Score> {
        let unit = |loss: f64| if classes { loss } else { loss.sqrt() };
        (self.count >= ENOUGH).then(|| Score {
            error: unit(self.error),
            baseline: unit(self.baseline),
            coverage: (self.bounded >= ENOUGH).then_some(self.coverage),
        })
    }

    pub fn points(&self) -> Vec<ChartPoint> {
        let point = |(time, values): &(Micros, [f32; 5])| {
            let [observed, predicted, lower, upper, anomaly] = values.map(known);
            ChartPoint {
                time: timestamp(*time),
                observed,
                predicted,
                lower,
                upper,
                anomaly,
            }
        };
        self.points.iter().map(point).collect()
    }

    pub fn scores(&self) -> Vec<(jiff::Timestamp, Score)> {
        let score = |(time, values): &(Micros, [f32; 3])| {
            let [error, baseline, coverage] = values.map(known);
            Some((
                timestamp(*time),
                Score {
                    error: error?,
                    baseline: baseline?,
                    coverage,
                },
            ))
        };
        self.scores.iter().filter_map(score).collect()
    }
}
