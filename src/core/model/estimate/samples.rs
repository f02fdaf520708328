//! Pairs each label with the inputs as they bore on its own time, learns it, and publishes.

use std::sync::Arc;

use super::labels::Observation;
use super::pool::Pooled;
use super::predictor::{FromInputs, PredictorOutput};
use super::state::{Estimate, interval, labels_may_be_late};
use super::tuning::*;
use crate::fault::{Fault, Reason, printable};
use crate::model::kind::KindContext;
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Point, Prediction};
use crate::model::scoreboard::Outcome;
use crate::model::sensors::{Cells, Sensors};
use crate::model::status::ANOMALY_THRESHOLD;
use crate::signal::{Bounds, Cell, Keep};
use crate::time::{Micros, timestamp};

/// The longest news of changed dynamics, which may name many inputs.
const MAX_NEWS_CHARS: usize = 1000;

/// The position of a label or a prediction on the axis of `Rhythm`: a time, or a count of readings.
pub fn position(plan: &Plan, sensors: &Sensors, time: Micros) -> i64 {
    if labels_may_be_late(plan) {
        time
    } else {
        sensors.readings as i64
    }
}

/// The first input that a sample needs and lacks.
fn lacking(sensors: &Sensors, cells: &[Cell]) -> Option<usize> {
    (1..cells.len())
        .find(|source| cells[*source].known().is_none() && !sensors.series[*source].is_awaited())
}

fn unpaired(cx: &KindContext, source: usize, time: Micros) -> Fault {
    let (input, time) = (cx.plan.describe(source), timestamp(time));
    Fault::new(
        Reason::Missing,
        format!("{input} had no value at {time}, the time of a label"),
    )
}

/// An answer as the score counts it: a number, or the index of a class.
fn scored(answer: &Answer, plan: &Plan) -> Option<Point> {
    match answer {
        Answer::Number(number) => Some(Point {
            value: number.value,
            bounds: number.bounds,
        }),
        Answer::Class(class) => {
            let index = plan.classes().iter().position(|own| *own == class.value)?;
            Some(Point::bare(index as f64))
        }
        Answer::Themes(_) => None,
    }
}

impl<P: FromInputs> Estimate<P> {
    /// Keeps an answer to the values that the target can take, and returns it as the score counts it.
    pub(super) fn settle(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        answer: &mut Answer,
    ) -> Option<Point> {
        let mut point = scored(answer, plan)?;
        if let Answer::Number(number) = answer {
            let is_signed = sensors.learned < SIGN_KNOWN_LABELS
                && (sensors.fleet.fleet_model::<Pooled<P>>())
                    .is_some_and(|fleet| fleet.notes.is_signed);
            let widened = self.labels.issued.widen(point);
            point = match is_signed {
                true => widened.map(|value| Bounds::signed().limit(value, &plan.model.target)),
                false => sensors.limit(plan, widened),
            };
            (number.value, number.bounds) = (point.value, point.bounds);
        }
        Some(point)
    }

    /// The instance's own learner predicts a sample, and then learns it.
    fn teach(&mut self, plan: &Plan, x: &[f64], y: f64) -> Option<PredictorOutput> {
        let before = self.labels.latest.replace(y).unwrap_or(y);
        self.shock_recovery.step(
            &plan.model.learning,
            || P::new(x.len(), plan),
            |predictor, learn| predictor.step((x, y), before, learn, plan),
        )
    }

    /// The fleet's predictor, for as long as the instance is young enough to use it.
    pub(super) fn blended_fleet_model(sensors: &Sensors) -> Option<Arc<Pooled<P>>> {
        (sensors.learned < BLEND_LABELS)
            .then(|| sensors.fleet.fleet_model())
            .flatten()
    }

    fn fleet_prediction(plan: &Plan, sensors: &Sensors, x: &[f64]) -> Option<PredictorOutput> {
        Self::blended_fleet_model(sensors)?.predict(plan, sensors, x)
    }

    /// What its own learner and its fleet say together. `missed` counts the labels that have failed to come.
    pub(super) fn blended(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        x: &[f64],
        missed: f64,
    ) -> Option<PredictorOutput> {
        let own = self.shock_recovery.leader().predict(x, missed, plan);
        match Self::fleet_prediction(plan, sensors, x) {
            Some(fleet) => Some(self.fleet_blend.mix(plan, own, fleet)),
            None => own,
        }
    }

    /// As `teach_with_fleet`, for a sample that it may not learn.
    fn evaluate(&mut self, cx: &KindContext, x: &[f64], y: f64) -> Option<PredictorOutput> {
        let before = self.labels.latest.replace(y).unwrap_or(y);
        let own = self
            .shock_recovery
            .glance(|predictor, learn| predictor.step((x, y), before, learn, cx.plan));
        match Self::fleet_prediction(cx.plan, cx.sensors, x) {
            Some(fleet) => Some(self.fleet_blend.clone().step(cx.plan, own, fleet, y)),
            None => own,
        }
    }

