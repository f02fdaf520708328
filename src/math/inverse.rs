//! The inverse Fisher matrix P, and the two products that take nearly all of an update's time.
//!
//! P is symmetric, so only the tiles on and below its diagonal are kept, band by band: a *band*
//! is eight rows. P may be block-diagonal, and each block is then such a triangle, padded with
//! zeros to whole bands. A vector is kept in the same bands, one [`Lanes`] for each.

use std::ops::Range;

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};
use pulp::Simd;

use super::descent::descend;
use super::lanes::{Cpu, Lanes, Tile, WIDTH, all_finite, unrolled, vectorized, zeroed};

#[derive(Clone, Debug)]
pub struct Inverse {
    /// The number of weights in each diagonal block.
    sizes: Vec<usize>,
    tiles: Vec<Tile>,
}

/// Encoded as the sizes, and the lower triangle of each block, row by row.
impl Encode for Inverse {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        let mut triangles = Vec::with_capacity(self.sizes.iter().map(|size| triangle(*size)).sum());
        for (row, tiles) in rows(&self.sizes) {
            let cells = self.tiles[tiles].as_flattened()[..=row].iter();
            triangles.extend(cells.map(|column| column.at[row % WIDTH]));
        }
        (&self.sizes, triangles).encode(encoder)
    }
}

impl<C> Decode<C> for Inverse {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let (sizes, triangles): (_, Vec<f64>) = Decode::decode(decoder)?;
        Self::from_triangles(sizes, &triangles)
            .ok_or(DecodeError::Other("a matrix has the wrong size"))
    }
}
bincode::impl_borrow_decode!(Inverse);

/// Each row's number in its block, with the tiles of its band.
fn rows(sizes: &[usize]) -> impl Iterator<Item = (usize, Range<usize>)> {
    blocks(sizes).flat_map(|block| {
        let start = move |band: usize| block.tiles.start + triangle(band);
        (0..block.weights.len()).map(move |row| (row, start(row / WIDTH)..start(row / WIDTH + 1)))
    })
}

/// Where a diagonal block is among the weights, the bands and the tiles.
struct DiagonalBlock {
    weights: Range<usize>,
    bands: Range<usize>,
    tiles: Range<usize>,
}

/// How many tiles come before a band of a block.
fn triangle(bands: usize) -> usize {
    bands * (bands + 1) / 2
}

fn blocks(sizes: &[usize]) -> impl Iterator<Item = DiagonalBlock> {
    sizes.iter().scan((0, 0, 0), |start, &size| {
        let (weight, band, tile) = *start;
        let bands = size.div_ceil(WIDTH);
        *start = (weight + size, band + bands, tile + triangle(bands));
        Some(DiagonalBlock {
            weights: weight..start.0,
            bands: band..start.1,
            tiles: tile..start.2,
        })
    })
}

fn tile_count(sizes: &[usize]) -> usize {
    blocks(sizes).last().map_or(0, |block| block.tiles.end)
}

impl Inverse {
    /// All zeros, until it is reset.
    pub fn new(sizes: Vec<usize>) -> Self {
        let tiles = vec![Tile::default(); tile_count(&sizes)];
        Self { sizes, tiles }
    }

    fn from_triangles(sizes: Vec<usize>, triangles: &[f64]) -> Option<Self> {
        let plausible = sizes.iter().all(|size| *size <= triangles.len());
        if !plausible || sizes.iter().map(|size| triangle(*size)).sum::<usize>() != triangles.len()
        {
            return None;
        }
        let mut tiles = vec![Tile::default(); tile_count(&sizes)];
        let mut values = triangles;
        for (row, band) in rows(&sizes) {
            let (own, columns) = (values.split_off(..=row)?, tiles[band].as_flattened_mut());
            for (column, value) in columns.iter_mut().zip(own) {
                column.at[row % WIDTH] = *value;
            }
            // A tile on the diagonal holds both of its halves.
            let on_diagonal = &own[row / WIDTH * WIDTH..];
            columns[row].at[..on_diagonal.len()].copy_from_slice(on_diagonal);
        }
        Some(Self { sizes, tiles })
    }

    pub fn bytes(sizes: &[usize]) -> usize {
        tile_count(sizes) * size_of::<Tile>() + size_of_val(sizes)
    }

