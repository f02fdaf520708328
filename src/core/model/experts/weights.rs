//! The one rule for which predictor to trust.
//!
//! Each has a share, and the shares are those whose mix would have had the least recent loss:
//!
//! ```text
//! minimise  wᵀ C w + doubt · |w − w₀|²     with  w ≥ min_share  and  Σ w = 1
//! ```
//!
//! C is a fading sum of the products of their errors, and w₀ their standing before any error was
//! seen. Unlike weights by each one's own loss, these reward a predictor that errs differently.

use bincode::{Decode, Encode};

use super::drift::dot;

/// How far a share may usually fall below zero. The mix can then go a little beyond all of them, which
/// undoes the shrinking of a young one.
pub const MIN_SHARE: f64 = -0.1;
/// Shares move between each predictor and the first few, which bounds the work for many.
const PARTNERS: usize = 3;

/// How readily the shares move. The first three are counted in samples.
#[derive(Clone, Copy)]
pub struct Adaptation {
    /// How many errors are remembered.
    pub memory: f64,
    /// The weight of the prior shares w₀.
    pub doubt: f64,
    /// The most that one sample counts for, however small the errors have been.
    pub leverage: f64,
    pub min_share: f64,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Weights {
    shares: Vec<f64>,
    /// Row by row.
    products: Vec<f64>,
    /// The variance of the mix's recent errors. Products are in this unit, so a noisy spell does not drown a
    /// quiet one.
    variance: f64,
    count: u64,
}

impl Weights {
    pub fn new(standing: &[f64]) -> Self {
        let total: f64 = standing.iter().sum();
        Self {
            shares: standing.iter().map(|share| share / total).collect(),
            products: vec![0.0; standing.len().pow(2)],
            variance: 0.0,
            count: 0,
        }
    }

    pub fn bytes(predictors: usize) -> usize {
        size_of::<f64>() * predictors * (predictors + 1)
    }

    pub fn shares(&self) -> &[f64] {
        &self.shares
    }

    /// A predictor that has not been learned of yet has no share.
    pub fn mix(&self, values: &[f64]) -> f64 {
        // Measured from the first, so that values which agree give exactly that.
        let distances = self
            .shares
            .iter()
            .zip(values)
            .map(|(share, value)| share * (value - values[0]));
        values[0] + distances.sum::<f64>()
    }

    /// Makes room for `size` predictors. One that joins is taken to have said what the first did.
    fn resize(&mut self, size: usize) {
        let known = |index: usize| if index < self.shares.len() { index } else { 0 };
        let product = |at: usize| {
            self.products
                .get(known(at / size) * self.shares.len() + known(at % size))
        };
        self.products = (0..size * size)
            .map(|at| product(at).copied().unwrap_or(0.0))
            .collect();
        self.shares.resize(size, 0.0);
    }

    /// Takes each predictor's error. Those past the end of `standing` have none.
    pub fn learn(&mut self, errors: &[f64], standing: &[f64], adaptation: Adaptation) {
        if [self.shares.len(), self.products.len()] != [errors.len(), errors.len().pow(2)] {
            self.resize(errors.len());
        }
        self.count += 1;
        let rate = 1.0 / (self.count as f64).min(adaptation.memory);
        let before = self.variance;
        self.variance += rate * (self.mix(errors).powi(2) - self.variance);
        let unit = self.variance.max(dot(errors, errors) / adaptation.leverage);
        if !unit.is_normal() {
            return;
        }
        // What was learned in a quiet spell must not outweigh the larger errors that follow it.
        let keep = (1.0 - 1.0 / adaptation.memory) * (before / self.variance).min(1.0);
        for (row, error) in self.products.chunks_exact_mut(errors.len()).zip(errors) {
            let error = error / unit;
            for (product, other) in row.iter_mut().zip(errors) {
                *product = keep * *product + error * other;
            }
        }
        self.descend(standing, adaptation);
    }

    /// Moves the best amount between pairs in turn. The optimum moves slowly, so one sweep for
    /// each sample keeps up with it.
    fn descend(
        &mut self,
        standing: &[f64],
        Adaptation {
            doubt, min_share, ..
        }: Adaptation,
    ) {
        let (w, total) = (&mut self.shares, standing.iter().sum::<f64>());
        let size = w.len();
        let c = |k: usize| &self.products[k * size..][..size];
        let prior = |k: usize| standing.get(k).map_or(0.0, |share| share / total);
        for i in 0..size {
            for j in 0..i.min(PARTNERS) {
                let slope = |k: usize| dot(c(k), w) + doubt * (w[k] - prior(k));
                let curvature = c(i)[i] + c(j)[j] - 2.0 * c(i)[j] + 2.0 * doubt;
                let moved = ((slope(j) - slope(i)) / curvature)
                    .max(min_share - w[i])
                    .min(w[j] - min_share);
                (w[i], w[j]) = (w[i] + moved, w[j] - moved);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use angd_math::random::Random;

    const PATIENCE: Adaptation = Adaptation {
        memory: 4000.0,
        doubt: 1.0,
        leverage: 1000.0,
        min_share: MIN_SHARE,
    };

    fn shares(errors: impl Fn([f64; 3]) -> [f64; 3]) -> Vec<f64> {
        let (mut weights, mut random) = (Weights::new(&[1.0; 3]), Random::new(1));
        for _ in 0..20_000 {
            weights.learn(
                &errors([(); 3].map(|()| random.normal())),
                &[1.0; 3],
                PATIENCE,
            );
        }
        weights.shares
    }

    #[test]
    fn independent_errors_are_weighed_by_the_inverse_of_their_variance() {
        let found = shares(|[a, b, c]| [a, 2.0 * b, 2.0 * c]);
        for (share, right) in found.iter().zip([4.0 / 6.0, 1.0 / 6.0, 1.0 / 6.0]) {
            assert!((share - right).abs() < 0.02, "{found:?}");
        }
    }

    #[test]
    fn one_that_only_repeats_anothers_errors_larger_gets_the_least_share() {
        let found = shares(|[a, b, _]| [a, 2.0 * a, b]);
        assert!(found[1] == MIN_SHARE && found[0] > 0.5, "{found:?}");
    }
}
