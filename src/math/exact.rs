//! The natural gradient with the exact inverse of the summed Fisher matrix.
//!
//! Equation 23 is a first-order approximation of that inverse. The Woodbury identity gives it
//! exactly, for the same work. With J a batch's rows and r their residuals:
//!
//! ```text
//! L Lᵀ = I + J P Jᵀ
//! U    = L⁻¹ J P
//! P   ← P − Uᵀ U
//! step = Uᵀ L⁻¹ r
//! ```
//!
//! A batch is taken eight rows at a time, all at the same weights, with each r less what the step
//! so far explains. That is block elimination: the result is the same as in one piece, but L is
//! always one tile, and the terms that grow with the square of the batch vanish.
//!
//! If P is block-diagonal, only those blocks of UᵀU are subtracted. L still sums over all blocks,
//! so they share out each residual and do not each correct all of it.

use bincode::{Decode, Encode};
use pulp::Simd;

use super::inverse::Inverse;
use super::lanes::{Cpu, Lanes, Tile, WIDTH, unrolled, vectorized, zeroed};
use super::likelihood::{Batch, Likelihood};
use super::network::{Diverged, Network};
use super::scratch::Scratch;
use super::tuning::{
    FEW_ROWS, MIN_NOISE, MIN_PRIOR, NOISE_KEPT, NOISE_KEPT_SAMPLES, PRIOR_PER_SAMPLE,
};

#[derive(Clone, Debug, Encode, Decode)]
pub struct Exact {
    pub inverse: Inverse,
    /// σ², a running variance of the Gaussian model's residuals.
    pub noise: f64,
    /// How many samples the Fisher matrix sums over.
    pub samples: u64,
}

impl Exact {
    pub fn new(inverse: Inverse) -> Self {
        Self {
            inverse,
            noise: 1.0,
            samples: 0,
        }
    }

    pub fn begin_pass(&mut self, prior: Option<f64>, samples: usize, breadth: f64) {
        let default = breadth * MIN_PRIOR.max(PRIOR_PER_SAMPLE * samples as f64);
        self.inverse.reset(prior.unwrap_or(default));
        self.samples = 0;
    }

    /// Takes `rate` times the step, and returns the summed loss.
    pub fn update<S: Simd>(
        &mut self,
        cpu: Cpu<S>,
        scratch: &mut Scratch,
        network: &mut Network,
        batch: Batch,
        rate: f64,
    ) -> Result<f64, Diverged> {
        let (inverse, group, tiles) = (&mut self.inverse, &mut scratch.group, &mut scratch.tiles);
        let step = zeroed(&mut scratch.step, inverse.bands());
        let mut loss = 0.0;
        for samples in batch.parts(WIDTH) {
            loss += group.load(cpu, network, samples);
            for row in 0..group.rank() {
                let (rows, residuals) = group.rows(cpu, network, row, self.noise);
                if samples.y.len() <= FEW_ROWS {
                    let residuals = &residuals.at[..samples.y.len()];
                    let buffers = (&mut scratch.vector, &mut *tiles);
                    one_by_one(cpu, inverse, rows, residuals, buffers, step)?;
                    continue;
                }
                tiles.resize(step.len(), Tile::default());
                inverse.times_rows(cpu, rows, tiles);
                solve(cpu, inverse, rows, residuals, tiles, step)?;
                inverse.subtract_squares(cpu, tiles, samples.y.len());
            }
        }
        inverse.add_step(cpu, network.weights_mut(), rate, step);
        let count = batch.y.len() as f64;
        if batch.likelihood == Likelihood::Gaussian {
            let kept = NOISE_KEPT.powf(count / NOISE_KEPT_SAMPLES);
            self.noise = (kept * self.noise + (1.0 - kept) * loss / count).max(MIN_NOISE);
        }
        self.samples += batch.y.len() as u64;
        Ok(loss)
    }
}

