//! How an instance is doing, for the status command, the page and the metrics.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::alarm::PastAlarm;
use super::alarm_message::AlarmMessage;
use super::prediction::{Prediction, direction};
use super::tally::{BETTER_BELOW, WORSE_ABOVE};
use crate::fault::Reason;
use crate::time::{Micros, spell};

/// An observation with an anomaly score at or above this is unusual.
pub const ANOMALY_THRESHOLD: f64 = 0.99;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstanceState {
    Waiting,
    WarmingUp,
    Predicting,
    Stale,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstanceStatus {
    /// Empty for a model without wildcards.
    pub key: String,
    pub state: InstanceState,
    /// The sources that have given no value yet, each as `FIELD on TOPIC` or `TOPIC`.
    pub waiting_for: Vec<String>,
    /// The sources that have fallen silent, likewise.
    pub stale: Vec<String>,
    /// The values that are taken for fault codes, each as `VALUE from SOURCE`.
    pub fault_codes: Vec<String>,
    /// Why it has stopped learning, if readings come and it has.
    pub not_learning: Option<String>,
    pub readings: u64,
    pub learned: u64,
    pub last_reading: Option<Timestamp>,
    pub dropped: Vec<Dropped>,
    /// `None` until enough predictions have met their labels.
    pub score: Option<Score>,
    pub pass: u64,
    /// How often training diverged and fell back to the last good weights.
    pub fallbacks: u64,
    /// The latest predicted value, class or leading theme's words.
    pub value: Option<serde_json::Value>,
    pub anomaly: Option<f64>,
    pub watch: Option<WatchStatus>,
    /// How far its labels are from what its fleet would say, where 1 is usual in that fleet.
    pub fleet_distance: Option<f64>,
    pub portfolio: Option<PortfolioStatus>,
    /// For an estimate: the inputs that the target follows only after a time, and whether the latest
    /// were far from all that it has learned.
    pub dynamics: Vec<Following>,
    pub extrapolating: Option<bool>,
}

/// The members of a sum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortfolioStatus {
    pub members: usize,
    /// How many had no value in the latest step, and the first few of them.
    pub estimated: usize,
    pub silent: Vec<String>,
}

impl PortfolioStatus {
    pub fn sentence(&self) -> String {
        let (members, names) = (self.members, self.silent.join(", "));
        let total = format!(
            "The total of {members} member{}",
            if members == 1 { "" } else { "s" }
        );
        match self.estimated {
            0 => total,
            1 => format!("{total}, of which 1 is silent and estimated: {names}"),
            count if count == self.silent.len() => {
                format!("{total}, of which {count} are silent and estimated: {names}")
            }
            count => format!("{total}, of which {count} are silent and estimated, such as {names}"),
        }
    }
}

/// How the target follows some of the inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Following {
    pub inputs: Vec<String>,
    pub dead_time_seconds: f64,
    pub lag_seconds: f64,
    /// Whether the config says so. Otherwise it was found.
    pub stated: bool,
}

impl Following {
    pub fn sentence(&self) -> String {
        /// The most names that fit on the line.
        const NAMED: usize = 3;
        let inputs = match self.inputs.len() {
            ..=NAMED => self.inputs.join(", "),
            count => format!(
                "{} and {} more",
                self.inputs[..NAMED - 1].join(", "),
                count + 1 - NAMED
            ),
        };
        let [dead_time, lag] = [self.dead_time_seconds, self.lag_seconds]
            .map(|seconds| spell((seconds * 1e6).round() as Micros));
        let how = if self.stated { "as stated" } else { "as found" };
        format!("It follows {inputs} after a dead time of {dead_time}, with a lag of {lag}, {how}")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchStatus {
    /// Until a watch is armed, it can tell only that a source is silent.
    pub armed: bool,
    /// The sources that have never given a value, or are stale.
    pub lacking: Vec<String>,
    /// The latest, whether it is on or off. While the watch is shelved, it may not have been published.
    pub alarm: Option<AlarmMessage>,
    pub shelved_until: Option<Timestamp>,
}

/// One source's recent values, oldest first, and the latest alarms on any, latest first.
#[derive(Clone, Debug, Serialize)]
pub struct Watched {
    pub field: String,
    pub unit: Option<String>,
    pub values: Vec<(Timestamp, f64)>,
    pub alarms: Vec<PastAlarm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropped {
    pub reason: Reason,
    pub count: u64,
    pub example: String,
}

/// Running figures over about the last thousand predictions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The root mean squared error in the target's units; for a classifier, the share it got wrong;
    /// for a text model, the share of hidden words that it guessed wrong.
    pub error: f64,
    /// The same for the best of the simple guesses, and which one that is.
    pub baseline: f64,
    pub guess: Guess,
    /// The share of labels inside the 90% interval.
    pub coverage: Option<f64>,
}

/// A prediction that needs no model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guess {
    LastValue,
    Mean,
    UsualDay,
    CommonestClass,
    CommonestWord,
}

impl Guess {
    /// What a baseline that makes this guess does.
    pub fn describe(self) -> &'static str {
        match self {
            Self::LastValue => "repeats the last value",
            Self::Mean => "takes the mean",
            Self::UsualDay => "follows the usual day",
            Self::CommonestClass => "takes the commonest class",
            Self::CommonestWord => "takes the commonest word",
        }
    }
}

