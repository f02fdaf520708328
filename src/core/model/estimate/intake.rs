//! What a reading means to an estimate: new inputs, a label, or a correction of an earlier one.

use super::labels::Observation;
use super::pool::Pooled;
use super::predictor::FromInputs;
use super::state::{Estimate, labels_may_be_late};
use super::tuning::*;
use crate::fault::{Fault, Reason};
use crate::model::kind::KindContext;
use crate::model::prediction::Label;
use crate::model::sensors::Reading;
use crate::signal::{BURST, Bounds, Cell, History, Taken, number};
use crate::time::{Micros, timestamp};

/// Where an earlier label for the same time is.
#[derive(Clone, Copy)]
enum EarlierLabel {
    Waiting(usize),
    Row(u64),
    /// Among the rows that came while it was frozen.
    Frozen(u64),
}

/// Whether two labels are equal, within the history's rounding.
fn is_same(a: f64, b: f64) -> bool {
    (a - b).abs() <= (ROUNDING_SHARE * a.abs()).min(MAX_ROUNDING)
}

/// A label that comes while it is frozen is not learned, even if it waits for its inputs until a resume.
fn keep_unlearned(cx: &mut KindContext, time: Micros) {
    if cx.sensors.is_frozen && cx.sensors.clock.latest() < Some(time) {
        cx.sensors.history.freezes.add(time - 1, time);
    }
}

impl<P: FromInputs> Estimate<P> {
    pub(super) fn take_reading(&mut self, cx: &mut KindContext, reading: &Reading) {
        self.follow_fleet(cx);
        if reading.route.has_target() {
            self.take_target(cx, reading);
        } else if cx.plan.soft_sensor {
            self.take_inputs(cx, reading);
        } else {
            self.take_fields(cx, reading);
        }
    }

    /// Puts a reading's fields in their series, and says what became of its target.
    pub(super) fn take_fields(&self, cx: &mut KindContext, reading: &Reading) -> Option<Taken> {
        let keep = self.past(cx.plan, cx.sensors);
        cx.sensors
            .take(cx.plan, reading, keep, &mut cx.effects.faults)
    }

    /// Until it has a label, it has the dynamics of its fleet.
    fn follow_fleet(&mut self, cx: &mut KindContext) {
        if cx.sensors.learned == 0
            && let Some(fleet_model) = cx.sensors.fleet.fleet_model::<Pooled<P>>()
            && fleet_model.notes.found != self.dynamics.found
        {
            self.dynamics.found = fleet_model.notes.found.clone();
            self.dynamics.apply_found(cx.plan, cx.sensors);
        }
    }

    fn take_target(&mut self, cx: &mut KindContext, reading: &Reading) {
        let (plan, time) = (cx.plan, reading.time_of(0, cx.plan));
        let is_dated = reading.is_dated_label(plan);
        let earlier = is_dated.then(|| self.earlier(cx, time)).flatten();
        if let Some((place, old)) = earlier {
            match number(&plan.model.target, &reading.fields[0]) {
                Ok(new) if is_same(old, new) => return cx.effects.faults.push(reading.repeated()),
                Err((Reason::Missing, _)) => return self.correct(cx, place, time, None),
                _ => {}
            }
        }
        let target = self.take_fields(cx, reading).unwrap_or_default();
        let latest = cx.sensors.clock.latest().unwrap_or(time);
        let now = match plan.soft_sensor {
            true => self.labels.published.unwrap_or(reading.time),
            false if is_dated => reading.time.max(latest),
            false => reading.time,
        };
        let is_late = time < now - plan.delay - NETWORK_DELAY;
        if is_late {
            cx.sensors.series[0].refresh(&plan.model.target, now);
        }
        let learns = cx.sensors.gate.is_open_at(time);
        let label = target.observed.map(|value| Label {
            time,
            value,
            predicted: None,
        });
        self.labels.observation = Observation {
            observed: target.observed.filter(|_| !is_late),
            actual: target.trusted.filter(|_| learns),
            anomaly: (target.is_withheld() && learns).then_some(1.0),
            label: label.or(self.labels.observation.label),
        };
        let mut label = target.trusted.map(|y| (time, y));
        if let Some((place, _)) = earlier.filter(|_| label.is_some()) {
            self.correct(cx, place, time, label.take().map(|(_, y)| y));
        }
        let complete = reading.has_inputs() && !labels_may_be_late(plan);
        if label.is_some() && !complete && time < latest - MAX_LABEL_AGE {
            label = None;
            let (topic, time) = (reading.topic, timestamp(time));
            let detail = format!("the label on {topic} is for {time}, over a week ago");
            cx.effects.faults.push(Fault::new(Reason::Late, detail));
        }
        if label.is_some() {
            self.labels.self_contained = complete;
        }
        if !plan.soft_sensor {
            return self.publish(cx, now, label);
        }
        // In a backlog only the order is known, so each label gets an estimate from the inputs before it.
        if self.is_queued(cx, reading) {
            self.labels.unpublished = None;
            return self.publish(cx, reading.time, label);
        }
        if let Some(label) = label {
            keep_unlearned(cx, time);
            let waiting = &mut self.labels.waiting;
            waiting.drain(..waiting.len().saturating_sub(MAX_WAITING_LABELS - 1));
            waiting.insert(waiting.partition_point(|(at, _)| *at <= time), label);
            // Without a timestamp of its own, a label is for the inputs that came before it.
            self.learn_waiting(cx, if reading.timed { latest } else { Micros::MAX });
        }
        // A laboratory may send many at once, and each is to be seen.
        if is_late && target.observed.is_some() {
            self.publish(cx, now, None);
        }
    }

