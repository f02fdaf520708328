//! The chart of an instance's last day, week or month, made from its history.

use super::plan::Plan;
use super::sensors::Sensors;
use super::status::{Chart, ChartPoint, ChartSpan};
use crate::time::{DAY, HOUR, MINUTE, Micros, SECOND, end_of_step, timestamp};

impl ChartSpan {
    /// The span's length, and the time that one point stands for: some 300 points fill a chart.
    pub(super) fn measures(self) -> (Micros, Micros) {
        match self {
            Self::Day => (DAY, 5 * MINUTE),
            Self::Week => (7 * DAY, 30 * MINUTE),
            Self::Month => (30 * DAY, 2 * HOUR),
        }
    }
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// The span ends at the history's latest value, so a device that has fallen silent still has a chart.
/// The history holds no predictions, so only the points that the scoreboard reaches have one.
pub fn look_back(plan: &Plan, sensors: &Sensors, span: ChartSpan) -> Chart {
    let (history, (length, width)) = (sensors.history.seen(), span.measures());
    let end = history.latest().unwrap_or_default();
    let within = |(time, _): &(Micros, f64)| *time > end.saturating_sub(length);
    let mut values: Vec<_> = history.earlier_hours().filter(within).collect();
    let width = match values.is_empty() {
        true => width.max(plan.model.task.clock_step().unwrap_or(0)),
        false => width.max(HOUR),
    };
    let labels = history.labels().map(|(_, time, label)| (time, label));
    values.extend(labels.filter(within));
    // A laboratory's labels come in any order.
    values.sort_by_key(|(time, _)| *time);

    let (recent, classes) = (sensors.scoreboard.points(), plan.model.task.classifies());
    let slot = |time: Micros| end_of_step(time, width);
    let point = |values: &[(Micros, f64)]| {
        let (time, last) = values[values.len() - 1];
        let is_beside = |point: &&ChartPoint| slot(point.time.as_microsecond()) == slot(time);
        let beside: Vec<_> = recent.iter().filter(is_beside).copied().collect();
        // Classes have no mean, so a point has the latest.
        let merged = |pick: fn(&ChartPoint) -> Option<f64>| match classes {
            true => beside.last().and_then(pick),
            false => mean(beside.iter().filter_map(pick)),
        };
        ChartPoint {
            time: timestamp(time),
            observed: match classes {
                true => Some(last),
                false => mean(values.iter().map(|(_, value)| *value)),
            },
            predicted: merged(|point| point.predicted),
            lower: merged(|point| point.lower),
            upper: merged(|point| point.upper),
            anomaly: None,
        }
    };
    let slots = values.chunk_by(|a, b| slot(a.0) == slot(b.0));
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
