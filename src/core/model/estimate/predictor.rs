//! What differs between estimating a number and a class.

use crate::model::experts::{Miss, Predictor};
use crate::model::plan::Plan;
use crate::model::prediction::Answer;

/// What a predictor says of a sample.
#[derive(Clone)]
pub struct PredictorOutput {
    pub answer: Answer,
    pub extrapolating: bool,
    /// How unusual the label is, if that was given.
    pub anomaly: Option<f64>,
}

impl PredictorOutput {
    /// The error against a label. For a class, it is the probability that was given to the other classes.
    pub fn error(&self, label: f64) -> f64 {
        match &self.answer {
            Answer::Class(class) => {
                let right = class.probabilities.get(label as usize);
                1.0 - right.map_or(0.0, |(_, p)| *p)
            }
            Answer::Number(number) => label - number.value,
            Answer::Themes(_) => 0.0,
        }
    }
}

/// Its answers have only the prediction filled in, and are `None` until a mini-batch is learned.
pub trait FromInputs: Predictor + Send + Sync + 'static {
    fn new(features: usize, plan: &Plan) -> Self;

    fn full_bytes(features: usize, plan: &Plan) -> usize;

    /// Whether state that was read from disk is whole, and fits the model.
    fn fits(&self, plan: &Plan) -> bool;

    /// `missed` counts the labels that have failed to come.
    fn predict(&self, x: &[f64], missed: f64, plan: &Plan) -> Option<PredictorOutput>;

    /// Predicts a sample, then learns it if it may. `before` is the label before it.
    fn step(
        &mut self,
        sample: (&[f64], f64),
        before: f64,
        learn: bool,
        plan: &Plan,
    ) -> (Option<PredictorOutput>, Option<Miss>);
}
