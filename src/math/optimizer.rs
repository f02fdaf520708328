//! One interface to all the optimizers, with their default steps.

use std::cell::RefCell;

use bincode::{Decode, Encode};
use pulp::{Arch, Simd, WithSimd};

use super::descent::{self, Adam};
use super::exact::Exact;
use super::inverse::Inverse;
use super::lanes::{Cpu, WIDTH};
use super::likelihood::Batch;
use super::network::{Diverged, Network, Shape};
use super::printed::Printed;
use super::scratch::Scratch;
use super::tuning::{ADAM_RATE, Method, ONLINE_PRIOR_FACTOR, ONLINE_RATE, PAPER_RATE, Tuning};

/// One of the methods, with its state.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Optimizer {
    tuning: Tuning,
    parameters: usize,
    /// Batches learned, over all passes.
    steps: u64,
    rule: Rule,
}

#[derive(Clone, Debug, Encode, Decode)]
enum Rule {
    Exact(Exact),
    Printed(Printed),
    Sgd,
    Adam(Adam),
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

impl Optimizer {
    /// An optimizer for a network of this shape.
    pub fn new(tuning: &Tuning, shape: &Shape) -> Self {
        let parameters = shape.parameters();
        let inverse = || Inverse::new(tuning.method.blocks(shape));
        let rule = match tuning.method {
            Method::Ang | Method::AngBlock | Method::Sng => Rule::Exact(Exact::new(inverse())),
            Method::AngPaper | Method::AngOnline => Rule::Printed(Printed::new(inverse())),
            Method::Sgd => Rule::Sgd,
            Method::Adam => Rule::Adam(Adam::new(parameters)),
        };
        let mut optimizer = Self {
            tuning: *tuning,
            parameters,
            steps: 0,
            rule,
        };
        optimizer.begin_pass(0);
        optimizer
    }

    /// Gives `ang-online` a constant ε in place of 1/t, as the paper does for its road data.
    pub fn hold_epsilon(&mut self, epsilon: f64) {
        if let Rule::Printed(printed) = &mut self.rule {
            printed.epsilon = Some(epsilon);
        }
    }

    /// Whether this state is whole, and is the one that `new` would make for these arguments.
    pub fn fits(&self, tuning: &Tuning, shape: &Shape) -> bool {
        let blocks = tuning.method.blocks(shape);
        let whole = match &self.rule {
            Rule::Exact(exact) => exact.inverse.fits(&blocks) && exact.noise.is_normal(),
            Rule::Printed(printed) => printed.inverse.fits(&blocks),
            Rule::Sgd => true,
            Rule::Adam(adam) => adam.fits(shape.parameters()),
        };
        whole && self.tuning == *tuning && self.parameters == shape.parameters()
    }

    /// Starts a pass over `samples` samples: the inverse Fisher is reset.
    pub fn begin_pass(&mut self, samples: usize) {
        self.begin_pass_with(samples, 1.0);
    }

    /// [`Self::begin_pass`], with the exact update's default prior times `breadth`.
    pub fn begin_pass_with(&mut self, samples: usize, breadth: f64) {
        let prior = self.tuning.prior;
        match &mut self.rule {
            Rule::Exact(exact) => exact.begin_pass(prior, samples, breadth),
            Rule::Printed(printed) => {
                let online = self.tuning.method == Method::AngOnline;
                let lambda = if online { ONLINE_PRIOR_FACTOR } else { 1.0 };
                printed.begin_pass(prior.unwrap_or(lambda / self.parameters as f64));
            }
            Rule::Sgd | Rule::Adam(_) => {}
        }
    }

    /// Learns one batch of any size. Returns its mean loss before the step: the squared error, or
    /// the cross entropy (`ang-online` steps after each sample). Scratch memory belongs to the
    /// thread, not to the optimizer.
    ///
    /// After [`Diverged`], neither the weights nor this optimizer may be used again.
    pub fn update(&mut self, network: &mut Network, batch: &Batch) -> Result<f64, Diverged> {
        self.update_on(Arch::new(), network, batch)
    }

