//! When an instance was frozen, on its own clock. A late label or an open step goes by that after a resume.

use std::collections::VecDeque;

use super::tuning::MAX_FREEZES;
use crate::time::Micros;

#[derive(Clone, Debug, Default)]
pub struct Freezes {
    /// While it is frozen: the time of the last reading before that.
    since: Option<Micros>,
    /// Each is from after its first time, up to and including its second.
    spans: VecDeque<(Micros, Micros)>,
}
crate::mirror!(Freezes { since, spans });

impl Freezes {
    /// `latest` is the time of the latest reading, here and in `end`.
    pub fn begin(&mut self, latest: Option<Micros>) {
        self.since = Some(latest.unwrap_or(Micros::MIN));
    }

    pub fn end(&mut self, latest: Option<Micros>) {
        if let Some((since, latest)) = self.since.take().zip(latest) {
            self.add(since, latest);
        }
    }

    pub fn add(&mut self, after: Micros, until: Micros) {
        if after < until {
            self.spans
                .drain(..self.spans.len().saturating_sub(MAX_FREEZES - 1));
            self.spans.push_back((after, until));
        }
    }

    /// Whether a freeze that is over had any of the time from after `after` up to `until`.
    pub fn overlaps(&self, after: Micros, until: Micros) -> bool {
        let overlaps = |(from, to): &(Micros, Micros)| *from < until && after < *to;
        self.spans.iter().any(overlaps)
    }

    /// The clock has been set back to `time`, so later times will come again.
    pub fn rewind(&mut self, time: Micros) {
        self.since = self.since.map(|since| since.min(time));
        self.spans.retain_mut(|(from, to)| {
            *to = (*to).min(time - 1);
            from < to
        });
    }
}
