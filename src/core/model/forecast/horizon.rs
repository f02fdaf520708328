//! The leads of a forecast.

use std::ops::RangeInclusive;

use crate::config::Model;
use crate::time::Micros;

/// A band of leads reaches 4 times as far as the one before.
const WIDER: usize = 4;

/// What a model's settings say about its forecasts.
#[derive(Clone, Copy)]
pub struct Horizon {
    /// `None` if a step is a reading.
    pub step: Option<Micros>,
    pub steps: usize,
    /// Whether every lead is forecast, or only the last.
    pub whole: bool,
}

impl Horizon {
    pub fn of(model: &Model) -> Self {
        Self {
            step: model.task.clock_step(),
            steps: model.task.steps_ahead().unwrap_or(1),
            whole: model.needs_every_lead(),
        }
    }

    pub fn leads(self) -> RangeInclusive<usize> {
        (if self.whole { 1 } else { self.steps })..=self.steps
    }

    /// How many learners share the leads.
    pub fn band_count(self) -> usize {
        /// The most bands. On a day's curve, more gained nothing.
        const MOST: usize = 3;
        (1 + self.leads().count().ilog(WIDER) as usize).min(MOST)
    }

    /// The leads of each band, shortest first.
    pub fn bands(self) -> Vec<RangeInclusive<usize>> {
        let last = |band: usize| self.steps / WIDER.pow((self.band_count() - 1 - band) as u32);
        let first = |band: usize| {
            band.checked_sub(1)
                .map_or(*self.leads().start(), |before| last(before) + 1)
        };
        (0..self.band_count())
            .map(|band| first(band)..=last(band))
            .collect()
    }
}

/// The place among `bands` of the one that has this lead.
pub fn band_of(bands: &[RangeInclusive<usize>], lead: usize) -> usize {
    bands.partition_point(|leads| *leads.end() < lead)
}