    /// [`Self::update`] with a given instruction set, for tests and benchmarks.
    pub fn update_on(
        &mut self,
        arch: Arch,
        network: &mut Network,
        batch: &Batch,
    ) -> Result<f64, Diverged> {
        if batch.y.is_empty() {
            return Ok(0.0);
        }
        self.steps += 1;
        let loss = SCRATCH
            .with_borrow_mut(|scratch| arch.dispatch(Update(self, scratch, network, *batch)))?;
        if loss.is_finite() && network.is_whole() {
            Ok(loss / batch.y.len() as f64)
        } else {
            Err(Diverged)
        }
    }
}

/// The batch's mean loss. With `gradient`, also the mean gradient of its log likelihood, for
/// optimizers that live elsewhere.
pub fn evaluate(network: &Network, batch: &Batch, gradient: Option<&mut [f64]>) -> f64 {
    SCRATCH.with_borrow_mut(|scratch| {
        Arch::new().dispatch(Evaluate(scratch, network, *batch, gradient))
    })
}

struct Evaluate<'a>(
    &'a mut Scratch,
    &'a Network,
    Batch<'a>,
    Option<&'a mut [f64]>,
);

impl WithSimd for Evaluate<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self(scratch, network, batch, gradient) = self;
        let (cpu, share) = (Cpu(simd), 1.0 / batch.y.len() as f64);
        let Some(gradient) = gradient else {
            let losses = batch
                .parts(WIDTH)
                .map(|part| scratch.group.load(cpu, network, part));
            return share * losses.sum::<f64>();
        };
        let (loss, sum) = descent::gradient(cpu, scratch, network, batch);
        gradient.fill(0.0);
        descent::descend(cpu, gradient, share, sum);
        share * loss
    }
}

struct Update<'a>(
    &'a mut Optimizer,
    &'a mut Scratch,
    &'a mut Network,
    Batch<'a>,
);

impl WithSimd for Update<'_> {
    type Output = Result<f64, Diverged>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self(optimizer, scratch, network, batch) = self;
        let (tuning, steps) = (&optimizer.tuning, optimizer.steps);
        let (cpu, count) = (Cpu(simd), batch.y.len() as f64);
        match &mut optimizer.rule {
            Rule::Exact(exact) => {
                let mut rate = tuning.rate.unwrap_or(1.0);
                if tuning.method == Method::Sng {
                    // Sun's equation 16 has the mean Fisher and the mean gradient, not their sums.
                    let batches = exact.samples as f64 / count + 1.0;
                    rate *= tuning.schedule.unwrap_or_default().step(steps) * batches;
                }
                exact.update(cpu, scratch, network, batch, rate)
            }
            Rule::Printed(printed) => {
                let loss = if tuning.method == Method::AngOnline {
                    let rate = tuning.rate.unwrap_or(ONLINE_RATE);
                    printed.update_online(cpu, scratch, network, batch, rate)
                } else {
                    let rate = tuning.rate.unwrap_or(PAPER_RATE / count);
                    printed.update_batch(cpu, scratch, network, batch, rate)
                };
                let is_positive = printed.inverse.is_positive();
                is_positive.then_some(loss).ok_or(Diverged)
            }
            Rule::Sgd => {
                let (loss, gradient) = descent::gradient(cpu, scratch, network, batch);
                // On scaled data, each signal adds at most about 1 to a sample's curvature.
                let safe = 1.0 / (network.shape().signals() as f64 * count);
                let rate = tuning.rate.unwrap_or(safe);
                descent::descend(cpu, network.weights_mut(), rate, gradient);
                Ok(loss)
            }
            Rule::Adam(adam) => {
                let (loss, gradient) = descent::gradient(cpu, scratch, network, batch);
                adam.direct(cpu, steps, batch.y.len(), gradient);
                let rate = tuning.rate.unwrap_or(ADAM_RATE);
                descent::descend(cpu, network.weights_mut(), rate, gradient);
                Ok(loss)
            }
        }
    }
}
