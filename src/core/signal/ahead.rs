//! A series about the future, such as a weather forecast.

use super::entry::Entry;
use super::series::Series;
use crate::config::Source;
use crate::time::{HOUR, Micros};

/// The most points that an `ahead` input keeps.
pub const MAX_POINTS: usize = 4096;
/// How long a point holds if there is no other to go by. Most forecasts are hourly.
const DEFAULT_SPACING: Micros = HOUR;

impl Series {
    /// Its value at a time. A number lies on the line between two points, and `away` holds from one to the next.
    pub fn ahead_at(&self, source: &Source, time: Micros) -> Option<f64> {
        match source.away {
            Some(_) => self.timeline.at(time).map(|entry| entry.value),
            None => self.timeline.between(time),
        }
    }

    /// What it forecasts for the step that ends at `end`: the mean of its points if they are closer than a step,
    /// as for a target. It says nothing past its last point.
    pub fn forecast_for(&self, end: Micros, step: Micros) -> Option<f64> {
        let timeline = &self.timeline;
        timeline.last().filter(|last| last.time >= end)?;
        let value = timeline.between(end)?;
        let latest = timeline.before(end)?.time;
        let earlier = timeline.before(latest - 1);
        match earlier.is_some_and(|earlier| latest - earlier.time < step) {
            true => timeline.mean(end, step),
            false => Some(value),
        }
    }

    /// Takes a series about the future, in place of what was known of those times.
    pub fn take_points(
        &mut self,
        source: &Source,
        mut points: Vec<(Micros, f64)>,
        now: Option<Micros>,
    ) {
        self.seen = true;
        points.sort_by_key(|(time, _)| *time);
        let begun = points.partition_point(|(time, _)| Some(*time) <= now);
        let past = begun.saturating_sub(1);
        let points = &points[past..points.len().min(past + MAX_POINTS)];
        let (Some(first), Some(last)) = (points.first(), points.last()) else {
            return;
        };
        self.timeline.clear_between(first.0, last.0);
        self.timeline.keep_last(2 * MAX_POINTS - points.len());
        // A point holds as far as its neighbours are apart; a lone one, as far as from the last.
        let spacing = points.windows(2).map(|pair| pair[1].0 - pair[0].0).max();
        let before = self.timeline.before(first.0);
        let from_last = before.map(|entry| first.0 - entry.time);
        let spacing = spacing.or(from_last).unwrap_or(DEFAULT_SPACING);
        if source.is_other_forecast {
            (self.judge).expect_series(first.0, points.iter().map(|(_, value)| *value));
        }
        for &(time, value) in points {
            let is_switch = source.away.is_some();
            let real = !value.is_nan() && (is_switch || self.judge.admits_planned(time, value));
            let value = if real { value } else { f64::NAN };
            let until = time.saturating_add(source.stale.unwrap_or(spacing));
            self.timeline.insert(Entry::number(time, until, value));
            self.fresh_until = self.fresh_until.max(real.then_some(until));
        }
    }
}
