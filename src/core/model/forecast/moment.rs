//! What a forecaster is given at each step, and what it gives back.

use bincode::{Decode, Encode};

use crate::model::prediction::Point;
use crate::signal::History;
use crate::time::Micros;

/// Gives an `ahead` input's value at a lead, by its place among the inputs.
pub type Ahead<'a> = &'a dyn Fn(usize, usize) -> Option<f64>;

/// One step, as it is known when the forecast is made.
pub struct Moment<'a> {
    pub end: Micros,
    /// The target, if it was seen to be true.
    pub label: Option<f64>,
    pub learns: bool,
    /// Whether `learn_while` was off for any of it. It then has no label.
    pub is_paused: bool,
    /// Of the steps before this one. In a replay it has later ones too.
    pub history: &'a History,
    /// The label, or what stands in for it. Without one there is no forecast.
    pub from: Option<f64>,
    /// NaN where an input has no value.
    pub inputs: &'a [f64],
    /// One for each value that a text input has had.
    pub indicators: &'a [f64],
    pub ahead: Ahead<'a>,
}

#[derive(Default)]
pub struct Stepped {
    /// One for each lead; none if there is no forecast.
    pub points: Vec<Point>,
    /// How unusual this step's value is, given the shortest forecast that was made for it.
    pub anomaly: Option<f64>,
    /// Whether a forecast at the full horizon met its label.
    pub learned: bool,
    /// For a model with drivers: whether an input at some lead is beyond all that was seen.
    pub extrapolating: Option<bool>,
}

/// A moving average of each input.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Trends {
    averages: Vec<f64>,
}

impl Trends {
    /// How far an average over `span` steps moves in one.
    pub fn rate(span: f64) -> f64 {
        2.0 / (1.0 + span)
    }

    pub fn push(&mut self, inputs: &[f64], span: f64) {
        self.averages.resize(inputs.len(), f64::NAN);
        for (average, input) in self.averages.iter_mut().zip(inputs) {
            if average.is_nan() {
                *average = *input;
            } else if !input.is_nan() {
                *average += Self::rate(span) * (input - *average);
            }
        }
    }

    pub fn of(&self, input: usize) -> f64 {
        self.averages[input]
    }
}
