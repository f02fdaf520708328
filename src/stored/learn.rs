//! Networks, optimizers, and the training around them.

use bincode::{Decode, Encode};

#[derive(Encode, Decode)]
pub struct Random {
    pub state: u64,
}

#[derive(Encode, Decode)]
pub struct Shape {
    pub inputs: usize,
    pub hidden: Vec<usize>,
    pub outputs: usize,
    pub skip: bool,
}

/// The weights go unit by unit: the bias, one for each source, one for each skipping input.
#[derive(Encode, Decode)]
pub struct Network {
    pub shape: Shape,
    pub theta: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct RobbinsMonro {
    pub tau: f64,
    pub kappa: f64,
}

/// The method is named as in a config.
#[derive(Encode, Decode)]
pub struct Tuning {
    pub method: String,
    pub rate: Option<f64>,
    pub prior: Option<f64>,
    pub schedule: Option<RobbinsMonro>,
}

/// A symmetric, block-diagonal matrix: the lower triangle of each block, row by row.
#[derive(Encode, Decode)]
pub struct Inverse {
    pub sizes: Vec<usize>,
    pub triangles: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Exact {
    pub inverse: Inverse,
    pub noise: f64,
    pub samples: u64,
}

#[derive(Encode, Decode)]
pub struct Printed {
    pub inverse: Inverse,
    pub updates: u64,
    pub epsilon: Option<f64>,
}

#[derive(Encode, Decode)]
pub enum Rule {
    Exact(Exact),
    Printed(Printed),
    Sgd,
    /// For each weight, the running mean of its gradient and of that squared.
    Adam(Vec<[f64; 2]>),
}

#[derive(Encode, Decode)]
pub struct Optimizer {
    pub tuning: Tuning,
    pub parameters: usize,
    pub steps: u64,
    pub rule: Rule,
}

/// `lambda` and `counts` have a row for each word, with a column for each theme.
#[derive(Encode, Decode)]
pub struct Lda {
    pub batch: usize,
    pub window: usize,
    pub schedule: RobbinsMonro,
    pub lambda: Vec<f64>,
    pub totals: Vec<f64>,
    pub counts: Vec<f64>,
    pub documents: u64,
    pub start_left: f64,
}

/// A ring of rows, each a label and its features, as offsets from their column's origin.
#[derive(Encode, Decode)]
pub struct Window {
    pub origin: Vec<f64>,
    pub offsets: Vec<f32>,
    pub next: usize,
}

#[derive(Encode, Decode)]
pub struct Scale {
    pub mean: f64,
    pub sd: f64,
    pub seen: [f64; 2],
}

#[derive(Encode, Decode)]
pub struct Pass {
    pub rows: u64,
    pub done: u64,
    pub key: u64,
    pub clipped: u64,
}

#[derive(Encode, Decode)]
pub struct Fit {
    pub network: Network,
    pub optimizer: Optimizer,
    pub average: Network,
    pub fallbacks: u64,
}

#[derive(Encode, Decode)]
pub struct Learner {
    pub fit: Fit,
    pub window: Window,
    pub scales: Vec<Scale>,
    pub pass: Pass,
    pub random: Random,
    pub horizon: Option<f64>,
    pub rescalings: u64,
    pub samples: u64,
    pub passes: u64,
}
