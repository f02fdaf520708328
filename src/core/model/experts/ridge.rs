//! Ridge regression, which is better than a network under a few hundred labels, and on signals
//! that are linear.

use bincode::{Decode, Encode};
use nalgebra::{DMatrix, DVector};

use super::expert::{Expert, ExpertInput};
use crate::config::Learning;
use crate::model::train::{FeatureRow, Learner, Scale, Window};
use crate::stored;

/// The regression is solved at each of the first 128 labels, and from then on at each batch.
const EACH_LABEL: u64 = 128;
/// The penalty, in samples: for an estimate, and for each step of a horizon.
const ESTIMATE_PENALTY: f64 = 0.5;
const FORECAST_PENALTY: f64 = 12.0;
/// How far a feature may lie outside the values seen so far, in multiples of their range.
const MARGIN: f64 = 3.0;

/// Ridge regression over the window, on standardised features. It is built anew at each pass, and
/// takes each sample in between.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Ridge {
    /// Sums of the products of one, the features and the label, each less its mean in the scales.
    /// The lower triangle, row by row.
    moments: Vec<f64>,
    /// The intercept, then one for each feature; empty until solved.
    weights: Vec<f64>,
    /// Tells which of the learner's scales it was built on.
    rescalings: u64,
}

/// Unlike the network's features, these are not clipped, so that large moves keep their size.
fn centred<'a>(
    scales: &'a [Scale],
    x: impl Iterator<Item = f64> + 'a,
) -> impl Iterator<Item = f64> + 'a {
    let features = scales[1..].iter().zip(x.chain(std::iter::repeat(0.0)));
    std::iter::once(1.0).chain(features.map(|(scale, x)| {
        if x.is_nan() {
            0.0
        } else {
            scale.confine(x, MARGIN) - scale.mean
        }
    }))
}

impl Ridge {
    fn rebuild(&mut self, window: &Window, scales: &[Scale]) {
        let size = 1 + scales.len();
        self.moments = vec![0.0; size * (size + 1) / 2];
        self.weights.clear();
        for row in 0..window.len() {
            let mut values = window.row(row);
            let y = values.next().unwrap_or(f64::NAN);
            self.add(scales, values, y);
        }
    }

    fn add(&mut self, scales: &[Scale], x: impl Iterator<Item = f64>, y: f64) {
        if y.is_nan() {
            return;
        }
        let mut values = FeatureRow::new();
        centred(scales, x).for_each(|value| values.push(value));
        values.push(y - scales[0].mean);
        let mut moments = self.moments.as_mut_slice();
        for (index, value) in values.iter().enumerate() {
            let Some((row, rest)) = moments.split_at_mut_checked(index + 1) else {
                return;
            };
            row.iter_mut()
                .zip(&values)
                .for_each(|(moment, other)| *moment += value * other);
            moments = rest;
        }
    }

    fn solve(&mut self, scales: &[Scale], penalty: f64) {
        let features = scales.len() - 1;
        let moment = |row: usize, column: usize| {
            self.moments
                .get(row.max(column) * (row.max(column) + 1) / 2 + row.min(column))
                .copied()
                .unwrap_or(0.0)
        };
        let count = moment(0, 0).max(1.0);
        let covariance = |row: usize, column: usize| {
            moment(1 + row, 1 + column) - moment(0, 1 + row) * moment(0, 1 + column) / count
        };
        let mut gram = DMatrix::from_fn(features, features, covariance);
        for feature in 0..features {
            let spread = gram[(feature, feature)];
            gram[(feature, feature)] = if spread > 0.0 {
                // An input that most samples lack is held back as much as any other.
                spread + penalty * (spread / count).max(scales[1 + feature].sd.powi(2))
            } else {
                1.0
            };
        }
        let Some(root) = gram.cholesky() else { return };
        let slopes = root.solve(&DVector::from_fn(features, |feature, _| {
            covariance(feature, features)
        }));
        let explained: f64 = slopes
            .iter()
            .enumerate()
            .map(|(feature, slope)| slope * moment(0, 1 + feature))
            .sum();
        let intercept = (moment(0, 1 + features) - explained) / count;
        self.weights = std::iter::once(intercept)
            .chain(slopes.iter().copied())
            .collect();
    }
}

impl Expert for Ridge {
    fn name(&self) -> &'static str {
        "ridge"
    }

    fn standing(&self, _: f64) -> f64 {
        1.0
    }

    fn predict(&self, question: &ExpertInput) -> f64 {
        let scales = question.learner.scales();
        let terms = centred(scales, question.x.iter().copied()).zip(&self.weights);
        scales[0].mean + terms.map(|(x, weight)| x * weight).sum::<f64>()
    }

    fn learn(&mut self, learner: &Learner, sample: Option<(&[f64], f64)>, settings: &Learning) {
        let rescaled =
            std::mem::replace(&mut self.rescalings, learner.rescalings()) != self.rescalings;
        if rescaled {
            self.rebuild(learner.window(), learner.scales());
        } else if let Some((x, y)) = sample {
            self.add(learner.scales(), x.iter().copied(), y);
        }
        let samples = learner.samples();
        if rescaled || samples <= EACH_LABEL || samples.is_multiple_of(settings.batch as u64) {
            let penalty = learner
                .horizon()
                .map_or(ESTIMATE_PENALTY, |steps| FORECAST_PENALTY * steps);
            self.solve(learner.scales(), penalty);
        }
    }

    fn store(&self) -> Vec<u8> {
        stored::encode(self)
    }

    fn restore(&mut self, bytes: &[u8]) -> Option<()> {
        *self = stored::decode(bytes).ok()?;
        Some(())
    }
}
