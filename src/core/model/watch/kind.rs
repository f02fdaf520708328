//! A watch as a kind of model.

use super::charts::charts;
use super::given::GivenMonitor;
use super::relation::Relation;
use super::source_monitor::SourceMonitor;
use super::watched_source::{Cause, WatchedSource};
use super::watcher::Watcher;
use crate::fault::{Fault, Reason};
use crate::model::alarm::{Alarm, AlarmReason};
use crate::model::kind::{Kind, KindContext, LearningProgress, Restored};
use crate::model::plan::Plan;
use crate::model::sensors::{Reading, Sensors};
use crate::model::status::{ChartWindow, Detail, SourceChart, Watched};
use crate::signal::{Granularity, Keep, source_name};
use crate::stored::{self, Mirror, Sections, Unfit};
use crate::time::{DAY, Micros, timestamp};

pub struct Watch {
    /// The name of each source, by which it is found again after an edit.
    names: Vec<String>,
    watcher: Watcher,
    /// Whether an edit has left something to publish.
    is_edited: bool,
}

fn names(plan: &Plan) -> Vec<String> {
    plan.model.sources().map(source_name).collect()
}

/// Whether time that passes on the gateway is silence. An entity's readings come for every period, sooner or later.
fn counts_silence(plan: &Plan, sensors: &Sensors) -> bool {
    !sensors.clock.is_replaying() && sensors.gate.is_open() && plan.model.period.is_none()
}

impl Watch {
    pub fn new(plan: &Plan) -> Self {
        let mut watch = Self {
            names: Vec::new(),
            watcher: Watcher::default(),
            is_edited: false,
        };
        watch.arrange(plan, 0);
        watch
    }

    /// Takes up settings. Each source that stays keeps what is normal for it, and what it is given if that stays too.
    fn arrange(&mut self, plan: &Plan, now: Micros) {
        let old = std::mem::replace(&mut self.names, names(plan));
        let mut before = std::mem::take(&mut self.watcher.sources);
        for (source, name) in self.names.iter().enumerate() {
            let kept = old
                .iter()
                .position(|old| old == name)
                .map(|at| std::mem::take(&mut before[at]));
            let mut own: WatchedSource = kept.unwrap_or_default();
            let Some(rule) = plan.model.watched.get(source) else {
                let WatchedSource { silence, value, .. } = own;
                self.watcher.sources.push(WatchedSource {
                    silence,
                    value,
                    ..Default::default()
                });
                continue;
            };
            let given = Vec::from_iter(rule.given.iter().map(|given| self.names[*given].clone()));
            own.given = plan.expectations[source].as_ref().map(|model| {
                let kept = own.given.take().filter(|(names, _)| *names == given);
                kept.unwrap_or_else(|| (given, GivenMonitor::new(model).into()))
            });
            own.breach.take_if(|breach| {
                Some(breach.limit)
                    != if breach.is_high {
                        rule.above
                    } else {
                        rule.below
                    }
            });
            self.watcher.sources.push(own);
        }
        self.watcher.forget_relation();
        // An alarm goes with the limit or the given sources that it was found by.
        let sources = &self.watcher.sources;
        let place = |source: usize, alarm: &Alarm| {
            let place = self.names.iter().position(|name| *name == old[source])?;
            let is_found = sources[place]
                .cause()
                .is_some_and(|cause| cause <= Cause::of(alarm));
            (is_found || alarm.reason == AlarmReason::Silent).then_some(place)
        };
        self.watcher.merger.rearrange(timestamp(now), place);
    }
}

impl Kind for Watch {
    fn grain(&self, _: &Plan) -> Granularity {
        Granularity::Readings
    }

    fn full_bytes(&self, plan: &Plan) -> usize {
        /// With its sentence.
        const ALARM: usize = size_of::<Alarm>() + 200;
        let (watched, given) = (plan.model.watched.len(), plan.expectations.iter().flatten());
        self.names.len() * (size_of::<WatchedSource>() + ALARM)
            + watched * SourceMonitor::full_bytes()
            + given.map(GivenMonitor::full_bytes).sum::<usize>()
            + Relation::full_bytes(watched)
    }

