//! Arithmetic on eight numbers at once, with the instructions that the processor has.
//!
//! The width is eight everywhere: one AVX-512 register, two of AVX2, four of NEON. So the layout
//! of the state and the order of every sum are the same on any processor.

use std::f64::consts::LOG2_E;

use pulp::Simd;
use pulp::bytemuck::{cast, try_cast};

pub const WIDTH: usize = 8;

/// Eight numbers, which fill one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
pub struct Lanes {
    pub at: [f64; WIDTH],
}

/// A square of numbers, column by column.
pub type Tile = [Lanes; WIDTH];

impl Lanes {
    pub const ZERO: Self = Self { at: [0.0; WIDTH] };

    #[inline(always)]
    pub fn sum(self) -> f64 {
        let at = self.at;
        ((at[0] + at[4]) + (at[2] + at[6])) + ((at[1] + at[5]) + (at[3] + at[7]))
    }
}

pub fn all_finite(values: &[Lanes]) -> bool {
    values.iter().flat_map(|lanes| lanes.at).all(f64::is_finite)
}

/// Makes `buffer` hold `len` zeros, in the memory that it has if that is enough.
pub fn zeroed<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    buffer.clear();
    buffer.resize(len, T::default());
    buffer
}

/// Compiles a block for the instructions of a [`Cpu`]. Outside such a block its arithmetic is
/// right but slow, as each operation is then a call.
macro_rules! vectorized {
    ($cpu:ident, $body:block) => {
        $cpu.run(
            #[inline(always)]
            move || $body,
        )
    };
}
pub(super) use vectorized;

/// A loop of at most eight turns, written out, so that what it indexes stays in registers even
/// where the compiler would not unroll it, as in the dev profile.
macro_rules! unrolled {
    ($i:ident < $count:expr, $body:block) => {
        unrolled!($i, $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($i:ident, $count:expr, $body:block, $($turn:literal)*) => {$(
        if const { $turn < $count } {
            let $i = std::convert::identity::<usize>($turn);
            $body
        }
    )*};
}
pub(super) use unrolled;

/// Proof that the processor has an instruction set, and the arithmetic in it.
#[derive(Clone, Copy)]
pub struct Cpu<S>(pub S);

macro_rules! lanewise {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*) = $instruction:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, $($operand: Lanes),*) -> Lanes {
            let mut result = Lanes::ZERO;
            unrolled!(part < Self::REGISTERS, {
                *Self::register_mut(&mut result, part) =
                    self.0.$instruction($(Self::register(&$operand, part)),*);
            });
            result
        }
    )*};
}

impl<S: Simd> Cpu<S> {
    /// How many registers the eight lanes take.
    const REGISTERS: usize = size_of::<Lanes>() / size_of::<S::f64s>();
    /// Whether one register holds all eight lanes, which leaves room for a tile or two of them.
    pub const WIDE: bool = Self::REGISTERS == 1;

    #[inline(always)]
    fn register(lanes: &Lanes, part: usize) -> S::f64s {
        S::as_simd_f64s(&lanes.at).0[part]
    }