    /// Whether a label without a timestamp has waited at the broker.
    fn is_queued(&self, cx: &KindContext, reading: &Reading) -> bool {
        let history = &cx.sensors.history;
        let first = history.rows().next().map(|row| history.time(row));
        let was_away = first.is_some_and(|first| first < reading.listening);
        !reading.timed && was_away && reading.time - reading.listening < BURST
    }

    /// The label that it has for this time, if any.
    fn earlier(&self, cx: &KindContext, time: Micros) -> Option<(EarlierLabel, f64)> {
        let waiting = &self.labels.waiting;
        if let Some(place) = waiting.iter().position(|(at, _)| *at == time) {
            return Some((EarlierLabel::Waiting(place), waiting[place].1));
        }
        self.labels.newest.filter(|newest| *newest >= time)?;
        let find = |history: &History, place: fn(u64) -> EarlierLabel| {
            let (row, _, label) = history.labels().rfind(|(_, at, _)| *at == time)?;
            Some((place(row), label))
        };
        let learned = find(&cx.sensors.history, EarlierLabel::Row);
        let frozen = cx.sensors.history.frozen();
        let frozen = frozen.and_then(|frozen| find(frozen, EarlierLabel::Frozen));
        // A correction that came while it was frozen is news again after a resume.
        match cx.sensors.is_frozen {
            true => frozen.or(learned),
            false => learned.or(frozen),
        }
    }

    /// Gives an earlier label another value, or takes it back.
    fn correct(
        &mut self,
        cx: &mut KindContext,
        place: EarlierLabel,
        time: Micros,
        label: Option<f64>,
    ) {
        let what = match (place, label) {
            (EarlierLabel::Row(_), _) if cx.sensors.is_frozen => {
                "corrected, which is not learned while it is frozen"
            }
            (_, Some(_)) => "replaced",
            (_, None) => "retracted",
        };
        let news = format!("the label for {} is {what}", timestamp(time));
        cx.effects.news.push(news);
        let (sensors, cell) = (&mut *cx.sensors, label.map_or(Cell::MISSING, Cell::number));
        match (place, label) {
            (EarlierLabel::Waiting(place), Some(y)) => {
                self.labels.waiting[place].1 = y;
                return keep_unlearned(cx, time);
            }
            (EarlierLabel::Waiting(_), None) => {
                return self.labels.waiting.retain(|(at, _)| *at != time);
            }
            (EarlierLabel::Frozen(row), _) => sensors.history.destination(true).set(row, 0, cell),
            (EarlierLabel::Row(row), _) if sensors.is_frozen => {
                let mut cells = sensors.cells_of(row);
                cells[0] = cell;
                sensors.history.destination(true).record(time, &cells);
            }
            (EarlierLabel::Row(row), _) => sensors.history.set(row, 0, cell),
        }
        sensors.scoreboard.amend(time, label, cx.plan);
        sensors.unusual.retract(time);
        if sensors.is_frozen || matches!(place, EarlierLabel::Frozen(_)) {
            return;
        }
        sensors.bounds = Bounds::default();
        for (_, _, label) in sensors.history.labels() {
            sensors.bounds.learn(label);
        }
        if label.is_none() {
            sensors.learned = sensors.learned.saturating_sub(1);
            self.labels.retracted += 1;
        }
        self.retrain(cx);
    }
}
