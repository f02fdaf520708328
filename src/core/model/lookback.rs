//! The charts of an instance's past, made from its history and its log of predictions.

use super::plan::Plan;
use super::prediction_log::{LATEST_POINTS, logged_at};
use super::scoreboard::is_charted_from_log;
use super::sensors::Sensors;
use super::status::{Chart, ChartPoint, ChartSpan};
use crate::signal::History;
use crate::time::{DAY, HOUR, MINUTE, Micros, SECOND, end_of_step, timestamp};

impl ChartSpan {
    /// The span's length, and the time that one point stands for: some 300 points fill a chart.
    pub(super) fn measures(self) -> (Micros, Micros) {
        match self {
            Self::Day => (DAY, 5 * MINUTE),
            Self::Week => (7 * DAY, HOUR),
            Self::Month => (30 * DAY, 2 * HOUR),
        }
    }
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Gives each of the `points` what the logs have for its time. One that has a prediction of its own keeps that.
fn add_predictions(sensors: &Sensors, points: &mut [ChartPoint]) {
    let times = points.iter().map(|point| point.time.as_microsecond());
    let (since, logs) = (times.min().unwrap_or(Micros::MAX), &sensors.prediction_logs);
    let [at_horizon, day_before] =
        [&logs.at_horizon.0, &logs.day_before.0].map(|log| log.entries(since));
    for point in points {
        let time = point.time.as_microsecond();
        point.day_before = logged_at(&day_before, time).map(|logged| logged.point.value);
        let Some(logged) = logged_at(&at_horizon, time) else {
            continue;
        };
        let lead = logged.shape.lead;
        point.ahead_seconds = (lead > 0).then(|| lead as f64 / SECOND as f64);
        if point.predicted.is_none() {
            (point.lower, point.upper) = logged.point.bounds.map(Into::into).unzip();
            (point.predicted, point.other) = (Some(logged.point.value), logged.other);
        }
    }
}

fn observed((time, value): (Micros, f64)) -> ChartPoint {
    ChartPoint {
        time: timestamp(time),
        observed: Some(value),
        ..ChartPoint::default()
    }
}

/// The latest labels, each with the prediction that was made for it.
pub fn latest_points(plan: &Plan, sensors: &Sensors) -> Vec<ChartPoint> {
    if is_charted_from_log(&plan.model) {
        let history = sensors.history.seen();
        let labels = history.labels().rev().take(LATEST_POINTS);
        let mut points = Vec::from_iter(labels.map(|(_, time, label)| observed((time, label))));
        points.reverse();
        add_predictions(sensors, &mut points);
        return points;
    }
    let mut points = sensors.scoreboard.points();
    let mut logged = points.clone();
    add_predictions(sensors, &mut logged);
    for (point, logged) in points.iter_mut().zip(logged) {
        if point.predicted.is_some() {
            *point = logged;
        }
    }
    points
}

/// All that the history has of the target after `since`, in the order of time.
pub fn labels_since(history: &History, since: Micros) -> Vec<(Micros, f64)> {
    let labels = history.labels().map(|(_, time, label)| (time, label));
    let all = history.earlier_hours().chain(labels);
    let mut values = Vec::from_iter(all.filter(|(time, _)| *time > since));
    // A laboratory's labels come in any order.
    values.sort_by_key(|(time, _)| *time);
    values
}

/// The span ends at the history's latest value, so a device that has fallen silent still has a chart.
/// A point that is narrower than an hour has the latest predictions where they reach, and else its hour's.
pub fn look_back(plan: &Plan, sensors: &Sensors, span: ChartSpan) -> Chart {
    let (history, (length, width)) = (sensors.history.seen(), span.measures());
    let since = history.latest().unwrap_or_default().saturating_sub(length);
    let width = match history.earlier_hours().any(|(time, _)| time > since) {
        true => width.max(HOUR),
        false => width.max(plan.model.task.clock_step().unwrap_or(0)),
    };
    let mut values = Vec::from_iter(labels_since(&history, since).into_iter().map(observed));
    add_predictions(sensors, &mut values);

    let (recent, classes) = (latest_points(plan, sensors), plan.model.task.classifies());
    let slot = |point: &ChartPoint| end_of_step(point.time.as_microsecond(), width);
    let point = |values: &[ChartPoint]| {
        let last = values[values.len() - 1];
        let is_beside = |point: &&ChartPoint| width < HOUR && slot(point) == slot(&last);
        let beside: Vec<_> = recent.iter().filter(is_beside).copied().collect();
        let beside = if beside.is_empty() { values } else { &beside };
        // Classes have no mean, so a point has the latest.
        let merged = |points: &[ChartPoint], pick: fn(&ChartPoint) -> Option<f64>| match classes {
            true => points.last().and_then(pick),
            false => mean(points.iter().filter_map(pick)),
        };
        ChartPoint {
            time: last.time,
            observed: merged(values, |point| point.observed),
            predicted: merged(beside, |point| point.predicted),
            lower: merged(beside, |point| point.lower),
            upper: merged(beside, |point| point.upper),
            anomaly: None,
            ahead_seconds: beside.iter().rev().find_map(|point| point.ahead_seconds),
            day_before: merged(beside, |point| point.day_before),
            other: merged(beside, |point| point.other),
        }
    };
    let slots = values.chunk_by(|a, b| slot(a) == slot(b));
    let mut past: Vec<_> = slots.map(point).collect();
    if plan.model.target.angle.is_some() {
        past.iter_mut().for_each(ChartPoint::put_on_circle);
    }
    let has_means = past.len() < values.len() || plan.model.task.clock_step().is_some();
    Chart {
        past,
        mean_seconds: (has_means && !classes).then(|| width as f64 / SECOND as f64),
    }
}
