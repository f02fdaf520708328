//! How an instance is doing, for the status command, the page and the metrics.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::alarm::PastAlarm;
use super::alarm_message::AlarmMessage;
use super::outlook::CurveOutlook;
use super::prediction::{Prediction, direction};
use super::tally::{NOISE, WORD_NOISE};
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
    /// When the device last sent a value that the model needs.
    pub last_reading: Option<Timestamp>,
    pub is_frozen: bool,
    pub dropped: Vec<Dropped>,
    /// `None` until enough predictions have met their labels.
    pub score: Option<Score>,
    /// While `score` is against the other forecast: that against the best simple guess.
    pub simple_score: Option<Score>,
    pub other_forecast: Option<OtherForecastStatus>,
    pub pass: u64,
    /// How often training diverged and fell back to the last good weights.
    pub fallbacks: u64,
    /// The latest predicted value, class or leading theme's words, unless that is out of date.
    pub value: Option<serde_json::Value>,
    pub outlook: Option<CurveOutlook>,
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherForecastStatus {
    /// Its weight in the forecast at the horizon, from 0 to 1.
    pub share: f64,
    /// What it is multiplied by: 1, unless it seems to be in another unit.
    pub factor: f64,
}

impl OtherForecastStatus {
    pub fn unit_warning(&self) -> Option<String> {
        (self.factor != 1.0).then(|| {
            let factor: f64 = format!("{:.1e}", self.factor).parse().unwrap_or(self.factor);
            format!("The other forecast seems to be in another unit, and is multiplied by about {factor}; set its scale")
        })
    }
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

#[derive(Clone, Debug, Serialize)]
pub struct Watched {
    /// Left to `Engine::watch_charts`.
    pub charts: Vec<SourceChart>,
    /// The latest first.
    pub alarms: Vec<PastAlarm>,
}

/// A watched source over some time.
#[derive(Clone, Debug, Serialize)]
pub struct SourceChart {
    pub field: String,
    pub unit: Option<String>,
    pub angle: bool,
    /// Its fixed limits.
    pub above: Option<f64>,
    pub below: Option<f64>,
    /// The sources that its expected value goes by.
    pub given: Vec<String>,
    /// Oldest first, as are the expected values.
    pub values: Vec<(Timestamp, f64)>,
    /// Whether the values are hourly means, since the time reaches back past the single readings.
    pub hourly: bool,
    /// Each between the lower and the upper end of the usual range.
    pub expected: Vec<(Timestamp, [f64; 3])>,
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
    /// The same for the other forecast or the best of the simple guesses, and which one that is.
    pub baseline: f64,
    pub guess: Guess,
    /// The share of labels inside the 90% interval.
    pub coverage: Option<f64>,
    /// Whether the figures are over all leads of a curve.
    #[serde(default)]
    pub whole_curve: bool,
}

/// A prediction that needs no model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guess {
    LastValue,
    Mean,
    UsualDay,
    LastWeek,
    OtherForecast,
    CommonestClass,
    CommonestWord,
}

impl Guess {
    /// The baseline that makes this guess, in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::LastValue => "the baseline, which repeats the last value",
            Self::Mean => "the baseline, which takes the mean",
            Self::UsualDay => "the baseline, which follows the usual day",
            Self::LastWeek => "the baseline, which repeats the same time last week",
            Self::OtherForecast => "the other forecast",
            Self::CommonestClass => "the baseline, which takes the commonest class",
            Self::CommonestWord => "the baseline, which takes the commonest word",
        }
    }
}

impl Score {
    fn noise(&self) -> f64 {
        match self.guess {
            Guess::CommonestWord => WORD_NOISE,
            _ => NOISE,
        }
    }

    pub fn is_worse(&self) -> bool {
        self.error > (1.0 + self.noise()) * self.baseline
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
        let scope = self.whole_curve.then_some(" (over the whole curve)");
        format!(
            "{how} {}{}",
            self.guess.describe(),
            scope.unwrap_or_default()
        )
    }

    pub fn beats_baseline(&self) -> bool {
        self.error < (1.0 - self.noise()) * self.baseline
    }
}

/// All that the page shows of one instance.
#[derive(Clone, Debug, Serialize)]
pub struct Detail {
    pub status: InstanceStatus,
    /// On the instance's clock, as the charts are.
    pub now: Timestamp,
    #[serde(flatten)]
    pub chart: Chart,
    /// The latest first.
    pub unusual: Vec<UnusualReading>,
    /// Predictions still waiting for their labels. With a curve, see `latest` instead.
    pub ahead: Vec<ChartPoint>,
    /// The other forecast for each step up to the horizon.
    pub other_ahead: Vec<(Timestamp, f64)>,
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

/// The time that a watch's charts cover.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum ChartWindow {
    /// All that is kept as single readings.
    Latest,
    Span(ChartSpan),
    Between(Timestamp, Timestamp),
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ChartPoint {
    pub time: Timestamp,
    pub observed: Option<f64>,
    pub predicted: Option<f64>,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    pub anomaly: Option<f64>,
    /// How long before its time a forecast in clock time was made.
    pub ahead_seconds: Option<f64>,
    /// What a curve that is longer than a day said a day before.
    pub day_before: Option<f64>,
    /// What the other forecast said when `predicted` was made.
    pub other: Option<f64>,
}

impl ChartPoint {
    pub fn put_on_circle(&mut self) {
        let turns = self.predicted.map_or(0.0, |angle| angle - direction(angle));
        for value in [&mut self.predicted, &mut self.lower, &mut self.upper] {
            *value = value.map(|value| value - turns);
        }
        self.observed = self.observed.map(direction);
        self.day_before = self.day_before.map(direction);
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

/// How far an instance has been given the sources that angd fetches for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FeedPosition {
    /// The time of the latest reading.
    pub latest: Option<Micros>,
    /// In a model with a `period`, for the target and each input: the time of its first value in the history.
    pub first_values: Vec<Option<Micros>>,
    pub is_frozen: bool,
}
