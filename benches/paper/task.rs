//! The three tasks, with the paper's settings and figures, and their data made ready to train on.

use angd::simulate::data::{DataSet, Samples};
use angd_math::random::Random;
use angd_math::{Batch, Likelihood, Network, Shape, evaluate};

/// One column of a table in the paper.
pub struct Column {
    pub batch: usize,
    /// η, or Adam's α. SFO has none.
    pub rate: Option<f64>,
    pub seconds_per_epoch: f64,
    pub train: f64,
    pub test: f64,
    pub epochs: usize,
    /// The epochs of the quick mode.
    pub quick: usize,
}

const fn column(
    batch: usize,
    rate: f64,
    [seconds_per_epoch, train, test]: [f64; 3],
    [epochs, quick]: [usize; 2],
) -> Column {
    let rate = if rate > 0.0 { Some(rate) } else { None };
    Column {
        batch,
        rate,
        seconds_per_epoch,
        train,
        test,
        epochs,
        quick,
    }
}

pub struct Task {
    pub name: &'static str,
    pub title: &'static str,
    /// What the errors are.
    pub measure: &'static str,
    /// Inputs, hidden units and outputs.
    layers: [usize; 3],
    /// Gradient descent, online ANG, mini-batch ANG, Adam and SFO.
    pub columns: [Column; 5],
    /// Their shares of the test samples classified rightly, in percent.
    pub accuracies: Option<[f64; 5]>,
    /// Online ANG's ε, where it is not 1/t.
    pub epsilon: Option<f64>,
    /// Whether errors are divided by the variance of the training labels.
    normalised: bool,
    /// Adam's rates to try.
    pub sweep: &'static [f64],
    /// Adam's epochs in the race, and how many times sooner the default learner should be.
    pub race: (usize, f64),
    /// The epochs of angd's own methods in the quick mode. The full mode has ten times as many.
    pub own_epochs: usize,
}

pub const MACKEY_GLASS: Task = Task {
    name: "mackey-glass",
    title: "Table 1: Mackey-Glass",
    measure: "mean squared error",
    layers: [4, 10, 1],
    columns: [
        column(10, 0.01, [0.0191, 9.77e-6, 1.01e-5], [10_000, 1000]),
        column(1, 0.1, [0.4336, 2.13e-6, 2.13e-6], [10_000, 300]),
        column(10, 0.01, [0.0716, 9.27e-7, 9.08e-7], [10_000, 1000]),
        column(10, 0.0001, [0.0340, 2.76e-6, 2.76e-6], [10_000, 1000]),
        column(100, 0.0, [0.2590, 1.03e-5, 1.03e-5], [10_000, 100]),
    ],
    accuracies: None,
    epsilon: None,
    normalised: false,
    sweep: &[3e-5, 1e-4, 3e-4, 1e-3, 3e-3],
    race: (1000, 10.0),
    own_epochs: 100,
};

/// The paper's text says 20 hidden units, but its λ = 0.0066 = 1/152 means 30.
pub const SPIRAL: Task = Task {
    name: "spiral",
    title: "Table 2: spiral",
    measure: "cross entropy",
    layers: [2, 30, 2],
    columns: [
        column(50, 0.0001, [0.1625, 0.0060, 0.2743], [1000, 100]),
        column(1, 0.001, [17.1659, 0.0048, 0.558], [300, 5]),
        column(50, 0.0001, [0.6504, 0.0018, 0.3562], [300, 20]),
        column(50, 0.005, [0.1867, 0.00016, 0.6369], [1000, 1000]),
        column(500, 0.0, [0.9021, 0.05776, 0.2391], [1000, 5]),
    ],
    accuracies: Some([91.6, 90.2, 91.8, 91.4, 90.2]),
    epsilon: None,
    normalised: false,
    sweep: &[1e-3, 5e-3, 2e-2],
    race: (1000, 10.0),
    own_epochs: 8,
};