impl Score {
    pub fn is_worse(&self) -> bool {
        self.error > WORSE_ABOVE * self.baseline
    }

    /// Whether the model is any good, in words.
    pub fn verdict(&self) -> String {
        let how = match (self.beats_baseline(), self.is_worse()) {
            // Rounded down, so that 100% means no error at all.
            (true, _) => format!(
                "{}% less error than",
                (100.0 * (1.0 - self.error / self.baseline)).floor()
            ),
            (_, true) => "Worse than".to_owned(),
            _ => "No better than".to_owned(),
        };
        format!("{how} the baseline, which {}", self.guess.describe())
    }

    pub fn beats_baseline(&self) -> bool {
        self.error < BETTER_BELOW * self.baseline
    }
}

/// All that the page shows of one instance.
#[derive(Clone, Debug, Serialize)]
pub struct Detail {
    pub status: InstanceStatus,
    #[serde(flatten)]
    pub chart: Chart,
    /// The latest first.
    pub unusual: Vec<UnusualReading>,
    /// Predictions still waiting for their labels. With a curve, see `latest` instead.
    pub ahead: Vec<ChartPoint>,
    /// The score over a longer span, oldest first.
    pub scores: Vec<(Timestamp, Score)>,
    /// How much each input moves the prediction, as shares of 1, largest first. Empty unless it beats
    /// its baseline: what moves a poor prediction says nothing of what moves the target.
    pub importance: Vec<(String, f64)>,
    pub themes: Option<ThemeSummary>,
    pub watched: Option<Watched>,
    pub latest: Option<Prediction>,
}

/// How far back a chart goes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChartSpan {
    Day,
    Week,
    Month,
}

#[derive(Clone, Debug, Serialize)]
pub struct Chart {
    /// Labels beside what was predicted for them, oldest first.
    pub past: Vec<ChartPoint>,
    /// The time that each is a mean over, unless each is one reading.
    pub mean_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct UnusualReading {
    pub time: Timestamp,
    /// For a classifier, an index into the model's classes.
    pub value: f64,
    /// Whether it was too far from all others to be learned.
    pub withheld: bool,
}

/// For a classifier, `observed` and `predicted` are indexes into the model's classes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ChartPoint {
    pub time: Timestamp,
    pub observed: Option<f64>,
    pub predicted: Option<f64>,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    pub anomaly: Option<f64>,
}

impl ChartPoint {
    pub fn put_on_circle(&mut self) {
        let turns = self.predicted.map_or(0.0, |angle| angle - direction(angle));
        for value in [&mut self.predicted, &mut self.lower, &mut self.upper] {
            *value = value.map(|value| value - turns);
        }
        self.observed = self.observed.map(direction);
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ThemeSummary {
    /// Each theme's top words.
    pub words: Vec<Vec<String>>,
    /// Each theme's share of the messages over time, oldest first.
    pub shares: Vec<(Timestamp, Vec<f32>)>,
    /// The latest unusual lines, latest first.
    pub unusual: Vec<(Timestamp, String)>,
}
