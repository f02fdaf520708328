//! Adds up what the engines of a cluster say of one model.

use super::types::{Lacking, ModelStatus, SearchTotals};
use crate::config::closest;
use crate::fault::Reason;
use crate::model::{Dropped, Score};
use crate::topic::Filter;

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

    /// Forgets the lacking fields that may only be rare, and have come before the start: an instance that has
    /// never had one has dropped a message for it. Call it again on the sum over all engines, because a
    /// cluster's router has no instance and so keeps them all.
    pub fn settle(&mut self) {
        let is_for_field = |one: &Dropped| matches!(one.reason, Reason::NoField | Reason::BadTime);
        if self.waiting < self.instance_count && !self.dropped.iter().any(is_for_field) {
            let tells_apart = |field: &String| self.instance.contains(field);
            self.lacking
                .retain(|lacking| lacking.fields.iter().any(tells_apart));
        }
    }

    /// Whether the config is at fault. Otherwise only devices of another kind may have reported yet.
    pub fn is_mistake(&self, Lacking { topic, fields, has }: &Lacking) -> bool {
        let is_near = |field: &String| closest(field, has.iter().map(String::as_str)).is_some();
        let is_shared = !self.instance.is_empty()
            || Filter::new(topic).is_ok_and(|filter| filter.wildcards() > 0);
        let has_target = *topic == self.topic && !fields.contains(&self.target);
        !is_shared || has_target || self.instance_count > 0 || fields.iter().any(is_near)
    }
}

impl Lacking {
    /// Adds it to a list that has one for each topic.
    pub(super) fn join(self, all: &mut Vec<Self>) {
        let Some(known) = all.iter_mut().find(|known| known.topic == self.topic) else {
            return all.push(self);
        };
        for field in self.fields {
            if !known.fields.contains(&field) {
                known.fields.push(field);
            }
        }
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
        self.in_alarm += other.in_alarm;
    }
}
