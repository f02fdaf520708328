//! What every instance has, whatever its kind, and what a model holds itself.

use bincode::{Decode, Encode};

use super::sections::sections;
use super::signal::{DeviceClock, Field};
use crate::time::Micros;

sections!(
    Settings: "settings" 1,
    Bookkeeping: "books" 2,
    Scoreboard: "score" 2,
    UnusualReadings: "unusual readings" 1,
    ModelState: "model" 2,
);

/// The model's settings when the instance was stored, as TOML with every default written out.
#[derive(Encode, Decode)]
pub struct Settings {
    pub toml: String,
}

#[derive(Encode, Decode)]
pub struct Bookkeeping {
    pub readings: u64,
    pub learned: u64,
    pub predictions: u64,
    pub drops: Drops,
    pub heard: i64,
    pub suspect: Option<(i64, Vec<Field>)>,
    pub payloads: Vec<[u32; 2]>,
    pub latest: Option<Prediction>,
    pub clocks: Vec<DeviceClock>,
    pub backlog: Option<Backlog>,
    pub fleet_link: FleetLink,
    pub is_frozen: bool,
}

#[derive(Default, Encode, Decode)]
pub struct FleetLink {
    pub count: u64,
    pub distance: f64,
}

/// Readings without timestamps that come, after a gap, in what may be a burst.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Backlog {
    /// The gateway's time at the latest of them, and that by which the burst is over.
    pub arrival: Micros,
    pub until: Micros,
    /// The first, while it is the only one.
    pub first: Option<Vec<Field>>,
}

/// Each reason by its name, with its count and its latest example.
#[derive(Encode, Decode)]
pub struct Drops {
    pub counts: Vec<(String, u64, String)>,
}

/// A predicted number.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Point {
    pub value: f64,
    /// The 90% interval.
    pub bounds: Option<[f64; 2]>,
}

#[derive(Encode, Decode)]
pub struct Scoreboard {
    pub guesser: Guesser,
    pub tallies: Tallies,
    /// Each label; and the prediction and its bounds as offsets from that, the anomaly score, and the other
    /// forecast as an offset.
    pub points: Vec<(i64, f64, [f32; 5])>,
    pub scores: Vec<(i64, [f32; 3])>,
    pub stride: u64,
}

#[derive(Encode, Decode)]
pub struct UnusualReadings {
    pub readings: Vec<(i64, f64, bool)>,
    pub extremes: Option<[(i64, f64); 2]>,
}

#[derive(Encode, Decode)]
pub struct Guesser {
    pub count: u64,
    pub mean: f64,
    pub day: Vec<(f64, u8)>,
    pub week: (f64, Vec<f32>),
    pub open: (i64, f64, u32),
    pub classes: Vec<f64>,
}

/// What a prediction is scored against.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Guesses {
    /// For a number: the last value, the mean, the usual day's value and last week's. For a class: the last one,
    /// and then the commonest in all other places.
    pub simple: [f64; 4],
    /// What `other_forecast` said.
    pub other: Option<f64>,
}

#[derive(Default, Encode, Decode)]
pub struct Tallies {
    pub simple: Tally,
    pub other: Tally,
    pub unmatched: u64,
}

