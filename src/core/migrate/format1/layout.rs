//! The bytes of format 1, which never change.
//!
//! A type that is taken from `stored` has the same layout there. Before one of those changes, its
//! present form is to be copied here.

use bincode::de::Decoder;
use bincode::error::DecodeError;
use bincode::{Decode, Encode};

use crate::migrate::format2::words::Themes;
use crate::stored::{Cadence, Class, Entry, PendingInputs, Point, Rhythm, ThemeWeights};

// These go into version 1 of the learners' sections as they are.
type Network = ((usize, Vec<usize>, usize, bool), Vec<f64>);
type Random = u64;
type RobbinsMonro = [f64; 2];
type Drift = [Vec<f64>; 2];
type Interval = (u64, [f64; 6]);
type Echo = (f64, u64);
type ClassTracker = (Vec<[f64; 3]>, [f64; 20]);

/// A ring of rows, each a label and its features, as offsets from their column's origin.
#[derive(Encode, Decode)]
pub struct Window {
    pub origin: Vec<f64>,
    pub offsets: Vec<f32>,
    pub next: usize,
}

/// An enum whose tag is one byte.
macro_rules! tagged {
    ($name:ident { $($tag:literal => $variant:ident $(($type:ty))?),* $(,)? }) => {
        pub enum $name {
            $($variant $(($type))?),*
        }

        impl<C> Decode<C> for $name {
            fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
                match u8::decode(decoder)? {
                    $($tag => Ok(Self::$variant $((<$type>::decode(decoder)?))?),)*
                    _ => Err(DecodeError::Other(concat!("unknown kind of ", stringify!($name)))),
                }
            }
        }
        bincode::impl_borrow_decode!($name);
    };
}

tagged!(Work { 0 => Estimate(Box<Estimate>), 1 => Forecast(Box<Forecast>), 2 => Themes(Box<Themes>) });
tagged!(Estimator { 0 => Number(Box<ShockRecovery<Gauge, (Combiner, RollbackPoint)>>), 1 => Class(Box<ShockRecovery<Classifier, Vec<f64>>>) });
tagged!(Rule { 0 => Exact(Exact), 1 => Printed(Printed), 2 => Sgd, 3 => Adam(Vec<[[f64; 8]; 2]>) });
tagged!(Field { 0 => Absent, 1 => Missing, 2 => Number(f64), 3 => Switch(f64), 4 => Text(String) });
tagged!(Answer { 0 => Number(Numeric), 1 => Class(Class), 2 => Themes(ThemeWeights) });

/// By their tags.
pub const METHODS: [&str; 7] = [
    "ang",
    "ang-paper",
    "ang-online",
    "ang-block",
    "sng",
    "sgd",
    "adam",
];
pub const REASONS: [&str; 11] = [
    "malformed",
    "too_large",
    "no_field",
    "missing",
    "invalid",
    "out_of_range",
    "bad_time",
    "late",
    "repeated",
    "limit",
    "panic",
];

pub type Drops = Vec<(u8, u64, String)>;

#[derive(Decode)]
pub struct Shared {
    pub drops: Drops,
    pub pending: PendingInputs,
    pub past_counts: [u64; 4],
}

#[derive(Decode)]
pub struct Instance {
    pub sensors: Sensors,
    pub work: Work,
    pub drops: Drops,
    pub predictions: u64,
    pub heard: i64,
    pub suspect: Option<(i64, Vec<Field>)>,
    pub payloads: Vec<[u32; 2]>,
    pub latest: Option<Prediction>,
}

#[derive(Decode)]
pub struct Prediction {
    pub time: i64,
    pub issued: i64,
    pub answer: Answer,
    pub anomaly: Option<f64>,
    pub reading: u64,
    pub learned: u64,
}

#[derive(Decode)]
pub struct Sensors {
    pub clock: Clock,
    pub series: Vec<Series>,
    pub indicators: u8,
    pub readings: u64,
    pub learned: u64,
    pub scoreboard: Scoreboard,
}

