//! An instance's tie to its fleet: what the fleet has to teach, and how far the instance is from that.

use std::any::Any;
use std::sync::Arc;

/// What a model's instances had learned together at one moment. It never changes, and only their kind
/// knows what is in it.
pub type FleetModel = Arc<dyn Any + Send + Sync>;

/// A distance from fewer labels is mostly chance, and is not shown.
const MIN_LABELS: u64 = 4;
/// The cap on one error, in multiples of the fleet's usual error, so that a glitch is soon forgotten.
const MAX_DISTANCE: f64 = 1000.0;
/// The first errors were those of a fleet that knew little, so they fade this many times faster than in a mean.
const EARLY_FADE: f64 = 2.0;

#[derive(Clone, Default)]
pub struct FleetLink {
    /// The engine hands it out, and stores it once for the whole model.
    pub fleet_model: Option<FleetModel>,
    count: u64,
    distance: f64,
}
crate::mirror!(FleetLink { count, distance } skip { fleet_model });

impl FleetLink {
    pub fn fleet_model<L: Any + Send + Sync>(&self) -> Option<Arc<L>> {
        self.fleet_model.clone()?.downcast().ok()
    }

    /// Updates the distance with the fleet model's `error` on a label of this instance, relative to the error
    /// that is `usual` in the fleet. The distance is a mean over about `memory` labels.
    pub fn note(&mut self, error: f64, usual: f64, memory: f64) {
        self.count = self.count.saturating_add(1);
        let rate = (EARLY_FADE / (EARLY_FADE - 1.0 + self.count as f64)).max(1.0 / memory);
        let distance = (error.abs() / usual.max(f64::MIN_POSITIVE)).min(MAX_DISTANCE);
        self.distance += rate * (distance - self.distance);
    }

    /// About 1 for a device that is like the others.
    pub fn distance(&self) -> Option<f64> {
        (self.count >= MIN_LABELS && self.fleet_model.is_some()).then_some(self.distance)
    }
}

/// The lower of two middle values, so that one bad device of two does not set the standard.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
