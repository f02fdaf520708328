//! The state of a watch.

use bincode::{Decode, Encode};

use super::sections::sections;
use super::signal::History;

sections!(Watcher: "watch" 2);

/// The time of its first reading; its mean, floor, ceiling and mean change.
pub type Part = (i64, [f64; 4]);

#[derive(Encode, Decode)]
pub struct Watcher {
    pub sources: Vec<WatchedSource>,
    pub relation: Relation,
    pub merger: AlarmMerger,
    pub blamed: usize,
}

#[derive(Encode, Decode)]
pub struct WatchedSource {
    pub monitor: SourceMonitor,
    pub silence: Silence,
    pub breach: Option<Breach>,
    pub given: Option<(Vec<String>, GivenMonitor)>,
    pub alarm_began: i64,
    pub alarm_published: i64,
    pub was_lenient: bool,
    pub value: f64,
    pub trusted: Option<f64>,
    pub is_fresh: bool,
    pub others: f64,
    pub blame: f64,
}

#[derive(Encode, Decode)]
pub struct Breach {
    pub limit: f64,
    pub is_high: bool,
    pub since: i64,
    pub latest: i64,
    pub within: u32,
    pub is_due: bool,
    pub size: f64,
    pub accepted: Option<f64>,
}

#[derive(Encode, Decode)]
pub struct GivenMonitor {
    pub expected: Vec<u8>,
    pub conditions: Vec<u8>,
    pub history: History,
    pub open: (i64, Vec<(f64, f64)>),
    pub given: GivenConditions,
    pub waiting: Vec<(i64, Vec<f32>)>,
    pub losses: LossDetector,
}

#[derive(Encode, Decode)]
pub struct GivenConditions {
    pub words: Vec<WordMean>,
    pub records: Vec<Norm>,
    pub latest_new: Option<(i64, u32)>,
}

#[derive(Encode, Decode)]
pub struct WordMean {
    pub key: (usize, u8),
    pub mean: f64,
    pub readings: f64,
    pub hours: u32,
    pub latest_hour: i64,
}

#[derive(Encode, Decode)]
pub struct LossDetector {
    pub hours: Vec<Hour>,
    pub usual: [(f64, f64); 4],
    pub mean_error: f64,
    pub mean_weight: f64,
    pub count: f64,
    pub loss: Option<Loss>,
    pub past: Vec<Loss>,
    pub accepted: Shift,
    pub tolerated: [f64; 2],
}

#[derive(Encode, Decode)]
pub struct Hour {
    pub observed: f64,
    pub expected: f64,
    pub error: f64,
    pub least: f64,
    pub weight: f64,
    pub label: f64,
    pub scores: [f32; 4],
    pub is_new: bool,
}

#[derive(Encode, Decode)]
pub struct Shift {
    pub factor: f64,
    pub offset: f64,
}

#[derive(Encode, Decode)]
pub struct HourSums {
    pub hours: f64,
    pub observed: f64,
    pub expected: f64,
    pub weight: f64,
    pub weighted_scores: f64,
    pub weighted_sizes: f64,
}

#[derive(Encode, Decode)]
pub struct Loss {
    pub since: i64,
    pub sums: HourSums,
    pub is_high: bool,
    pub peak: f64,
    pub alarm: u64,
}

#[derive(Encode, Decode)]
pub struct SourceMonitor {
    pub habits: Habits,
    pub trouble: Option<Trouble>,
    pub episodes: Episodes,
    pub former: Option<FormerHabits>,
    pub first: Option<i64>,
    pub count: u64,
    pub hold: u32,
    pub calm: u32,
}

#[derive(Encode, Decode)]
pub struct FormerHabits {
    pub habits: Habits,
    pub broken: i64,
    pub time_to_return: i64,
}

#[derive(Encode, Decode)]
pub struct Episodes {
    pub all: Vec<Episode>,
}

#[derive(Encode, Decode)]
pub struct Episode {
    pub began: i64,
    pub length: i64,
    pub is_high: bool,
    pub size: f64,
    pub alarm: u64,
    pub is_accepted: bool,
}

