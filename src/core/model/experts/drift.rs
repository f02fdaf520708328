//! A Kalman filter that follows what drifts faster than a pass.

use bincode::{Decode, Encode};
use nalgebra::DMatrix;

use crate::model::train::FeatureRow;

/// A linear model of the network's residual whose weights wander, and return to zero as the
/// network catches up. Its covariance is in units of the residual's noise.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Drift {
    /// The intercept comes first.
    weights: Vec<f64>,
    covariance: Vec<f64>,
}

impl Drift {
    /// A weight returns to zero over about 600 samples.
    const MEMORY: f64 = 600.0;
    /// How far the weights wander, all together.
    const VARIANCE: f64 = 6.0;

    pub fn is_whole(&self) -> bool {
        self.covariance.len() == self.weights.len().pow(2)
    }

    pub fn predict(&self, scaled: &[f64]) -> f64 {
        std::iter::once(&1.0)
            .chain(scaled)
            .zip(&self.weights)
            .map(|(x, weight)| x * weight)
            .sum()
    }

    pub fn learn(&mut self, scaled: &[f64], residual: f64) {
        let size = 1 + scaled.len();
        let keep = 1.0 - 1.0 / Self::MEMORY;
        let spread = Self::VARIANCE / size as f64;
        if self.weights.len() != size {
            self.weights = vec![0.0; size];
            self.covariance = DMatrix::from_diagonal_element(size, size, spread)
                .data
                .into();
        }
        let rows = self.covariance.chunks_exact(size);
        let gain: FeatureRow = rows.map(|row| row[0] + dot(&row[1..], scaled)).collect();
        let shrink = 1.0 / (1.0 + gain[0] + dot(&gain[1..], scaled));
        let step = shrink * (residual - self.predict(scaled));
        for (i, row) in self.covariance.chunks_exact_mut(size).enumerate() {
            self.weights[i] = keep * (self.weights[i] + step * gain[i]);
            let own = gain[i];
            for (cell, other) in row.iter_mut().zip(&gain) {
                *cell = keep * keep * (*cell - shrink * (own * other));
            }
            row[i] += (1.0 - keep * keep) * spread;
        }
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
