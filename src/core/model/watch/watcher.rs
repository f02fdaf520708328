//! Gives each reading to its source's monitors, and what they find to the alarm merger.

use smallvec::SmallVec;

use super::alarm_merger::AlarmMerger;
use super::given::GivenMonitor;
use super::habits::{Habits, Scope, Stance, WatchedValue};
use super::limit::Breach;
use super::relation::Relation;
use super::tuning::UNEXPLAINED_LENIENCY;
use super::values::{day_at, given_at, number_of};
use super::watched_source::{Cause, WatchedSource};
use crate::model::alarm::AlarmEnd;
use crate::model::kind::KindContext;
use crate::model::sensors::{Cells, Reading};
use crate::signal::{Cell, Field, Keep};
use crate::time::{DAY, Micros, timestamp, utc_offset};

/// A source's distance from the others is smoothed at this rate, to tell which one is at fault.
const BLAME_RATE: f64 = 0.15;

#[derive(Default)]
pub struct Watcher {
    /// The watched ones, and then those that are only given.
    pub sources: Vec<WatchedSource>,
    pub relation: Relation,
    pub merger: AlarmMerger,
    /// The source that is furthest from what the others say.
    blamed: usize,
}
crate::mirror!(Watcher {
    sources,
    relation,
    merger,
    blamed
});

impl Watcher {
    pub fn take(&mut self, cx: &mut KindContext, reading: &Reading) {
        self.listen(cx, reading.time, reading.listening);
        cx.sensors
            .take(cx.plan, reading, Keep::Latest, &mut cx.effects.faults);
        let watched = cx.plan.model.watched.len();
        let numbers = reading
            .present()
            .map(|(source, field)| (source, field, number_of(cx, source, field)));
        let numbers: SmallVec<[_; 8]> = numbers.collect();
        let values = || {
            let own = numbers.iter().filter(|(source, ..)| *source < watched);
            own.filter_map(|(source, _, number)| Some((*source, (*number)?)))
        };
        if values().any(|(source, _)| self.sources[source].is_fresh) {
            self.end_round(cx, reading.time);
        }
        for (source, (value, is_trusted)) in values() {
            let own = &mut self.sources[source];
            (own.value, own.is_fresh) = (value, true);
            own.trusted = is_trusted.then_some(value).or(own.trusted);
        }
        let has_reported = |own: &WatchedSource| own.is_fresh || own.trusted.is_none();
        if values().next().is_some() && self.sources.iter().all(has_reported) {
            self.end_round(cx, reading.time);
        }
        for &(source, field, number) in &numbers {
            if (number.is_some() || matches!(field, Field::Text(_)))
                && cx.plan.source(source).away.is_none()
            {
                let time = reading.time_of(source, cx.plan);
                self.sources[source].value =
                    number.map_or(self.sources[source].value, |(value, _)| value);
                self.hear(cx, source, time, reading.listening);
                let number = number.filter(|_| source < watched);
                let is_new = number.is_some_and(|number| self.judge(cx, source, time, number));
                self.report(cx, source, time, is_new);
            }
        }
        self.publish(cx, reading.time);
    }

    fn stance(&self, cx: &KindContext) -> Stance {
        /// The margins grow as the largest of that many sources' errors does, or a machine with fifty would never be quiet.
        const GROWTH: f64 = 0.18;
        let model = &cx.plan.model;
        Stance {
            leniency: model.alarms.leniency()
                * (1.0 + GROWTH * (model.watched.len() as f64).ln().sqrt()),
            learns: !cx.sensors.is_frozen,
            accepts: false,
            scope: Scope::All,
        }
    }

