//! What was published for each moment of the last week. A late label is judged by that, and not by what
//! the model would say now, which knows more.

use super::tuning::OVERDUE_MEMORY_LABELS;
use crate::model::experts::REACH;
use crate::model::prediction::Point;
use crate::signal::Timeline;
use crate::time::Micros;

#[derive(Clone, Debug, Default)]
pub struct Issued {
    /// The value, its bounds, and the latest label that was known.
    tracks: [Timeline; 4],
    /// The count of overdue labels, and the mean error on them. A label is overdue if it comes after later
    /// ones were due.
    overdue: (f64, f64),
}
crate::mirror!(Issued { tracks, overdue });

impl Issued {
    /// With an estimate at each `interval`.
    pub fn bytes(interval: Micros) -> usize {
        4 * Timeline::week_bytes(interval)
    }

    /// Records a published estimate. A second one for the same moment is ignored, since it may have been made
    /// after the label came.
    pub fn note(&mut self, time: Micros, point: Point, naive: f64) {
        let [lower, upper] = point.bounds.unwrap_or([f64::NAN; 2]);
        if self.tracks[0].last().is_none_or(|last| last.time < time) {
            let values = [point.value, lower, upper, naive];
            for (track, value) in self.tracks.iter_mut().zip(values) {
                track.note(time, value);
            }
        }
    }

    /// Records that there was no estimate at `time`, so that the previous one is not taken for it.
    pub fn note_none(&mut self, time: Micros) {
        self.note(time, Point::bare(f64::NAN), f64::NAN);
    }

    /// The estimate that was published for `time`, with the latest label known then.
    pub fn at(&self, time: Micros) -> Option<(Point, f64)> {
        let recall = |track: &Timeline| Some(track.recall(time)?.value);
        let [value, lower, upper, naive] = self.tracks.each_ref().map(recall);
        let bounds = lower.zip(upper).map(Into::into);
        Some((value.map(|value| Point { value, bounds })?, naive?))
    }

    pub fn forget(&mut self) {
        self.tracks = Default::default();
    }

    /// Takes the error of what was published for a label.
    pub fn learn(&mut self, error: f64, is_overdue: bool) {
        let (count, mean) = self.overdue;
        let count = (count + 1.0).min(OVERDUE_MEMORY_LABELS);
        self.overdue = if is_overdue {
            (count, mean + (error.abs() - mean) / count)
        } else {
            (0.0, 0.0)
        };
    }

    /// Widens the interval while labels are overdue. The learner's own interval is only for the very next
    /// label.
    pub fn widen(&self, point: Point) -> Point {
        let least = REACH * self.overdue.1;
        let widths = point.widths().filter(|_| least > 0.0);
        widths.map_or(point, |widths| {
            Point::within(point.value, widths.map(|width| width.max(least)))
        })
    }
}
