//! The state of a forecast, by readings and by the clock.

use bincode::{Decode, Encode};

use super::instance::{CurvePoint, Point};
use super::kinds::{Draft, Interval, Panel, Rivals, Weights};
use super::learn::Learner;
use super::sections::sections;

sections!(FleetDay: "fleet's day" 1,
    Grid: "grid" 1,
    Rivals<Lagged>: "by readings" 1,
    Clocked: "by the clock" 1,
);

#[derive(Encode, Decode)]
pub struct Grid {
    pub closed: Option<i64>,
    pub steps: u64,
    pub promises: Vec<(u64, i64, (Point, [f64; 3]))>,
    pub observed: Option<f64>,
    pub withheld: bool,
    pub timed: bool,
    pub last_known: Option<f64>,
    pub unknown: u64,
}

#[derive(Encode, Decode)]
pub struct Echo {
    pub sound: f64,
    pub left: u64,
}

#[derive(Encode, Decode)]
pub struct Trends {
    pub averages: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Lagged {
    pub features: Features,
    pub trends: Trends,
    pub panel: Panel,
    pub pending: Vec<Pending>,
    pub readings: u64,
    pub echo: Echo,
}

#[derive(Encode, Decode)]
pub struct Pending {
    pub due: u64,
    pub from: f64,
    pub draft: Option<Draft>,
    pub features: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Features {
    pub levels: Vec<f64>,
    pub averages: [f64; 3],
}

#[derive(Encode, Decode)]
pub struct Clocked {
    pub past: Past,
    pub paths: Paths,
    pub forecaster: Forecaster,
}

#[derive(Encode, Decode)]
pub struct Past {
    pub step: i64,
    pub end: i64,
    pub columns: Vec<Vec<f64>>,
    pub misfits: [f64; 2],
}

#[derive(Encode, Decode)]
pub struct Paths {
    pub held: Vec<Held>,
    pub products: [f64; 2],
    pub spreads: [Spread; 2],
}

#[derive(Encode, Decode)]
pub struct Held {
    pub slots: Vec<CurvePoint>,
    pub error: f64,
    pub days: [Option<HeldDay>; 2],
}

#[derive(Encode, Decode)]
pub struct HeldDay {
    pub from: i64,
    pub to: i64,
    pub error: f64,
    pub widths: [f64; 2],
}

#[derive(Encode, Decode)]
pub struct Spread {
    pub errors: [f64; 2],
    pub reach: [f64; 2],
}

#[derive(Encode, Decode)]
pub struct Forecaster {
    pub bands: Vec<Band>,
    pub trends: Trends,

    pub steps: u64,
    pub taught: Option<i64>,
    pub made: Vec<(u64, f64)>,
    pub errors: Interval,
    pub echo: Echo,
    pub digit: f64,
}

#[derive(Encode, Decode)]
pub struct Band {
    pub amender: Amender,
    pub lessons: Vec<Lesson>,
    pub dwarfed: u64,
}

#[derive(Encode, Decode)]
pub struct Lesson {
    pub due: u64,
    pub mean: f64,
    pub scale: f64,
    pub amendment: Amendment,
    pub features: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Amender {
    pub learner: Learner,
    pub experts: Vec<Vec<u8>>,
    pub regimes: [Regime; 2],
}

#[derive(Encode, Decode)]
pub struct Regime {
    pub weights: Weights,
    pub spread: Spread,
    pub helped: [f64; 2],
}

#[derive(Encode, Decode)]
pub struct Amendment {
    pub point: Point,
    pub widths: [f64; 2],
    pub quiet: bool,
    pub said: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Effects {
    pub standing: f64,
    pub features: Vec<usize>,
    pub products: Vec<f64>,
    pub samples: f64,
    pub weights: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct FleetDay {
    pub step: i64,
    pub slots: Vec<f64>,
    pub error: f64,
}
