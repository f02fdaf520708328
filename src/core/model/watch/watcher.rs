//! Gives each reading to its source's monitor, and what they find to the alarm merger.

use super::alarm_merger::AlarmMerger;
use super::habits::WatchedValue as Value;
use super::relation::Relation;
use super::silence::Silence;
use super::source_monitor::{ACCEPTED_AFTER, SourceMonitor, TroubleChange};
use super::text::SourceMoment;
use crate::fault::Reason;
use crate::model::alarm::AlarmReason;
use crate::model::kind::KindContext;
use crate::model::plan::Plan;
use crate::model::sensors::{Cells, Reading};
use crate::signal::{Cell, Field, Keep, number};
use crate::time::{Micros, SECOND, timestamp};

/// A source's distance from the others is smoothed at this rate, to tell which one is at fault.
const BLAME_RATE: f64 = 0.15;

/// All that is known of one source.
#[derive(Clone, Debug, Default)]
pub struct WatchedSource {
    pub sentry: SourceMonitor,
    pub silence: Silence,
    /// Its latest value, and its latest trusted one.
    value: f64,
    trusted: Option<f64>,
    /// Whether it has reported in the round that is open.
    is_fresh: bool,
    /// What the others say of it, and how far off that it has been lately, in its usual distance.
    others: f64,
    blame: f64,
}
crate::mirror!(WatchedSource {
    sentry,
    silence,
    value,
    trusted,
    is_fresh,
    others,
    blame
});

#[derive(Default)]
pub struct Watcher {
    pub posts: Vec<WatchedSource>,
    pub relation: Relation,
    pub board: AlarmMerger,
    /// The source that is furthest from what the others say.
    blamed: usize,
}
crate::mirror!(Watcher {
    posts,
    relation,
    board,
    blamed
});

impl WatchedSource {
    fn scene<'a>(&'a self, plan: &'a Plan, source: usize) -> SourceMoment<'a> {
        SourceMoment {
            source: plan.source(source),
            zone: &plan.model.zone,
            habits: &self.sentry.habits,
            time: self.silence.heard,
            value: self.value,
        }
    }
}

impl Watcher {
    pub fn take(&mut self, cx: &mut KindContext, reading: &Reading) {
        self.listen(cx, reading.time, reading.listening);
        cx.sensors
            .take(cx.plan, reading, Keep::Latest, &mut cx.effects.faults);
        let is_beyond_range = |source, field| {
            matches!(
                number(cx.plan.source(source), field),
                Err((Reason::OutOfRange, _))
            )
        };
        let values = reading.present().filter_map(|(source, field)| {
            let series = &cx.sensors.series[source];
            match (series.timeline.last()?, field) {
                (entry, _) if entry.indicator.is_some() => None,
                (entry, _) if !entry.value.is_nan() => Some((source, entry.value, true)),
                // What the judge withholds, or the range rules out, may be the fault itself.
                (_, Field::Number(value)) if series.doubting || is_beyond_range(source, field) => {
                    Some((source, *value, false))
                }
                _ => None,
            }
        });
        let values: smallvec::SmallVec<[_; 8]> = values.collect();
        if values
            .iter()
            .any(|(source, ..)| self.posts[*source].is_fresh)
        {
            self.end_round(cx, reading.time);
        }
        for &(source, value, is_trusted) in &values {
            let watched = &mut self.posts[source];
            (watched.value, watched.is_fresh) = (value, true);
            watched.trusted = is_trusted.then_some(value).or(watched.trusted);
        }
        if !values.is_empty()
            && self
                .posts
                .iter()
                .all(|watched| watched.is_fresh || watched.trusted.is_none())
        {
            self.end_round(cx, reading.time);
        }
        let offset = i64::from(
            cx.plan
                .model
                .zone
                .to_offset(timestamp(reading.time))
                .seconds(),
        ) * SECOND;
        for (source, value, is_trusted) in values {
            let time = reading.time_of(source, cx.plan);
            self.judge(
                cx,
                source,
                Value {
                    time,
                    local: time + offset,
                    value,
                    is_trusted,
                },
                reading.listening,
            );
        }
        self.publish(cx, reading.time);
    }

    /// The margins grow with the number of sources, or a machine with fifty would never be quiet.
    fn leniency(&self, plan: &Plan) -> f64 {
        const POWER: f64 = 0.1;
        plan.model.alarms.leniency() * (self.posts.len() as f64).powf(POWER)
    }

