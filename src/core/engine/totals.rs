//! Adds up what the engines of a cluster say of one model.

use super::types::{ModelStatus, SearchTotals};
use crate::model::Score;

impl ModelStatus {
    /// Takes in the totals over other instances.
    pub fn add(&mut self, other: Self) {
        self.score = match (self.score, other.score) {
            (Some(own), Some(theirs)) => {
                let weight = other.scored as f64 / (self.scored + other.scored) as f64;
                let mean = |own: f64, theirs: f64| own + weight * (theirs - own);
                let larger = if weight > 0.5 { theirs } else { own };
                Some(Score {
                    error: mean(own.error, theirs.error),
                    baseline: mean(own.baseline, theirs.baseline),
                    coverage: own.coverage.into_iter().chain(theirs.coverage).reduce(mean),
                    ..larger
                })
            }
            (own, theirs) => own.or(theirs),
        };
        self.instance_count += other.instance_count;
        self.waiting += other.waiting;
        self.warming_up += other.warming_up;
        self.predicting += other.predicting;
        self.stale += other.stale;
        self.unloaded += other.unloaded;
        self.limit_problem = self.limit_problem.take().or(other.limit_problem);
        self.scored += other.scored;
        self.no_better += other.no_better;
        self.readings += other.readings;
        self.learned += other.learned;
        self.predictions += other.predictions;
        self.fallbacks += other.fallbacks;
        for theirs in other.dropped {
            let mut known = self.dropped.iter_mut();
            match known.find(|own| own.reason == theirs.reason) {
                Some(own) => own.count += theirs.count,
                None => self.dropped.push(theirs),
            }
        }
        if let Some((own, theirs)) = self.watch.as_mut().zip(other.watch) {
            own.up += theirs.up;
            own.raised += theirs.raised;
        }
        self.lacking.extend(other.lacking);
    }

    /// Keeps only the missing fields that stop the model: all while every instance waits, and
    /// otherwise those that tell devices apart. Call it on the sum over all engines, because a
    /// cluster's router has no instance and so reports every missing field.
    pub fn settle(&mut self) {
        let is_idle = self.waiting == self.instance_count;
        let tells_apart = |field: &String| self.instance.contains(field);
        self.lacking
            .retain(|lacking| is_idle || lacking.fields.iter().any(tells_apart));
    }
}

impl SearchTotals {
    pub fn add(&mut self, other: &Self) {
        self.instance_count += other.instance_count;
        self.waiting += other.waiting;
        self.warming_up += other.warming_up;
        self.predicting += other.predicting;
        self.stale += other.stale;
        self.no_better += other.no_better;
    }
}