    #[inline(always)]
    fn register_mut(lanes: &mut Lanes, part: usize) -> &mut S::f64s {
        &mut S::as_mut_simd_f64s(&mut lanes.at).0[part]
    }

    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.0.vectorize(work)
    }

    lanewise! {
        add(a, b) = add_f64s;
        sub(a, b) = sub_f64s;
        mul(a, b) = mul_f64s;
        div(a, b) = div_f64s;
        sqrt(a) = sqrt_f64s;
        min(a, b) = min_f64s;
        max(a, b) = max_f64s;
        /// a b + c
        mul_add(a, b, c) = mul_add_e_f64s;
        /// c − a b
        mul_sub(a, b, c) = negate_mul_add_e_f64s;
    }

    #[inline(always)]
    pub fn splat(self, value: f64) -> Lanes {
        let mut result = Lanes::ZERO;
        unrolled!(part < Self::REGISTERS, {
            *Self::register_mut(&mut result, part) = self.0.splat_f64s(value);
        });
        result
    }

    /// `start` plus each weight times its value, as far as both go.
    #[inline(always)]
    pub fn weighted_sum(self, start: Lanes, weights: &[f64], values: &[Lanes]) -> Lanes {
        let mut sum = start;
        for (&weight, &value) in weights.iter().zip(values) {
            sum = self.mul_add(self.splat(weight), value, sum);
        }
        sum
    }

    #[inline(always)]
    pub fn dot(self, a: &[Lanes], b: &[Lanes]) -> f64 {
        let mut sum = Lanes::ZERO;
        for (&a, &b) in a.iter().zip(b) {
            sum = self.mul_add(a, b, sum);
        }
        sum.sum()
    }

    #[inline(always)]
    pub fn transpose(self, tile: &Tile) -> Tile {
        #[cfg(target_arch = "x86_64")]
        if let Some(&avx512) = (&self.0 as &dyn std::any::Any).downcast_ref() {
            let tile = swap_squares::<1>(avx512, *tile);
            return swap_squares::<4>(avx512, swap_squares::<2>(avx512, tile));
        }
        let mut result = [Lanes::ZERO; WIDTH];
        unrolled!(i < WIDTH, {
            unrolled!(j < WIDTH, {
                result[i].at[j] = tile[j].at[i];
            });
        });
        result
    }

    /// The sum of each column.
    #[inline(always)]
    pub fn sums(self, tile: &Tile) -> Lanes {
        let [a, b, c, d, e, f, g, h] = self.transpose(tile);
        self.add(
            self.add(self.add(a, b), self.add(c, d)),
            self.add(self.add(e, f), self.add(g, h)),
        )
    }

    /// eˣ as `power · (1 + rest)`, where `power` is a power of two. Needs |x| ≤ 700.
    #[inline(always)]
    fn exp_parts(self, x: Lanes) -> (Lanes, Lanes) {
        // Adding this rounds to a whole number, since it leaves no bits for a fraction.
        const ROUND: f64 = (3u64 << 51) as f64;
        // Adding this leaves a whole number, with the exponent's bias, in the upper 32 bits.
        const EXPONENT: f64 = ((3u64 << 19) + 1023) as f64;
        // ln 2 in two parts, of which the first times a small whole number is exact.
        const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
        // 1/n! from n = 12 down to 2: enough for double precision within ±(ln 2)/2.
        const TAYLOR: [f64; 11] = {
            let (mut terms, mut n) = ([0.5; 11], 3);
            while n <= 12 {
                terms[12 - n] = terms[13 - n] / n as f64;
                n += 1;
            }
            terms
        };

        let round = self.splat(ROUND);
        let whole = self.sub(self.mul_add(x, self.splat(LOG2_E), round), round);
        let r = self.mul_sub(whole, self.splat(LN_2[0]), x);
        let r = self.mul_sub(whole, self.splat(LN_2[1]), r);
        let mut series = self.splat(TAYLOR[0]);
        for &term in &TAYLOR[1..] {
            series = self.mul_add(series, r, self.splat(term));
        }
        let mut power = self.add(whole, self.splat(EXPONENT));
        unrolled!(part < Self::REGISTERS, {
            let register = Self::register_mut(&mut power, part);
            *register = match try_cast(*register) {
                Ok(words) => cast(self.0.wrapping_dyn_shl_u32s(words, self.0.splat_u32s(20))),
                // The plain path's register is one number, not two words.
                Err(_) => cast(cast::<_, u64>(*register) << 20),
            };
        });
        (power, self.mul_add(self.mul(r, r), series, r))
    }

    /// eˣ for x ≤ 0. It stops at e⁻³⁰⁰, so that a product of two is still above zero.
    #[inline(always)]
    pub fn exp(self, x: Lanes) -> Lanes {
        let (power, rest) = self.exp_parts(self.max(x, self.splat(-300.0)));
        self.mul_add(power, rest, power)
    }

    /// tanh x = m / (m + 2) with m = e²ˣ − 1, which keeps its precision near zero.
    #[inline(always)]
    pub fn tanh(self, x: Lanes) -> Lanes {
        // Beyond this, tanh rounds to ±1.
        const FLAT: f64 = 20.0;
        let x = self.min(self.max(x, self.splat(-FLAT)), self.splat(FLAT));
        let (power, rest) = self.exp_parts(self.add(x, x));
        let m = self.mul_add(power, rest, self.sub(power, self.splat(1.0)));
        self.div(m, self.add(m, self.splat(2.0)))
    }
}

/// A stage of a transposition: squares of `SIDE` numbers swap across each diagonal twice as long.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn swap_squares<const SIDE: usize>(cpu: pulp::x86::V4, mut tile: Tile) -> Tile {
    let picks = const {
        let (mut picks, mut lane) = ([[0u64; WIDTH]; 2], 0);
        while lane < WIDTH {
            let pick = if lane & SIDE == 0 {
                lane
            } else {
                WIDTH + lane - SIDE
            };
            (picks[0][lane], picks[1][lane]) = (pick as u64, (pick + SIDE) as u64);
            lane += 1;
        }
        picks
    };
    unrolled!(i < WIDTH, {
        if i & SIDE == 0 {
            let (a, b) = (cast(tile[i].at), cast(tile[i | SIDE].at));
            tile[i].at = cast(cpu.avx512f._mm512_permutex2var_pd(a, cast(picks[0]), b));
            tile[i | SIDE].at = cast(cpu.avx512f._mm512_permutex2var_pd(a, cast(picks[1]), b));
        }
    });
    tile
}

#[cfg(test)]
mod tests {
    use pulp::WithSimd;

    use super::*;
    use crate::tests::instruction_sets;

    struct Compare;

    impl WithSimd for Compare {
        type Output = ();

        fn with_simd<S: Simd>(self, simd: S) {
            let cpu = Cpu(simd);
            for step in 0..2000 {
                let size = 1e-12 * 1.017f64.powi(step);
                let x = Lanes {
                    at: [-1.0, 1.0, -0.9, 0.8, -0.7, 0.6, 0.0, 0.5].map(|x| x * size),
                };
                let below = Lanes {
                    at: x.at.map(|x| -x.abs().min(300.0)),
                };
                for lane in 0..WIDTH {
                    let tanh = (cpu.tanh(x).at[lane], x.at[lane].tanh());
                    for (found, expected) in [tanh, (cpu.exp(below).at[lane], below.at[lane].exp())]
                    {
                        assert!((found - expected).abs() <= 2e-15 * expected.abs(), "{x:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn tanh_and_exp_are_those_of_the_standard_library() {
        for arch in instruction_sets() {
            arch.dispatch(Compare);
        }
    }
}
