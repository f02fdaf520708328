//! Version 1 of the section `watch`, from before limits, given sources, seasons and habits that come again.

use bincode::{Decode, Encode};

use crate::stored::{self, Part, Relation, Routine, Sections, Sign, Silence, Unfit, sections};

sections!(Watcher: "watch" 1);

#[derive(Encode, Decode)]
struct Watcher {
    posts: Vec<WatchedSource>,
    relation: Relation,
    board: AlarmMerger,
    blamed: usize,
}

#[derive(Encode, Decode)]
struct WatchedSource {
    sentry: SourceMonitor,
    silence: Silence,
    value: f64,
    trusted: Option<f64>,
    is_fresh: bool,
    others: f64,
    blame: f64,
}

#[derive(Encode, Decode)]
struct SourceMonitor {
    habits: Habits,
    trouble: Option<Trouble>,
    first: Option<i64>,
    count: u64,
    hold: u32,
    calm: u32,
    recurring: [i64; 2],
    returns: u32,
}

#[derive(Encode, Decode)]
struct Trouble {
    since: i64,
    latest: i64,
    told: (i64, f64),
    is_doubted: bool,
    readings: u32,
    quiet: u32,
    settled: u32,
    peak: f64,
    offset: f64,
    unseen: bool,
    approved: Option<i64>,
    twin: Habits,
    own: MultiScaleDetector,
}

#[derive(Encode, Decode)]
struct Habits {
    value: MultiScaleDetector,
    routine: Routine,
    daily: MultiScaleDetector,
    relation: MultiScaleDetector,
    runs: [Norm; 2],
    run: (f64, i64, u32),
    stuck: Option<(bool, Sign)>,
    digit: f64,
}

#[derive(Encode, Decode)]
struct MultiScaleDetector {
    readings: Norm,
    sign: Option<Sign>,
    latest: Option<f64>,
    part: Vec<Part>,
    rungs: Vec<TimeScale>,
}

#[derive(Encode, Decode)]
struct TimeScale {
    parts: Vec<Part>,
    fresh: u8,
    norms: Vec<Norm>,
    streaks: [u8; 4],
    sign: Option<Sign>,
}

#[derive(Encode, Decode)]
struct Norm {
    blocks: Vec<[f64; 3]>,
    open: [f64; 3],
    count: u32,
    since: i64,
    joined: u8,
    records: [f64; 3],
    middling: [f64; 2],
    wander: f64,
}

#[derive(Encode, Decode)]
struct AlarmMerger {
    troubles: Vec<(usize, Alarm)>,
    shown: Option<Alarm>,
    closing: Option<Alarm>,
    rounds: u32,
    count: u64,
    log: Vec<PastAlarm>,
}

#[derive(Clone, Encode, Decode)]
struct Alarm {
    state: u8,
    id: u64,
    since: i64,
    time: i64,
    reason: u8,
    field: String,
    observed: f64,
    expected: Option<f64>,
    text: String,
}

#[derive(Encode, Decode)]
struct PastAlarm {
    alarm: Alarm,
    until: Option<i64>,
}

fn norm(old: Norm) -> stored::Norm {
    let Norm {
        blocks,
        open,
        count,
        since,
        joined,
        records,
        middling,
        wander,
    } = old;
    stored::Norm {
        blocks,
        open,
        count,
        since,
        joined,
        records,
        middling,
        wander,
        seasons: Vec::new(),
    }
}

fn detector(old: MultiScaleDetector) -> stored::MultiScaleDetector {
    let time_scale = |TimeScale {
                          parts,
                          fresh,
                          norms,
                          streaks,
                          sign,
                      }| stored::TimeScale {
        parts,
        fresh,
        norms: norms.into_iter().map(norm).collect(),
        streaks,
        sign,
    };
    stored::MultiScaleDetector {
        readings: norm(old.readings),
        sign: old.sign,
        latest: old.latest,
        part: old.part,
        rungs: old.rungs.into_iter().map(time_scale).collect(),
    }
}

fn habits(old: Habits) -> stored::Habits {
    stored::Habits {
        value: detector(old.value),
        routine: old.routine,
        daily: detector(old.daily),
        relation: detector(old.relation),
        peak: Default::default(),
        runs: old.runs.map(norm),
        run: old.run,
        stuck: old.stuck,
        digit: old.digit,
    }
}