pub const ROAD: Task = Task {
    name: "road",
    title: "Table 3: road",
    measure: "mean squared error over the variance",
    layers: [2, 100, 1],
    columns: [
        column(100, 0.0001, [0.94, 0.3497, 0.3515], [5000, 100]),
        column(1, 0.00001, [313.96, 0.3277, 0.3301], [10, 4]),
        column(100, 0.001, [9.7958, 0.3047, 0.3063], [500, 10]),
        column(100, 0.001, [1.4690, 0.2991, 0.3014], [5000, 300]),
        column(1000, 0.0, [12.2409, 0.4933, 0.4929], [500, 3]),
    ],
    accuracies: None,
    epsilon: Some(0.00001),
    normalised: true,
    sweep: &[1e-3, 3e-3, 1e-2],
    race: (300, 3.0),
    own_epochs: 4,
};

impl Task {
    /// Mini-batch ANG's column.
    pub fn proposed(&self) -> &Column {
        &self.columns[2]
    }

    /// The paper's plain network.
    pub fn shape(&self) -> Shape {
        let [inputs, hidden, outputs] = self.layers;
        Shape {
            inputs,
            hidden: vec![hidden],
            outputs,
            skip: false,
        }
    }
}

/// A data set standardised by its training samples, which are shuffled once.
pub struct Scaled {
    pub train: Samples,
    pub test: Samples,
    pub likelihood: Likelihood,
    /// What turns a loss into the task's measure.
    unit: f64,
}

impl Scaled {
    pub fn new(task: &Task, data: &DataSet, seed: u64) -> Self {
        let mut order: Vec<usize> = (0..data.train.len()).collect();
        Random::new(!seed).shuffle(&mut order);
        let inputs = data.train.inputs;
        let mut train = Samples {
            inputs,
            x: order
                .iter()
                .flat_map(|&i| data.train.row(i))
                .copied()
                .collect(),
            y: order.iter().map(|&i| data.train.y[i]).collect(),
        };
        let mut test = data.test.clone();
        for input in 0..inputs {
            standardise(&mut train.x[input..], &mut test.x[input..], inputs);
        }
        let (mut likelihood, mut unit) = (Likelihood::Softmax, 1.0);
        if task.shape().outputs == 1 {
            let variance = standardise(&mut train.y, &mut test.y, 1);
            likelihood = Likelihood::Gaussian;
            unit = if task.normalised { 1.0 } else { variance };
        }
        Self {
            train,
            test,
            likelihood,
            unit,
        }
    }

    pub fn batch<'a>(&self, samples: &'a Samples) -> Batch<'a> {
        Batch {
            likelihood: self.likelihood,
            x: &samples.x,
            y: &samples.y,
            max_error: f64::INFINITY,
        }
    }

    pub fn error(&self, network: &Network, samples: &Samples) -> f64 {
        self.unit * evaluate(network, &self.batch(samples), None)
    }

    /// The percentage of the test samples that a network of two classes gets right.
    pub fn accuracy(&self, network: &Network) -> f64 {
        let right =
            |&i: &usize| (margin(network, self.test.row(i)) > 0.0) == (self.test.y[i] == 1.0);
        100.0 * (0..self.test.len()).filter(right).count() as f64 / self.test.len() as f64
    }
}

/// How far the second of two classes is ahead of the first.
pub fn margin(network: &Network, x: &[f64]) -> f64 {
    let mut logits = [0.0; 2];
    network.output(x, &mut logits);
    logits[1] - logits[0]
}

/// Standardises every `stride`th value of both by those of `train`, and returns their variance.
fn standardise(train: &mut [f64], test: &mut [f64], stride: usize) -> f64 {
    let values = train.iter().step_by(stride);
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    for value in [train, test]
        .into_iter()
        .flat_map(|all| all.iter_mut().step_by(stride))
    {
        *value = (*value - mean) / variance.sqrt();
    }
    variance
}
