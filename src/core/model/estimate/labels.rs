//! What an estimate knows of its labels, apart from what it has learned from them.

use std::collections::VecDeque;

use super::issued::Issued;
use super::tuning::*;
pub use crate::stored::Observation;
use crate::time::Micros;

#[derive(Clone, Debug, Default)]
pub struct Labels {
    pub rhythm: Rhythm,
    pub latest: Option<f64>,
    /// Whether labels have come with their inputs.
    pub self_contained: bool,
    /// How often the inputs have lately come between two labels; zero until that is known.
    spacing: f64,
    /// The latest time that a label was for.
    pub newest: Option<Micros>,
    /// How many labels were taken back.
    pub retracted: u64,
    pub issued: Issued,
    /// Labels that came before the inputs of their time, oldest first.
    pub waiting: VecDeque<(Micros, f64)>,
    pub observation: Observation,
    /// For a soft sensor: the time of its last prediction, and the time of inputs that are not
    /// yet in one, with the gateway's time by which they must be.
    pub published: Option<Micros>,
    pub unpublished: Option<(Micros, Micros)>,
}
crate::mirror!(Labels {
    rhythm,
    latest,
    self_contained,
    spacing,
    newest,
    retracted,
    issued,
    waiting,
    observation,
    published,
    unpublished
});

impl Labels {
    /// Updates `spacing` with a label for `time`. The inputs come at this `interval`, and `readings` is the
    /// instance's count of readings.
    pub fn space(&mut self, time: Micros, interval: Micros, readings: u64) {
        let newest = self.newest.filter(|_| interval > 0);
        let by_time = newest.map(|newest| (time - newest).abs() as f64 / interval as f64);
        // A pause in a stream that has a label in every reading does not make them rare.
        let last = self.rhythm.last.filter(|_| self.self_contained);
        let by_count = last.map(|last| (readings as i64 - last) as f64);
        if let Some(spacing) = by_time.into_iter().chain(by_count).reduce(f64::min) {
            let is_known = self.spacing > 0.0;
            let rate = if is_known { SPACING_RATE } else { 1.0 };
            self.spacing += (spacing.clamp(1.0, MAX_SPACING) - self.spacing) * rate;
        }
        self.newest = self.newest.max(Some(time));
    }

    /// Labels count as rare until their spacing is known.
    pub fn are_rare(&self) -> bool {
        self.spacing == 0.0 || self.spacing >= RARE_SPACING
    }

    /// Whether a soft sensor's last prediction is at least a `step` before `time`.
    pub fn may_publish(&self, time: Micros, step: Micros) -> bool {
        self.published.is_none_or(|last| time >= last + step)
    }
}

/// How often labels come, on an axis that is the time or the count of readings.
#[derive(Clone, Debug, Default)]
pub struct Rhythm {
    pub last: Option<i64>,
    usual: f64,
}

crate::mirror!(Rhythm { last, usual });

impl Rhythm {
    pub fn label(&mut self, position: i64) {
        let gap = self.last.map(|last| (position - last) as f64);
        self.last = self.last.max(Some(position));
        if let Some(gap) = gap.filter(|gap| *gap > 0.0) {
            self.usual = if self.usual > 0.0 {
                self.usual + GAP_RATE * (gap.min(MAX_GAP_TIMES * self.usual) - self.usual)
            } else {
                gap
            };
        }
    }

    /// How many labels should have come since the last, and have not.
    pub fn missed(&self, position: i64) -> f64 {
        self.last.filter(|_| self.usual > 0.0).map_or(0.0, |last| {
            ((position - last) as f64 / self.usual - 1.0).max(0.0)
        })
    }
}
