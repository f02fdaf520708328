//! A source that depends on others: its hourly means, beside what is expected of them.
//!
//! The expected value learns an hour a week late, and never one that was in alarm, so that it does not follow a fault.

use std::collections::VecDeque;

use super::conditions::{GivenConditions, GivenValue};
use super::hours::Hour;
use super::loss::LossDetector;
use super::tuning::*;
use crate::config::Model;
use crate::model::expected::{Conditions, Day, Expected};
use crate::model::sensors::Cells;
use crate::signal::{Cell, Granularity, History};
use crate::stored::{Mirror, decode, encode};
use crate::time::{HOUR, Micros, end_of_step};

pub struct GivenMonitor {
    expected: Expected,
    conditions: Conditions,
    /// The hourly means that it learns from: the source's, and then each given one's.
    history: History,
    /// The end of the open hour, and its sums and counts in the same order.
    open: (Micros, Vec<(f64, f64)>),
    pub given: GivenConditions,
    /// The hours that are not learned yet, each with its end and its given means.
    waiting: VecDeque<(Micros, Vec<f32>)>,
    pub losses: LossDetector,
}
crate::mirror!(GivenMonitor {
    expected,
    conditions,
    history,
    open,
    given,
    waiting,
    losses
});

/// These are stored in their own codec. If that changes, the section `watch` needs a migration that fits them anew.
macro_rules! as_bytes {
    ($($type:ty),*) => {$(
        impl Mirror for $type {
            type Stored = Vec<u8>;

            fn store(&self) -> Vec<u8> {
                encode(self)
            }

            fn restore(stored: Vec<u8>) -> Option<Self> {
                decode(&stored).ok()
            }
        }
    )*};
}
as_bytes!(Expected, Conditions);

impl GivenMonitor {
    /// `model` has the given sources as its inputs, here and below.
    pub fn new(model: &Model) -> Self {
        Self {
            expected: Expected::new(model),
            conditions: Conditions::new(model),
            history: History::new(Granularity::Steps(HOUR)),
            open: Default::default(),
            given: GivenConditions::default(),
            waiting: VecDeque::new(),
            losses: LossDetector::default(),
        }
    }

    pub fn full_bytes(model: &Model) -> usize {
        let waiting = size_of::<(Micros, Vec<f32>, Hour)>() + model.inputs.len() * size_of::<f32>();
        Expected::full_bytes(model)
            + History::hourly_bytes(1 + model.inputs.len())
            + LATE_HOURS * waiting
    }

    /// Whether state that was read from disk is whole, and fits these settings.
    pub fn fits(&self, model: &Model) -> bool {
        self.expected.fits(model)
            && self.conditions.inputs.len() == model.inputs.len()
            && self.history.fits(Granularity::Steps(HOUR))
            && self.waiting.len() == self.losses.waiting()
    }

    /// Takes a reading with what is given at its time. Its `value` is NaN if it is not trusted.
    pub fn take(
        &mut self,
        model: &Model,
        (time, value): (Micros, f64),
        given: impl ExactSizeIterator<Item = GivenValue>,
        leniency: f64,
        learns: bool,
    ) {
        let end = end_of_step(time + 1, HOUR);
        let before = std::mem::replace(&mut self.open.0, end);
        if before != end && !self.open.1.is_empty() {
            self.end_hour(model, before, leniency, learns);
        }
        let mut row = self.given.take(time, value, given);
        row.insert(0, value);
        // The means must be over the same readings.
        if !row.iter().any(|value| value.is_nan()) {
            self.open.1.resize(row.len(), (0.0, 0.0));
            for ((sum, count), value) in self.open.1.iter_mut().zip(row) {
                (*sum, *count) = (*sum + value, *count + 1.0);
            }
        }
    }

    fn end_hour(&mut self, model: &Model, end: Micros, leniency: f64, learns: bool) {
        let means = Vec::from_iter(self.open.1.drain(..).map(|(sum, count)| sum / count));
        self.conditions
            .advance(model, Conditions::rates(model, HOUR), |input| {
                means[1 + input]
            });
        let features = self
            .expected
            .features(Day::at(model, end, HOUR, |_| 0.0), &self.conditions.inputs);
        let expected = self.expected.values(features.as_slice()).pop();
        let novelty = self.expected.novelty(&self.conditions) / NEW_CONDITION_SDS;
        let hour = self.losses.hour(
            means[0],
            expected.zip(self.expected.label()),
            novelty,
            learns,
        );
        self.losses.take(
            end,
            hour,
            leniency,
            self.expected.age() >= MIN_LEARNED_HOURS,
        );
        self.waiting
            .push_back((end, means[1..].iter().map(|mean| *mean as f32).collect()));
        let late = LATE_HOURS.min(self.history.rows().end as usize / 2);
        while self.waiting.len() > late {
            self.learn_oldest(model);
        }
    }

    fn learn_oldest(&mut self, model: &Model) {
        let Some((end, given)) = self.waiting.pop_front() else {
            return;
        };
        let label = self.losses.learn_oldest();
        let values = [label].into_iter().chain(given.into_iter().map(f64::from));
        self.history
            .record(end, &Cells::from_iter(values.map(Cell::number)));
        if !label.is_nan() && self.expected.is_due(HOUR, end, false) {
            self.expected
                .fit((model, HOUR), &self.history, [end, end + 1], |_, _| {});
        }
    }

    /// The hours that are not learned yet and had an expected value, each with its end.
    pub fn judged_hours(&self) -> impl Iterator<Item = (Micros, &Hour)> {
        let ends = self.waiting.iter().map(|(end, _)| *end);
        ends.zip(self.losses.hours())
            .filter(|(_, hour)| hour.error > 0.0)
    }

    /// Whether the source's levels are left to it: once it judges, or from the start if they depend on a mode.
    pub fn explains_levels(&self) -> bool {
        self.expected.age() >= MIN_LEARNED_HOURS || self.given.has_words()
    }
}
