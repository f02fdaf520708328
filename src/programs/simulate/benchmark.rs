//! What tells the three benchmarks apart: topics, fields, the measure, and the paper's figure.

use std::io::Write;
use std::path::Path;

use nalgebra::{DMatrix, DVector};

use super::data::{self, DataSet, Samples};

pub struct Benchmark {
    /// The model in config/benchmarks.toml, which reads `sim/MODEL/+`.
    pub(super) model: &'static str,
    inputs: &'static [&'static str],
    target: &'static str,
    pub(super) data: DataSet,
    pub(super) measure: Measure,
    pub(super) paper: f64,
    /// How the paper's setting differs.
    pub(super) paper_setting: &'static str,
}

impl Benchmark {
    pub fn mackey_glass() -> Self {
        Self {
            model: "mackey_glass",
            inputs: &["x0", "x1", "x2", "x3"],
            target: "next",
            data: data::mackey_glass(),
            measure: Measure::SquaredError,
            paper: 9.08e-7,
            paper_setting: "after 10,000 epochs, with 10 hidden units",
        }
    }

    pub fn spiral(seed: u64) -> Self {
        Self {
            model: "spiral",
            inputs: &["x", "y"],
            target: "class",
            data: data::spiral(seed),
            measure: Measure::Accuracy,
            paper: 0.918,
            paper_setting: "after 300 epochs, on its own spiral, whose generator it does not give",
        }
    }

    pub fn road(file: &Path) -> anyhow::Result<Self> {
        let data = data::road(file)?;
        Ok(Self {
            model: "road",
            inputs: &["lon", "lat"],
            target: "altitude",
            measure: Measure::NormalisedError {
                variance: data.train.label_variance(),
            },
            data,
            paper: 0.3063,
            paper_setting: "after 500 epochs, on all 434,874 rows, on a scale that it does not state",
        })
    }

    /// A reading as a sensor would send it.
    pub(super) fn payload(&self, row: &[f64], label: Option<f64>) -> Vec<u8> {
        let fields = self.inputs.iter().zip(row);
        let mut json = Vec::with_capacity(128);
        for (name, value) in fields.chain(label.as_ref().map(|label| (&self.target, label))) {
            let before = if json.is_empty() { '{' } else { ',' };
            write!(json, "{before}\"{name}\":{value}").expect("writing to memory cannot fail");
        }
        json.push(b'}');
        json
    }

    /// The test score of least squares on the same inputs.
    pub(super) fn linear_score(&self) -> f64 {
        let DataSet { train, test } = &self.data;
        // Offsets from one sample keep the normal equations well conditioned.
        let design = |samples: &Samples| {
            DMatrix::from_fn(samples.len(), samples.inputs + 1, |i, j| {
                samples.row(i).get(j).map_or(1.0, |x| x - train.row(0)[j])
            })
        };
        let x = design(train);
        let moments = x.tr_mul(&DVector::from_column_slice(&train.y));
        let weights = x.tr_mul(&x).svd(true, true).solve(&moments, 1e-12);
        let predicted =
            design(test) * weights.expect("both sets of singular vectors were asked for");
        let mut mean = RunningMean::default();
        for (&predicted, &label) in predicted.iter().zip(&test.y) {
            mean.add(self.measure.of(predicted, label));
        }
        mean.value()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Measure {
    SquaredError,
    /// Of the classes 0 and 1.
    Accuracy,
    /// The squared error over the variance of the training labels.
    NormalisedError {
        variance: f64,
    },
}

impl Measure {
    /// One sample's part in the mean.
    pub fn of(self, predicted: f64, label: f64) -> f64 {
        match self {
            Self::SquaredError => (predicted - label).powi(2),
            Self::Accuracy => f64::from((predicted > 0.5) == (label > 0.5)),
            Self::NormalisedError { variance } => (predicted - label).powi(2) / variance,
        }
    }

    pub fn key(self) -> &'static str {
        match self {
            Self::SquaredError => "mse",
            Self::Accuracy => "accuracy",
            Self::NormalisedError { .. } => "nmse",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::SquaredError => "mean squared error",
            Self::Accuracy => "accuracy",
            Self::NormalisedError { .. } => "normalised mean squared error",
        }
    }

    pub fn show(self, score: f64) -> String {
        match self {
            Self::SquaredError => format!("{score:.2e}"),
            Self::Accuracy => format!("{:.1}%", 100.0 * score),
            Self::NormalisedError { .. } => format!("{score:.3}"),
        }
    }
}

#[derive(Default)]
pub(super) struct RunningMean {
    sum: f64,
    pub count: usize,
}

impl RunningMean {
    pub fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
    }

    pub fn value(&self) -> f64 {
        self.sum / self.count as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_linear_model_scores_as_numpys_least_squares_does() {
        let score = Benchmark::mackey_glass().linear_score();
        assert!((score / 9.722_436e-7 - 1.0).abs() < 1e-5, "{score}");
    }

    #[test]
    fn a_test_reading_has_no_label() {
        let spiral = Benchmark::spiral(0);
        assert_eq!(
            spiral.payload(&[0.5, -2.0], Some(1.0)),
            br#"{"x":0.5,"y":-2,"class":1}"#
        );
        assert_eq!(spiral.payload(&[0.5, -2.0], None), br#"{"x":0.5,"y":-2}"#);
    }
}
