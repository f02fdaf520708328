//! Version 1 of the section `books`, in whose latest prediction a crossing had no earliest and latest time.

use bincode::{Decode, Encode};

use crate::stored::{
    self, Backlog, Class, CurvePoint, DeviceClock, Drops, Field, FleetLink, Label, ThemeWeights,
    Totals, sections,
};

sections!(Books: "books" 1);

#[derive(Encode, Decode)]
pub struct Books {
    counts: [u64; 3],
    drops: Drops,
    heard: i64,
    suspect: Option<(i64, Vec<Field>)>,
    payloads: Vec<[u32; 2]>,
    latest: Option<Prediction>,
    clocks: Vec<DeviceClock>,
    backlog: Option<Backlog>,
    fleet_link: FleetLink,
    is_frozen: bool,
}

#[derive(Encode, Decode)]
struct Prediction {
    time: i64,
    issued: i64,
    answer: Answer,
    anomaly: Option<f64>,
    reading: u64,
    learned: u64,
    label: Option<Label>,
    extrapolating: Option<bool>,
}

#[derive(Encode, Decode)]
enum Answer {
    Number(Numeric),
    Class(Class),
    Themes(ThemeWeights),
}

#[derive(Encode, Decode)]
struct Numeric {
    value: f64,
    bounds: Option<[f64; 2]>,
    curve: Vec<CurvePoint>,
    totals: Totals,
    crossing: Option<(Option<f64>, Option<i64>)>,
    observed: Option<f64>,
    actual: Option<f64>,
    naive: f64,
}

fn answer(old: Answer) -> stored::Answer {
    match old {
        Answer::Class(class) => stored::Answer::Class(class),
        Answer::Themes(themes) => stored::Answer::Themes(themes),
        Answer::Number(old) => stored::Answer::Number(stored::Numeric {
            value: old.value,
            bounds: old.bounds,
            curve: old.curve,
            totals: old.totals,
            crossing: old.crossing.map(|(probability, time)| stored::Crossing {
                probability,
                time,
                ..Default::default()
            }),
            observed: old.observed,
            actual: old.actual,
            naive: old.naive,
            other: Vec::new(),
        }),
    }
}

pub fn upgrade(old: Books) -> stored::Bookkeeping {
    let [readings, learned, predictions] = old.counts;
    stored::Bookkeeping {
        readings,
        learned,
        predictions,
        drops: old.drops,
        heard: old.heard,
        suspect: old.suspect,
        payloads: old.payloads,
        latest: old.latest.map(|old| stored::Prediction {
            time: old.time,
            issued: old.issued,
            answer: answer(old.answer),
            anomaly: old.anomaly,
            reading: old.reading,
            learned: old.learned,
            label: old.label,
            extrapolating: old.extrapolating,
        }),
        clocks: old.clocks,
        backlog: old.backlog,
        fleet_link: old.fleet_link,
        is_frozen: old.is_frozen,
    }
}
