//! Sensor errors come in runs. The tracker corrects each prediction from the latest ones, by a
//! small forgetting regression.

use bincode::{Decode, Encode};
use nalgebra::{SMatrix, SVector};

use super::drift::dot;

/// The latest errors are averaged at these rates.
pub const RATES: [f64; 3] = [1.0, 0.25, 0.03];

/// The regression's memory, in errors.
const MEMORY: f64 = 8000.0;
/// The weight of its prior, in errors.
const PRIOR: f64 = 30.0;
/// The most weight that one sample can have, in samples, however small the errors have been.
const MAX_LEVERAGE: f64 = 1000.0;

/// What a correction is made from: the three averages, then the drift.
pub const TERMS: usize = 4;
pub type TrackerTerms = [f64; TERMS];

/// Recursive least squares with forgetting, whose prior never wears off.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Tracker {
    recent: [f64; 3],
    gram: [[f64; TERMS]; TERMS],
    moment: TrackerTerms,
    weights: TrackerTerms,
    variance: f64,
    count: u64,
}

/// How much of an average at `rate` still holds when `missed` labels have failed to come.
pub fn fade(rate: f64, missed: f64) -> f64 {
    if missed > 0.0 {
        (1.0 - rate / 2.0).powf(missed)
    } else {
        1.0
    }
}

impl Tracker {
    pub fn recent(&self, missed: f64) -> [f64; 3] {
        std::array::from_fn(|k| self.recent[k] * fade(RATES[k], missed))
    }

    pub fn correction(&self, terms: &TrackerTerms) -> f64 {
        dot(terms, &self.weights)
    }

    /// `error` is that of the uncorrected prediction, which was made with these terms. `overlap`
    /// errors in a row share their cause.
    pub fn learn(&mut self, terms: &TrackerTerms, error: f64, overlap: f64) {
        self.count += 1;
        self.variance += (1.0 / self.count as f64).max(0.01) * (error * error - self.variance);
        for (recent, rate) in self.recent.iter_mut().zip(RATES) {
            *recent += rate * (error - *recent);
        }
        let size = self.variance.max(dot(terms, terms) / MAX_LEVERAGE);
        if !size.is_normal() {
            return;
        }
        let keep = 1.0 - 1.0 / MEMORY;
        for ((row, moment), term) in self.gram.iter_mut().zip(&mut self.moment).zip(terms) {
            let term = term / size;
            row.iter_mut()
                .zip(terms)
                .for_each(|(cell, other)| *cell = keep * *cell + term * other);
            *moment = keep * *moment + term * error;
        }
        let prior = PRIOR * overlap.sqrt();
        let gram = SMatrix::from(self.gram) + SMatrix::<f64, TERMS, TERMS>::identity() * prior;
        if let Some(root) = gram.cholesky() {
            self.weights = root.solve(&SVector::from(self.moment)).into();
        }
    }
}