    fn extra_bytes(&self, _: &Plan, _: &Sensors) -> usize {
        let sources = self.watcher.sources.iter();
        sources.map(|source| source.monitor.extra_bytes()).sum()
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

    fn due(&self, plan: &Plan, sensors: &Sensors) -> Option<Micros> {
        let silence = self
            .watcher
            .due(plan.model.accept_after)
            .filter(|_| counts_silence(plan, sensors));
        let due = silence.map(|due| sensors.clock.on_gateway(due));
        self.is_edited.then_some(0).or(due)
    }

    fn tick(&mut self, cx: &mut KindContext, gateway: Micros) {
        let now = cx.sensors.clock.projected(gateway);
        if counts_silence(cx.plan, cx.sensors) {
            self.watcher
                .listen(cx, now, cx.listening.max(cx.sensors.gate.since()));
        }
        self.is_edited = false;
        self.watcher.publish(cx, now);
    }

    fn revise(&mut self, cx: &mut KindContext, now: Micros) {
        let series = cx.plan.model.sources().zip(&mut cx.sensors.series);
        for (_, series) in series.filter(|(source, _)| source.ahead) {
            series.timeline.forget_before(now - DAY);
        }
    }

    fn lose(&mut self, source: usize, now: Micros) {
        self.watcher.sources[source].silence.cut_short(now);
    }

    fn accept(&mut self, cx: &mut KindContext, now: Micros) {
        self.watcher.accept(cx, now);
    }

    fn accept_past(&mut self, id: u64) -> bool {
        let sources = self.watcher.sources.iter_mut();
        id > 0
            && sources
                .map(|source| source.accept_past(id))
                .filter(|is_own| *is_own)
                .count()
                > 0
    }

    fn rewind(&mut self, time: Micros) {
        let sources = self.watcher.sources.iter_mut();
        sources.for_each(|watched| watched.silence.rewind(time));
    }

    fn start_over(&mut self, plan: &Plan, sensors: &mut Sensors) {
        sensors.history.stop_replay();
        self.arrange(plan, sensors.clock.latest().unwrap_or(0));
        self.is_edited = true;
    }

    fn relearn(&mut self, _: &Plan, _: &Sensors, _: u64) {}

    fn progress(&self) -> LearningProgress {
        let armed = self
            .watcher
            .sources
            .iter()
            .any(|watched| watched.monitor.habits.is_armed());
        LearningProgress {
            passes: armed.into(),
            ..LearningProgress::default()
        }
    }

    fn alarm(&self) -> (Option<&Alarm>, u64) {
        (
            self.watcher.merger.shown.as_ref(),
            self.watcher.merger.count,
        )
    }

    fn describe(&self, _: &Plan, _: &Sensors, detail: &mut Detail) {
        detail.watched = Some(Watched {
            charts: Vec::new(),
            alarms: Vec::new(),
        });
    }

    fn watch_charts(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        window: ChartWindow,
    ) -> Vec<SourceChart> {
        charts(plan, &sensors.history, &self.watcher.sources, window)
    }

    fn store(&self, _: &Plan, sections: &mut Sections) {
        sections.put(&self.watcher.store());
    }

    fn restore(&mut self, plan: &Plan, sections: &Sections) -> Result<Restored, Unfit> {
        let watcher: Watcher = sections.restore()?;
        let fits = |(own, model): (&WatchedSource, &Option<_>)| match (own.given(), model) {
            (Some(given), Some(model)) => given.fits(model),
            (given, model) => given.is_none() && model.is_none(),
        };
        let is_whole =
            watcher.relation.is_whole() && watcher.sources.iter().zip(&plan.expectations).all(fits);
        if watcher.sources.len() != self.names.len() || !is_whole {
            return Err(Unfit::section::<stored::Watcher>());
        }
        (self.watcher, self.is_edited) = (watcher, true);
        Ok(Restored::Whole)
    }
}
