//! Ridge regression from fading sums, so that old samples need not be kept. A second one on the same features
//! learns the size of what the first leaves over.

use bincode::{Decode, Encode};
use nalgebra::{DMatrix, DMatrixView, DVector, DVectorView};

/// One label's sums of products with the features, and its weights.
#[derive(Clone, Debug, Encode, Decode)]
struct Line {
    sums: Vec<f64>,
    weights: Vec<f64>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Regression {
    /// The sums of the products of the features: the lower triangle, row by row.
    products: Vec<f64>,
    lines: [Line; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Mean,
    Size,
}

fn triangle(size: usize) -> usize {
    size * (size + 1) / 2
}

impl Regression {
    pub fn new(features: usize) -> Self {
        let line = || Line {
            sums: vec![0.0; features],
            weights: vec![0.0; features],
        };
        Self {
            products: vec![0.0; triangle(features)],
            lines: [line(), line()],
        }
    }

    pub fn bytes(features: usize) -> usize {
        (triangle(features) + 4 * features) * size_of::<f64>()
    }

    pub fn fits(&self, features: usize) -> bool {
        let fits = |line: &Line| line.sums.len() == features && line.weights.len() == features;
        self.lines.iter().all(fits) && self.products.len() == triangle(features)
    }

    pub fn predict(&self, part: Part, x: &[f64]) -> f64 {
        let weights = &self.lines[part as usize].weights;
        DVectorView::from_slice(x, weights.len())
            .dot(&DVectorView::from_slice(weights, weights.len()))
    }

    /// The mean size of what is left over, if the first feature is always this `constant`. NaN without samples.
    pub fn mean_size(&self, constant: f64) -> f64 {
        constant * self.lines[Part::Size as usize].sums[0] / self.products[0]
    }

    pub fn fade(&mut self, factor: f64) {
        let [mean, size] = &mut self.lines;
        for sums in [&mut self.products, &mut mean.sums, &mut size.sums] {
            sums.iter_mut().for_each(|sum| *sum *= factor);
        }
    }

    /// Adds samples, each as its features and then its label, times the root of its weight. They go to the size
    /// once the mean has been solved with them.
    pub fn add(&mut self, part: Part, samples: &[f64]) {
        let size = self.lines[0].sums.len();
        for sample in samples.chunks_exact(size + 1) {
            let label = match part {
                Part::Mean => sample[size],
                Part::Size => (sample[size] - self.predict(Part::Mean, sample)).abs(),
            };
            let sums = self.lines[part as usize].sums.iter_mut();
            sums.zip(sample).for_each(|(sum, x)| *sum += x * label);
        }
        if part == Part::Mean {
            let columns = DMatrixView::from_slice(samples, size + 1, samples.len() / (size + 1));
            let products = columns * columns.transpose();
            for row in 0..size {
                let sums = self.products[triangle(row)..][..=row].iter_mut();
                sums.zip(&products.as_slice()[row * (size + 1)..])
                    .for_each(|(sum, new)| *sum += new);
            }
        }
    }

    /// Finds the weights, which the penalty draws towards zero. They stay as they are if the sums have overflowed.
    pub fn solve(&mut self, part: Part, penalty: f64) {
        let line = &mut self.lines[part as usize];
        let size = line.sums.len();
        let gram = DMatrix::from_fn(size, size, |row, column| {
            self.products[triangle(row.max(column)) + row.min(column)]
                + penalty * f64::from(row == column)
        });
        let sums = DVector::from_column_slice(&line.sums);
        if let Some(weights) = gram.cholesky().map(|root| root.solve(&sums))
            && weights.sum().is_finite()
        {
            line.weights = weights.data.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_solves_the_penalised_normal_equations_of_the_faded_samples() {
        let (mut regression, later) = (Regression::new(2), [1.0, 1.0, 5.0, 0.0, 1.0, 2.0]);
        regression.add(Part::Mean, &[2.0, 0.0, 4.0]);
        regression.fade(0.25);
        regression.add(Part::Mean, &later);
        regression.solve(Part::Mean, 1.0);
        // By hand: [[3, 1], [1, 3]] w = [7, 7].
        assert!((regression.predict(Part::Mean, &[1.0, 0.0]) - 1.75).abs() < 1e-12);
        assert!((regression.predict(Part::Mean, &[0.0, 2.0]) - 3.5).abs() < 1e-12);
        // That leaves 1.5 and 0.25, so [[3, 1], [1, 3]] w = [1.5, 1.75].
        regression.add(Part::Size, &later);
        regression.solve(Part::Size, 1.0);
        assert!((regression.predict(Part::Size, &[8.0, 0.0]) - 2.75).abs() < 1e-12);
    }
}
