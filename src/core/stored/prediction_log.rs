//! What was predicted for each hour of the last weeks. `model/prediction_log.rs` works on these types.
//!
//! New slots are appended, and only the last one changes. The oldest block goes as a whole, once a week.

use bincode::{Decode, Encode};

use super::sections::sections;

sections!(
    PastPredictions: "past predictions" 1,
    DayBefore: "day before" 1,
);

/// At the horizon, or an estimate's.
#[derive(Clone, Default, Encode, Decode)]
pub struct PastPredictions(pub PredictionLog);

/// Of a curve that is longer than a day.
#[derive(Clone, Default, Encode, Decode)]
pub struct DayBefore(pub PredictionLog);

#[derive(Clone, Default, Encode, Decode)]
pub struct PredictionLog {
    /// In the order in which they were written.
    pub blocks: Vec<LogBlock>,
    /// The time that the latest prediction was for.
    pub latest: Option<i64>,
    /// For each column of the last slot, the sum and the count of its values.
    pub sums: [(f64, u32); 4],
}

/// Slots that follow each other.
#[derive(Clone, Encode, Decode)]
pub struct LogBlock {
    pub shape: LogShape,
    /// The end of the first slot.
    pub first: i64,
    pub origin: f64,
    /// Slot by slot: the value, its two bounds and perhaps the other forecast, less `origin`. NaN where unknown.
    pub cells: Vec<f32>,
}

#[derive(Clone, Copy, PartialEq, Encode, Decode)]
pub struct LogShape {
    /// A slot's length.
    pub width: i64,
    /// How far ahead the predictions were made; zero unless that is in clock time.
    pub lead: i64,
    pub has_other: bool,
}
