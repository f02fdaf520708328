//! The optimizers that use the gradient alone: plain mini-batch descent, and Adam.

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};
use pulp::Simd;

use super::lanes::{Cpu, Lanes, WIDTH, all_finite, vectorized, zeroed};
use super::likelihood::Batch;
use super::network::Network;
use super::scratch::Scratch;
use super::tuning::{BETA_1, BETA_2, EPSILON};

/// The batch's summed loss, and the gradient of its log likelihood in bands.
pub fn gradient<'a, S: Simd>(
    cpu: Cpu<S>,
    scratch: &'a mut Scratch,
    network: &Network,
    batch: Batch,
) -> (f64, &'a mut [Lanes]) {
    vectorized!(cpu, {
        let sums = zeroed(&mut scratch.sums, network.weights().len().div_ceil(WIDTH));
        let (group, mut loss) = (&mut scratch.group, 0.0);
        for samples in batch.parts(WIDTH) {
            loss += group.load(cpu, network, samples);
            group.add_gradient(cpu, network, sums.as_flattened_mut());
        }
        let gradient = zeroed(&mut scratch.vector, sums.len());
        for (gradient, sums) in gradient.iter_mut().zip(sums) {
            *gradient = cpu.sums(sums);
        }
        (loss, gradient)
    })
}

/// θ ← θ + `rate` · `direction`: with the gradient, equation 10.
pub fn descend<S: Simd>(cpu: Cpu<S>, theta: &mut [f64], rate: f64, direction: &[Lanes]) {
    vectorized!(cpu, {
        let (whole, rest) = theta.as_chunks_mut::<WIDTH>();
        for (weights, &direction) in whole.iter_mut().zip(direction) {
            let old = Lanes { at: *weights };
            *weights = cpu.mul_add(cpu.splat(rate), direction, old).at;
        }
        if let Some(last) = direction.get(whole.len()) {
            for (weight, direction) in rest.iter_mut().zip(&last.at) {
                *weight += rate * direction;
            }
        }
    })
}

/// The running mean of the gradient and of its square, in bands.
#[derive(Clone, Debug)]
pub struct Adam {
    moments: Vec<[Lanes; 2]>,
}

/// Encoded as the two means of each weight.
impl Encode for Adam {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        let pairs = |[mean, square]: &[Lanes; 2]| mean.at.into_iter().zip(square.at);
        let pairs: Vec<(f64, f64)> = self.moments.iter().flat_map(pairs).collect();
        pairs.encode(encoder)
    }
}

impl<C> Decode<C> for Adam {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let pairs = Vec::<[f64; 2]>::decode(decoder)?;
        let mut adam = Self::new(pairs.len());
        for (weight, pair) in pairs.into_iter().enumerate() {
            for (lanes, value) in adam.moments[weight / WIDTH].iter_mut().zip(pair) {
                lanes.at[weight % WIDTH] = value;
            }
        }
        Ok(adam)
    }
}
bincode::impl_borrow_decode!(Adam);

impl Adam {
    pub fn new(parameters: usize) -> Self {
        Self {
            moments: vec![[Lanes::ZERO; 2]; parameters.div_ceil(WIDTH)],
        }
    }

    pub fn bytes(parameters: usize) -> usize {
        parameters.div_ceil(WIDTH) * size_of::<[Lanes; 2]>()
    }

    pub fn fits(&self, parameters: usize) -> bool {
        self.moments.len() == parameters.div_ceil(WIDTH) && all_finite(self.moments.as_flattened())
    }

    /// Turns the summed gradient of `samples` samples into the direction of step `t`, from 1.
    pub fn direct<S: Simd>(&mut self, cpu: Cpu<S>, t: u64, samples: usize, gradient: &mut [Lanes]) {
        // A mean that decays to zero would pass through subnormal numbers, which are slow.
        const TINY: f64 = 1e-100;
        let unbias = |beta: f64| (1.0 - beta.powf(t as f64)).recip();
        let (first, second) = (unbias(BETA_1), unbias(BETA_2));
        vectorized!(cpu, {
            for ([mean, square], gradient) in self.moments.iter_mut().zip(gradient) {
                let g = cpu.mul_add(*gradient, cpu.splat(1.0 / samples as f64), cpu.splat(TINY));
                *mean = cpu.mul_add(cpu.splat(1.0 - BETA_1), cpu.sub(g, *mean), *mean);
                let change = cpu.sub(cpu.mul(g, g), *square);
                *square = cpu.mul_add(cpu.splat(1.0 - BETA_2), change, *square);
                let spread = cpu.sqrt(cpu.mul(*square, cpu.splat(second)));
                let unbiased = cpu.mul(*mean, cpu.splat(first));
                *gradient = cpu.div(unbiased, cpu.add(spread, cpu.splat(EPSILON)));
            }
        })
    }
}
