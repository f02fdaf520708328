//! What differs between estimating a number and a class.

use crate::model::experts::{Miss, Predictor};
use crate::model::plan::Plan;
use crate::model::prediction::Answer;

/// What was predicted for a sample before its label was known, and how unusual that label is.
pub type Judged = Option<(Answer, Option<f64>)>;

/// Its answers have only the prediction filled in, and are `None` until a mini-batch is learned.
pub trait FromInputs: Predictor + Send {
    fn new(features: usize, plan: &Plan) -> Self;

    fn full_bytes(features: usize, plan: &Plan) -> usize;

    /// Whether state that was read from disk is whole, and fits the model.
    fn fits(&self, plan: &Plan) -> bool;

    /// `missed` counts the labels that have failed to come.
    fn predict(&self, x: &[f64], missed: f64, plan: &Plan) -> Option<Answer>;

    /// Predicts a sample, then learns it if it may. `before` is the label before it.
    fn step(
        &mut self,
        sample: (&[f64], f64),
        before: f64,
        learn: bool,
        plan: &Plan,
    ) -> (Judged, Option<Miss>);
}
