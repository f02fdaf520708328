//! A small regression on what the inputs say, and on nothing else. It is of use within days, long before
//! a model of all the features is, and it follows the seasons.

use nalgebra::{DMatrix, DVector};

use super::drift::dot;
use super::expert::{Expert, ExpertInput};
use crate::config::Learning;
use crate::model::train::{FeatureRow, Learner};
use crate::stored;

/// The memory in samples, multiplied by the square root of the horizon in steps.
const MEMORY: f64 = 200.0;
/// The penalty, in samples for each step of the horizon.
const PENALTY: f64 = 0.5;
/// Samples share their errors for about this share of the horizon.
const OVERLAP: f64 = 0.2;

#[derive(Clone, Debug, Default)]
pub struct InputEffects {
    name: &'static str,
    standing: f64,
    /// The features that it takes.
    features: Vec<usize>,
    /// Fading sums of the products of those and the label, row by row, and of the samples.
    products: Vec<f64>,
    samples: f64,
    weights: Vec<f64>,
}
crate::codec!(InputEffects { standing, features, products, samples, weights } skip { name });

impl InputEffects {
    /// A regression on how far each input is from what its own past predicts. It stays at zero without
    /// evidence, so it may start with more weight than the prior.
    pub fn of_surprises(features: Vec<usize>) -> Self {
        Self::new("effects", 40.0, features)
    }

    /// A regression on the inputs' levels, with a feature that cancels the prior: for a target that the
    /// inputs determine.
    pub fn of_heights(features: Vec<usize>) -> Self {
        Self::new("direct effects", 1.0, features)
    }

    fn new(name: &'static str, standing: f64, features: Vec<usize>) -> Self {
        Self {
            name,
            standing: if features.is_empty() { 0.0 } else { standing },
            products: vec![0.0; (features.len() + 1).pow(2)],
            features,
            ..Self::default()
        }
    }

    /// An input that is missing has no effect.
    fn own(&self, x: &[f64]) -> FeatureRow {
        let own = self
            .features
            .iter()
            .map(|feature| x.get(*feature).unwrap_or(&0.0));
        own.map(|value| if value.is_nan() { 0.0 } else { *value })
            .collect()
    }

    fn solve(&mut self, horizon: f64) {
        let (count, size) = (self.features.len(), self.features.len() + 1);
        let product = |row: usize, column: usize| self.products[row * size + column];
        let penalty = 1.0 + (1.0 + PENALTY * horizon) / self.samples;
        let gram = DMatrix::from_fn(count, count, |row, column| match product(row, column) {
            0.0 if row == column => 1.0,
            square if row == column => square * penalty,
            other => other,
        });
        let moments = DVector::from_fn(count, |row, _| product(row, count));
        let Some(slopes) = gram.cholesky().map(|root| root.solve(&moments)) else {
            return;
        };
        // James and Stein's rule: only what it explains beyond chance counts.
        let explained = slopes.dot(&moments);
        let independent = self.samples / (1.0 + OVERLAP * horizon);
        let chance = count as f64 / independent * (product(count, count) - explained);
        let trust = if explained > chance {
            1.0 - chance / explained
        } else {
            0.0
        };
        self.weights = slopes.iter().map(|slope| trust * slope).collect();
    }
}

impl Expert for InputEffects {
    fn name(&self) -> &'static str {
        self.name
    }

    fn standing(&self, _: f64) -> f64 {
        self.standing
    }

    fn predict(&self, question: &ExpertInput) -> f64 {
        dot(&self.own(question.x), &self.weights)
    }

    fn learn(&mut self, learner: &Learner, sample: Option<(&[f64], f64)>, settings: &Learning) {
        let Some((x, y)) = sample.filter(|_| !self.features.is_empty()) else {
            return;
        };
        let horizon = learner.horizon().unwrap_or(1.0);
        let keep = 1.0 - 1.0 / (MEMORY * horizon.sqrt());
        let mut values = self.own(x);
        values.push(y);
        for (row, value) in self.products.chunks_exact_mut(values.len()).zip(&values) {
            row.iter_mut()
                .zip(&values)
                .for_each(|(sum, other)| *sum = keep * *sum + value * other);
        }
        self.samples = keep * self.samples + 1.0;
        if learner.samples().is_multiple_of(settings.batch as u64) {
            self.solve(horizon);
        }
    }

    fn store(&self) -> Vec<u8> {
        stored::encode(self)
    }

    fn restore(&mut self, bytes: &[u8]) -> Option<()> {
        let stored: Self = stored::decode(bytes).ok()?;
        *self = Self {
            name: self.name,
            ..stored
        };
        let size = (self.features.len() + 1).checked_pow(2)?;
        (self.products.len() == size).then_some(())
    }
}