#[derive(Default, Encode, Decode)]
pub struct Tally {
    pub count: u64,
    pub means: [f64; 5],
    pub aside: [f64; 5],
    pub episode: Option<(u64, u64)>,
    pub bounded: u64,
    pub coverage: f64,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Prediction {
    /// The moment that the prediction is for.
    pub time: Micros,
    pub issued: Micros,
    pub answer: Answer,
    pub anomaly: Option<f64>,
    pub reading: u64,
    pub learned: u64,
    /// For an estimate: a label that has come for an earlier moment, and whether the inputs are far from
    /// all that it has learned.
    pub label: Option<Label>,
    pub extrapolating: Option<bool>,
}

/// For a classifier, its numbers are indexes into the classes.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Label {
    pub time: Micros,
    pub value: f64,
    /// What was published for that moment.
    pub predicted: Option<Point>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Answer {
    Number(Numeric),
    Class(Class),
    Themes(ThemeWeights),
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Numeric {
    pub value: f64,
    /// The 90% interval.
    pub bounds: Option<[f64; 2]>,
    /// Empty unless the model asks for a curve.
    pub curve: Vec<CurvePoint>,
    pub totals: Totals,
    /// With a threshold.
    pub crossing: Option<Crossing>,
    /// The target in the latest reading.
    pub observed: Option<f64>,
    /// Not published: the target's true value for the step or reading at `issued`, which earlier
    /// forecasts (or this estimate, or the one in its `label`) are scored against.
    pub actual: Option<f64>,
    /// Not published: what the naive baseline says, which is the target's latest known value.
    pub naive: f64,
    /// Not published: what `other_forecast` says at each lead that is forecast. Empty without one.
    pub other: Vec<Option<f64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct CurvePoint {
    /// Where its slot begins, and where it ends.
    pub start: Micros,
    pub time: Micros,
    pub value: f64,
    pub bounds: Option<[f64; 2]>,
}

/// A curve's sums, in its unit times hours, over the days that it covers to their end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct Totals {
    pub today: Option<Point>,
    pub tomorrow: Option<Point>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct Crossing {
    /// Of getting to the threshold within the horizon; `None` while there is no interval.
    pub probability: Option<f64>,
    /// If that is at least one half, the time by which half of those paths have.
    pub time: Option<Micros>,
    /// The times by which 5% and 95% of all paths have, if that many do.
    pub earliest: Option<Micros>,
    pub latest: Option<Micros>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Class {
    pub value: String,
    /// In the order of the model's classes.
    pub probabilities: Vec<(String, f64)>,
    pub observed: Option<String>,
    /// Not published: what the naive baseline says, which is the latest known class.
    pub naive: String,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct ThemeWeights {
    /// They sum to 1.
    pub weights: Vec<f64>,
    /// The leading theme, counted from 0.
    pub theme: usize,
    /// The leading theme's top words.
    pub words: Vec<String>,
}

#[derive(Encode, Decode)]
pub struct ModelState {
    pub drops: Drops,
    pub pending: PendingInputs,
    pub latest: PendingInputs,
    pub past_counts: [u64; 4],
    pub pool: Pool,
    pub births: Births,
}

/// By the topic of each Sparkplug sender's data, and of each node's.
#[derive(Default, Encode, Decode)]
pub struct Births {
    pub senders: Vec<(String, Birth)>,
    pub nodes: Vec<(String, Sequence)>,
    pub is_ask_due: bool,
    pub hears_part: bool,
}

#[derive(Default, Encode, Decode)]
pub struct Birth {
    pub wanted: u64,
    pub metrics: Option<Vec<Declared>>,
    pub refusal: Option<(String, usize)>,
    pub doubted_since: Option<u64>,
    pub held: Vec<String>,
    pub delivered: u64,
}

#[derive(Encode, Decode)]
pub struct Declared {
    pub name: String,
    pub parent: String,
    pub alias: Option<u64>,
    pub datatype: u32,
}

#[derive(Default, Encode, Decode)]
pub struct Sequence {
    pub phase: u8,
    pub doubted_since: u64,
    pub session: Option<u64>,
    pub superseded: Option<u64>,
    pub seq: Option<u8>,
    pub missing: Vec<u8>,
    pub checksums: Vec<u32>,
    pub is_newborn: bool,
    pub timestamp: Option<u64>,
    pub lap_start: Option<u64>,
    pub lap: Option<u64>,
}

/// `fleet_model` is a list of sections, or empty.
#[derive(Default, Encode, Decode)]
pub struct Pool {
    pub messages: u64,
    pub made: (u64, i64),
    pub fleet_model: Vec<u8>,
}

/// By the key of the instance and the filter.
#[derive(Default, Encode, Decode)]
pub struct PendingInputs {
    pub messages: Vec<((String, String), PendingMessage)>,
    pub bytes: usize,
}

#[derive(Encode, Decode)]
pub struct PendingMessage {
    pub event: u64,
    pub arrival: i64,
    pub topic: String,
    pub payload: Vec<u8>,
}