#[derive(Decode)]
pub struct Series {
    pub track: Vec<Entry>,
    pub cadence: Cadence,
    pub guard: Guard,
    pub counter: Meter,
    pub words: Vec<(String, u8)>,
    pub numeric: bool,
    pub seen: bool,
    pub fresh_until: Option<i64>,
}

#[derive(Decode)]
pub struct Estimate {
    pub estimator: Estimator,
    pub floor: Floor,
    pub rhythm: Rhythm,
    pub latest_label: Option<f64>,
    pub self_contained: bool,
    pub waiting: Vec<(i64, f64)>,
    pub observation: Observation,
    pub published: Option<i64>,
    pub unpublished: Option<(i64, i64)>,
}

#[derive(Decode)]
pub struct Forecast {
    pub shock_recovery: ShockRecovery<Forecaster, (Vec<Combiner>, Vec<RollbackPoint>)>,
    pub floor: Floor,
    pub closed: Option<i64>,
    pub steps: u64,
    pub promises: Vec<(u64, i64, (Point, f64))>,
    pub observed: Option<f64>,
    pub wild: bool,
    pub timed: bool,
    pub last_known: Option<f64>,
}

#[derive(Decode)]
pub struct ShockRecovery<P, M> {
    pub champion: P,
    pub challenger: Option<P>,
    pub calm: [M; 2],
    pub contest: Contest,
}

#[derive(Decode)]
pub struct Contest {
    pub champion: Form,
    pub challenge: Option<Challenge>,
    pub _burst: (u32, Option<u64>),
    pub led: Option<u64>,
    pub _leads: u32,
}

#[derive(Decode)]
pub struct Challenge {
    pub form: Form,
    pub started: u64,
    pub leading: Option<u64>,
    pub _shock: bool,
}

#[derive(Decode)]
pub struct Form {
    pub count: u64,
    pub usual: f64,
    pub _errors: [f64; 3],
    pub naive: f64,
    pub surprises: u32,
}

#[derive(Decode)]
pub struct Gauge {
    pub regressor: Regressor,
    pub head: Combiner,
}

#[derive(Decode)]
pub struct Classifier {
    pub learner: Learner,
    pub tracker: ClassTracker,
}

#[derive(Decode)]
pub struct Forecaster {
    pub history: Features,
    pub bands: Vec<(Regressor, usize)>,
    pub heads: Vec<Combiner>,
    pub pending: Vec<Vec<Pending>>,
    pub steps: u64,
    pub _adjacent: bool,
    pub echo: Echo,
}

#[derive(Decode)]
pub struct Pending {
    pub due: u64,
    pub from: f64,
    pub guess: Option<Guess>,
    pub features: Vec<f64>,
}

/// `experts` are ridge regression and the network.
#[derive(Decode)]
pub struct Guess {
    pub value: f64,
    pub reach: Option<[f64; 2]>,
    pub plain: f64,
    pub terms: [f64; 7],
    pub experts: [f64; 2],
}

/// `ridge` is its moments and its weights.
#[derive(Decode)]
pub struct Regressor {
    pub learner: Learner,
    pub ridge: (Vec<f64>, Vec<f64>),
    pub rescalings: u64,
    pub blend: [f64; 2],
    pub _difference: f64,
    pub drift: Drift,
    pub overlap: Option<f64>,
}

#[derive(Decode)]
pub struct RollbackPoint {
    pub weights: Vec<f64>,
    pub _blend: [f64; 3],
}

#[derive(Decode)]
pub struct Combiner {
    pub tracker: Tracker,
    pub interval: Interval,
    pub label: Option<f64>,
}

/// Its terms are three averages of the error, the way to "same as before", the drift, the
/// averaged network less the latest, and the network less ridge regression.
#[derive(Decode)]
pub struct Tracker {
    pub recent: [f64; 3],
    pub gram: [[f64; 7]; 7],
    pub moment: [f64; 7],
    pub weights: [f64; 7],
    pub variance: f64,
    pub count: u64,
}

#[derive(Decode)]
pub struct Learner {
    pub network: Network,
    pub optimizer: Optimizer,
    pub average: Network,
    pub window: Window,
    pub scales: Vec<Scale>,
    pub pass: Pass,
    pub random: Random,
    pub horizon: Option<f64>,
    pub rescalings: u64,
    pub samples: u64,
    pub passes: u64,
    pub fallbacks: u64,
}

