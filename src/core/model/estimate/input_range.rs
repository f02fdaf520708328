//! How far a sample's inputs lie from all that a learner has learned: each alone, and all together.

use bincode::{Decode, Encode};
use nalgebra::DMatrix;

use crate::model::experts::dot;
use crate::model::train::Learner;

/// About the most rows of the window from which the covariance is estimated.
const COVARIANCE_ROWS: usize = 256;
/// Each variance is raised by this share, so that no slight departure from a close relation counts as far.
const VARIANCE_SLACK: f64 = 0.01;
/// It is also raised by this many times the features per row, as few rows overstate the relations.
const SHRINKAGE: f64 = 0.25;
/// Inputs count as far beyond `FAR_TIMES + EARLY_TIMES / sqrt(samples)` times the distance of the farthest
/// that were learned. The second term allows for how little a few samples say of the usual range.
const FAR_TIMES: f64 = 1.5;
const EARLY_TIMES: f64 = 4.0;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct InputRange {
    /// Tells which of the learner's scales it was built on.
    rescalings: u64,
    /// The lower triangle, row by row, that turns the scaled features into independent ones.
    whitener: Vec<f64>,
    /// The largest squared length of a whitened sample.
    farthest: f64,
}

impl InputRange {
    pub fn full_bytes(features: usize) -> usize {
        features * (features + 1) / 2 * size_of::<f64>()
    }

    fn square(&self, scaled: &[f64]) -> f64 {
        let mut rest = &self.whitener[..];
        let rows = (0..scaled.len()).map_while(|row| rest.split_off(..=row));
        rows.map(|row| dot(row, scaled).powi(2)).sum()
    }

    /// To be called when the learner has taken a sample.
    pub fn learn(&mut self, learner: &Learner, x: &[f64]) {
        if std::mem::replace(&mut self.rescalings, learner.rescalings()) != self.rescalings {
            self.rebuild(learner);
        } else {
            self.farthest = self.farthest.max(self.square(&learner.scaled(x)));
        }
    }

    fn rebuild(&mut self, learner: &Learner) {
        let (window, size) = (learner.window(), learner.features());
        let rows = window.spaced(COVARIANCE_ROWS);
        let count = rows.len().max(1) as f64;
        let sample = DMatrix::from_iterator(
            size,
            rows.len(),
            rows.flat_map(|row| learner.scaled_row(row)),
        );
        let identity = DMatrix::identity(size, size);
        let slack = VARIANCE_SLACK + size as f64 / count * SHRINKAGE;
        let covariance = &sample * sample.transpose() / count + &identity * slack;
        let root = covariance.cholesky();
        let inverse = root.and_then(|root| root.l().solve_lower_triangular(&identity));
        let lower = (0..size).flat_map(|row| (0..=row).map(move |column| (row, column)));
        self.whitener = inverse.map_or(Vec::new(), |inverse| lower.map(|at| inverse[at]).collect());
        self.farthest = (0..window.len())
            .map(|row| self.square(&learner.scaled_row(row)))
            .fold(0.0, f64::max);
    }

    /// If the inputs are far: by how many times the distance of the farthest that were learned.
    pub fn excess(&self, learner: &Learner, x: &[f64]) -> Option<f64> {
        let alone = learner.scales()[1..]
            .iter()
            .zip(x)
            .map(|(scale, value)| 1.0 + 2.0 * scale.beyond(*value));
        let is_whole = self.farthest > 0.0 && x.iter().all(|value| !value.is_nan());
        let together = is_whole.then(|| (self.square(&learner.scaled(x)) / self.farthest).sqrt());
        let has_new_word = x.iter().skip(learner.features()).any(|set| *set > 0.0);
        let new_word = has_new_word.then_some(f64::INFINITY);
        let ratio = alone.chain(together).chain(new_word).fold(0.0, f64::max);
        (ratio > FAR_TIMES + EARLY_TIMES / (learner.window().len() as f64).sqrt())
            .then_some(ratio - 1.0)
    }
}
