//! Predicts a class with a softmax network. As the tracker does for a number, a logistic regression with
//! forgetting corrects it, from the network's logits and the latest labels.

use angd_math::lda::largest;
use angd_math::softmax;
use bincode::{Decode, Encode};
use nalgebra::{Matrix4, Vector4};

use super::input_range::InputRange;
use super::predictor::{FromInputs, PredictorOutput};
use crate::config::Learning;
use crate::model::experts::{Miss, Predictor, RATES, RollbackPoint, fade};
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Class};
use crate::model::train::{FeatureRow, Learner};

/// No class is ever ruled out by more than this, in log odds.
const MAX_LOG_ODDS: f64 = 14.0;
/// The tracker's memory, in labels.
const MEMORY_LABELS: f64 = 1000.0;
/// The diagonal of the tracker's Fisher matrix starts at `PRIOR`, and never fades below `LASTING_PRIOR`.
const PRIOR: f64 = 5.0;
const LASTING_PRIOR: f64 = 2.0;
/// A class counts as at least this likely, so that one surprise cannot throw the weights.
const MIN_PROBABILITY: f64 = 1e-3;

#[derive(Clone, Debug, Encode, Decode)]
struct ClassTracker {
    /// For each class, its share of the latest labels at three rates.
    recent: Vec<[f64; 3]>,
    /// Shared by the classes: of the logit, then of the three shares.
    weights: [f64; 4],
    fisher: [[f64; 4]; 4],
}

impl ClassTracker {
    fn new(classes: usize) -> Self {
        let fisher = Matrix4::identity() * PRIOR;
        Self {
            recent: vec![[0.0; 3]; classes],
            weights: [1.0, 0.0, 0.0, 0.0],
            fisher: fisher.into(),
        }
    }

    fn terms(&self, logits: &[f64]) -> impl Iterator<Item = Vector4<f64>> {
        logits
            .iter()
            .zip(&self.recent)
            .map(|(logit, [a, b, c])| Vector4::new(*logit, *a, *b, *c))
    }

    /// As labels fail to come, the correction fades and leaves the network's own odds.
    fn probabilities(&self, logits: &[f64], missed: f64) -> Vec<f64> {
        let (held, weights) = (fade(RATES[1], missed), Vector4::from(self.weights));
        let mut corrected: Vec<f64> = self
            .terms(logits)
            .map(|terms| held * weights.dot(&terms) + (1.0 - held) * terms[0])
            .collect();
        bound(&mut corrected);
        softmax(&mut corrected);
        corrected
    }

    /// One natural gradient step on the cross entropy.
    fn learn(&mut self, logits: &[f64], probabilities: &[f64], class: usize) {
        let keep = 1.0 - 1.0 / MEMORY_LABELS;
        let mean: Vector4<f64> = self
            .terms(logits)
            .zip(probabilities)
            .map(|(terms, p)| terms * *p)
            .sum();
        let mut fisher = Matrix4::from(self.fisher) * keep
            + Matrix4::identity() * (LASTING_PRIOR * (1.0 - keep));
        let mut score = Vector4::zeros();
        for (index, (terms, p)) in self.terms(logits).zip(probabilities).enumerate() {
            let spread = terms - mean;
            fisher += spread * spread.transpose() * p.max(MIN_PROBABILITY);
            if index == class {
                score = spread;
            }
        }
        if let Some(root) = fisher.cholesky() {
            self.weights = (Vector4::from(self.weights) + root.solve(&score)).into();
        }
        self.fisher = fisher.into();
        for (index, shares) in self.recent.iter_mut().enumerate() {
            for (share, rate) in shares.iter_mut().zip(RATES) {
                *share += rate * (f64::from(index == class) - *share);
            }
        }
    }
}

/// Measures logits from the largest, and raises those that are too far below it.
fn bound(logits: &mut [f64]) {
    let top = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    logits
        .iter_mut()
        .for_each(|logit| *logit = (*logit - top).max(-MAX_LOG_ODDS));
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Classifier {
    learner: Learner,
    tracker: ClassTracker,
    reach: InputRange,
}

pub fn answer(probabilities: Vec<f64>, plan: &Plan) -> Answer {
    let classes = plan.classes();
    Answer::Class(Class {
        value: classes[largest(probabilities.iter().copied())].clone(),
        probabilities: classes.iter().cloned().zip(probabilities).collect(),
        observed: None,
        naive: String::new(),
    })
}

pub fn anomaly(probabilities: &[f64], class: usize) -> f64 {
    let top = probabilities.iter().copied().fold(0.0, f64::max);
    1.0 - (probabilities[class] / top).sqrt()
}

impl Predictor for Classifier {
    fn rollback_point(&self) -> RollbackPoint {
        RollbackPoint {
            weights: self.learner.rollback_point(),
            head: None,
        }
    }

    fn roll_back(&mut self, rollback_point: &RollbackPoint, samples: usize, _: &Learning) {
        self.learner.roll_back(&rollback_point.weights, samples);
    }

    fn learner(&self) -> &Learner {
        &self.learner
    }
}

impl Classifier {
    fn logits(&self, x: &[f64]) -> Option<FeatureRow> {
        let scaled = self.learner.is_trained().then(|| self.learner.scaled(x))?;
        let mut logits = self.learner.outputs(&scaled);
        bound(&mut logits);
        Some(logits)
    }
}

impl FromInputs for Classifier {
    fn new(features: usize, plan: &Plan) -> Self {
        let classes = plan.classes().len();
        Self {
            learner: Learner::new(features, classes, None, &plan.model.learning),
            tracker: ClassTracker::new(classes),
            reach: InputRange::default(),
        }
    }

    fn full_bytes(features: usize, plan: &Plan) -> usize {
        Learner::full_bytes(features, plan.classes().len(), None, &plan.model.learning)
            + InputRange::full_bytes(features)
    }

    fn fits(&self, plan: &Plan) -> bool {
        let classes = plan.classes().len();
        self.learner.fits(classes, &plan.model.learning) && self.tracker.recent.len() == classes
    }

    fn predict(&self, x: &[f64], missed: f64, plan: &Plan) -> Option<PredictorOutput> {
        Some(PredictorOutput {
            answer: answer(self.tracker.probabilities(&self.logits(x)?, missed), plan),
            extrapolating: self.reach.excess(&self.learner, x).is_some(),
            anomaly: None,
        })
    }

    fn step(
        &mut self,
        (x, y): (&[f64], f64),
        _: f64,
        learn: bool,
        plan: &Plan,
    ) -> (Option<PredictorOutput>, Option<Miss>) {
        let (class, settings) = (y as usize, &plan.model.learning);
        let logits = self.logits(x);
        let extrapolating = self.reach.excess(&self.learner, x).is_some();
        if learn {
            self.learner.learn(x, y, settings);
            self.reach.learn(&self.learner, x);
        }
        let Some(mut logits) = logits else {
            return (None, None);
        };
        let probabilities = self.tracker.probabilities(&logits, 0.0);
        if learn && settings.tracker {
            self.tracker.learn(&logits, &probabilities, class);
        }
        softmax(&mut logits);
        // Only a wrong class counts as a miss, or mere doubt would pass for a shock.
        let miss = Miss {
            error: (1.0 - 2.0 * logits[class]).max(0.0),
            published: 1.0 - probabilities[class],
            naive: 0.0,
            range: 0.0,
        };
        let said = PredictorOutput {
            anomaly: Some(anomaly(&probabilities, class)),
            answer: answer(probabilities, plan),
            extrapolating,
        };
        (Some(said), Some(miss))
    }
}
