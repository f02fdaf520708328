//! What was published beside what came true: the running score, and the page's charts.

use std::collections::VecDeque;

use super::plan::Plan;
use super::prediction::Point;
use super::status::{ChartPoint, Guess, Score};
use super::tally::{
    Guesser, Guesses, MIN_SCORE_LABELS, MIN_SLOT, SCORE_LABELS, SCORE_WORDS, Scoring, Tally,
};
use crate::time::{DAY, Micros, timestamp};

/// The points in the chart of labels, and in that of scores.
const CHART_POINTS: usize = 240;
const CHART_SCORES: usize = 96;
/// The chart of scores reaches back 256 labels for each of its points, at most.
const MAX_STRIDE: u64 = 256;

/// A label and what was predicted for it.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub time: Micros,
    pub actual: f64,
    /// With the simple guesses of that moment.
    pub predicted: Option<(Point, Guesses)>,
    pub anomaly: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Scoreboard {
    pub guesser: Guesser,
    tally: Tally,
    /// Each label, with the prediction and its bounds as offsets from it, so that 123,456,720 ± 3 keeps
    /// its detail, and the anomaly score; NaN where unknown.
    points: VecDeque<(Micros, f64, [f32; 4])>,
    scores: VecDeque<(Micros, [f32; 3])>,
    stride: u64,
}

crate::mirror!(Scoreboard {
    guesser,
    tally,
    points,
    scores,
    stride
});

/// The shortest decimal that the `f32` stands for, so that 21.3 is not shown as 21.299999.
fn known(value: f32) -> Option<f64> {
    value.is_finite().then(|| value.to_string().parse().ok())?
}

fn chart_point(&(time, label, rest): &(Micros, f64, [f32; 4])) -> ChartPoint {
    let [predicted, lower, upper, anomaly] = rest.map(known);
    let [predicted, lower, upper] =
        [predicted, lower, upper].map(|offset| offset.map(|offset| label + offset));
    ChartPoint {
        time: timestamp(time),
        observed: label.is_finite().then_some(label),
        predicted,
        lower,
        upper,
        anomaly,
    }
}

impl Scoreboard {
    pub const FULL_BYTES: usize =
        32 * CHART_POINTS + 24 * CHART_SCORES + 16 * (DAY / MIN_SLOT) as usize;

    pub fn new(plan: &Plan) -> Self {
        Self {
            guesser: Guesser::new(plan.model.task.clock_step(), plan.classes().len()),
            tally: Tally::default(),
            points: VecDeque::new(),
            scores: VecDeque::new(),
            stride: 0,
        }
    }

    /// Keeps the chart of the labels, but not the score, which was that of another learner.
    pub fn restart(&mut self, plan: &Plan) {
        *self = Self {
            points: std::mem::take(&mut self.points),
            ..Self::new(plan)
        };
    }

    /// Gives the label for `time` another value, or none. The score is then that of the chart's labels.
    pub fn amend(&mut self, time: Micros, label: Option<f64>, plan: &Plan) {
        let Some(place) = self.points.iter().rposition(|(at, ..)| *at == time) else {
            return;
        };
        let points = std::mem::replace(self, Self::new(plan)).points;
        let mut last = None;
        for (index, stored) in points.iter().enumerate() {
            let (time, mut point) = (stored.0, chart_point(stored));
            if index == place {
                (point.observed, point.anomaly) = (label, None);
            }
            let Some(actual) = point.observed else {
                continue;
            };
            let before = last.replace(actual).unwrap_or(actual);
            let guesses = self.guesser.guesses(time, before);
            let bounds = point.lower.zip(point.upper).map(Into::into);
            let predicted = point.predicted.map(|value| Point { value, bounds });
            let outcome = Outcome {
                time,
                actual,
                predicted: predicted.map(|point| (point, guesses)),
                anomaly: point.anomaly,
            };
            self.record(outcome, plan);
        }
    }

    pub fn record(&mut self, outcome: Outcome, plan: &Plan) {
        let Outcome { time, actual, .. } = outcome;
        let point = outcome
            .predicted
            .map_or(Point::bare(f64::NAN), |(point, _)| point);
        let [lower, upper] = point.bounds.unwrap_or([f64::NAN; 2]);
        let [value, lower, upper] = [point.value, lower, upper].map(|value| value - actual);
        let rest = [value, lower, upper, outcome.anomaly.unwrap_or(f64::NAN)].map(|v| v as f32);
        if self.points.len() >= CHART_POINTS {
            self.points.pop_front();
        }
        self.points.push_back((time, actual, rest));
        self.guesser.learn(time, actual);
        let Some(predicted) = outcome.predicted else {
            return;
        };
        let task = &plan.model.task;
        let scoring = Scoring {
            classes: task.classifies(),
            horizon: task.steps_ahead().unwrap_or(1) as u64,
            memory: Some(SCORE_LABELS),
        };
        self.count((time, actual), predicted, scoring);
    }

    /// Scores a guess that can only be right or wrong, beside the baseline's.
    pub fn record_guess(&mut self, time: Micros, is_right: bool, baseline_is_right: bool) {
        let predicted = Point::bare(f64::from(is_right));
        let guesses = [f64::from(baseline_is_right); 3];
        let scoring = Scoring {
            classes: true,
            horizon: 1,
            memory: Some(SCORE_WORDS),
        };
        self.count((time, f64::from(true)), (predicted, guesses), scoring);
    }

    fn count(
        &mut self,
        (time, actual): (Micros, f64),
        predicted: (Point, Guesses),
        scoring: Scoring,
    ) {
        self.tally.add(actual, predicted, scoring);
        if self.tally.count.is_multiple_of(self.stride.max(1))
            && let Some(score) = self.score(scoring.classes)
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
        let coverage = score.coverage.unwrap_or(f64::NAN);
        let values = [score.error, score.baseline, coverage].map(|v| v as f32);
        self.scores.push_back((time, values));
    }

    pub fn score(&self, classes: bool) -> Option<Score> {
        (self.tally.count >= MIN_SCORE_LABELS).then(|| self.tally.score(classes, MIN_SCORE_LABELS))
    }

    pub fn points(&self) -> Vec<ChartPoint> {
        self.points.iter().map(chart_point).collect()
    }

    /// The chart of scores. Each names `guess` as its baseline, though an earlier one may have had another.
    pub fn scores(&self, guess: Guess) -> Vec<(jiff::Timestamp, Score)> {
        let score = |(time, values): &(Micros, [f32; 3])| {
            let [error, baseline, coverage] = values.map(known);
            let score = Score {
                error: error?,
                baseline: baseline?,
                guess,
                coverage,
            };
            Some((timestamp(*time), score))
        };
        self.scores.iter().filter_map(score).collect()
    }
}