#[derive(Decode)]
pub struct Optimizer {
    pub method: u8,
    pub rate: Option<f64>,
    pub prior: Option<f64>,
    pub schedule: Option<RobbinsMonro>,
    pub parameters: usize,
    pub steps: u64,
    pub rule: Rule,
}

#[derive(Decode)]
pub struct Exact {
    pub inverse: Inverse,
    pub noise: f64,
    pub samples: u64,
}

#[derive(Decode)]
pub struct Printed {
    pub inverse: Inverse,
    pub updates: u64,
    pub epsilon: Option<f64>,
}

/// For each block, the tiles of 8 by 8 on and below its diagonal, band by band. A tile goes column
/// by column.
#[derive(Decode)]
pub struct Inverse {
    pub sizes: Vec<usize>,
    pub tiles: Vec<[[f64; 8]; 8]>,
}

#[derive(Decode)]
pub struct Clock {
    pub latest: Option<i64>,
    pub offset: i64,
    pub replaying: bool,
    pub gap: i64,
    pub _lag: Option<(u32, i64, i64)>,
    pub suspect: Option<i64>,
}

#[derive(Decode)]
pub struct Guard {
    pub ranges: [Option<[f64; 2]>; 2],
    pub count: u32,
    pub _withheld: (u32, [f64; 4]),
}

#[derive(Decode)]
pub struct Meter {
    pub last: Option<(i64, f64)>,
    pub _dip: Option<(i64, f64, u32)>,
    pub gained: f64,
    pub took: i64,
    pub owed: (f64, i64),
    pub backlog: Option<i64>,
}

#[derive(Decode)]
pub struct Floor {
    pub level: Option<f64>,
    pub at: f64,
    pub below: f64,
    pub all: f64,
    pub latest: f64,
    pub been_negative: bool,
}

#[derive(Decode)]
pub struct Scale {
    pub mean: f64,
    pub sd: f64,
    pub _bounds: [f64; 3],
    pub seen: [f64; 2],
}

#[derive(Decode)]
pub struct Pass {
    pub rows: u64,
    pub done: u64,
    pub key: u64,
    pub clipped: u64,
    pub _runs: (u32, bool),
}

#[derive(Decode)]
pub struct Features {
    pub levels: Vec<f64>,
    pub averages: [f64; 3],
    pub trends: Vec<f64>,
    pub _span: f64,
    pub _calendar: Option<Calendar>,
    pub _breaks: ([f64; 3], u64, u64),
}

#[derive(Decode)]
pub struct Scoreboard {
    pub count: u64,
    pub error: f64,
    pub baseline: f64,
    pub bounded: u64,
    pub coverage: f64,
    pub points: Vec<(i64, [f32; 5])>,
    pub scores: Vec<(i64, [f32; 3])>,
    pub stride: u64,
}

impl<P, M> ShockRecovery<P, M> {
    pub fn leader(&self) -> &P {
        let leads = self
            .contest
            .challenge
            .as_ref()
            .is_some_and(|challenge| challenge.leading.is_some());
        self.challenger
            .as_ref()
            .filter(|_| leads)
            .unwrap_or(&self.champion)
    }
}

#[derive(Decode)]
pub struct Calendar {
    pub _step: i64,
    pub _changes: [Cycle; 3],
    pub _levels: Cycle,
    pub _origin: Option<f64>,
    pub _over_a_day: f64,
    pub _slot: i64,
    pub _change: f64,
}

#[derive(Decode)]
pub struct Cycle {
    pub _means: Vec<f32>,
    pub _visits: Vec<u8>,
}

#[derive(Decode)]
pub struct Numeric {
    pub value: f64,
    pub bounds: Option<[f64; 2]>,
    pub curve: Vec<(i64, Point)>,
    pub observed: Option<f64>,
    pub actual: Option<f64>,
    pub naive: f64,
}

#[derive(Decode)]
pub struct Observation {
    pub observed: Option<f64>,
    pub actual: Option<f64>,
    pub anomaly: Option<f64>,
}
