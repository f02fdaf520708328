//! The leads of a forecast, and the features that go with them.

use std::ops::RangeInclusive;

use super::calendar::Calendar;
use super::features::Features;
use crate::config::Model;
use crate::signal::source_name;
use crate::time::Micros;

/// A curve's learners. On ETTh1, one for all leads had up to 3% more error at the short ones.
const MAX_BANDS: usize = 5;
/// What a model's settings say about its forecasts.
#[derive(Clone, Copy)]
pub struct Horizon {
    /// `None` if a step is a reading.
    pub step: Option<Micros>,
    pub steps: usize,
    pub curve: bool,
}

impl Horizon {
    pub fn of(model: &Model) -> Self {
        let task = &model.task;
        Self {
            step: task.clock_step(),
            steps: task.steps_ahead().unwrap_or(1),
            curve: task.has_curve(),
        }
    }

    /// The leads that are published.
    pub fn leads(self) -> RangeInclusive<usize> {
        (if self.curve { 1 } else { self.steps })..=self.steps
    }

    /// The leads of each learner, shortest first.
    pub fn bands(self) -> Vec<RangeInclusive<usize>> {
        let (first, mut last) = (*self.leads().start(), self.steps);
        let mut bands = Vec::new();
        while last >= first {
            let start = if bands.len() + 1 == MAX_BANDS {
                first
            } else {
                (last / 2 + 1).max(first)
            };
            bands.insert(0, start..=last);
            last = start - 1;
        }
        bands
    }

    /// The features that come from the target's recent values.
    pub fn recent_features(self) -> usize {
        Features::count(self.step.is_some())
    }

    /// The names of all features but the indicators of words, which come last.
    pub fn feature_names(self, model: &Model) -> Vec<String> {
        let mut names = Features::names(self.step.is_some());
        names.extend(
            self.step
                .iter()
                .flat_map(|_| Calendar::FEATURES.map(str::to_owned)),
        );
        names.extend(self.curve.then(|| "lead".to_owned()));
        for name in model.inputs.iter().map(source_name) {
            names.extend([name.clone(), format!("trend of {name}")]);
        }
        names
    }

    /// The features before the inputs': the target's, and for a curve the lead.
    pub fn own_features(self) -> usize {
        self.recent_features()
            + self.step.map_or(0, |_| Calendar::FEATURES.len())
            + usize::from(self.curve)
    }
}
