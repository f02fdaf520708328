//! An instance's sources and its score, as format 2 stored them.

use super::layout as old;
use crate::config::Model;
use crate::migrate::format2::{score, sources as format2};
use crate::model::Guesser;
use crate::signal::{Bounds, History, source_name};
use crate::stored::{self, Mirror, Sections};

fn series(old: old::Series) -> format2::Series {
    /// Format 1's guard counted the values of one spell, which had this many.
    const SPELL: u64 = 4096;
    /// A source with fewer values than this has its first ones still to be judged.
    const YOUTH: u64 = 32;
    let (guard, meter) = (old.guard, old.counter);
    let count = u64::from(guard.count) + guard.ranges[1].map_or(0, |_| SPELL);
    let read_at = meter.last.map_or(0, |(time, _)| time);
    let latest = old.track.last();
    let rate = latest
        .map(|entry| entry.value)
        .filter(|rate| rate.is_finite() && meter.last.is_some());
    format2::Series {
        judge: format2::Judge {
            ranges: guard.ranges,
            count,
            records: 1,
            spell: (count, latest.map_or(0, |entry| entry.time)),
            firsts: Vec::new(),
            of_age: (count >= YOUTH).then_some(0),
            doubts: Vec::new(),
            run: (0, 0),
        },
        meter: format2::Meter {
            changed: meter.last,
            // Any size will do: it says that a rate may be measured from the last reading.
            increase: f64::MIN_POSITIVE,
            repeats: 0,
            read_at: [read_at; 2],
            rate,
            left: 0.0,
            accounted: read_at,
            spreads: false,
            before_jump: None,
            jump: None,
            falls: 0,
            counts_backwards: false,
            tick: 0.0,
            waits: [0; 2],
            gained: meter.gained,
            took: meter.took,
            owed: meter.owed,
            backlog: meter.backlog,
        },
        timeline: stored::Timeline {
            entries: old.track,
            ..Default::default()
        },
        cadence: old.cadence,
        rest: stored::Rest::default(),
        inlet: format2::Inlet::default(),
        words: old.words,
        numeric: old.numeric,
        seen: old.seen,
        fresh_until: old.fresh_until,
        added: false,
        doubting: false,
    }
}

/// Format 1 knew neither how the target moves nor any guess but the last value. Those are learned
/// from the history, and the other guesses start with that one's error.
pub fn put(
    old: old::Sensors,
    floor: Option<old::Floor>,
    history: &History,
    model: &Model,
    sections: &mut Sections,
) {
    /// Enough for both, and a small part of the time that a migration takes.
    const LATEST: u64 = 1024;
    let mut learned = Bounds::default();
    let mut guesser = Guesser::new(model.task.clock_step(), model.task.classes().len());
    let rows = history.rows();
    for row in rows.start.max(rows.end.saturating_sub(LATEST))..rows.end {
        if let Some(label) = history.cell(row, 0).known() {
            learned.learn(label);
            guesser.learn(history.time(row), label);
        }
    }
    let mut learned = learned.store().floor;
    if let Some(floor) = floor {
        learned.rest.level = floor.level;
        learned.rest.at = floor.at;
        learned.rest.below = floor.below;
        learned.rest.all = floor.all;
        learned.latest = floor.latest;
        learned.been_negative = floor.been_negative;
    }
    let names = model.sources().map(source_name);
    sections.put(&format2::Sources {
        gate: Default::default(),
        clock: stored::Clock {
            latest: old.clock.latest,
            offset: old.clock.offset,
            replaying: old.clock.replaying,
            gap: old.clock.gap,
            lag: None,
            suspect: old.clock.suspect.map(|time| (time, true)),
            left_off: None,
        },
        series: names.zip(old.series.into_iter().map(series)).collect(),
        retired: Vec::new(),
        indicators: old.indicators,
        floor: learned,
    });
    sections.put(&scoreboard(old.scoreboard, &guesser));
}

fn scoreboard(old: old::Scoreboard, guesser: &Guesser) -> stored::Scoreboard {
    let point = |(time, [label, value, lower, upper, anomaly]): (i64, [f32; 5])| {
        let rest = [value - label, lower - label, upper - label, anomaly];
        // The shortest decimal that the `f32` stands for, as that release showed it.
        (time, label.to_string().parse().unwrap_or(f64::NAN), rest)
    };
    let scoreboard = score::upgrade(score::Scoreboard {
        guesser: score::Guesser::default(),
        tally: score::Tally {
            count: old.count,
            means: [old.error, old.baseline, old.baseline, old.baseline],
            aside: [0.0; 4],
            episode: None,
            bounded: old.bounded,
            coverage: old.coverage,
        },
        points: old.points.into_iter().map(point).collect(),
        scores: old.scores,
        stride: old.stride,
    });
    stored::Scoreboard {
        guesser: guesser.store(),
        ..scoreboard
    }
}