    /// As `teach`, with what its fleet says.
    fn teach_with_fleet(
        &mut self,
        cx: &mut KindContext,
        x: &[f64],
        y: f64,
    ) -> Option<PredictorOutput> {
        let (own, learned) = (self.teach(cx.plan, x, y), cx.sensors.learned);
        let is_young = learned < BLEND_LABELS;
        if (is_young || learned.is_multiple_of(COMPARE_EVERY_LABELS))
            && let Some(fleet_model) = cx.sensors.fleet.fleet_model::<Pooled<P>>()
            && let Some(fleet) = fleet_model.predict(cx.plan, cx.sensors, x)
        {
            let (error, usual) = (fleet.error(y), fleet_model.notes.error);
            cx.sensors.fleet.note(error, usual, DISTANCE_MEMORY_LABELS);
            if is_young {
                return Some(self.fleet_blend.step(cx.plan, own, fleet, y));
            }
        }
        own
    }

    pub(super) fn teach_row(&mut self, plan: &Plan, sensors: &Sensors, row: u64) {
        let cells = sensors.cells_of(row);
        let fits = !cells.iter().any(|cell| cell.is_unfit());
        if let Some(y) = cells[0].known().filter(|_| fits) {
            self.teach(plan, &sensors.features(&cells), y);
        }
    }

    /// After the history has changed. What the event at hand has no time for is left to slices.
    pub(super) fn retrain(&mut self, cx: &mut KindContext) {
        self.shock_recovery = Self::untrained(cx.plan);
        cx.sensors.history.start_replay();
        for _ in 0..cx.sensors.allowance / 2 {
            let Some(row) = cx.sensors.history.next_replayed() else {
                break;
            };
            cx.sensors.allowance -= 1;
            self.teach_row(cx.plan, cx.sensors, row);
        }
    }

    /// Learns a label with the inputs of its time. If an estimate was `published` for that time, the label is
    /// scored against it and against the latest label of then. Otherwise, if it came `at_once`, it is scored
    /// against a prediction made now, which is returned.
    fn learn(
        &mut self,
        cx: &mut KindContext,
        mut cells: Cells,
        (time, y): (Micros, f64),
        published: Option<(Point, f64)>,
        at_once: bool,
    ) -> Option<PredictorOutput> {
        let naive = self.labels.latest.unwrap_or(y);
        let live = !cx.sensors.history.is_replaying();
        let x = cx.sensors.features(&cells);
        // A late label goes by its own time too: its inputs may have come while it was frozen.
        let is_frozen =
            cx.sensors.is_frozen || !at_once && cx.sensors.history.freezes.overlaps(time - 1, time);
        let said = match is_frozen {
            true => self.evaluate(cx, &x, y),
            false => live.then(|| self.teach_with_fleet(cx, &x, y)).flatten(),
        };
        let anomaly = said.as_ref().and_then(|said| said.anomaly);
        let mut said = said.filter(|_| at_once);
        let predicted = published.or_else(|| {
            Some((
                self.settle(cx.plan, cx.sensors, &mut said.as_mut()?.answer)?,
                naive,
            ))
        });
        let labels = &mut self.labels;
        labels.observation.anomaly = anomaly;
        let is_first = labels.newest.is_none();
        labels.space(time, interval(cx.sensors), cx.sensors.readings);
        labels.rhythm.label(position(cx.plan, cx.sensors, time));
        if let Some((point, _)) = predicted.filter(|_| labels_may_be_late(cx.plan) && !is_frozen) {
            let now = labels.published.map_or(time, |now| now - cx.plan.delay);
            let is_overdue = labels.rhythm.missed(now) > 0.0;
            labels.issued.learn(y - point.value, is_overdue);
        }
        let sensors = &mut *cx.sensors;
        let predicted = predicted
            .map(|(point, naive)| (point, sensors.scoreboard.guesser.guesses(time, naive, None)));
        let outcome = Outcome {
            time,
            actual: y,
            predicted,
            anomaly,
        };
        sensors.scoreboard.record(outcome, cx.plan);
        if anomaly >= Some(ANOMALY_THRESHOLD) {
            sensors.unusual.add((time, y), false);
        }
        cells[0] = Cell::number(y);
        sensors.history.destination(is_frozen).record(time, &cells);
        if is_frozen {
            return said;
        }
        sensors.bounds.learn(y);
        sensors.learned += 1;
        if !is_first && self.labels.are_rare() {
            self.seek_dynamics(cx, time);
        }
        said
    }

    fn seek_dynamics(&mut self, cx: &mut KindContext, time: Micros) {
        let interval = interval(cx.sensors);
        let may = interval > 0 && matches!(self.past(cx.plan, cx.sensors), Keep::Week);
        if may && self.dynamics.learn(cx.plan, cx.sensors, time, interval) {
            let found = self.dynamics.describe(cx.plan);
            let found = found.iter().filter(|one| !one.stated);
            let found: Vec<_> = found.map(|one| one.sentence()).collect();
            let how = match found.is_empty() {
                true => "It follows its inputs at once".to_owned(),
                false => found.join(". "),
            };
            let news = format!("its dynamics have changed. {how}");
            cx.effects.news.push(printable(&news, MAX_NEWS_CHARS));
            self.retrain(cx);
        }
    }

