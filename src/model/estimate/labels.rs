//! What an estimate knows of its labels, apart from what it has learned from them.

use std::collections::VecDeque;

use crate::time::Micros;

#[derive(Clone, Debug, Default)]
pub struct Labels {
    pub rhythm: Rhythm,
    pub latest: Option<f64>,
    /// Whether labels have come with their inputs, so that the past is not needed.
    pub self_contained: bool,
    /// Labels that came before the inputs of their time.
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
    waiting,
    observation,
    published,
    unpublished
});

/// How often labels come, on an axis that is the time or the count of readings.
#[derive(Clone, Debug, Default)]
pub struct Rhythm {
    pub last: Option<i64>,
    usual: f64,
}

crate::mirror!(Rhythm { last, usual });

impl Rhythm {
    pub fn label(&mut self, position: i64) {
        if let Some(gap) = self
            .last
            .replace(position)
            .map(|last| (position - last) as f64)
            .filter(|gap| *gap > 0.0)
        {
            self.usual = if self.usual > 0.0 {
                self.usual + 0.1 * (gap.min(4.0 * self.usual) - self.usual)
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

/// The latest reading's target, to be published with the next prediction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    pub observed: Option<f64>,
    pub actual: Option<f64>,
    pub anomaly: Option<f64>,
}

crate::mirror!(Observation {
    observed,
    actual,
    anomaly
});
