//! A watch as a kind of model.

use super::alarm_merger::KEPT;
use super::habits::Habits;
use super::relation::Relation;

use super::watcher::{WatchedSource, Watcher};
use crate::config::Source;
use crate::fault::{Fault, Reason};
use crate::model::alarm::{Alarm, PastAlarm};
use crate::model::kind::{Kind, KindContext, LearningProgress, Restored};
use crate::model::plan::Plan;
use crate::model::sensors::{Reading, Sensors};
use crate::model::status::{Detail, Watched};
use crate::signal::{Granularity, Keep, source_name};
use crate::stored::{self, Mirror, Sections, Unfit};
use crate::time::{Micros, timestamp};

pub struct Watch {
    /// The source of each post, by which it is found again after an edit.
    names: Vec<String>,
    watcher: Watcher,
    /// Whether an edit has left something to publish.
    is_edited: bool,
}

fn names(plan: &Plan) -> Vec<String> {
    plan.model.sources().map(source_name).collect()
}

impl Watch {
    pub fn new(plan: &Plan) -> Self {
        let mut watcher = Watcher::default();
        watcher.posts = plan
            .model
            .sources()
            .map(|_| WatchedSource::default())
            .collect();
        Self {
            names: names(plan),
            watcher,
            is_edited: false,
        }
    }
}

impl Kind for Watch {
    fn grain(&self, _: &Plan) -> Granularity {
        Granularity::Samples
    }

    fn full_bytes(&self, _: &Plan) -> usize {
        /// With its sentence.
        const ALARM: usize = size_of::<PastAlarm>() + 200;
        let sources = self.names.len();
        // A source in trouble has its habits twice.
        sources * (2 * Habits::full_bytes() + ALARM) + Relation::full_bytes(sources) + KEPT * ALARM
    }

    fn take(&mut self, cx: &mut KindContext, reading: &Reading, behind: bool) {
        if behind {
            let detail = format!(
                "the reading on {} is for {}, and later ones have come",
                reading.topic,
                timestamp(reading.time)
            );
            return cx.effects.faults.push(Fault::new(Reason::Late, detail));
        }
        self.is_edited = false;
        if cx.sensors.gate.is_open_at(reading.time) {
            let listening = reading
                .listening
                .max(cx.sensors.gate.since().min(reading.time));
            self.watcher.take(
                cx,
                &Reading {
                    listening,
                    ..*reading
                },
            );
        } else {
            cx.sensors
                .take(cx.plan, reading, Keep::Latest, &mut cx.effects.faults);
        }
    }

    fn due(&self, _: &Plan, sensors: &Sensors) -> Option<Micros> {
        let silence = self
            .watcher
            .due()
            .filter(|_| !sensors.clock.is_replaying() && sensors.gate.is_open());
        let due = silence.map(|due| sensors.clock.on_gateway(due));
        self.is_edited.then_some(0).or(due)
    }

    fn tick(&mut self, cx: &mut KindContext, gateway: Micros) {
        let now = cx.sensors.clock.projected(gateway);
        if !cx.sensors.clock.is_replaying() && cx.sensors.gate.is_open() {
            self.watcher
                .listen(cx, now, cx.listening.max(cx.sensors.gate.since()));
        }
        self.is_edited = false;
        self.watcher.publish(cx, now);
    }

    fn lose(&mut self, source: usize, now: Micros) {
        self.watcher.posts[source].silence.cut_short(now);
    }

    fn accept(&mut self, cx: &mut KindContext, now: Micros) {
        self.watcher.accept(cx, now);
    }

    fn rewind(&mut self, time: Micros) {
        let posts = self.watcher.posts.iter_mut();
        posts.for_each(|watched| watched.silence.rewind(time));
    }

    /// Each source that stays keeps what is normal for it, so nothing has to be learned again.
    fn start_over(&mut self, plan: &Plan, sensors: &mut Sensors) {
        sensors.history.stop_replay();
        let old = std::mem::replace(&mut self.names, names(plan));
        let watcher = &mut self.watcher;
        let mut posts = std::mem::take(&mut watcher.posts);
        let watched = |name| {
            old.iter()
                .position(|old| old == name)
                .map(|at| std::mem::take(&mut posts[at]))
        };
        watcher.posts = self
            .names
            .iter()
            .map(watched)
            .map(Option::unwrap_or_default)
            .collect();
        watcher.forget_relation();
        let place = |source: usize| self.names.iter().position(|name| *name == old[source]);
        watcher
            .board
            .rearrange(place, timestamp(sensors.clock.latest().unwrap_or(0)));
        self.is_edited = true;
    }

    fn relearn(&mut self, _: &Plan, _: &Sensors, _: u64) {}

    fn progress(&self) -> LearningProgress {
        let armed = self
            .watcher
            .posts
            .iter()
            .any(|watched| watched.sentry.habits.is_armed());
        LearningProgress {
            passes: armed.into(),
            ..LearningProgress::default()
        }
    }

    fn alarm(&self) -> (Option<&Alarm>, u64) {
        (self.watcher.board.shown.as_ref(), self.watcher.board.count)
    }

    /// The chart is of the source that the latest alarm names, or else of the first.
    fn describe(&self, plan: &Plan, sensors: &Sensors, detail: &mut Detail) {
        /// The chart cuts the history into at most 300 stretches, and keeps the lowest and the highest value
        /// of each.
        const STRETCHES: usize = 300;
        let (board, history) = (&self.watcher.board, &sensors.history);
        let named = |source: &Source| {
            board
                .shown
                .as_ref()
                .is_some_and(|alarm| alarm.field == source.name())
        };
        let source = plan.model.sources().position(named).unwrap_or(0);
        let known = |row| {
            Some((
                timestamp(history.time(row)),
                history.cell(row, source).known()?,
            ))
        };
        let all: Vec<_> = history.rows().filter_map(known).collect();
        let mut values = Vec::new();
        for stretch in all.chunks(all.len().div_ceil(STRETCHES).max(1)) {
            let lower = |a: &&(_, f64), b: &&(_, f64)| a.1.total_cmp(&b.1);
            values.extend(
                stretch
                    .iter()
                    .min_by(lower)
                    .into_iter()
                    .chain(stretch.iter().max_by(lower)),
            );
        }
        values.sort_by_key(|(time, _)| *time);
        values.dedup();
        detail.watched = Some(Watched {
            field: plan.source(source).name().to_owned(),
            unit: plan.source(source).unit.clone(),
            values,
            alarms: board.log.iter().rev().cloned().collect(),
        });
    }

    fn store(&self, _: &Plan, sections: &mut Sections) {
        sections.put(&self.watcher.store());
    }

    fn restore(&mut self, _: &Plan, sections: &Sections) -> Result<Restored, Unfit> {
        let watcher: Watcher = sections.restore()?;
        if watcher.posts.len() != self.names.len() || !watcher.relation.is_whole() {
            return Err(Unfit::section::<stored::Watcher>());
        }
        (self.watcher, self.is_edited) = (watcher, true);
        Ok(Restored::Whole)
    }
}
