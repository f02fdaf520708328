//! Networks, optimizers, and the training around them.

use bincode::{Decode, Encode};

pub use crate::learn::lda::Lda;
pub use crate::learn::{Network, Optimizer, RobbinsMonro};
pub use crate::random::Random;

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