    /// Learns a label for an earlier time than that of the latest inputs.
    pub(super) fn learn_past(&mut self, cx: &mut KindContext, time: Micros, y: f64) {
        if !cx.sensors.gate.is_open_at(time) {
            return;
        }
        let cells = self.dynamics.cells(cx.plan, cx.sensors, time);
        match lacking(cx.sensors, &cells) {
            None => _ = self.learn(cx, cells, (time, y), self.labels.issued.at(time), false),
            Some(source) => cx.effects.faults.push(unpaired(cx, source, time)),
        }
    }

    /// `None` while an input is stale, or none has said anything.
    fn predict(
        &self,
        cx: &KindContext,
        cells: &[Cell],
        issued: Micros,
        missed: f64,
    ) -> Option<PredictorOutput> {
        let sensors = &*cx.sensors;
        let alive = sensors
            .joined_inputs()
            .all(|input| input.fresh_until.is_some_and(|until| issued <= until));
        let mut inputs = sensors.inputs().iter().zip(&cells[1..]);
        let withheld = inputs.any(|(input, cell)| input.doubting && cell.known().is_none());
        if !alive || !withheld && cells.iter().all(|cell| cell.known().is_none()) {
            return None;
        }
        let mut said = self.blended(cx.plan, sensors, &sensors.features(cells), missed)?;
        // A value is withheld for being far from all before it.
        said.extrapolating |= withheld;
        Some(said)
    }

    /// Predicts from the inputs as they are known at `issued`, and learns the label that came with them, if any.
    pub(super) fn publish(
        &mut self,
        cx: &mut KindContext,
        issued: Micros,
        label: Option<(Micros, f64)>,
    ) {
        self.labels.published = Some(issued);
        let (time, answers) = (issued - cx.plan.delay, cx.sensors.spend());
        if let Some((at, y)) = label.filter(|(at, _)| *at != time) {
            self.learn_past(cx, at, y);
        }
        let cells = self.dynamics.cells(cx.plan, cx.sensors, time);
        let missed = self
            .labels
            .rhythm
            .missed(position(cx.plan, cx.sensors, time));
        let naive = self.labels.latest;
        let mut now = label.filter(|(at, _)| *at == time && cx.sensors.gate.is_open_at(time));
        if let Some(source) = now.and_then(|_| lacking(cx.sensors, &cells)) {
            now = None;
            if cx.effects.faults.is_empty() {
                cx.effects.faults.push(unpaired(cx, source, time));
            }
        }
        // The usual case needs one prediction, not one to publish and one to learn from.
        let at_once = now.is_some() && missed == 0.0 && !cx.sensors.history.is_replaying();
        let mut said = (answers && !at_once)
            .then(|| self.predict(cx, &cells, issued, missed))
            .flatten();
        let point = said
            .as_mut()
            .and_then(|said| self.settle(cx.plan, cx.sensors, &mut said.answer));
        if let Some(label) = now {
            let published = point.map(|point| (point, naive.unwrap_or(label.1)));
            said = said.or(self.learn(cx, cells, label, published, at_once));
        }
        if let Some(said) = said {
            self.send(cx, issued, said, naive);
        } else {
            self.labels.issued.note_none(time);
            self.labels.observation = Observation {
                label: self.labels.observation.label,
                ..Observation::default()
            };
        }
    }

    /// Adds the latest label to what was said.
    fn send(
        &mut self,
        cx: &mut KindContext,
        issued: Micros,
        mut said: PredictorOutput,
        naive: Option<f64>,
    ) {
        let observation = std::mem::take(&mut self.labels.observation);
        let time = issued - cx.plan.delay;
        let mut label = observation.label.filter(|label| label.time < time);
        if let Some(label) = &mut label {
            let inputs = cx.sensors.cells_at(label.time);
            let had_inputs = inputs.iter().any(|cell| cell.known().is_some());
            let published = self.labels.issued.at(label.time).filter(|_| had_inputs);
            label.predicted = published.map(|(point, _)| point);
        }
        let name = |index: f64| cx.plan.classes().get(index as usize).cloned();
        match &mut said.answer {
            Answer::Number(number) => {
                (number.observed, number.actual) = (observation.observed, observation.actual);
                number.naive = naive.unwrap_or(number.value);
            }
            Answer::Class(class) => {
                class.observed = observation.observed.and_then(name);
                class.naive = naive.and_then(name).unwrap_or_default();
            }
            Answer::Themes(_) => return,
        }
        let point = scored(&said.answer, cx.plan).unwrap_or(Point::bare(0.0));
        let naive = naive.unwrap_or(point.value);
        match self.past(cx.plan, cx.sensors) {
            Keep::Week => self.labels.issued.note(time, point, naive),
            _ => self.labels.issued.forget(),
        }
        cx.effects.predictions.push(Prediction {
            time,
            issued,
            answer: said.answer,
            anomaly: observation.anomaly,
            reading: cx.sensors.readings,
            learned: cx.sensors.learned,
            label,
            extrapolating: Some(said.extrapolating),
        });
    }
}