    /// A round is one value of each watched source. It ends when all have come, or one comes again.
    fn end_round(&mut self, cx: &mut KindContext, time: Micros) {
        let cell =
            |(source, own): (usize, &mut WatchedSource)| match std::mem::take(&mut own.is_fresh) {
                true => Cell::number(own.value),
                false if source < cx.plan.model.watched.len() => Cell::MISSING,
                false => cx.sensors.series[source].cell_at(time),
            };
        let cells: Cells = self.sources.iter_mut().enumerate().map(cell).collect();
        let learns = self.merger.is_clear() && !cx.sensors.is_frozen;
        cx.sensors.history.record(time, &cells);
        cx.sensors.learned += u64::from(learns);
        self.merger.count_round();

        let row: SmallVec<[f64; 8]> = self.sources.iter().filter_map(|own| own.trusted).collect();
        // A value from before a silence or a glitch would put the blame on the others.
        let mut sources = self.sources.iter().zip(&cx.sensors.series);
        let is_outdated = sources
            .any(|(own, series)| own.trusted.is_some() && series.cell_at(time).known().is_none());
        if row.len() < 2 || is_outdated || day_at(cx, time).is_away {
            return;
        }
        if !self.relation.is_of(row.len()) {
            self.forget_relation();
        }
        let (stance, mut most) = (self.stance(cx), 0.0);
        let known = self
            .sources
            .iter_mut()
            .enumerate()
            .filter(|(_, own)| own.trusted.is_some());
        for (((source, own), value), (distance, spread, importance)) in
            known.zip(&row).zip(self.relation.distances(&row))
        {
            own.monitor.relate(time, distance * importance, stance);
            own.others = value - distance * spread;
            own.blame += BLAME_RATE * (distance - own.blame);
            if own.blame.abs() > most {
                (self.blamed, most) = (source, own.blame.abs());
            }
        }
        if learns {
            self.relation.learn(&row);
        }
    }

    fn hear(&mut self, cx: &KindContext, source: usize, time: Micros, listening: Micros) {
        let own = &mut self.sources[source];
        let stale = cx
            .plan
            .source(source)
            .stale
            .ok_or_else(|| cx.sensors.series[source].cadence.stale_after());
        if own.silence.is_found {
            own.monitor.all_habits().for_each(Habits::interrupt);
        }
        let unknown = own.silence.hear(time, listening, stale);
        own.monitor.skip(unknown);
        own.alarm_began += unknown;
        own.alarm_published += unknown;
        self.end_silence(cx, source, time, AlarmEnd::Recovered);
    }

    /// Gives a watched source's monitors its value. Returns whether that shows a new fault within a known one.
    fn judge(
        &mut self,
        cx: &KindContext,
        source: usize,
        time: Micros,
        (value, is_trusted): (f64, bool),
    ) -> bool {
        let (model, day, mut stance) = (&cx.plan.model, day_at(cx, time), self.stance(cx));
        let rule = &model.watched[source];
        let own = &mut self.sources[source];
        own.breach = Breach::after(own.breach, rule, time, value);
        // A member that joins a sum is no jump.
        let value = value / cx.sensors.growth(source);
        stance.learns &= !day.is_away && own.breach.is_none_or(|breach| breach.accepted.is_some());
        let mut is_new = false;
        if let Some((given, model)) = own.given_mut().zip(cx.plan.expectations[source].as_ref()) {
            let since = |given: &GivenMonitor| given.losses.loss.map(|loss| loss.since);
            let before = since(given);
            if !day.is_away {
                let value = if is_trusted { value } else { f64::NAN };
                let values = rule.given.iter().map(|given| given_at(cx, *given, time));
                given.take(model, (time, value), values, stance.leniency, stance.learns);
            }
            is_new = before
                .zip(since(given))
                .is_some_and(|(before, now)| before != now);
            stance.accepts = given.given.are_new(time);
            stance.learns &= given.losses.loss.is_none();
            stance.scope = Scope::Readings;
            if !given.explains_levels() {
                stance.scope = Scope::Levels;
                stance.leniency *= UNEXPLAINED_LENIENCY;
            }
        }
        if day.is_away || day.is_holiday && stance.scope == Scope::All {
            stance.scope = Scope::Rises;
        }
        // A window that reached back into a trip would be too low.
        let is_lenient = stance.scope == Scope::Rises;
        if std::mem::replace(&mut own.was_lenient, is_lenient) && !is_lenient {
            own.monitor.all_habits().for_each(Habits::interrupt);
        }
        // A holiday is taken for the Sunday before it.
        let days_back = if day.is_holiday {
            1 + Micros::from(day.weekday)
        } else {
            0
        };
        let local = time + utc_offset(&model.zone, time) - days_back * DAY;
        let reading = WatchedValue {
            time,
            local,
            value,
            is_trusted,
        };
        own.monitor.take(reading, stance, self.blamed == source) || is_new
    }

