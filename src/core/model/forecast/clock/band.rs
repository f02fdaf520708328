//! One network for a band of leads. Each label is learned once, at a lead drawn from the band.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use angd_math::random::mix;
use bincode::{Decode, Encode};

use super::features::{FARTHEST, FeatureLayout};
use crate::config::{Learning, Model};
use crate::model::experts::{ResidualForecast, ResidualModel};
use crate::time::{DAY, Micros};

/// When the learned errors stay 20 times the present ones, they came from a fault or another unit. They would
/// drown all others, so the band starts afresh.
const DWARFED: f64 = 20.0;
/// How long they must stay that large: a time and a count of steps, whichever is longer.
const LONG: (Micros, u64) = (3 * DAY, 32);

/// A forecast that waits for its label.
#[derive(Clone, Debug, Encode, Decode)]
pub struct PendingSample {
    pub due: u64,
    /// The prior's mean, and the error that was usual at its lead.
    pub mean: f64,
    pub scale: f64,
    pub amendment: ResidualForecast,
    pub features: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Band {
    pub residual_model: ResidualModel,
    /// In the order in which they fall due.
    pending_samples: VecDeque<PendingSample>,
    /// How many labels in a row were dwarfed.
    dwarfed: u64,
}

/// The lead at which a band learns the label of a step.
pub fn drawn(leads: &RangeInclusive<usize>, due: u64) -> usize {
    leads.start() + (mix(due) % leads.clone().count() as u64) as usize
}

impl Band {
    pub fn new(model: &Model, longest: usize) -> Self {
        let layout = FeatureLayout::of(model);
        Self {
            residual_model: ResidualModel::new(
                layout.features.len(),
                layout.effects,
                longest,
                &model.learning,
            ),
            pending_samples: VecDeque::new(),
            dwarfed: 0,
        }
    }

    pub fn full_bytes(features: usize, longest: usize, settings: &Learning) -> usize {
        ResidualModel::full_bytes(features, longest, settings)
            + longest * (2 * size_of::<PendingSample>() + features * size_of::<f64>())
    }

    pub fn expect(&mut self, lesson: PendingSample) {
        let place = self
            .pending_samples
            .partition_point(|other| other.due < lesson.due);
        self.pending_samples.insert(place, lesson);
    }

    /// Takes the label of a step, if it has one.
    pub fn settle(&mut self, step: u64, label: Option<f64>, model: &Model) {
        while let Some(lesson) = self
            .pending_samples
            .pop_front_if(|lesson| lesson.due <= step)
        {
            let PendingSample {
                due,
                mean,
                scale,
                amendment,
                features,
            } = lesson;
            if let Some(label) = label.filter(|_| due == step) {
                self.residual_model.learn(
                    &features,
                    &amendment,
                    label - mean,
                    FARTHEST * scale,
                    &model.learning,
                );
                let dwarfed = self.residual_model.learner.label_scale().sd > DWARFED * scale;
                self.dwarfed = if dwarfed { self.dwarfed + 1 } else { 0 };
            }
        }
        let steps = LONG.0 / model.task.clock_step().unwrap_or(DAY);
        if self.dwarfed > LONG.1.max(steps as u64) {
            *self = Self::new(
                model,
                self.residual_model.learner.horizon().unwrap_or(1.0) as usize,
            );
        }
    }
}
