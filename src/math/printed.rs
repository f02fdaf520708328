//! Adaptive natural gradient as the paper prints it, for mini-batches and online.
//!
//! Both follow the inverse of the *mean* Fisher matrix to first order, which can lose positive
//! definiteness, and both take the Gaussian model's noise to be 1.

use bincode::{Decode, Encode};
use pulp::Simd;

use super::inverse::Inverse;
use super::lanes::{Cpu, Tile, WIDTH, vectorized, zeroed};
use super::likelihood::Batch;
use super::network::Network;
use super::scratch::Scratch;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Printed {
    pub inverse: Inverse,
    /// Updates since the inverse was reset: k for mini-batches, t online.
    pub updates: u64,
    /// The online form's ε, if it is constant and not 1/t.
    pub epsilon: Option<f64>,
}

impl Printed {
    pub fn new(inverse: Inverse) -> Self {
        Self {
            inverse,
            updates: 0,
            epsilon: None,
        }
    }

    /// Line 3 of Algorithm 1. The text has G₀ = λI in place of G₀⁻¹ = λI, which diverges at once.
    pub fn begin_pass(&mut self, lambda: f64) {
        self.inverse.reset(lambda);
        self.updates = 0;
    }

    /// Lines 6 to 8 of Algorithm 1, for M samples with rows J. Returns the summed loss.
    ///
    /// ```text
    /// P ← (1 + 1/k) P − (1/k + 1/k²) P (JᵀJ / M) P     equation 23, with 18 or 19
    /// θ ← θ + η P Jᵀ r                                 equation 21
    /// ```
    pub fn update_batch<S: Simd>(
        &mut self,
        cpu: Cpu<S>,
        scratch: &mut Scratch,
        network: &mut Network,
        batch: Batch,
        rate: f64,
    ) -> f64 {
        self.updates += 1;
        let k = self.updates as f64;
        let (bands, inverse) = (self.inverse.bands(), &mut self.inverse);
        // The factor 1 + 1/k is common to both terms, and is applied last.
        let root = (k * batch.y.len() as f64).sqrt().recip();
        let (group, tiles) = (&mut scratch.group, &mut scratch.tiles);
        let (step, vector, sums) = (&mut scratch.step, &mut scratch.vector, &mut scratch.sums);
        vectorized!(cpu, {
            let gradients = zeroed(sums, bands);
            let mut loss = 0.0;
            tiles.clear();
            for samples in batch.parts(WIDTH) {
                loss += group.load(cpu, network, samples);
                for row in 0..group.rank() {
                    let (rows, residuals) = group.rows(cpu, network, row, 1.0);
                    for (sum, &row) in gradients.as_flattened_mut().iter_mut().zip(rows) {
                        *sum = cpu.mul_add(row, residuals, *sum);
                    }
                    let start = tiles.len();
                    tiles.resize(start + bands, Tile::default());
                    inverse.times_rows(cpu, rows, &mut tiles[start..]);
                }
            }
            for tile in tiles.iter_mut() {
                *tile = cpu.transpose(tile);
                for row in tile {
                    *row = cpu.mul(*row, cpu.splat(root));
                }
            }
            for (index, u) in tiles.chunks(bands).enumerate() {
                let left = batch.y.len() - index / group.rank() * WIDTH;
                inverse.subtract_squares(cpu, u, left.min(WIDTH));
            }
            inverse.scale(cpu, 1.0 + 1.0 / k);

            let (gradient, step) = (zeroed(vector, bands), zeroed(step, bands));
            for (gradient, sums) in gradient.iter_mut().zip(gradients) {
                *gradient = cpu.sums(sums);
            }
            inverse.times(cpu, gradient, step, tiles);
            inverse.add_step(cpu, network.weights_mut(), rate, step);
            loss
        })
    }

    /// One update for each sample in turn. Returns the summed loss.
    ///
    /// ```text
    /// P ← (1 + ε) P − ε (P Jᵀ)(P Jᵀ)ᵀ     equation 15
    /// θ ← θ + η P Jᵀ r                    equation 16
    /// ```
    pub fn update_online<S: Simd>(
        &mut self,
        cpu: Cpu<S>,
        scratch: &mut Scratch,
        network: &mut Network,
        batch: Batch,
        rate: f64,
    ) -> f64 {
        let (group, tiles) = (&mut scratch.group, &mut scratch.tiles);
        let (step, vector) = (&mut scratch.step, &mut scratch.vector);
        let (inverse, updates, epsilon) = (&mut self.inverse, &mut self.updates, self.epsilon);
        let bands = inverse.bands();
        vectorized!(cpu, {
            let mut loss = 0.0;
            for sample in batch.parts(1) {
                *updates += 1;
                let epsilon = epsilon.unwrap_or(1.0 / *updates as f64);
                loss += group.load(cpu, network, sample);
                let (gradient, rest) =
                    zeroed(vector, (2 + group.rank()) * bands).split_at_mut(bands);
                let (row, products) = rest.split_at_mut(bands);
                let step = zeroed(step, bands);
                for (index, product) in products.chunks_mut(bands).enumerate() {
                    let (rows, residuals) = group.rows(cpu, network, index, 1.0);
                    let residual = cpu.splat(residuals.at[0]);
                    inverse.pick_row(rows, 0, row);
                    inverse.times(cpu, row, product, tiles);
                    for band in 0..bands {
                        gradient[band] = cpu.mul_add(row[band], residual, gradient[band]);
                        step[band] = cpu.mul_add(product[band], residual, step[band]);
                        product[band] = cpu.mul(product[band], cpu.splat(epsilon.sqrt()));
                    }
                }
                // The step is P times the gradient, so it changes as P does, with no more sweeps.
                for (index, u) in products.chunks(bands).enumerate() {
                    let factor = if index == 0 { 1.0 + epsilon } else { 1.0 };
                    inverse.scale_and_subtract(cpu, factor, u);
                    let along = cpu.splat(cpu.dot(u, gradient));
                    for (step, &u) in step.iter_mut().zip(u) {
                        *step = cpu.mul_sub(u, along, cpu.mul(*step, cpu.splat(factor)));
                    }
                }
                inverse.add_step(cpu, network.weights_mut(), rate, step);
            }
            loss
        })
    }
}
