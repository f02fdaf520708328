//! The one rule for the size of an interval. It is adaptive conformal.
//!
//! Each side of the interval is a weighted sum of some candidate widths. The weights grow after a miss on their
//! side and shrink a little after a hit, each as far as its candidate made up that side. So in the long run each
//! side misses one label in twenty, and the candidates that tell large errors from small ones gain weight.

use bincode::{Decode, Encode};

use super::drift::dot;

/// The share of labels that each side of the interval lets through.
const MISS: f64 = 0.05;
/// The limits of a weight.
const WEIGHTS: [f64; 2] = [0.01, 100.0];

/// The candidates for the side below, and for the side above.
pub type Candidates<const N: usize> = [[f64; N]; 2];

#[derive(Clone, Debug, Encode, Decode)]
pub struct Calibrator<const N: usize> {
    weights: Candidates<N>,
}

impl<const N: usize> Calibrator<N> {
    pub fn new(weights: [f64; N]) -> Self {
        Self {
            weights: [weights; 2],
        }
    }

    pub fn widths(&self, candidates: &Candidates<N>) -> [f64; 2] {
        [0, 1].map(|side| dot(&self.weights[side], &candidates[side]))
    }

    /// Takes the `error` of a prediction whose interval had these `widths`. A miss widens its side by about `rate`.
    pub fn learn(&mut self, candidates: &Candidates<N>, widths: [f64; 2], error: f64, rate: f64) {
        let misses = [error < -widths[0], error > widths[1]];
        for ((weights, candidates), missed) in self.weights.iter_mut().zip(candidates).zip(misses) {
            let step = rate * (f64::from(missed) - MISS) / dot(weights, candidates);
            if !step.is_finite() {
                continue;
            }
            for (weight, candidate) in weights.iter_mut().zip(candidates) {
                *weight =
                    (*weight * (step * *weight * candidate).exp()).clamp(WEIGHTS[0], WEIGHTS[1]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use angd_math::random::Random;

    #[test]
    fn the_candidate_that_knows_the_errors_size_gets_the_normal_quantile() {
        let (mut calibrator, mut random) = (Calibrator::new([1.0; 2]), Random::new(1));
        for _ in 0..1_000_000 {
            let [size, useless] = [(); 2].map(|()| random.normal().exp());
            let candidates = [[size, useless]; 2];
            let widths = calibrator.widths(&candidates);
            calibrator.learn(&candidates, widths, size * random.normal(), 0.003);
        }
        for [knowing, useless] in calibrator.weights {
            assert!(
                (knowing - 1.645).abs() < 0.15 && useless < 0.06,
                "{calibrator:?}"
            );
        }
    }
}
