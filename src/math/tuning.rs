//! The choice of an optimizer, its settings, and the tuning constants of them all.
//!
//! Rates and variances are for data that is scaled to a spread of 1.

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

use super::descent::Adam;
use super::inverse::Inverse;
use super::network::{Layer, Shape};

// The exact update: `ang`, `ang-block` and `sng`.
/// The least prior variance of a weight, and what each sample of a long pass adds to it.
pub const MIN_PRIOR: f64 = 0.03;
pub const PRIOR_PER_SAMPLE: f64 = 1e-5;
/// The running noise variance keeps this share of itself over this many samples.
pub const NOISE_KEPT: f64 = 0.98;
pub const NOISE_KEPT_SAMPLES: f64 = 8.0;
/// The least noise variance, as a share of the target's. Residuals are divided by its root.
pub const MIN_NOISE: f64 = 1e-8;
/// The least Fisher weight of a class, a product of probabilities. Residuals are divided by its root too.
pub const MIN_CLASS_WEIGHT: f64 = 1e-6;
/// Up to this many rows cost less one by one than in eight lanes.
pub const FEW_ROWS: usize = 2;
/// The default τ, in batches, and κ of `sng`. κ is in the middle of the range that Sun allows.
const SNG_TAU: f64 = 10.0;
const SNG_KAPPA: f64 = 0.75;

// The printed updates: `ang-paper` and `ang-online`.
/// The default η of `ang-paper`, times the samples in a batch. Four times this can diverge.
pub const PAPER_RATE: f64 = 0.1;
/// The default η of `ang-online`: for each sample, about that of `ang-paper` in a batch of eight.
pub const ONLINE_RATE: f64 = 0.01;
/// The factor on λ = 1/N online, where a wild sample is not averaged with a batch's others.
pub const ONLINE_PRIOR_FACTOR: f64 = 1.0 / 8.0;

// Adam.
/// The default α. Above the usual 0.001, since these networks are small and their samples few.
pub const ADAM_RATE: f64 = 0.005;
/// Kingma and Ba's values, as in the paper: the share of each moment that a step keeps, and ε.
pub const BETA_1: f64 = 0.9;
pub const BETA_2: f64 = 0.999;
pub const EPSILON: f64 = 1e-8;

/// The optimizers that a config can name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Mini-batch adaptive natural gradient, with an exact update of the inverse Fisher matrix.
    #[default]
    Ang,
    /// The same, with the approximate update that the paper prints.
    AngPaper,
    /// Adaptive natural gradient with a step after each sample.
    AngOnline,
    /// As `Ang`, with one block of the inverse for each unit, for large networks.
    AngBlock,
    /// Sun's stochastic natural gradient, with a Robbins-Monro step.
    Sng,
    /// Plain stochastic gradient descent.
    Sgd,
    /// Kingma and Ba's Adam.
    Adam,
}

/// Encoded as its name.
impl Encode for Method {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        self.name().encode(encoder)
    }
}

impl<C> Decode<C> for Method {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let name = String::decode(decoder)?;
        let method = Self::ALL.into_iter().find(|method| method.name() == name);
        method.ok_or(DecodeError::Other("unknown optimizer"))
    }
}
bincode::impl_borrow_decode!(Method);

impl Method {
    /// Every method.
    pub const ALL: [Self; 7] = [
        Self::Ang,
        Self::AngPaper,
        Self::AngOnline,
        Self::AngBlock,
        Self::Sng,
        Self::Sgd,
        Self::Adam,
    ];

    /// As a config spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ang => "ang",
            Self::AngPaper => "ang-paper",
            Self::AngOnline => "ang-online",
            Self::AngBlock => "ang-block",
            Self::Sng => "sng",
            Self::Sgd => "sgd",
            Self::Adam => "adam",
        }
    }

    /// The memory that the optimizer's state takes for this network.
    pub fn state_bytes(self, shape: &Shape) -> usize {
        match self {
            Self::Sgd => 0,
            Self::Adam => Adam::bytes(shape.parameters()),
            _ => Inverse::bytes(&self.blocks(shape)),
        }
    }

    /// The sizes of the inverse Fisher's diagonal blocks: one for each unit, or one for all.
    pub(super) fn blocks(self, shape: &Shape) -> Vec<usize> {
        if self != Self::AngBlock {
            return vec![shape.parameters()];
        }
        let units = |layer: Layer| std::iter::repeat_n(layer.unit_weights(), layer.units.len());
        shape.layers().flat_map(units).collect()
    }
}

/// An optimizer and its settings. `None` takes the method's default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct Tuning {
    /// Which optimizer.
    pub method: Method,
    /// η, or Adam's α.
    pub rate: Option<f64>,
    /// The diagonal of the inverse Fisher at the start of a pass.
    pub prior: Option<f64>,
    /// How the step shrinks over time, for [`Method::Sng`].
    pub schedule: Option<RobbinsMonro>,
}

/// The step (τ + t)^−κ.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct RobbinsMonro {
    pub(crate) tau: f64,
    pub(crate) kappa: f64,
}

impl Default for RobbinsMonro {
    fn default() -> Self {
        Self {
            tau: SNG_TAU,
            kappa: SNG_KAPPA,
        }
    }
}

impl RobbinsMonro {
    /// Refuses a κ that breaks Sun's conditions 7 and 8.
    pub fn new(tau: f64, kappa: f64) -> Result<Self, String> {
        if !(0.0..f64::INFINITY).contains(&tau) {
            return Err(format!("tau is {tau}; it must be 0 or more"));
        }
        let fault = if kappa > 1.0 {
            "the steps shrink so fast that learning stops short"
        } else if kappa > 0.5 {
            return Ok(Self { tau, kappa });
        } else {
            "the steps shrink too slowly to settle"
        };
        Err(format!(
            "with kappa = {kappa} {fault}; it must be above 0.5 and at most 1"
        ))
    }

    /// τ, which damps the first steps.
    pub fn tau(self) -> f64 {
        self.tau
    }

    /// κ, which sets how fast the steps shrink.
    pub fn kappa(self) -> f64 {
        self.kappa
    }

    /// The size of step `t`. The optimizers count from 1, so that τ may be 0.
    pub fn step(self, t: u64) -> f64 {
        (self.tau + t as f64).powf(-self.kappa)
    }
}
