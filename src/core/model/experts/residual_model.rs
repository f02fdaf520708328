//! Corrects the prior's forecast. The other experts learn the prior's errors, so the prior takes part as the
//! expert that always predicts zero, and keeps the share that they have not earned.

use bincode::{Decode, Encode};

use super::expert_set::ExpertSet;
use super::list::{BESIDE_PRIOR, beside_prior};
use super::spread::Spread;
use super::weights::{Adaptation, Weights};
use crate::config::Learning;
use crate::model::prediction::Point;
use crate::model::train::Learner;

/// The longest memory, in labels, of the errors that set the experts' shares.
const MEMORY: f64 = 4000.0;
const DOUBT: f64 = 8.0;
const LEVERAGE: f64 = 1000.0;
/// The prior belief in the mix of experts, worth 0.3 labels on which it was right by a whole interval.
const TRUST: f64 = 0.3;
/// The memory, in labels, of whether the mix has helped.
const LATELY: f64 = 100.0;
/// The whole correction is applied as long as the best multiple of it would have been at least two thirds.
const ENOUGH: f64 = 2.0 / 3.0;
/// The cap on one error, in multiples of the typical error learned so far.
const OUTLYING: f64 = 30.0;
/// A forecast is quiet if its interval is narrower than this share of the errors that have been learned.
const QUIET: f64 = 0.3;

/// What is learned from the errors of one kind of forecast.
#[derive(Clone, Debug, Encode, Decode)]
struct Regime {
    weights: Weights<BESIDE_PRIOR>,
    spread: Spread,
    /// Fading sums of the mix times the prior's error, and of its square, each in units of the interval.
    helped: [f64; 2],
}

impl Regime {
    /// The share of the mix that is used. The shares move slowly; this falls within a few labels when
    /// the mix is large and wrong, as it is when the experts have just learned a jump.
    fn trust(&self) -> f64 {
        let [product, square] = self.helped.map(|sum| sum + TRUST);
        (product / square / ENOUGH).clamp(0.0, 1.0)
    }

    fn learn_trust(&mut self, mix: f64, miss: f64, width: f64, overlap: f64) {
        let unit = width * width + mix * mix;
        let miss = miss.clamp(-2.0 * unit.sqrt(), 2.0 * unit.sqrt());
        for (sum, new) in self
            .helped
            .iter_mut()
            .zip([mix * miss, mix * mix])
            .filter(|_| unit.is_normal())
        {
            *sum += (new / unit - *sum / LATELY) / overlap;
        }
    }
}

#[derive(Encode, Decode)]
pub struct ResidualModel {
    pub learner: Learner,
    expert_set: ExpertSet<BESIDE_PRIOR>,
    /// For the usual forecasts, and for the quiet ones, such as the sun's at night. In those a network's
    /// own noise would be all the error, so the prior starts with the whole share.
    regimes: [Regime; 2],
}

/// A change to the prior's mean, with what is needed in order to learn from its error.
#[derive(Clone, Debug, Encode, Decode)]
pub struct ResidualForecast {
    pub point: Point,
    /// The widths of the prior's interval, below and above.
    widths: [f64; 2],
    quiet: bool,
    /// What each expert said, once they are trained.
    said: Vec<f64>,
}

const PRIOR_ALONE: [f64; BESIDE_PRIOR] = {
    let mut standing = [0.0; BESIDE_PRIOR];
    standing[0] = 1.0;
    standing
};

impl ResidualModel {
    /// For forecasts up to `lead` steps ahead. Some of the features are the inputs' `effects`.
    pub fn new(
        features: usize,
        effects: [Vec<usize>; 2],
        lead: usize,
        settings: &Learning,
    ) -> Self {
        let regime = Regime {
            weights: Weights::new(PRIOR_ALONE),
            spread: Spread::default(),
            helped: [0.0; 2],
        };
        Self {
            learner: Learner::new(features, 1, Some(lead), settings),
            expert_set: ExpertSet::new(beside_prior(effects)),
            regimes: [regime.clone(), regime],
        }
    }

    pub fn full_bytes(features: usize, lead: usize, settings: &Learning) -> usize {
        Learner::full_bytes(features, 1, Some(lead), settings)
            + ExpertSet::<BESIDE_PRIOR>::full_bytes(features)
    }

    /// How much of the usual forecast is left to the prior.
    pub fn prior_share(&self) -> f64 {
        self.regimes[0].weights.shares()[0].clamp(0.0, 1.0)
    }

    /// `widths` are the prior's.
    pub fn predict(&self, x: &[f64], widths: [f64; 2], settings: &Learning) -> ResidualForecast {
        let learner = &self.learner;
        let quiet = widths[0] + widths[1] < QUIET * learner.label_scale().sd;
        let regime = &self.regimes[usize::from(quiet)];
        let ask = || {
            self.expert_set
                .ask(learner, x, &learner.scaled(x), (0.0, 1.0), settings)
        };
        let said = learner.is_trained().then(ask);
        let change = said.map_or(0.0, |said| regime.trust() * regime.weights.mix(&said));
        ResidualForecast {
            point: regime.spread.around(change, widths),
            widths,
            quiet,
            said: said.map_or(Vec::new(), Vec::from),
        }
    }

    /// Learns the prior's error on a sample for which a correction was made. The error is capped at `most`.
    pub fn learn(
        &mut self,
        x: &[f64],
        amendment: &ResidualForecast,
        miss: f64,
        most: f64,
        settings: &Learning,
    ) {
        let ResidualForecast {
            point,
            widths,
            quiet,
            said,
        } = amendment;
        let overlap = self.learner.horizon().unwrap_or(1.0).sqrt();
        let regime = &mut self.regimes[usize::from(*quiet)];
        regime
            .spread
            .learn(miss - point.value, miss.abs(), *widths, overlap);
        let miss = miss.clamp(-most, most);
        // In a unit that follows the signal, so that errors from before a new unit count the same.
        let (unit, standing) = match quiet {
            true => ((widths[0] + widths[1]).max(miss.abs()), PRIOR_ALONE),
            false => (
                self.learner.label_scale().sd,
                self.expert_set.standing(&self.learner),
            ),
        };
        // A young learner may have seen nothing but a quiet night.
        let outlying = (1.0 + self.learner.samples() as f64 / OUTLYING).min(OUTLYING);
        let unit = unit.max(miss.abs() / outlying);
        if let (Ok(said), true) = (<[f64; BESIDE_PRIOR]>::try_from(&said[..]), unit.is_normal()) {
            let patience = Adaptation {
                // What the experts got wrong while they were young says little of them now.
                memory: (LATELY + self.learner.samples() as f64 / 4.0).min(MEMORY),
                doubt: DOUBT * overlap,
                leverage: LEVERAGE,
            };
            regime.learn_trust(
                regime.weights.mix(&said),
                miss,
                widths[0] + widths[1],
                overlap,
            );
            regime
                .weights
                .learn(said.map(|said| (miss - said) / unit), standing, patience);
        }
        self.learner.learn(x, miss, settings);
        self.expert_set
            .teach(&self.learner, Some((x, miss)), settings);
    }
}