    pub fn fits(&self, sizes: &[usize]) -> bool {
        let is_finite = all_finite(self.tiles.as_flattened());
        self.sizes == sizes && self.tiles.len() == tile_count(sizes) && is_finite
    }

    pub fn bands(&self) -> usize {
        self.sizes.iter().map(|size| size.div_ceil(WIDTH)).sum()
    }

    /// P ← `diagonal` · I.
    pub fn reset(&mut self, diagonal: f64) {
        self.tiles.fill(Tile::default());
        for (row, band) in rows(&self.sizes) {
            self.tiles[band.end - 1][row % WIDTH].at[row % WIDTH] = diagonal;
        }
    }

    /// Whether the diagonal is still that of a positive definite matrix.
    pub fn is_positive(&self) -> bool {
        rows(&self.sizes)
            .all(|(row, band)| self.tiles[band.end - 1][row % WIDTH].at[row % WIDTH] > 0.0)
    }

    /// The weights and the bands of each diagonal block.
    pub fn spans(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        blocks(&self.sizes).map(|block| (block.weights, block.bands))
    }

    /// θ ← θ + `factor` · `step`.
    pub fn add_step<S: Simd>(&self, cpu: Cpu<S>, theta: &mut [f64], factor: f64, step: &[Lanes]) {
        for block in blocks(&self.sizes) {
            descend(cpu, &mut theta[block.weights], factor, &step[block.bands]);
        }
    }

    /// The row in one lane of `rows`, as a vector.
    #[inline(always)]
    pub fn pick_row(&self, rows: &[Lanes], lane: usize, row: &mut [Lanes]) {
        for block in blocks(&self.sizes) {
            let rows: &[Tile] = rows[block.weights.start..].as_chunks().0;
            for (row, rows) in row[block.bands].iter_mut().zip(rows) {
                unrolled!(i < WIDTH, {
                    row.at[i] = rows[i].at[lane];
                });
            }
        }
    }

    /// P Jᵀ for eight rows J, which lie in the lanes as `Group::rows` gives them.
    pub fn times_rows<S: Simd>(&self, cpu: Cpu<S>, rows: &[Lanes], product: &mut [Tile]) {
        vectorized!(cpu, {
            for block in blocks(&self.sizes) {
                // Past its end a block reads the next one's rows, which its padding cancels.
                let rows = rows[block.weights.start..].as_chunks().0;
                let (tiles, product) = (&self.tiles[block.tiles], &mut product[block.bands]);
                for band in 0..product.len() {
                    let tiles = &tiles[triangle(band)..triangle(band + 1)];
                    if Cpu::<S>::WIDE {
                        multiply_band::<S, 8>(cpu, tiles, rows, product);
                    } else {
                        multiply_band::<S, 2>(cpu, tiles, rows, product);
                    }
                }
            }
        })
    }

    /// P ← P − UᵀU, for the first `count` rows of U. Each tile of `u` holds one band of each row.
    pub fn subtract_squares<S: Simd>(&mut self, cpu: Cpu<S>, u: &[Tile], count: usize) {
        vectorized!(cpu, {
            for block in blocks(&self.sizes) {
                let (tiles, u) = (&mut self.tiles[block.tiles], &u[block.bands]);
                for (band, left) in u.iter().enumerate() {
                    for (tile, right) in tiles[triangle(band)..triangle(band + 1)].iter_mut().zip(u)
                    {
                        if Cpu::<S>::WIDE {
                            subtract_product::<S, 8>(cpu, tile, &left[..count], right);
                        } else {
                            subtract_product::<S, 4>(cpu, tile, &left[..count], right);
                        }
                    }
                }
            }
        })
    }

    /// P ← `factor` · P.
    pub fn scale<S: Simd>(&mut self, cpu: Cpu<S>, factor: f64) {
        vectorized!(cpu, {
            for column in self.tiles.as_flattened_mut() {
                *column = cpu.mul(*column, cpu.splat(factor));
            }
        })
    }