fn monitor(old: SourceMonitor) -> stored::SourceMonitor {
    let middle = old.habits.value.readings.records[1];
    let trouble = |trouble: Trouble| stored::Trouble {
        episode: stored::Episode {
            began: trouble.since,
            length: trouble.latest - trouble.since,
            is_high: trouble.told.1 > middle,
            size: (trouble.told.1 - middle).abs(),
            alarm: 0,
            is_accepted: false,
        },
        since: trouble.since,
        latest: trouble.latest,
        told: trouble.told.1,
        is_doubted: trouble.is_doubted,
        readings: trouble.readings,
        quiet: trouble.quiet,
        settled: trouble.settled,
        hold: old.hold,
        peak: trouble.peak,
        offset: trouble.offset,
        accepted: trouble.approved.map(|_| f64::INFINITY),
        twin: habits(trouble.twin),
        own: detector(trouble.own),
    };
    stored::SourceMonitor {
        trouble: old.trouble.map(trouble),
        habits: habits(old.habits),
        episodes: stored::Episodes { all: Vec::new() },
        former: None,
        first: old.first,
        count: old.count,
        hold: old.hold,
        calm: old.calm,
    }
}

fn source(old: WatchedSource) -> stored::WatchedSource {
    let began = old
        .sentry
        .trouble
        .as_ref()
        .map_or(0, |trouble| trouble.told.0);
    stored::WatchedSource {
        monitor: monitor(old.sentry),
        silence: old.silence,
        breach: None,
        given: None,
        alarm_began: began,
        alarm_published: began,
        was_lenient: false,
        value: old.value,
        trusted: old.trusted,
        is_fresh: old.is_fresh,
        others: old.others,
        blame: old.blame,
    }
}

/// Only its text told why an alarm was over.
fn alarm(old: Alarm) -> stored::Alarm {
    let Alarm {
        state,
        id,
        since,
        time,
        reason,
        field,
        observed,
        expected,
        text,
    } = old;
    let ends = [
        "back to normal",
        "accepted as the new normal",
        "no longer watched",
    ];
    let ended = ends
        .iter()
        .position(|end| text.contains(end))
        .filter(|_| state == 1)
        .map(|end| end as u8);
    stored::Alarm {
        state,
        id,
        since,
        time,
        reason,
        field,
        observed,
        expected,
        deviation: None,
        text,
        ended,
    }
}

fn message(old: &Alarm) -> stored::AlarmMessage {
    stored::AlarmMessage {
        alarm: alarm(old.clone()),
        acknowledged: None,
    }
}

/// The watch kept its past alarms itself.
fn log(old: &AlarmMerger) -> stored::AlarmLog {
    let entry = |past: &PastAlarm| {
        stored::LogEntry::Alarm(stored::LoggedAlarm {
            message: message(&past.alarm),
            until: past.until,
        })
    };
    stored::AlarmLog {
        entries: old.log.iter().map(entry).collect(),
        announced: old.shown.as_ref().map(message),
        withheld: None,
        shelved_until: None,
    }
}

pub fn upgrade(sections: &mut Sections) -> Result<(), Unfit> {
    if let Some(old) = sections.find::<Watcher>()? {
        sections.put(&log(&old.board));
        sections.put(&watcher(old));
    }
    Ok(())
}

fn watcher(old: Watcher) -> stored::Watcher {
    let AlarmMerger {
        troubles,
        shown,
        closing,
        rounds,
        count,
        ..
    } = old.board;
    // A trouble that had not been announced belongs to the alarm that is up.
    let shown_id = shown.as_ref().map_or(count, |shown| shown.id);
    let trouble = |(source, old): (usize, Alarm)| {
        let id = if old.id == 0 { shown_id } else { old.id };
        (source, alarm(Alarm { id, ..old }))
    };
    stored::Watcher {
        sources: old.posts.into_iter().map(source).collect(),
        relation: old.relation,
        merger: stored::AlarmMerger {
            troubles: troubles.into_iter().map(trouble).collect(),
            shown: shown.map(alarm),
            closing: closing.map(alarm),
            rounds,
            count,
        },
        blamed: old.blamed,
    }
}
