//! Blends a young instance's own prediction with that of the fleet model.
//!
//! The fleet's prediction is first corrected by an offset and a slope, fitted to this instance's labels. It
//! and the instance's own learner then each get a share, by the rule that weighs all experts.

use bincode::{Decode, Encode};

use super::predictor::PredictorOutput;
use super::tuning::*;
use super::{class, number};
use crate::model::experts::{REACH, Weights, anomaly_within};
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Point};

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct FleetBlend {
    /// The weights of the instance's own learner and of the fleet, with their starting values; `None` until
    /// both predict.
    weights: Option<(Weights, [f64; 2])>,
    /// The count of labels; the means of the fleet's prediction and of its error; the prediction's variance,
    /// and its covariance with the error.
    count: f64,
    means: [f64; 2],
    moments: [f64; 2],
    /// The blend's mean error divided by the error that the fleet's interval implies, less one.
    spread: f64,
}
crate::stored::sections!(FleetBlend: "apprentice" 1);

fn point(said: &PredictorOutput) -> Option<Point> {
    match &said.answer {
        Answer::Number(number) => Some(Point {
            value: number.value,
            bounds: number.bounds,
        }),
        _ => None,
    }
}

fn probabilities(said: &PredictorOutput) -> Vec<f64> {
    match &said.answer {
        Answer::Class(class) => class.probabilities.iter().map(|(_, p)| *p).collect(),
        _ => Vec::new(),
    }
}

impl FleetBlend {
    /// The fleet starts in the lead only if it has been about as right here as elsewhere.
    fn start(&self) -> (Weights, [f64; 2]) {
        let standing = if self.count > 0.0 && self.spread < MAX_LEADING_SPREAD {
            [0.0, 1.0]
        } else {
            [1.0, 0.0]
        };
        (Weights::new(&standing), standing)
    }

    /// An offset or a slope is taken only as far as it stands out from the fleet's usual error.
    fn corrected(&self, fleet: Point) -> f64 {
        let ([said, offset], [variance, covariance]) = (self.means, self.moments);
        let width = fleet.widths().map_or(0.0, |[below, above]| below + above);
        let noise = (width / 2.0 / REACH).powi(2);
        let sure = |square: f64| {
            let evidence = self.count * square;
            evidence / (evidence + SIGNIFICANT_TIMES * noise).max(f64::MIN_POSITIVE)
        };
        let slope = self.count * covariance
            / (self.count * variance + PRIOR_LABELS * width * width).max(f64::MIN_POSITIVE);
        fleet.value
            + offset * sure(offset * offset)
            + slope * sure(slope * slope * variance) * (fleet.value - said)
    }

    pub fn mix(
        &self,
        plan: &Plan,
        own: Option<PredictorOutput>,
        fleet: PredictorOutput,
    ) -> PredictorOutput {
        let share = match (&own, &self.weights) {
            (None, _) => 0.0,
            (_, Some((weights, _))) => weights.mix(&[1.0, 0.0]).clamp(0.0, 1.0),
            (_, None) => self.start().1[0],
        };
        let leader = own.as_ref().filter(|_| share > 0.5);
        let answer = match point(&fleet) {
            Some(said) => {
                let corrected = self.corrected(said);
                let value = own.as_ref().and_then(point).map_or(corrected, |own| {
                    own.value + (1.0 - share) * (corrected - own.value)
                });
                let scale = (1.0 + self.spread).max(LUCK_LABELS / (LUCK_LABELS + self.count));
                let scaled = said.widths().map(|both| both.map(|width| width * scale));
                let widths = leader.and_then(point).and_then(Point::widths).or(scaled);
                number::answer(widths.map_or(Point::bare(value), |both| Point::within(value, both)))
            }
            None => {
                let own = probabilities(own.as_ref().unwrap_or(&fleet));
                let pairs = own.into_iter().zip(probabilities(&fleet));
                let mixed = pairs.map(|(own, fleet)| fleet + share * (own - fleet));
                class::answer(mixed.collect(), plan)
            }
        };
        let leader = leader.unwrap_or(&fleet);
        PredictorOutput {
            answer,
            extrapolating: leader.extrapolating && own.as_ref().is_none_or(|own| own.extrapolating),
            anomaly: leader.anomaly,
        }
    }

    /// Blends the instance's and the fleet's predictions for a sample, and then learns from its label.
    pub fn step(
        &mut self,
        plan: &Plan,
        own: Option<PredictorOutput>,
        fleet: PredictorOutput,
        label: f64,
    ) -> PredictorOutput {
        let (number, miss) = (point(&fleet), fleet.error(label));
        let corrected_miss = number.map_or(miss, |said| label - self.corrected(said));
        let errors = own.as_ref().map(|own| [own.error(label), corrected_miss]);
        let mut mixed = self.mix(plan, own, fleet);
        mixed.anomaly = mixed.anomaly.or_else(|| match point(&mixed) {
            Some(point) => anomaly_within(point, label),
            None => Some(class::anomaly(&probabilities(&mixed), label as usize)),
        });
        if let Some(errors) = errors {
            let (mut weights, standing) = self.weights.take().unwrap_or_else(|| self.start());
            weights.learn(&errors, &standing, BLEND_ADAPTATION);
            self.weights = Some((weights, standing));
        }
        self.count = (self.count + 1.0).min(CORRECTION_MEMORY_LABELS);
        match number {
            Some(said) => self.learn_line(said, label, mixed.error(label)),
            None => self.learn_spread(miss / CLASS_ERROR),
        }
        mixed
    }

    fn learn_line(&mut self, fleet: Point, label: f64, error: f64) {
        let (rate, values) = (1.0 / self.count, [fleet.value, label - fleet.value]);
        let offs = [0, 1].map(|part| values[part] - self.means[part]);
        for ((mean, moment), off) in self.means.iter_mut().zip(&mut self.moments).zip(offs) {
            *mean += rate * off;
            *moment = (1.0 - rate) * (*moment + rate * offs[0] * off);
        }
        let expected = fleet
            .widths()
            .map(|[below, above]| (below + above) / 2.0 / REACH);
        if let Some(expected) = expected.filter(|expected| expected.is_normal()) {
            self.learn_spread(error.abs() / expected);
        }
    }

    /// The first errors were made before it knew the instance, so they fade faster than in a mean.
    fn learn_spread(&mut self, ratio: f64) {
        self.spread += 2.0 / (self.count + 2.0 * PRIOR_LABELS) * (ratio - 1.0 - self.spread);
    }
}
