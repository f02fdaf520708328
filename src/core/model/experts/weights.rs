//! The one rule for which predictor to trust.
//!
//! Each has a share, and the shares are those whose mix would have had the least recent loss:
//!
//! ```text
//! minimise  wᵀ C w + doubt · |w − w₀|²     with  w ≥ −0.1  and  Σ w = 1
//! ```
//!
//! C is a fading sum of the products of their errors, and w₀ their standing before any error was
//! seen. Unlike weights by each one's own loss, these reward a predictor that errs differently.

use bincode::de::{BorrowDecoder, Decoder};
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{BorrowDecode, Decode, Encode};

use super::drift::dot;

/// How far a share may fall below zero. The mix can then go a little beyond all of them, which
/// undoes the shrinking of a young one.
const SHORT: f64 = 0.1;

/// How readily the shares move. All three are counted in samples.
#[derive(Clone, Copy)]
pub struct Adaptation {
    /// How many errors are remembered.
    pub memory: f64,
    /// The weight of the prior shares w₀.
    pub doubt: f64,
    /// The most that one sample counts for, however small the errors have been.
    pub leverage: f64,
}

#[derive(Clone, Debug)]
pub struct Weights<const N: usize> {
    shares: [f64; N],
    products: [[f64; N]; N],
    /// The variance of the mix's recent errors. Products are in this unit, so a noisy spell does not drown a
    /// quiet one.
    variance: f64,
    count: u64,
}

fn normalised<const N: usize>(standing: [f64; N]) -> [f64; N] {
    let total: f64 = standing.iter().sum();
    standing.map(|share| share / total)
}

impl<const N: usize> Weights<N> {
    pub fn new(standing: [f64; N]) -> Self {
        Self {
            shares: normalised(standing),
            products: [[0.0; N]; N],
            variance: 0.0,
            count: 0,
        }
    }

    pub fn shares(&self) -> &[f64; N] {
        &self.shares
    }

    pub fn mix(&self, values: &[f64; N]) -> f64 {
        // Measured from the first, so that values which agree give exactly that.
        values[0] + dot(&self.shares, &values.map(|value| value - values[0]))
    }

    pub fn learn(&mut self, errors: [f64; N], standing: [f64; N], patience: Adaptation) {
        self.count += 1;
        let rate = 1.0 / (self.count as f64).min(patience.memory);
        let before = self.variance;
        self.variance += rate * (self.mix(&errors).powi(2) - self.variance);
        let unit = self.variance.max(dot(&errors, &errors) / patience.leverage);
        if !unit.is_normal() {
            return;
        }
        // What was learned in a quiet spell must not outweigh the larger errors that follow it.
        let keep = (1.0 - 1.0 / patience.memory) * (before / self.variance).min(1.0);
        for (row, error) in self.products.iter_mut().zip(errors) {
            for (product, other) in row.iter_mut().zip(errors) {
                *product = keep * *product + error * other / unit;
            }
        }
        self.descend(normalised(standing), patience.doubt);
    }

    /// Moves the best amount between each pair in turn. The optimum moves slowly, so one sweep for
    /// each sample keeps up with it.
    fn descend(&mut self, standing: [f64; N], doubt: f64) {
        for i in 0..N {
            for j in 0..i {
                let (c, w) = (&self.products, &mut self.shares);
                let slope = |k: usize| dot(&c[k], w) + doubt * (w[k] - standing[k]);
                let curvature = c[i][i] + c[j][j] - 2.0 * c[i][j] + 2.0 * doubt;
                let moved = ((slope(j) - slope(i)) / curvature)
                    .max(-w[i] - SHORT)
                    .min(w[j] + SHORT);
                (w[i], w[j]) = (w[i] + moved, w[j] - moved);
            }
        }
    }
}

/// The arrays are encoded with their lengths.
impl<const N: usize> Encode for Weights<N> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        let (shares, products) = (self.shares.as_slice(), self.products.as_flattened());
        (shares, products, self.variance, self.count).encode(encoder)
    }
}

impl<C, const N: usize> Decode<C> for Weights<N> {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let (shares, products, variance, count): (Vec<f64>, Vec<f64>, _, _) =
            Decode::decode(decoder)?;
        let unfit = |_| DecodeError::Other("weights for another number of experts");
        Ok(Self {
            shares: shares.as_slice().try_into().map_err(unfit)?,
            products: products.as_chunks().0.try_into().map_err(unfit)?,
            variance,
            count,
        })
    }
}

impl<'de, C, const N: usize> BorrowDecode<'de, C> for Weights<N> {
    fn borrow_decode<D: BorrowDecoder<'de, Context = C>>(
        decoder: &mut D,
    ) -> Result<Self, DecodeError> {
        Self::decode(decoder)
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
    };

    fn shares(errors: impl Fn([f64; 3]) -> [f64; 3]) -> [f64; 3] {
        let (mut weights, mut random) = (Weights::new([1.0; 3]), Random::new(1));
        for _ in 0..20_000 {
            weights.learn(
                errors([(); 3].map(|()| random.normal())),
                [1.0; 3],
                PATIENCE,
            );
        }
        weights.shares
    }

    #[test]
    fn independent_errors_are_weighed_by_the_inverse_of_their_variance() {
        let found = shares(|[a, b, c]| [a, 2.0 * b, 2.0 * c]);
        for (share, right) in found.into_iter().zip([4.0 / 6.0, 1.0 / 6.0, 1.0 / 6.0]) {
            assert!((share - right).abs() < 0.02, "{found:?}");
        }
    }

    #[test]
    fn one_that_only_repeats_anothers_errors_larger_gets_the_least_share() {
        let found = shares(|[a, b, _]| [a, 2.0 * a, b]);
        assert!(found[1] == -SHORT && found[0] > 0.5, "{found:?}");
    }
}
