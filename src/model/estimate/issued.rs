//! What was published for each moment of the last week. A late label is judged by that, and not by what
//! the model would say now, which knows more.

use crate::model::experts::REACH;
use crate::model::prediction::Point;
use crate::signal::Timeline;
use crate::time::Micros;

/// The error on overdue labels goes by about so many of them.
const MEMORY: f64 = 200.0;

#[derive(Clone, Debug, Default)]
pub struct Issued {
    /// The value, its bounds, and the latest label that was known.
    tracks: [Timeline; 4],
    /// While labels come only after later ones were due: how many have, and the mean error on them.
    overdue: (f64, f64),
}
crate::mirror!(Issued { tracks, overdue });

impl Issued {
    /// With an estimate at each `interval`.
    pub fn bytes(interval: Micros) -> usize {
        4 * Timeline::week_bytes(interval)
    }

    /// What is published for a moment again does not count, since that may be after its label.
    pub fn note(&mut self, time: Micros, point: Point, naive: f64) {
        let [lower, upper] = point.bounds.unwrap_or([f64::NAN; 2]);
        if self.tracks[0].last().is_none_or(|last| last.time < time) {
            let values = [point.value, lower, upper, naive];
            self.tracks
                .iter_mut()
                .zip(values)
                .for_each(|(track, value)| track.note(time, value));
        }
    }

    /// The last estimate does not hold for a moment that had none.
    pub fn note_none(&mut self, time: Micros) {
        self.note(time, Point::bare(f64::NAN), f64::NAN);
    }

    /// With the label that was the latest then.
    pub fn at(&self, time: Micros) -> Option<(Point, f64)> {
        let [value, lower, upper, naive] = self
            .tracks
            .each_ref()
            .map(|track| Some(track.recall(time)?.value));
        Some((
            Point {
                value: value?,
                bounds: lower.zip(upper).map(Into::into),
            },
            naive?,
        ))
    }

    pub fn forget(&mut self) {
        self.tracks = Default::default();
    }

    /// Takes the error of what was published for a label.
    pub fn learn(&mut self, error: f64, is_overdue: bool) {
        let (count, mean) = self.overdue;
        let count = (count + 1.0).min(MEMORY);
        self.overdue = if is_overdue {
            (count, mean + (error.abs() - mean) / count)
        } else {
            (0.0, 0.0)
        };
    }

    /// The learner's interval is that for the next label. An overdue one is further from all that it knows.
    pub fn widen(&self, point: Point) -> Point {
        let least = REACH * self.overdue.1;
        let widths = point.widths().filter(|_| least > 0.0);
        widths.map_or(point, |widths| {
            Point::within(point.value, widths.map(|width| width.max(least)))
        })
    }
}
