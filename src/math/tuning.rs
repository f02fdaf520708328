//! The choice of an optimizer, and its settings.

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

use super::descent::Adam;
use super::inverse::Inverse;
use super::network::{Layer, Shape};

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
    tau: f64,
    kappa: f64,
}

impl Default for RobbinsMonro {
    fn default() -> Self {
        Self {
            tau: 10.0,
            kappa: 0.75,
        }
    }
}

impl RobbinsMonro {
    /// The default for themes starts small, so that the first few batches do not fix them.
    pub const THEMES: Self = Self {
        tau: 64.0,
        kappa: 0.7,
    };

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
