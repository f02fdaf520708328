//! What a kind of model gives back for a question: a prediction, and the parts of it that it can account for.
//!
//! An input's part is how far the prediction moves when that input goes from its mean to its value. The inputs
//! do so one after the other, in the order of the config, so their parts add up exactly.

use crate::model::prediction::Prediction;
use crate::model::train::Learner;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The prediction with every input at its mean, on an ordinary day.
    Usual,
    /// By its place among the model's inputs.
    Input(usize),
    Calendar,
    Away,
}

pub struct Part {
    pub cause: Cause,
    /// In the value, in today's total and in tomorrow's.
    pub amounts: [f64; 3],
}

impl Part {
    /// For a prediction without totals.
    pub fn of_value(cause: Cause, amount: f64) -> Self {
        Self {
            cause,
            amounts: [amount, 0.0, 0.0],
        }
    }
}

pub struct Supposed {
    pub prediction: Prediction,
    /// What they leave of the prediction is put down to how the signal has been lately.
    pub parts: Vec<Part>,
}

/// The `value` of a learner's features `x` with all inputs at their means, and each input's part. `features` has
/// the places in `x` for each input in turn.
pub fn input_parts(
    learner: &Learner,
    x: &[f64],
    features: impl DoubleEndedIterator<Item = Vec<usize>> + ExactSizeIterator,
    value: impl Fn(&[f64]) -> Option<f64>,
) -> Option<(f64, Vec<Part>)> {
    let scales = learner.is_trained().then(|| learner.scales());
    let mean = |feature: usize| {
        // To a fleet's predictor, a missing value stands at that predictor's own mean.
        scales.map_or(f64::NAN, |all| {
            all.get(1 + feature).map_or(0.0, |one| one.mean)
        })
    };
    let (mut x, mut with, mut parts) = (x.to_vec(), value(x)?, Vec::new());
    for (place, own) in features.enumerate().rev() {
        own.into_iter()
            .for_each(|feature| x[feature] = mean(feature));
        let without = value(&x)?;
        parts.push(Part::of_value(Cause::Input(place), with - without));
        with = without;
    }
    Some((with, parts))
}
