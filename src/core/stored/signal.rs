//! What an instance knows of its sources. Times are microseconds since 1970.

use bincode::{Decode, Encode};

use super::sections::sections;
use crate::time::Micros;

sections!(Sources: "sources" 2, History: "history" 1, WaitingReadings: "waiting readings" 1);

/// The target comes first. A series that is `retired` belongs to an input that left the config.
#[derive(Encode, Decode)]
pub struct Sources {
    pub clock: Clock,
    pub series: Vec<(String, Series)>,
    pub retired: Vec<(String, Vec<(String, u8)>)>,
    pub indicators: u8,
    pub bounds: Bounds,
    pub gate: Gate,
}

#[derive(Encode, Decode)]
pub struct Lag {
    pub count: u32,
    pub latest: i64,
    pub first: i64,
    pub since: i64,
}

#[derive(Encode, Decode)]
pub struct Clock {
    pub latest: Option<i64>,
    pub offset: i64,
    pub replaying: bool,
    pub gap: i64,
    pub lag: Option<Lag>,
    pub suspect: Option<(i64, bool)>,
    pub left_off: Option<i64>,
}

#[derive(Encode, Decode)]
pub struct DeviceClock {
    pub last: Option<(i64, i64)>,
    pub interval: i64,
    pub live: bool,
    pub values: u64,
    pub changes: u32,
    pub skew: i64,
}

#[derive(Encode, Decode)]
pub struct Series {
    pub timeline: Timeline,
    pub cadence: Cadence,
    pub rest: Rest,
    pub judge: Judge,
    pub meter: Meter,
    pub words: Vec<(String, u8)>,
    pub numeric: bool,
    pub seen: bool,
    pub fresh_until: Option<i64>,
    pub added: bool,
    pub doubting: bool,
    pub inlet: Inlet,
}

#[derive(Default, Encode, Decode)]
pub struct Inlet {
    pub unit: Option<Unit>,
    pub centre: Option<f64>,
    pub terms: Vec<Term>,
}

#[derive(Encode, Decode)]
pub struct Unit {
    pub base: String,
    pub power: i64,
}

#[derive(Encode, Decode)]
pub struct Term {
    pub unit: Option<Unit>,
    pub cadence: Cadence,
    pub reports: Vec<TermReport>,
    pub stamp: Option<i64>,
    pub peak: f64,
    pub lacking: bool,
}

#[derive(Encode, Decode)]
pub struct TermReport {
    pub time: i64,
    pub arrival: i64,
    pub until: i64,
    pub value: f64,
    pub used: bool,
}

/// Those that wait for the terms of a sum. The section is left out if there are none.
#[derive(Encode, Decode)]
pub struct WaitingReadings {
    pub readings: Vec<WaitingReading>,
}

/// One that waits for the terms of a sum, or behind another that does.
#[derive(Clone, Debug, Encode, Decode)]
pub struct WaitingReading {
    pub arrived: Arrived,
    pub topic: String,
    pub fields: Vec<Field>,
}

/// How a reading came.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Arrived {
    pub route: usize,
    /// Its own timestamp, if it has one that can be believed.
    pub device: Option<Micros>,
    /// On the gateway's clock: when it came, and since when angd had been listening.
    pub arrival: Micros,
    pub listening: Micros,
    pub retained: bool,
    /// Whether its sender marked it as historical, and later readings have come.
    pub is_old: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Entry {
    pub time: Micros,
    /// When it goes stale, unless another comes first.
    pub until: Micros,
    /// NaN for a value that was reported missing.
    pub value: f64,
    /// For a text value, which of the instance's indicators it sets.
    pub indicator: Option<u8>,
}

#[derive(Default, Encode, Decode)]
pub struct Timeline {
    pub entries: Vec<Entry>,
    pub archive: Archive,
}

#[derive(Default, Encode, Decode)]
pub struct Archive {
    pub coarse: Vec<Packed>,
    pub fine: Vec<Packed>,
}

/// A cell is a time in ticks from the start, and a value in steps from the lowest; or from 65,279 on an
/// indicator; or 65,535 for none.
#[derive(Encode, Decode)]
pub struct Packed {
    pub start: i64,
    pub end: i64,
    pub tick: i64,
    pub step: f64,
    pub low: f64,
    pub cells: Vec<[u8; 4]>,
}

#[derive(Default, Encode, Decode)]
pub struct Gate {
    pub states: Timeline,
}

#[derive(Encode, Decode)]
pub struct Cadence {
    pub last: Option<(i64, f64)>,
    pub intervals: Vec<i64>,
    pub usual: i64,
    pub steady: bool,
    pub silences: f64,
    pub repeats: f64,
    pub repeated: bool,
    pub rest: Option<(f64, u32)>,
}