#[derive(Encode, Decode)]
pub struct Trouble {
    pub episode: Episode,
    pub since: i64,
    pub latest: i64,
    pub told: f64,
    pub is_doubted: bool,
    pub readings: u32,
    pub quiet: u32,
    pub settled: u32,
    pub hold: u32,
    pub peak: f64,
    pub offset: f64,
    pub accepted: Option<f64>,
    pub twin: Habits,
    pub own: MultiScaleDetector,
}

#[derive(Encode, Decode)]
pub struct Habits {
    pub value: MultiScaleDetector,
    pub routine: Routine,
    pub daily: MultiScaleDetector,
    pub relation: MultiScaleDetector,
    pub peak: DailyPeak,
    pub runs: [Norm; 2],
    pub run: (f64, i64, u32),
    pub stuck: Option<(bool, Sign)>,
    pub digit: f64,
}

#[derive(Default, Encode, Decode)]
pub struct DailyPeak {
    pub norm: Norm,
    pub today: Option<(i64, i64, f64)>,
    pub low: Option<Sign>,
}

#[derive(Encode, Decode)]
pub struct MultiScaleDetector {
    pub readings: Norm,
    pub sign: Option<Sign>,
    pub latest: Option<f64>,
    pub part: Vec<Part>,
    pub rungs: Vec<TimeScale>,
}

#[derive(Encode, Decode)]
pub struct TimeScale {
    pub parts: Vec<Part>,
    pub fresh: u8,
    pub norms: Vec<Norm>,
    pub streaks: [u8; 4],
    pub sign: Option<Sign>,
}

#[derive(Default, Encode, Decode)]
pub struct Norm {
    pub blocks: Vec<[f64; 3]>,
    pub open: [f64; 3],
    pub count: u32,
    pub since: i64,
    pub joined: u8,
    pub records: [f64; 3],
    pub middling: [f64; 2],
    pub wander: f64,
    pub seasons: Vec<(u32, [f32; 2])>,
}

#[derive(Encode, Decode)]
pub struct Sign {
    pub statistic: u8,
    pub excess: Excess,
    pub value: f64,
    pub normal: [f64; 3],
    pub readings: u32,
    pub since: i64,
}

#[derive(Encode, Decode)]
pub struct Excess {
    pub size: f64,
    pub is_high: bool,
}

#[derive(Encode, Decode)]
pub struct Routine {
    pub slots: Vec<HalfHour>,
    pub open: i64,
    pub sums: [f64; 3],
    pub expected: Option<Expected>,
    pub is_new: bool,
    pub has_rhythm: bool,
}

#[derive(Encode, Decode)]
pub struct HalfHour {
    pub mean: f64,
    pub spread: f64,
    pub days: u8,
}

#[derive(Encode, Decode)]
pub struct Expected {
    pub mean: f64,
    pub range: [f64; 2],
    pub spread: f64,
}

#[derive(Encode, Decode)]
pub struct Silence {
    pub values: u8,
    pub first: i64,
    pub heard: i64,
    pub from: i64,
    pub limit: i64,
    pub gaps: [i64; 2],
    pub is_found: bool,
    pub is_accepted: bool,
}

#[derive(Encode, Decode)]
pub struct Relation {
    pub rows: u64,
    pub means: Vec<f64>,
    pub covariance: Vec<f64>,
    pub centre: Vec<f64>,
    pub weights: Vec<f64>,
    pub spreads: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct AlarmMerger {
    pub troubles: Vec<(usize, Alarm)>,
    pub shown: Option<Alarm>,
    pub closing: Option<Alarm>,
    pub rounds: u32,
    pub count: u64,
}

#[derive(Encode, Decode)]
pub struct Alarm {
    pub state: u8,
    pub id: u64,
    pub since: i64,
    pub time: i64,
    pub reason: u8,
    pub field: String,
    pub observed: f64,
    pub expected: Option<f64>,
    pub deviation: Option<f64>,
    pub text: String,
    pub ended: Option<u8>,
}
