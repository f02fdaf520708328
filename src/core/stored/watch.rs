//! The state of a watch.

use bincode::{Decode, Encode};

use super::sections::sections;

sections!(Watcher: "watch" 1);

/// The time of its first reading; its mean, floor, ceiling and mean change.
type Part = (i64, [f64; 4]);

#[derive(Encode, Decode)]
pub struct Watcher {
    pub posts: Vec<WatchedSource>,
    pub relation: Relation,
    pub board: AlarmMerger,
    pub blamed: usize,
}

#[derive(Encode, Decode)]
pub struct WatchedSource {
    pub sentry: SourceMonitor,
    pub silence: Silence,
    pub value: f64,
    pub trusted: Option<f64>,
    pub is_fresh: bool,
    pub others: f64,
    pub blame: f64,
}

#[derive(Encode, Decode)]
pub struct SourceMonitor {
    pub habits: Habits,
    pub trouble: Option<Trouble>,
    pub first: Option<i64>,
    pub count: u64,
    pub hold: u32,
    pub calm: u32,
    pub recurring: [i64; 2],
    pub returns: u32,
}

#[derive(Encode, Decode)]
pub struct Trouble {
    pub since: i64,
    pub latest: i64,
    pub told: (i64, f64),
    pub is_doubted: bool,
    pub readings: u32,
    pub quiet: u32,
    pub settled: u32,
    pub peak: f64,
    pub offset: f64,
    pub unseen: bool,
    pub approved: Option<i64>,
    pub twin: Habits,
    pub own: MultiScaleDetector,
}

#[derive(Encode, Decode)]
pub struct Habits {
    pub value: MultiScaleDetector,
    pub routine: Routine,
    pub daily: MultiScaleDetector,
    pub relation: MultiScaleDetector,
    pub runs: [Norm; 2],
    pub run: (f64, i64, u32),
    pub stuck: Option<(bool, Sign)>,
    pub digit: f64,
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

#[derive(Encode, Decode)]
pub struct Norm {
    pub blocks: Vec<[f64; 3]>,
    pub open: [f64; 3],
    pub count: u32,
    pub since: i64,
    pub joined: u8,
    pub records: [f64; 3],
    pub middling: [f64; 2],
    pub wander: f64,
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
    pub log: Vec<PastAlarm>,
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
    pub text: String,
}

#[derive(Encode, Decode)]
pub struct PastAlarm {
    pub alarm: Alarm,
    pub until: Option<i64>,
}
