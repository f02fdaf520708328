//! The trained network, and its forecasts.

use std::sync::LazyLock;

use angd_math::random::Random;
use angd_math::{Network, Shape};

use super::blend::{Blend, OUTPUTS};
use super::features::{FEATURES, Outlook, PriorInput};
use super::profiles::{USUAL, WEEKLY};
use super::simple::Simple;
use super::view::View;

/// A mean, and how far its 90% interval reaches below and above it.
#[derive(Clone, Debug, PartialEq)]
pub struct PriorForecast {
    pub mean: f64,
    pub widths: [f64; 2],
    /// The error that is usual at this lead, at any time of day.
    pub scale: f64,
    /// What the present value comes to, with the change of the usual day and of the usual weekday.
    pub usual: [f64; 2],
    pub beside: Vec<CompanionGuess>,
}

/// What the same reasoning says of another signal, with that one's usual error and its mean over a week.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompanionGuess {
    pub mean: f64,
    pub error: f64,
    pub week: f64,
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
    pub fn trained() -> &'static Self {
        static TRAINED: LazyLock<Prior> =
            LazyLock::new(|| Prior::from_bytes(include_bytes!("weights.bin")));
        &TRAINED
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

    /// A guess for each lead. The `others` have the same steps as the signal in the outlook.
    pub fn forecast(
        &self,
        outlook: &mut Outlook,
        others: &[View],
        leads: impl Iterator<Item = usize>,
    ) -> Vec<PriorForecast> {
        let (leads, questions): (Vec<usize>, Vec<PriorInput>) =
            leads.map(|lead| (lead, outlook.question(lead))).unzip();
        let mut others: Vec<Simple> = others.iter().copied().map(Simple::new).collect();
        let mut guesses = Vec::with_capacity(leads.len());
        let features = questions.iter().map(|question| &question.features[..]);
        angd_math::run(&self.network, features, |sample, outputs| {
            let (question, lead) = (&questions[sample], leads[sample]);
            let blend = Blend::new(question, outputs);
            let value = |distance: f64| question.centre + question.scale * distance;
            let beside = others.iter_mut().map(|other| CompanionGuess {
                mean: blend.of_other(&other.forecasts(lead)),
                error: other.error(lead),
                week: other.levels()[3],
            });
            guesses.push(PriorForecast {
                mean: value(blend.steady_mean(question)),
                widths: blend.widths().map(|width| question.scale * width),
                scale: question.scale,
                usual: [USUAL, WEEKLY].map(|profile| value(question.forecasts[profile][0].into())),
                beside: beside.collect(),
            });
        });
        guesses
    }
}
