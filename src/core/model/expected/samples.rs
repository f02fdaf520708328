//! The history as the expected value learns from it. It is read anew for each fit, and not kept.

use super::conditions::{Conditions, Day, Lagged, is_away};
use super::features::Features;
use super::scales::Scales;
use super::tuning::{FAULT_RANGES, MAX_FAULT_SHARE, half_life, unit};
use crate::config::Model;
use crate::signal::History;
use crate::time::Micros;

/// A step that has a label, or an hour from before the history's steps.
pub struct Sample {
    pub end: Micros,
    pub label: f64,
    width: Micros,
    pub is_away: bool,
    /// The units of time that it stands for, up to one.
    pub units: f64,
    /// That, faded by its age.
    pub weight: f64,
}

/// Oldest first.
pub struct Samples<'m> {
    model: &'m Model,
    pub all: Vec<Sample>,
    /// Those of each sample in turn.
    inputs: Vec<Lagged>,
}

impl<'m> Samples<'m> {
    /// Those from before `now`.
    pub fn read(model: &'m Model, step: Micros, history: &History, now: Micros) -> Self {
        let (mut all, mut inputs) = (Vec::new(), Vec::new());
        let mut conditions = Conditions::new(model);
        for (table, rows) in history.by_time(now - 1) {
            let rates = Conditions::rates(model, table.width);
            let units = (table.width as f64 / unit(step) as f64).min(1.0);
            all.reserve_exact(rows.len());
            inputs.reserve_exact(rows.len() * conditions.inputs.len());
            for row in rows {
                let (end, input) = (table.time(row), |place| table.cell(row, 1 + place).value);
                conditions.advance(model, rates, input);
                if let Some(label) = table.cell(row, 0).known() {
                    all.push(Sample {
                        end,
                        label,
                        width: table.width,
                        is_away: is_away(model, input),
                        units,
                        weight: units * fading(step, now - end),
                    });
                    inputs.extend_from_slice(&conditions.inputs);
                }
            }
        }
        let mut samples = Self { model, all, inputs };
        samples.drop_faults();
        samples
    }

    /// A passing fault may be a thousand times the signal's size, and would be all that is learned for a year.
    fn drop_faults(&mut self) {
        let mut labels = Vec::from_iter(self.all.iter().map(|sample| sample.label));
        let (tail, Some(last)) = (
            (MAX_FAULT_SHARE * labels.len() as f64) as usize,
            labels.len().checked_sub(1),
        ) else {
            return;
        };
        let [low, high] =
            [tail, last - tail].map(|rank| *labels.select_nth_unstable_by(rank, f64::total_cmp).1);
        let margin = FAULT_RANGES * (high - low);
        let is_sound = |sample: &Sample| {
            margin == 0.0 || (low - margin..=high + margin).contains(&sample.label)
        };
        let (count, mut index) = (self.inputs.len() / self.all.len(), 0);
        if !self.all.iter().all(is_sound) {
            self.inputs.retain(|_| {
                index += 1;
                is_sound(&self.all[(index - 1) / count])
            });
            self.all.retain(is_sound);
        }
    }

    pub fn inputs(&self, sample: usize) -> &[Lagged] {
        let count = self.inputs.len() / self.all.len();
        &self.inputs[sample * count..][..count]
    }

    pub fn day(&self, index: usize) -> Day {
        let sample = &self.all[index];
        Day::at(self.model, sample.end, sample.width, |_| {
            f64::from(sample.is_away)
        })
    }

    pub fn features(&self, scales: &Scales, index: usize) -> Features {
        Features::new(scales, self.day(index), self.inputs(index))
    }

    /// The indices of those that are later than `time`.
    pub fn after(&self, time: Micros) -> std::ops::Range<usize> {
        self.all.partition_point(|sample| sample.end <= time)..self.all.len()
    }
}

/// What a sample of this age counts for.
pub fn fading(step: Micros, age: Micros) -> f64 {
    (-age as f64 / half_life(unit(step)) as f64).exp2()
}
