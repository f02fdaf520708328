//! What each source should be, given all the others: a row of the inverse of their covariance.

use nalgebra::DMatrix;

/// It goes by at most this many rows.
const MEMORY: f64 = 20_000.0;
/// The relation is first solved after 48 rows, plus two for each source.
const FIRST: usize = 48;
/// The rows between two solutions, or the number of sources if that is more.
const EVERY: usize = 32;
/// A source has a relation to break if the others explain all but this share of its variance.
const UNEXPLAINED: f64 = 0.05;
/// A distance below this share of the source's standard deviation is too small to matter, however steady it was.
const MIN_SPREAD_SDS: f64 = 0.05;
/// Each variance is raised by this share, so that twins do not make it singular.
const RIDGE: f64 = 1e-5;

#[derive(Clone, Debug, Default)]
pub struct Relation {
    rows: u64,
    means: Vec<f64>,
    /// The lower triangle of the covariance, row by row.
    covariance: Vec<f64>,
    /// As they were when it was last solved, which leaves out the beginning of a fault: the means, and
    /// the square matrix that turns distances from them into each source's own.
    centre: Vec<f64>,
    weights: Vec<f64>,
    /// Each one's usual distance from what the others say; zero for one that was left out.
    spreads: Vec<f64>,
}
crate::mirror!(Relation {
    rows,
    means,
    covariance,
    centre,
    weights,
    spreads
});

impl Relation {
    pub fn full_bytes(sources: usize) -> usize {
        (3 * sources * sources / 2 + 4 * sources) * size_of::<f64>()
    }

    pub fn is_whole(&self) -> bool {
        let (size, solved) = (self.means.len(), self.centre.len());
        self.covariance.len() == size * (size + 1) / 2
            && self.weights.len() == solved * solved
            && self.spreads.len() == solved
    }

    /// Whether it can take rows with `sources` values.
    pub fn is_of(&self, sources: usize) -> bool {
        self.means.is_empty() || self.means.len() == sources
    }

    pub fn learn(&mut self, row: &[f64]) {
        let size = row.len();
        if self.means.is_empty() {
            *self = Self {
                means: row.to_vec(),
                covariance: vec![0.0; size * (size + 1) / 2],
                ..Self::default()
            };
        }
        self.rows += 1;
        let rate = 1.0 / (self.rows as f64).min(MEMORY);
        let distances: Vec<f64> = row
            .iter()
            .zip(&self.means)
            .map(|(value, mean)| value - mean)
            .collect();
        let mut rest = &mut self.covariance[..];
        for (index, (mean, own)) in self.means.iter_mut().zip(&distances).enumerate() {
            *mean += rate * own;
            let cells = rest.split_off_mut(..=index).unwrap_or_default();
            cells
                .iter_mut()
                .zip(&distances)
                .for_each(|(cell, other)| *cell = (1.0 - rate) * (*cell + rate * own * other));
        }
        let rows = self.rows as usize;
        if rows >= FIRST + 2 * size && rows.is_multiple_of(EVERY.max(size)) {
            self.solve();
        }
    }

    fn solve(&mut self) {
        let size = self.means.len();
        let cell = |a: usize, b: usize| self.covariance[a.max(b) * (a.max(b) + 1) / 2 + a.min(b)];
        let scales: Vec<f64> = (0..size)
            .map(|k| {
                if cell(k, k) > 0.0 {
                    cell(k, k).sqrt().recip()
                } else {
                    0.0
                }
            })
            .collect();
        let correlation = DMatrix::from_fn(size, size, |a, b| {
            if a == b {
                1.0 + RIDGE
            } else {
                cell(a, b) * scales[a] * scales[b]
            }
        });
        let Some(inverse) = correlation.cholesky().map(|root| root.inverse()) else {
            return;
        };
        let weight = |at: usize| {
            let (own, other) = (at / size, at % size);
            inverse[(own, other)] * scales[other] / inverse[(own, own)].sqrt()
        };
        self.weights = (0..size * size).map(weight).collect();

        let related = |k: usize| inverse[(k, k)] > 1.0 / UNEXPLAINED;
        self.spreads = (0..size)
            .map(|k| {
                if related(k) {
                    1.0 / (scales[k] * inverse[(k, k)].sqrt())
                } else {
                    0.0
                }
            })
            .collect();
        self.centre.clone_from(&self.means);
    }

    /// For each source, how far it is from what the others say, in its spread; that spread; and from 0 to 1, how
    /// much a distance of that size matters.
    pub fn distances<'a>(&'a self, row: &'a [f64]) -> impl Iterator<Item = (f64, f64, f64)> + 'a {
        let off: Vec<f64> = row
            .iter()
            .zip(&self.centre)
            .map(|(value, centre)| value - centre)
            .collect();
        let rows = self.weights.chunks_exact(self.centre.len().max(1));
        rows.zip(&self.spreads)
            .enumerate()
            .map(move |(source, (weights, spread))| {
                let variance = self
                    .covariance
                    .get(source * (source + 3) / 2)
                    .unwrap_or(&0.0);
                let importance = (spread / (MIN_SPREAD_SDS * variance.sqrt())).min(1.0);
                let distance: f64 = weights
                    .iter()
                    .zip(&off)
                    .map(|(weight, off)| weight * off)
                    .sum();
                (
                    if *spread > 0.0 { distance } else { 0.0 },
                    *spread,
                    importance,
                )
            })
    }
}
