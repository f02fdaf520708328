//! Version 1 of the section `sources`: before lone rises were withheld, and sums went by their terms' times.

use bincode::{Decode, Encode};

use crate::stored::{self, Cadence, Clock, Floor, Gate, Jump, Rest, Timeline, Unit, sections};

sections!(Sources: "sources" 1);

#[derive(Encode, Decode)]
pub struct Sources {
    pub clock: Clock,
    pub series: Vec<(String, Series)>,
    pub retired: Vec<(String, Vec<(String, u8)>)>,
    pub indicators: u8,
    pub floor: Floor,
    pub gate: Gate,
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
pub struct Term {
    pub unit: Option<Unit>,
    pub cadence: Cadence,
    pub latest: Option<(f64, i64)>,
    pub peak: f64,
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
}

#[derive(Encode, Decode)]
pub struct Doubt {
    pub value: f64,
    pub readings: u32,
    pub episodes: u32,
    pub stays: u32,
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
}

fn judge(old: Judge) -> stored::Judge {
    let doubt = |old: Doubt| stored::Doubt {
        value: old.value,
        readings: old.readings,
        episodes: old.episodes,
        stays: old.stays,
        began: None,
        // A run that is under way has no known start, so only its readings can make it a stay.
        has_stayed: false,
        days: 0,
    };
    stored::Judge {
        ranges: old.ranges,
        count: old.count,
        records: old.records,
        spell: old.spell,
        firsts: old.firsts,
        of_age: old.of_age,
        doubts: old.doubts.into_iter().map(doubt).collect(),
        run: old.run,
        has_fractions: false,
    }
}

fn meter(old: Meter) -> stored::Meter {
    stored::Meter {
        changed: old.changed,
        increase: old.increase,
        repeats: old.repeats,
        read_at: old.read_at,
        rate: old.rate,
        left: old.left,
        accounted: old.accounted,
        spreads: old.spreads,
        jump: old.jump,
        before_jump: old.before_jump,
        falls: old.falls,
        counts_backwards: old.counts_backwards,
        tick: old.tick,
        waits: old.waits,
        gained: old.gained,
        took: old.took,
        owed: old.owed,
        backlog: old.backlog,
        rises: stored::Rises::default(),
    }
}

fn term(old: Term) -> stored::Term {
    let time = old.cadence.last.map_or(0, |(time, _)| time);
    let report = |(value, until)| stored::TermReport {
        time,
        arrival: 0,
        until,
        value,
        used: true,
    };
    stored::Term {
        unit: old.unit,
        cadence: old.cadence,
        reports: old.latest.into_iter().map(report).collect(),
        stamp: None,
        peak: old.peak,
        lacking: false,
    }
}

fn series(old: Series) -> stored::Series {
    stored::Series {
        timeline: old.timeline,
        cadence: old.cadence,
        rest: old.rest,
        judge: judge(old.judge),
        meter: meter(old.meter),
        words: old.words,
        numeric: old.numeric,
        seen: old.seen,
        fresh_until: old.fresh_until,
        added: old.added,
        doubting: old.doubting,
        inlet: stored::Inlet {
            unit: old.inlet.unit,
            centre: old.inlet.centre,
            terms: old.inlet.terms.into_iter().map(term).collect(),
        },
    }
}

pub fn upgrade(old: Sources) -> stored::Sources {
    let named = |(name, old)| (name, series(old));
    stored::Sources {
        clock: old.clock,
        series: old.series.into_iter().map(named).collect(),
        retired: old.retired,
        indicators: old.indicators,
        bounds: stored::Bounds {
            floor: old.floor,
            ceiling: Default::default(),
        },
        gate: old.gate,
    }
}
