//! The inputs of which only the present is known, each as two standard scores: its value, and its trend.

use bincode::{Decode, Encode};

use crate::model::forecast::moment::Trends;

/// The memory of the means and the variances, in steps.
const MEMORY_STEPS: f64 = 4000.0;
/// A score is clipped at this many standard deviations.
const CLIP_SDS: f64 = 6.0;

pub const SCORES: usize = 2;

#[derive(Clone, Debug, Default, Encode, Decode)]
struct Input {
    count: f64,
    /// A moving average, from which the trend is measured.
    average: f64,
    means: [f64; SCORES],
    variances: [f64; SCORES],
    scores: [f64; SCORES],
}

impl Input {
    fn score(&mut self, k: usize, value: f64) {
        let score = (value - self.means[k]) / self.variances[k].sqrt();
        if score.is_finite() {
            self.scores[k] = score.clamp(-CLIP_SDS, CLIP_SDS);
        }
    }
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct PresentInputs {
    inputs: Vec<Input>,
}

impl PresentInputs {
    pub fn full_bytes(inputs: usize) -> usize {
        inputs * size_of::<Input>()
    }

    /// Moves on by a step. A trend goes over `span` steps. An input without a value stands at its mean.
    pub fn push(&mut self, values: impl Iterator<Item = f64>, span: f64, learns: bool) {
        for (place, value) in values.enumerate() {
            if place == self.inputs.len() {
                self.inputs.push(Input::default());
            }
            let input = &mut self.inputs[place];
            input.scores = [0.0; SCORES];
            if value.is_nan() {
                continue;
            }
            input.count = (input.count + f64::from(learns)).clamp(1.0, MEMORY_STEPS);
            input.average += Trends::rate(span).max(1.0 / input.count) * (value - input.average);
            let rate = f64::from(learns) / input.count;
            for (k, value) in [value, value - input.average].into_iter().enumerate() {
                let distance = value - input.means[k];
                input.means[k] += rate * distance;
                input.variances[k] =
                    (1.0 - rate) * (input.variances[k] + rate * distance * distance);
                input.score(k, value);
            }
        }
    }

    /// Takes an input to have had another value at the latest step.
    pub fn suppose(&mut self, index: usize, value: f64, span: f64) {
        if let Some(input) = self.inputs.get_mut(index) {
            let before = input.means[0] + input.scores[0] * input.variances[0].sqrt();
            input.average += Trends::rate(span) * (value - before);
            input.score(0, value);
            input.score(1, value - input.average);
        }
    }

    /// Puts an input at its mean.
    pub fn mute(&mut self, index: usize) {
        if let Some(input) = self.inputs.get_mut(index) {
            input.scores = [0.0; SCORES];
        }
    }

    pub fn scores(&self) -> impl Iterator<Item = f64> {
        self.inputs.iter().flat_map(|input| input.scores)
    }
}
