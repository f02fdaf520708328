//! Version 1 of the sections `score` and `grid`, which knew neither last week's value nor another forecast.

use bincode::{Decode, Encode};

use crate::stored::{self, Point, sections};

sections!(Scoreboard: "score" 1, StepGrid: "grid" 1);

#[derive(Encode, Decode)]
pub struct Scoreboard {
    pub guesser: Guesser,
    pub tally: Tally,
    pub points: Vec<(i64, f64, [f32; 4])>,
    pub scores: Vec<(i64, [f32; 3])>,
    pub stride: u64,
}

#[derive(Default, Encode, Decode)]
pub struct Guesser {
    pub count: u64,
    pub mean: f64,
    pub day: Vec<(f64, u8)>,
    pub open: (i64, f64, u32),
    pub classes: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Tally {
    pub count: u64,
    pub means: [f64; 4],
    pub aside: [f64; 4],
    pub episode: Option<(u64, u64)>,
    pub bounded: u64,
    pub coverage: f64,
}

#[derive(Encode, Decode)]
pub struct StepGrid {
    pub closed: Option<i64>,
    pub steps: u64,
    pub promises: Vec<(u64, i64, (Point, [f64; 3]))>,
    pub observed: Option<f64>,
    pub withheld: bool,
    pub timed: bool,
    pub last_known: Option<f64>,
    pub unknown: u64,
}

/// Until last week's value is known, the usual day's stands in for it. So it starts with that one's errors.
pub fn upgrade(old: Scoreboard) -> stored::Scoreboard {
    let (guesser, tally) = (old.guesser, old.tally);
    let with_week = |[own, last, mean, day]: [f64; 4]| [own, last, mean, day, day];
    let point = |(time, label, [value, lower, upper, anomaly]): (_, _, [f32; 4])| {
        (time, label, [value, lower, upper, anomaly, f32::NAN])
    };
    stored::Scoreboard {
        guesser: stored::Guesser {
            count: guesser.count,
            mean: guesser.mean,
            day: guesser.day,
            week: Default::default(),
            open: guesser.open,
            classes: guesser.classes,
        },
        tallies: stored::Tallies {
            simple: stored::Tally {
                count: tally.count,
                means: with_week(tally.means),
                aside: with_week(tally.aside),
                episode: tally.episode,
                bounded: tally.bounded,
                coverage: tally.coverage,
            },
            ..Default::default()
        },
        points: old.points.into_iter().map(point).collect(),
        scores: old.scores,
        stride: old.stride,
    }
}

pub fn upgrade_grid(old: StepGrid) -> stored::StepGrid {
    let promise = |(step, time, (point, [last, mean, day])): (_, _, (_, [f64; 3]))| {
        let (simple, other) = ([last, mean, day, day], None);
        (step, time, (point, stored::Guesses { simple, other }))
    };
    stored::StepGrid {
        closed: old.closed,
        steps: old.steps,
        promises: old.promises.into_iter().map(promise).collect(),
        drawn: Vec::new(),
        observed: old.observed,
        withheld: old.withheld,
        timed: old.timed,
        last_known: old.last_known,
        unknown: old.unknown,
    }
}