    /// P v for one vector, at a fraction of the cost of eight.
    pub fn times<S: Simd>(
        &self,
        cpu: Cpu<S>,
        v: &[Lanes],
        product: &mut [Lanes],
        mirrored: &mut Vec<Tile>,
    ) {
        vectorized!(cpu, {
            let mirrored = zeroed(mirrored, v.len());
            for block in blocks(&self.sizes) {
                let (tiles, first) = (&self.tiles[block.tiles], block.bands.start);
                for band in 0..block.bands.len() {
                    let (own, mut sums) = (v[first + band], Tile::default());
                    let left = tiles[triangle(band)..][..band].iter().zip(&v[first..]);
                    for ((tile, v), mirrored) in left.zip(&mut mirrored[first..]) {
                        unrolled!(j < WIDTH, {
                            sums[j] = cpu.mul_add(tile[j], cpu.splat(v.at[j]), sums[j]);
                            mirrored[j] = cpu.mul_add(tile[j], own, mirrored[j]);
                        });
                    }
                    let mut sum =
                        cpu.weighted_sum(Lanes::ZERO, &own.at, &tiles[triangle(band) + band]);
                    for part in sums {
                        sum = cpu.add(sum, part);
                    }
                    product[first + band] = sum;
                }
            }
            for (product, mirrored) in product.iter_mut().zip(mirrored) {
                *product = cpu.add(*product, cpu.sums(mirrored));
            }
        })
    }

    /// P ← `factor` · P − u uᵀ, in one sweep.
    pub fn scale_and_subtract<S: Simd>(&mut self, cpu: Cpu<S>, factor: f64, u: &[Lanes]) {
        vectorized!(cpu, {
            let factor = cpu.splat(factor);
            for block in blocks(&self.sizes) {
                let (tiles, u) = (&mut self.tiles[block.tiles], &u[block.bands]);
                for (band, &left) in u.iter().enumerate() {
                    for (tile, right) in tiles[triangle(band)..triangle(band + 1)].iter_mut().zip(u)
                    {
                        unrolled!(j < WIDTH, {
                            let scaled = cpu.mul(factor, tile[j]);
                            tile[j] = cpu.mul_sub(left, cpu.splat(right.at[j]), scaled);
                        });
                    }
                }
            }
        })
    }
}

/// Sets one band of P Jᵀ from its tiles, and adds their mirror images to the bands before it, so
/// that each number of P is read once. `HEIGHT` rows of the band are in registers at a time.
#[inline(always)]
fn multiply_band<S: Simd, const HEIGHT: usize>(
    cpu: Cpu<S>,
    tiles: &[Tile],
    rows: &[Tile],
    product: &mut [Tile],
) {
    let band = tiles.len() - 1;
    for part in 0..WIDTH / HEIGHT {
        let own = rows[band].as_chunks::<HEIGHT>().0[part];
        let mut sums = [Lanes::ZERO; HEIGHT];
        let left = tiles[..band].as_flattened().iter().zip(rows.as_flattened());
        for ((column, &row), mirrored) in left.zip(product.as_flattened_mut()) {
            let (column, mut sum) = (&column.at.as_chunks::<HEIGHT>().0[part], *mirrored);
            unrolled!(i < HEIGHT, {
                let p = cpu.splat(column[i]);
                sums[i] = cpu.mul_add(p, row, sums[i]);
                sum = cpu.mul_add(p, own[i], sum);
            });
            *mirrored = sum;
        }
        for (column, &row) in tiles[band].iter().zip(&rows[band]) {
            let column = &column.at.as_chunks::<HEIGHT>().0[part];
            unrolled!(i < HEIGHT, {
                sums[i] = cpu.mul_add(cpu.splat(column[i]), row, sums[i]);
            });
        }
        product[band].as_chunks_mut().0[part] = sums;
    }
}

/// `tile` ← `tile` − `left`ᵀ `right`, with `COLUMNS` of its columns in registers at a time.
#[inline(always)]
fn subtract_product<S: Simd, const COLUMNS: usize>(
    cpu: Cpu<S>,
    tile: &mut Tile,
    left: &[Lanes],
    right: &Tile,
) {
    for (part, columns) in tile.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
        let mut sums = *columns;
        for (&left, right) in left.iter().zip(right) {
            let right = &right.at.as_chunks::<COLUMNS>().0[part];
            unrolled!(j < COLUMNS, {
                sums[j] = cpu.mul_sub(left, cpu.splat(right[j]), sums[j]);
            });
        }
        *columns = sums;
    }
}