    /// Opens, renews or closes a source's alarm, by what its monitors say after a reading.
    fn report(&mut self, cx: &KindContext, source: usize, time: Micros, is_new: bool) {
        let (plan, own) = (cx.plan, &mut self.sources[source]);
        let (cause, told) = (own.cause(), self.merger.trouble(source).map(Cause::of));
        let (published, began) = (own.alarm_published, own.alarm_began);
        let is_worse = is_new || told.is_none() || cause < told;
        // What a loss has added up to is told anew each day.
        let is_outdated = cause != told || cause == Some(Cause::Loss) && time - published >= DAY;
        let alarm = cause.filter(|_| is_worse || is_outdated);
        let (blamed, growth) = (self.blamed == source, cx.sensors.growth(source));
        match alarm.and_then(|cause| own.alarm(plan, (source, growth), cause, blamed)) {
            Some(alarm) if is_worse => {
                own.note_alarm(self.merger.open(source, alarm, is_new));
                (own.alarm_began, own.alarm_published) = (time, time);
            }
            Some(alarm) => {
                self.merger.update(source, alarm);
                own.alarm_published = time;
            }
            None if cause.is_none() => self.close(cx, source, time, AlarmEnd::Recovered),
            None => {
                // A fault code is never normal.
                let is_doubted = own
                    .monitor
                    .trouble
                    .as_ref()
                    .is_some_and(|trouble| trouble.is_doubted);
                let has_lasted = plan
                    .model
                    .accept_after
                    .is_some_and(|after| time - began >= after);
                if has_lasted && !is_doubted && !cx.sensors.is_frozen {
                    self.close(cx, source, time, AlarmEnd::Accepted);
                }
            }
        }
    }

    fn end_silence(&mut self, cx: &KindContext, source: usize, now: Micros, how: AlarmEnd) {
        let (own, Some(alarm)) = (&mut self.sources[source], self.merger.silence(source)) else {
            return;
        };
        self.merger
            .close(source, own.moment(cx.plan, source).ended(alarm, now, how));
        if how == AlarmEnd::Accepted {
            // The others go on without it.
            (own.silence.is_accepted, own.trusted) = (true, None);
        }
    }

    /// Ends the alarm on a source's values, if it has one.
    fn close(&mut self, cx: &KindContext, source: usize, now: Micros, how: AlarmEnd) {
        let Some(alarm) = self.merger.trouble(source) else {
            return;
        };
        let closing = self.sources[source]
            .moment(cx.plan, source)
            .ended(alarm, now, how);
        self.merger.close(source, closing);
        if how == AlarmEnd::Accepted {
            self.sources[source].accept();
            self.forget_relation();
        }
    }

    /// Takes every source's trouble as normal.
    pub fn accept(&mut self, cx: &mut KindContext, now: Micros) {
        for source in 0..self.sources.len() {
            self.close(cx, source, now, AlarmEnd::Accepted);
            self.end_silence(cx, source, now, AlarmEnd::Accepted);
        }
        self.publish(cx, now);
    }

    /// What the sources say of each other is learned anew.
    pub fn forget_relation(&mut self) {
        self.relation = Relation::default();
        for own in &mut self.sources {
            own.monitor
                .all_habits()
                .for_each(|habits| habits.relation = Default::default());
            own.blame = 0.0;
        }
    }

    /// When the next source is found silent, or has been for so long that this is accepted.
    pub fn due(&self, accept_after: Option<Micros>) -> Option<Micros> {
        self.sources
            .iter()
            .filter_map(|own| own.silence.due(accept_after))
            .min()
    }

    /// Finds the sources that have been silent for too long by `now`.
    pub fn listen(&mut self, cx: &mut KindContext, now: Micros, listening: Micros) {
        let accept_after = cx.plan.model.accept_after;
        self.sources
            .iter_mut()
            .for_each(|own| own.silence.listen(listening, now, accept_after));
        while let Some(due) = self.due(accept_after).filter(|due| *due <= now) {
            for source in 0..self.sources.len() {
                let own = &mut self.sources[source];
                if own.silence.due(accept_after) != Some(due) {
                    continue;
                }
                own.silence.is_accepted = std::mem::replace(&mut own.silence.is_found, true);
                if own.silence.is_accepted {
                    self.end_silence(cx, source, due, AlarmEnd::Accepted);
                } else {
                    let series = &cx.sensors.series[source];
                    self.merger.open(
                        source,
                        own.moment(cx.plan, source).silent(
                            due,
                            series.cadence.usual(),
                            series.words.is_empty(),
                        ),
                        false,
                    );
                }
            }
            self.publish(cx, due);
        }
    }

    pub fn publish(&mut self, cx: &mut KindContext, now: Micros) {
        cx.effects.replaced_alarms.append(&mut self.merger.replaced);
        cx.effects.alarms.extend(self.merger.change(timestamp(now)));
    }
}
