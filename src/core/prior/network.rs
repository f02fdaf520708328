//! The trained network, and its forecasts.

use std::sync::LazyLock;

use angd_math::random::Random;
use angd_math::{FixedNetwork, Network, Shape};

use super::blend::{Blend, OUTPUTS};
use super::features::{FEATURES, Outlook, PriorInput, SHARED_FEATURES};
use super::profiles::{USUAL, WEEKLY};

/// A mean, and how far its 90% interval reaches below and above it.
#[derive(Clone, Debug, PartialEq)]
pub struct PriorForecast {
    pub mean: f64,
    pub widths: [f64; 2],
    /// The error that is usual at this lead, at any time of day.
    pub scale: f64,
    /// What the present value comes to, with the change of the usual day and of the usual weekday.
    pub usual: [f64; 2],
}

pub struct Prior {
    pub network: Network,
}

impl Prior {
    /// With random weights, for the trainer.
    pub fn untrained(random: &mut Random) -> Self {
        let shape = Shape {
            inputs: FEATURES,
            hidden: vec![128, 80],
            outputs: OUTPUTS,
            skip: true,
        };
        Self {
            network: Network::new(shape, random),
        }
    }

    /// The one that is built in.
    pub fn trained() -> Self {
        Self::from_bytes(include_bytes!("weights.bin"))
    }

    /// Each weight as a little-endian `f32`.
    pub fn to_bytes(&self) -> Vec<u8> {
        let weights = self.network.weights().iter();
        weights
            .flat_map(|weight| (*weight as f32).to_le_bytes())
            .collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut prior = Self::untrained(&mut Random::new(0));
        let (weights, stored) = (prior.network.weights_mut(), bytes.as_chunks().0);
        assert_eq!(
            weights.len(),
            stored.len(),
            "the prior must be trained again"
        );
        for (weight, bytes) in weights.iter_mut().zip(stored) {
            *weight = f32::from_le_bytes(*bytes).into();
        }
        prior
    }
}

impl Outlook<'_> {
    /// The built-in prior's guess for each lead.
    pub fn forecast(&mut self, leads: impl Iterator<Item = usize>) -> Vec<PriorForecast> {
        static NETWORK: LazyLock<FixedNetwork> =
            LazyLock::new(|| FixedNetwork::new(&Prior::trained().network, SHARED_FEATURES));
        let questions: Vec<PriorInput> = leads.map(|lead| self.question(lead)).collect();
        let mut guesses = Vec::with_capacity(questions.len());
        let features = questions
            .iter()
            .map(|question| &question.features[SHARED_FEATURES..]);
        NETWORK.run(&self.features, features, |sample, outputs| {
            let question = &questions[sample];
            let blend = Blend::new(question, outputs);
            let value = |distance: f64| question.centre + question.scale * distance;
            guesses.push(PriorForecast {
                mean: value(blend.steady_mean(question)),
                widths: blend.widths().map(|width| question.scale * width),
                scale: question.scale,
                usual: [USUAL, WEEKLY].map(|profile| value(question.forecasts[profile][0].into())),
            });
        });
        guesses
    }
}