    /// A round is one value of each source. It ends when all have come, or one comes again.
    fn end_round(&mut self, cx: &mut KindContext, time: Micros) {
        let cell = |watched: &mut WatchedSource| match std::mem::take(&mut watched.is_fresh) {
            true => Cell::number(watched.value),
            false => Cell::MISSING,
        };
        let cells: Cells = self.posts.iter_mut().map(cell).collect();
        let learns = self.board.is_clear() && !cx.sensors.is_frozen;
        cx.sensors.history.record(time, &cells);
        cx.sensors.learned += u64::from(learns);
        self.board.count_round();

        let row: smallvec::SmallVec<[f64; 8]> = self
            .posts
            .iter()
            .filter_map(|watched| watched.trusted)
            .collect();
        // A value from before a silence or a glitch would put the blame on the others.
        let mut sources = self.posts.iter().zip(&cx.sensors.series);
        let is_outdated = sources.any(|(watched, series)| {
            watched.trusted.is_some() && series.cell_at(time).known().is_none()
        });
        if row.len() < 2 || is_outdated {
            return;
        }
        if !self.relation.is_of(row.len()) {
            self.forget_relation();
        }
        let (leniency, mut most) = (self.leniency(cx.plan), 0.0);
        let known = self
            .posts
            .iter_mut()
            .enumerate()
            .filter(|(_, watched)| watched.trusted.is_some());
        for (((source, watched), value), (distance, spread)) in
            known.zip(&row).zip(self.relation.distances(&row))
        {
            watched
                .sentry
                .relate(time, distance, leniency, cx.sensors.is_frozen);
            watched.others = value - distance * spread;
            watched.blame += BLAME_RATE * (distance - watched.blame);
            if watched.blame.abs() > most {
                (self.blamed, most) = (source, watched.blame.abs());
            }
        }
        if learns {
            self.relation.learn(&row);
        }
    }

    fn judge(&mut self, cx: &mut KindContext, source: usize, value: Value, listening: Micros) {
        let (plan, leniency) = (cx.plan, self.leniency(cx.plan));
        let watched = &mut self.posts[source];
        let stale = plan
            .source(source)
            .stale
            .ok_or_else(|| cx.sensors.series[source].cadence.stale_after());
        watched
            .sentry
            .skip(watched.silence.hear(value.time, listening, stale));
        let change =
            watched
                .sentry
                .take(value, leniency, self.blamed == source, cx.sensors.is_frozen);
        let scene = watched.scene(plan, source);
        let silent = self
            .board
            .trouble(source)
            .is_some_and(|alarm| alarm.reason == AlarmReason::Silent);
        // What was wrong before it fell silent may still be.
        let again = || {
            watched
                .sentry
                .found(self.blamed == source)
                .map(|(aspect, sign)| TroubleChange::Found(aspect, sign))
        };
        let change = change.or_else(|| silent.then(|| again().unwrap_or(TroubleChange::Passed)));
        let change = change.or_else(|| self.board.trouble(source).is_none().then(again).flatten());
        match (change, self.board.trouble(source)) {
            (Some(TroubleChange::Found(aspect, sign)), _) => self
                .board
                .open(source, scene.found(aspect, sign, watched.others)),
            (Some(how), Some(alarm)) => self
                .board
                .close(source, scene.ended(alarm, value.time, how)),
            _ => {}
        }
        if matches!(
            change,
            Some(TroubleChange::Accepted | TroubleChange::Approved)
        ) {
            self.forget_relation();
        }
    }

    /// Takes every source's trouble as normal.
    pub fn accept(&mut self, cx: &mut KindContext, now: Micros) {
        if self.board.is_clear() {
            return;
        }
        for (source, watched) in self.posts.iter_mut().enumerate() {
            let Some(alarm) = self.board.trouble(source) else {
                continue;
            };
            let closing = watched
                .scene(cx.plan, source)
                .ended(alarm, now, TroubleChange::Approved);
            if alarm.reason == AlarmReason::Silent {
                (watched.silence.is_accepted, watched.trusted) = (true, None);
            }
            watched.sentry.accept(watched.silence.heard);
            self.board.close(source, closing);
        }
        self.forget_relation();
        self.publish(cx, now);
    }

    /// What the sources say of each other is learned anew.
    pub fn forget_relation(&mut self) {
        self.relation = Relation::default();
        for watched in &mut self.posts {
            watched.sentry.habits.relation = Default::default();
            watched.blame = 0.0;
        }
    }

    /// When the next source is found silent.
    pub fn due(&self) -> Option<Micros> {
        self.posts
            .iter()
            .filter_map(|watched| watched.silence.due(ACCEPTED_AFTER))
            .min()
    }

    /// Finds the sources that have been silent for too long by `now`.
    pub fn listen(&mut self, cx: &mut KindContext, now: Micros, listening: Micros) {
        self.posts
            .iter_mut()
            .for_each(|watched| watched.silence.listen(listening, now, ACCEPTED_AFTER));
        while let Some(due) = self.due().filter(|due| *due <= now) {
            for (source, watched) in self.posts.iter_mut().enumerate() {
                if watched.silence.due(ACCEPTED_AFTER) != Some(due) {
                    continue;
                }
                watched.silence.is_accepted =
                    std::mem::replace(&mut watched.silence.is_found, true);
                let scene = watched.scene(cx.plan, source);
                match self
                    .board
                    .trouble(source)
                    .filter(|_| watched.silence.is_accepted)
                {
                    Some(alarm) => {
                        self.board
                            .close(source, scene.ended(alarm, due, TroubleChange::Accepted));
                        // The others go on without it.
                        watched.trusted = None;
                    }
                    None => self.board.open(
                        source,
                        scene.silent(due, cx.sensors.series[source].cadence.usual()),
                    ),
                }
            }
            self.publish(cx, due);
        }
    }

    pub fn publish(&mut self, cx: &mut KindContext, now: Micros) {
        cx.effects.alarms.extend(self.board.change(timestamp(now)));
    }
}
