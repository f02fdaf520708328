//! Gives each reading to its source's sentry, and what they find to the board.

use super::board::Board;
use super::habits::Reading as Value;
use super::relation::Relation;
use super::sentry::{ACCEPTED_AFTER, Change, Sentry};
use super::silence::Silence;
use super::text::Scene;
use crate::fault::Reason;
use crate::model::alarm::AlarmReason;
use crate::model::kind::Context;
use crate::model::plan::Plan;
use crate::model::sensors::{Cells, Reading};
use crate::signal::{Cell, Field, Keep, number};
use crate::time::{Micros, SECOND, timestamp};

/// A source's distance from the others is smoothed at this rate, to tell which one is at fault.
const BLAME_RATE: f64 = 0.15;

/// All that is known of one source.
#[derive(Clone, Debug, Default)]
pub struct Post {
    pub sentry: Sentry,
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
crate::mirror!(Post {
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
    pub posts: Vec<Post>,
    pub relation: Relation,
    pub board: Board,
    /// The source that is furthest from what the others say.
    blamed: usize,
}
crate::mirror!(Watcher {
    posts,
    relation,
    board,
    blamed
});

impl Post {
    fn scene<'a>(&'a self, plan: &'a Plan, source: usize) -> Scene<'a> {
        Scene {
            source: plan.source(source),
            zone: &plan.model.zone,
            habits: &self.sentry.habits,
            time: self.silence.heard,
            value: self.value,
        }
    }
}

impl Watcher {
    pub fn take(&mut self, cx: &mut Context, reading: &Reading) {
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
            let post = &mut self.posts[source];
            (post.value, post.is_fresh) = (value, true);
            post.trusted = is_trusted.then_some(value).or(post.trusted);
        }
        if !values.is_empty()
            && self
                .posts
                .iter()
                .all(|post| post.is_fresh || post.trusted.is_none())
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
    fn end_round(&mut self, cx: &mut Context, time: Micros) {
        let cell = |post: &mut Post| match std::mem::take(&mut post.is_fresh) {
            true => Cell::number(post.value),
            false => Cell::MISSING,
        };
        let cells: Cells = self.posts.iter_mut().map(cell).collect();
        let learns = self.board.is_clear() && !cx.sensors.is_frozen;
        cx.sensors.history.record(time, &cells);
        cx.sensors.learned += u64::from(learns);
        self.board.count_round();

        let row: smallvec::SmallVec<[f64; 8]> =
            self.posts.iter().filter_map(|post| post.trusted).collect();
        // A value from before a silence or a glitch would put the blame on the others.
        let mut sources = self.posts.iter().zip(&cx.sensors.series);
        let is_outdated = sources
            .any(|(post, series)| post.trusted.is_some() && series.cell_at(time).known().is_none());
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
            .filter(|(_, post)| post.trusted.is_some());
        for (((source, post), value), (distance, spread)) in
            known.zip(&row).zip(self.relation.distances(&row))
        {
            post.sentry
                .relate(time, distance, leniency, cx.sensors.is_frozen);
            post.others = value - distance * spread;
            post.blame += BLAME_RATE * (distance - post.blame);
            if post.blame.abs() > most {
                (self.blamed, most) = (source, post.blame.abs());
            }
        }
        if learns {
            self.relation.learn(&row);
        }
    }

    fn judge(&mut self, cx: &mut Context, source: usize, value: Value) {
        let (plan, leniency) = (cx.plan, self.leniency(cx.plan));
        let post = &mut self.posts[source];
        let stale = plan
            .source(source)
            .stale
            .ok_or_else(|| cx.sensors.series[source].cadence.stale_after());
        post.sentry.skip(post.silence.hear(value.time, stale));
        let change = post
            .sentry
            .take(value, leniency, self.blamed == source, cx.sensors.is_frozen);
        let scene = post.scene(plan, source);
        let silent = self
            .board
            .trouble(source)
            .is_some_and(|alarm| alarm.reason == AlarmReason::Silent);
        // What was wrong before it fell silent may still be.
        let again = || {
            post.sentry
                .found(self.blamed == source)
                .map(|(aspect, sign)| Change::Found(aspect, sign))
        };
        let change = change.or_else(|| silent.then(|| again().unwrap_or(Change::Passed)));
        let change = change.or_else(|| self.board.trouble(source).is_none().then(again).flatten());
        match (change, self.board.trouble(source)) {
            (Some(Change::Found(aspect, sign)), _) => self
                .board
                .open(source, scene.found(aspect, sign, post.others)),
            (Some(how), Some(alarm)) => self
                .board
                .close(source, scene.ended(alarm, value.time, how)),
            _ => {}
        }
        if matches!(change, Some(Change::Accepted | Change::Approved)) {
            self.forget_relation();
        }
    }

    /// Takes every source's trouble as normal.
    pub fn accept(&mut self, cx: &mut Context, now: Micros) {
        if self.board.is_clear() {
            return;
        }
        for (source, post) in self.posts.iter_mut().enumerate() {
            let Some(alarm) = self.board.trouble(source) else {
                continue;
            };
            let closing = post
                .scene(cx.plan, source)
                .ended(alarm, now, Change::Approved);
            if alarm.reason == AlarmReason::Silent {
                (post.silence.is_accepted, post.trusted) = (true, None);
            }
            post.sentry.accept(post.silence.heard);
            self.board.close(source, closing);
        }
        self.forget_relation();
        self.publish(cx, now);
    }

    /// What the sources say of each other is learned anew.
    pub fn forget_relation(&mut self) {
        self.relation = Relation::default();
        for post in &mut self.posts {
            post.sentry.habits.relation = Default::default();
            post.blame = 0.0;
        }
    }

    /// When the next source is found silent.
    pub fn due(&self) -> Option<Micros> {
        self.posts
            .iter()
            .filter_map(|post| post.silence.due(ACCEPTED_AFTER))
            .min()
    }

    /// Finds the sources that have been silent for too long by `now`.
    pub fn listen(&mut self, cx: &mut Context, now: Micros, listening: Micros) {
        self.posts
            .iter_mut()
            .for_each(|post| post.silence.listen(listening, now, ACCEPTED_AFTER));
        while let Some(due) = self.due().filter(|due| *due <= now) {
            for (source, post) in self.posts.iter_mut().enumerate() {
                if post.silence.due(ACCEPTED_AFTER) != Some(due) {
                    continue;
                }
                post.silence.is_accepted = std::mem::replace(&mut post.silence.is_found, true);
                let scene = post.scene(cx.plan, source);
                match self
                    .board
                    .trouble(source)
                    .filter(|_| post.silence.is_accepted)
                {
                    Some(alarm) => {
                        self.board
                            .close(source, scene.ended(alarm, due, Change::Accepted));
                        // The others go on without it.
                        post.trusted = None;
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

    pub fn publish(&mut self, cx: &mut Context, now: Micros) {
        cx.effects.alarms.extend(self.board.change(timestamp(now)));
    }
}