#[derive(Encode, Decode)]
pub struct Judge {
    pub ranges: [Option<[f64; 2]>; 2],
    pub count: u64,
    pub records: u32,
    pub spell: (u64, i64),
    pub firsts: Vec<(f64, u32)>,
    pub of_age: Option<u64>,
    pub doubts: Vec<Doubt>,
    pub run: (u32, u32),
    pub has_fractions: bool,
}

#[derive(Encode, Decode)]
pub struct Doubt {
    pub value: f64,
    pub readings: u32,
    pub episodes: u32,
    pub stays: u32,
    pub began: Option<i64>,
    pub has_stayed: bool,
    pub days: u32,
}

#[derive(Encode, Decode)]
pub struct Meter {
    pub changed: Option<(i64, f64)>,
    pub increase: f64,
    pub repeats: u32,
    pub read_at: [i64; 2],
    pub rate: Option<f64>,
    pub left: f64,
    pub accounted: i64,
    pub spreads: bool,
    pub jump: Option<Jump>,
    pub before_jump: Option<f64>,
    pub falls: u32,
    pub counts_backwards: bool,
    pub tick: f64,
    pub waits: [i64; 2],
    pub gained: f64,
    pub took: i64,
    pub owed: (f64, i64),
    pub backlog: Option<i64>,
    pub rises: Rises,
}

#[derive(Default, Encode, Decode)]
pub struct Rises {
    pub withheld: Vec<Rise>,
    pub largest: Option<Rise>,
    pub record: f64,
    pub dip: Option<(i64, f64)>,
    pub confirmed: Vec<Rise>,
    pub undone: Option<Rise>,
}

#[derive(Encode, Decode)]
pub struct Rise {
    pub span: [i64; 2],
    pub size: f64,
    pub rate: f64,
    pub ceiling: f64,
    pub is_open: bool,
}

#[derive(Encode, Decode)]
pub struct Jump {
    pub to: (i64, f64),
    pub rate: f64,
    pub repeats: u32,
}

#[derive(Encode, Decode)]
pub struct Bounds {
    pub floor: Floor,
    pub ceiling: Ceiling,
}

#[derive(Default, Encode, Decode)]
pub struct Ceiling {
    pub rest: LowestRest,
    pub climbs: u32,
    pub has_fallen: bool,
}

#[derive(Default, Encode, Decode)]
pub struct LowestRest {
    pub level: Option<f64>,
    pub at: f64,
    pub below: f64,
    pub all: f64,
}

#[derive(Encode, Decode)]
pub struct Floor {
    pub rest: LowestRest,
    pub latest: f64,
    pub been_negative: bool,
    pub shape: SignalShape,
}

#[derive(Encode, Decode)]
pub struct SignalShape {
    pub count: u64,
    pub mean: f64,
    pub variance: f64,
    pub skew: f64,
    pub change: [f64; 2],
    pub range: [f64; 2],
    pub approaches: u32,
}

/// A field of a reading.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Field {
    Absent,
    Missing,
    Number(f64),
    /// On or off, as 1 or 0.
    Switch(f64),
    Text(String),
    /// A number that the source's settings say is no value.
    Sentinel(f64),
}

/// The columns of its tables are the series of `Sources` and then the retired ones, in that order.
#[derive(Encode, Decode)]
pub struct History {
    pub rows: Table,
    pub parts: Option<Table>,
    pub hours: Option<(Table, Mean)>,
    pub lines: Lines,
    pub replay: Option<u64>,
}

#[derive(Encode, Decode)]
pub struct Table {
    pub width: i64,
    pub blocks: Vec<Block>,
    pub dropped: u64,
}

/// A row for each time, as offsets from the columns' origins. `indicators` is empty or laid out
/// likewise, with 255 for a value that is no word. If `times` has two, the later rows follow at that spacing.
#[derive(Encode, Decode)]
pub struct Block {
    pub times: Vec<i64>,
    pub origins: Vec<f64>,
    pub offsets: Vec<f32>,
    pub indicators: Vec<u8>,
}

/// For each column: the sum, the count, and the latest indicator.
#[derive(Encode, Decode)]
pub struct Mean {
    pub end: i64,
    pub columns: Vec<(f64, u32, Option<u8>)>,
}

#[derive(Encode, Decode)]
pub struct Lines {
    pub lines: Vec<(i64, String)>,
    pub bytes: usize,
    pub dropped: u64,
}

#[derive(Default, Encode, Decode)]
pub struct Rest {
    pub latest: Option<(i64, f64)>,
    pub range: [f64; 2],
    pub silence: Option<(i64, i64)>,
    pub days: u8,
    pub fades: bool,
    pub planned: Option<(i64, i64)>,
}
