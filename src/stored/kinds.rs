//! The state of each kind of model. What it has learned is a section of its own, which is rebuilt
//! from the history when its version or its `Layout` is not this release's.

use bincode::{Decode, Encode};

use super::instance::{Label, Point};
use super::learn::{Lda, Learner, Random};
use super::sections::sections;
use super::signal::Timeline;

sections!(
    Layout: "layout" 1,

    Labels: "labels" 1,
    Dynamics: "dynamics" 1,
    Apprentice: "apprentice" 1,
    PoolNotes: "pool" 1,

    Rivals<Number>: "estimate" 1,
    Rivals<Classifier>: "classifier" 1,
    Themes: "themes" 1,
    UnusualLines: "unusual lines" 1,
);

/// The names of the network's features and of the experts, in the order of every list of them.
#[derive(Debug, PartialEq, Encode, Decode)]
pub struct Layout {
    pub features: Vec<String>,
    pub experts: Vec<String>,
}

#[derive(Encode, Decode)]
pub struct Rivals<P> {
    pub veteran: P,
    pub newcomer: Option<Trial<P>>,
    pub reserve: Option<Trial<P>>,
    pub surprises: [Surprise; 3],
    pub calm: [Memento; 2],
    pub rested: u64,
}

#[derive(Encode, Decode)]
pub struct Trial<P> {
    pub predictor: P,
    pub weights: Weights,
    pub age: u64,
    pub led: Option<u64>,
}

#[derive(Encode, Decode)]
pub struct Surprise {
    pub count: u64,
    pub usual: f64,
    pub naive: f64,
    pub latest: u32,
    pub raised: bool,
    pub calmed: u64,
}

#[derive(Encode, Decode)]
pub struct Memento {
    pub weights: Vec<f64>,
    pub head: Option<Head>,
}

/// `products` is a square matrix, row by row.
#[derive(Encode, Decode)]
pub struct Weights {
    pub shares: Vec<f64>,
    pub products: Vec<f64>,
    pub variance: f64,
    pub count: u64,
}

/// Each expert's state is the bytes of its own stored type, or empty.
#[derive(Encode, Decode)]
pub struct Panel {
    pub learner: Learner,
    pub experts: Vec<Vec<u8>>,
    pub drift: Drift,
    pub head: Head,
}

#[derive(Encode, Decode)]
pub struct Ridge {
    pub moments: Vec<f64>,
    pub weights: Vec<f64>,
    pub rescalings: u64,
}

#[derive(Encode, Decode)]
pub struct Drift {
    pub weights: Vec<f64>,
    pub covariance: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Head {
    pub weights: Weights,
    pub tracker: Tracker,
    pub interval: Interval,
    pub label: Option<f64>,
}

#[derive(Encode, Decode)]
pub struct Tracker {
    pub recent: [f64; 3],
    pub gram: [[f64; 4]; 4],
    pub moment: [f64; 4],
    pub weights: [f64; 4],
    pub variance: f64,
    pub count: u64,
}

#[derive(Encode, Decode)]
pub struct Interval {
    pub count: u64,
    pub fast: f64,
    pub slow: f64,
    pub untracked: f64,
    pub reach: [f64; 2],
    pub tail: f64,
}

#[derive(Encode, Decode)]
pub struct Draft {
    pub point: Point,
    pub mixed: f64,
    pub terms: [f64; 4],
    pub said: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Labels {
    pub rhythm: Rhythm,
    pub latest: Option<f64>,
    pub self_contained: bool,
    pub spacing: f64,
    pub newest: Option<i64>,
    pub retracted: u64,
    pub issued: Issued,
    pub waiting: Vec<(i64, f64)>,
    pub observation: Observation,
    pub published: Option<i64>,
    pub unpublished: Option<(i64, i64)>,
}

#[derive(Encode, Decode)]
pub struct Rhythm {
    pub last: Option<i64>,
    pub usual: f64,
}

#[derive(Encode, Decode)]
pub struct Observation {
    pub observed: Option<f64>,
    pub actual: Option<f64>,
    pub anomaly: Option<f64>,
    pub label: Option<Label>,
}

#[derive(Default, Encode, Decode)]
pub struct Issued {
    pub tracks: [Timeline; 4],
    pub overdue: (f64, f64),
}

#[derive(Clone, Encode, Decode)]
pub struct Dynamics {
    pub found: Finding,
    pub used: Vec<(Response, Filter)>,
    pub unit: i64,
    pub profiles: Vec<(i64, Vec<Bins>)>,
    pub kept: u64,
    pub searched: (u64, usize),
}

#[derive(Clone, Encode, Decode)]
pub struct Finding {
    pub shared: Response,
    pub own: Vec<Option<Response>>,
}

#[derive(Clone, Encode, Decode)]
pub struct Response {
    pub dead_time: i64,
    pub lag: i64,
}

#[derive(Clone, Encode, Decode)]
pub struct Filter {
    pub time: i64,
    pub sum: f64,
    pub weight: f64,
}

#[derive(Clone, Encode, Decode)]
pub struct Bins {
    pub origin: f64,
    pub offsets: Vec<f32>,
}

#[derive(Default, Encode, Decode)]
pub struct Reach {
    pub rescalings: u64,
    pub whitener: Vec<f64>,
    pub farthest: f64,
}

#[derive(Encode, Decode)]
pub struct Apprentice {
    pub weights: Option<(Weights, [f64; 2])>,
    pub count: f64,
    pub means: [f64; 2],
    pub moments: [f64; 2],
    pub spread: f64,
}

#[derive(Encode, Decode)]
pub struct PoolNotes {
    pub words: Vec<(usize, String)>,
    pub error: f64,
    pub found: Finding,
    pub is_signed: bool,
}

#[derive(Encode, Decode)]
pub struct Number {
    pub panel: Panel,
    pub reach: Reach,
}

#[derive(Encode, Decode)]
pub struct Classifier {
    pub learner: Learner,
    pub tracker: ClassTracker,
    pub reach: Reach,
}

#[derive(Encode, Decode)]
pub struct ClassTracker {
    pub recent: Vec<[f64; 3]>,
    pub weights: [f64; 4],
    pub fisher: [[f64; 4]; 4],
}

#[derive(Encode, Decode)]
pub struct Themes {
    pub vocabulary: Vocabulary,
    pub lda: Lda,
    pub random: Random,
    pub messages: u64,
    pub top_words: Vec<Vec<String>>,
    pub usual: Usual,
    pub shares: Shares,
}

#[derive(Encode, Decode)]
pub struct Vocabulary {
    pub entries: Vec<Word>,
}

#[derive(Encode, Decode)]
pub struct Word {
    pub word: String,
    pub last_message: u64,
    pub repeats: u64,
}

#[derive(Encode, Decode)]
pub struct Usual {
    pub count: u64,
    pub mean: f64,
    pub variance: f64,
}

#[derive(Encode, Decode)]
pub struct Shares {
    pub period: i64,
    pub sums: Vec<(i64, Vec<f64>)>,
}

#[derive(Encode, Decode)]
pub struct UnusualLines {
    pub lines: Vec<(i64, String)>,
}