/// Turns `tiles` from P Jᵀ into U, and adds these rows' part to `step`.
fn solve<S: Simd>(
    cpu: Cpu<S>,
    inverse: &Inverse,
    rows: &[Lanes],
    residuals: Lanes,
    tiles: &mut [Tile],
    step: &mut [Lanes],
) -> Result<(), Diverged> {
    vectorized!(cpu, {
        let (mut gram, mut residuals) = ([Lanes::ZERO; WIDTH], residuals);
        for (weights, bands) in inverse.spans() {
            let rows: &[Tile] = rows[weights.start..].as_chunks().0;
            for ((rows, tile), step) in rows.iter().zip(&tiles[bands.clone()]).zip(&step[bands]) {
                let mut explained = Lanes::ZERO;
                for i in 0..WIDTH {
                    unrolled!(j < WIDTH, {
                        gram[j] = cpu.mul_add(cpu.splat(rows[i].at[j]), tile[i], gram[j]);
                    });
                    explained = cpu.mul_add(cpu.splat(step.at[i]), rows[i], explained);
                }
                residuals = cpu.sub(residuals, explained);
            }
        }

        // Elimination leaves L's columns in `gram`, each still to be multiplied by its scale.
        let (mut scales, mut solved) = (Lanes::ZERO, residuals);
        unrolled!(k < WIDTH, {
            let (column, pivot) = (gram[k], pivot(gram[k].at[k])?);
            scales.at[k] = pivot;
            gram[k] = cpu.mul(column, cpu.splat(pivot.recip()));
            unrolled!(j < WIDTH, {
                if j > k {
                    gram[j] = cpu.mul_sub(gram[k], cpu.splat(column.at[j]), gram[j]);
                    solved.at[j] -= gram[k].at[j] * solved.at[k];
                }
            });
        });
        let scales = cpu.div(cpu.splat(1.0), cpu.sqrt(scales));
        let solved = cpu.mul(solved, scales);

        for (tile, step) in tiles.iter_mut().zip(step) {
            let mut u = cpu.transpose(tile);
            unrolled!(k < WIDTH, {
                unrolled!(j < WIDTH, {
                    if j > k {
                        u[j] = cpu.mul_sub(cpu.splat(gram[k].at[j]), u[k], u[j]);
                    }
                });
                u[k] = cpu.mul(u[k], cpu.splat(scales.at[k]));
                *step = cpu.mul_add(cpu.splat(solved.at[k]), u[k], *step);
            });
            *tile = u;
        }
        Ok(())
    })
}

/// The whole update for a few rows, each with an L that is one number.
fn one_by_one<S: Simd>(
    cpu: Cpu<S>,
    inverse: &mut Inverse,
    rows: &[Lanes],
    residuals: &[f64],
    (vectors, tiles): (&mut Vec<Lanes>, &mut Vec<Tile>),
    step: &mut [Lanes],
) -> Result<(), Diverged> {
    vectorized!(cpu, {
        let (row, u) = zeroed(vectors, 2 * step.len()).split_at_mut(step.len());
        for (lane, residual) in residuals.iter().enumerate() {
            inverse.pick_row(rows, lane, row);
            inverse.times(cpu, row, u, tiles);
            let scale = pivot(cpu.dot(row, u))?.sqrt().recip();
            let solved = cpu.splat(scale * (residual - cpu.dot(row, step)));
            for (u, step) in u.iter_mut().zip(step.iter_mut()) {
                *u = cpu.mul(*u, cpu.splat(scale));
                *step = cpu.mul_add(solved, *u, *step);
            }
            inverse.scale_and_subtract(cpu, 1.0, u);
        }
        Ok(())
    })
}

/// The square of a diagonal entry of L, from that of J P Jᵀ. It is at least 1, but for rounding,
/// while P is positive definite.
#[inline(always)]
fn pivot(diagonal: f64) -> Result<f64, Diverged> {
    (-0.5..f64::INFINITY)
        .contains(&diagonal)
        .then_some(1.0 + diagonal)
        .ok_or(Diverged)
}
