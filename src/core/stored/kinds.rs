//! Where each kind of model stands in its stream. What it has learned is a section of its own, which is
//! rebuilt from the history when its version or its `Layout` is not this release's.

use bincode::{Decode, Encode};

use super::instance::{Guesses, Label, Point};
use super::sections::sections;
use super::signal::Timeline;

sections!(
    Layout: "layout" 1,
    Labels: "labels" 1,
    Dynamics: "dynamics" 1,
    PoolNotes: "pool" 1,
    UnusualLines: "unusual lines" 1,
    StepGrid: "grid" 2,
);

/// The names of the network's features and of the experts, in the order of every list of them.
#[derive(Debug, PartialEq, Encode, Decode)]
pub struct Layout {
    pub features: Vec<String>,
    pub experts: Vec<String>,
}

/// An estimate's state for its measured targets. `model/estimate/labels.rs` explains the fields.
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

/// How often labels come, in time or in readings.
#[derive(Encode, Decode)]
pub struct Rhythm {
    pub last: Option<i64>,
    pub usual: f64,
}

/// The latest reading's target, to be published with the next prediction.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Observation {
    pub observed: Option<f64>,
    pub actual: Option<f64>,
    pub anomaly: Option<f64>,
    pub label: Option<Label>,
}

/// The estimates that were published, by which late labels are scored.
#[derive(Default, Encode, Decode)]
pub struct Issued {
    pub tracks: [Timeline; 4],
    pub overdue: (f64, f64),
}

/// The dead times and lags of an estimate's inputs, and the data for the next search for them.
#[derive(Clone, Encode, Decode)]
pub struct Dynamics {
    pub found: Finding,
    pub used: Vec<(Response, LagFilter)>,
    pub unit: i64,
    pub profiles: Vec<(i64, Vec<Bins>)>,
    pub kept: u64,
    pub searched: (u64, usize),
}

/// The result of that search: a response shared by all inputs, and any input's own.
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
pub struct LagFilter {
    pub time: i64,
    pub sum: f64,
    pub weight: f64,
}

/// An input's means over spans of time before a label, as offsets from `origin`.
#[derive(Clone, Encode, Decode)]
pub struct Bins {
    pub origin: f64,
    pub offsets: Vec<f32>,
}

/// What a fleet's model keeps beside its predictor. `model/estimate/pool.rs` explains the fields.
#[derive(Encode, Decode)]
pub struct PoolNotes {
    pub words: Vec<(usize, String)>,
    pub error: f64,
    pub found: Finding,
    pub is_signed: bool,
}

#[derive(Encode, Decode)]
pub struct UnusualLines {
    pub lines: Vec<(i64, String)>,
}

/// A forecast's place among its steps, and the published forecasts that await their scores.
#[derive(Encode, Decode)]
pub struct StepGrid {
    pub closed: Option<i64>,
    pub steps: u64,
    pub promises: Vec<(u64, i64, (Point, Guesses))>,
    pub drawn: Vec<(u64, i64, (Point, Guesses))>,
    pub observed: Option<f64>,
    pub withheld: bool,
    pub timed: bool,
    pub last_known: Option<f64>,
    pub unknown: u64,
}
