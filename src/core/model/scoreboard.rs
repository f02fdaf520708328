//! What was published beside what came true: the running score, and the page's charts.

use std::collections::VecDeque;

use super::plan::Plan;
use super::prediction::Point;
use super::prediction_log::{LATEST_POINTS, PredictionLogs, known};
use super::status::{ChartPoint, Guess, Score};
use super::tally::{
    Guesser, Guesses, MIN_SCORE_LABELS, SCORE_LABELS, SCORE_WORDS, Scoring, Tallies,
};
use crate::config::Model;
use crate::time::{HOUR, Micros, timestamp};

/// The points in the chart of scores.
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
    tallies: Tallies,
    /// Each label, with the prediction and its bounds as offsets from it, so that 123,456,720 ± 3 keeps
    /// its detail, the anomaly score, and the other forecast as an offset; NaN where unknown.
    points: VecDeque<(Micros, f64, [f32; 5])>,
    scores: VecDeque<(Micros, [f32; 3])>,
    stride: u64,
}

crate::mirror!(Scoreboard {
    guesser,
    tallies,
    points,
    scores,
    stride
});

/// Steps of an hour or more are charted from the history and the log of predictions, which have each of them.
pub fn is_charted_from_log(model: &Model) -> bool {
    model.task.clock_step() >= Some(HOUR)
}

fn chart_point(&(time, label, rest): &(Micros, f64, [f32; 5])) -> ChartPoint {
    let [predicted, lower, upper, anomaly, other] = rest.map(known);
    let [predicted, lower, upper, other] =
        [predicted, lower, upper, other].map(|offset| offset.map(|offset| label + offset));
    ChartPoint {
        time: timestamp(time),
        observed: label.is_finite().then_some(label),
        predicted,
        lower,
        upper,
        anomaly,
        other,
        ..ChartPoint::default()
    }
}

impl Scoreboard {
    pub fn full_bytes(model: &Model) -> usize {
        40 * LATEST_POINTS * usize::from(!is_charted_from_log(model))
            + 24 * CHART_SCORES
            + Guesser::full_bytes(model.task.clock_step())
    }

    pub fn new(plan: &Plan) -> Self {
        Self {
            guesser: Guesser::new(plan.model.task.clock_step(), plan.classes().len()),
            tallies: Tallies::default(),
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
        self.drop_unused_points(&plan.model);
    }

    fn drop_unused_points(&mut self, model: &Model) {
        if is_charted_from_log(model) {
            self.points = VecDeque::new();
        }
    }

    /// Starts the `logs` of an instance that was stored by a release without them.
    pub fn hand_over(&mut self, model: &Model, logs: &mut PredictionLogs) {
        for point in self.points() {
            let bounds = point.lower.zip(point.upper).map(Into::into);
            if let Some(value) = point.predicted {
                let said = (Point { value, bounds }, None);
                logs.record(model, point.time.as_microsecond(), said);
            }
        }
        logs.rewind();
        self.drop_unused_points(model);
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
            let guesses = self.guesser.guesses(time, before, None);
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

    /// A curve is not scored by its last step, but through `count`.
    pub fn record(&mut self, outcome: Outcome, plan: &Plan) {
        let (Outcome { time, actual, .. }, model) = (outcome, &plan.model);
        if !is_charted_from_log(model) {
            self.keep_point(outcome);
        }
        self.guesser.learn(time, actual);
        if let Some(predicted) = outcome.predicted.filter(|_| !model.task.has_curve()) {
            self.count(model, (time, actual), predicted);
        }
    }

    fn keep_point(&mut self, outcome: Outcome) {
        let Outcome { time, actual, .. } = outcome;
        let point = outcome
            .predicted
            .map_or(Point::bare(f64::NAN), |(point, _)| point);
        let [lower, upper] = point.bounds.unwrap_or([f64::NAN; 2]);
        let other = outcome.predicted.and_then(|(_, guesses)| guesses.other);
        let [value, lower, upper, other] =
            [point.value, lower, upper, other.unwrap_or(f64::NAN)].map(|value| value - actual);
        let anomaly = outcome.anomaly.unwrap_or(f64::NAN);
        if self.points.len() >= LATEST_POINTS {
            self.points.pop_front();
        }
        let rest = [value, lower, upper, anomaly, other].map(|v| v as f32);
        self.points.push_back((time, actual, rest));
    }

    pub fn count(&mut self, model: &Model, label: (Micros, f64), predicted: (Point, Guesses)) {
        let scoring = Scoring::of(&model.task, Some(SCORE_LABELS));
        self.tally(label, predicted, scoring);
    }

    /// Scores a guess that can only be right or wrong, beside the baseline's.
    pub fn record_guess(&mut self, time: Micros, is_right: bool, baseline_is_right: bool) {
        let predicted = Point::bare(f64::from(is_right));
        let (simple, other) = ([f64::from(baseline_is_right); 4], None);
        let guesses = Guesses { simple, other };
        let scoring = Scoring {
            classes: true,
            horizon: 1,
            memory: Some(SCORE_WORDS),
        };
        self.tally((time, f64::from(true)), (predicted, guesses), scoring);
    }

    fn tally(
        &mut self,
        (time, actual): (Micros, f64),
        predicted: (Point, Guesses),
        scoring: Scoring,
    ) {
        self.tallies.add(actual, predicted, scoring);
        if self.tallies.count().is_multiple_of(self.stride.max(1))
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
        let tallies = &self.tallies;
        (tallies.count() >= MIN_SCORE_LABELS).then(|| tallies.score(classes, MIN_SCORE_LABELS))
    }

    /// The score against the best simple guess, while `score` is against the other forecast.
    pub fn simple_score(&self) -> Option<Score> {
        let is_beside = self.score(false)?.guess == Guess::OtherForecast;
        is_beside.then(|| self.tallies.simple_score(false, MIN_SCORE_LABELS))
    }

    pub fn points(&self) -> Vec<ChartPoint> {
        self.points.iter().map(chart_point).collect()
    }

    /// The chart of scores. Each names the baseline of the `latest`, though an earlier one may have had another.
    pub fn scores(&self, latest: Score) -> Vec<(jiff::Timestamp, Score)> {
        let score = |(time, values): &(Micros, [f32; 3])| {
            let [error, baseline, coverage] = values.map(known);
            let score = Score {
                error: error?,
                baseline: baseline?,
                coverage,
                ..latest
            };
            Some((timestamp(*time), score))
        };
        self.scores.iter().filter_map(score).collect()
    }
}
