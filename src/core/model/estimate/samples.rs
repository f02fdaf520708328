//! Pairs each label with the inputs as they bore on its own time, learns it, and publishes.

use std::sync::Arc;

use super::labels::Observation;
use super::pool::Pooled;
use super::predictor::{FromInputs, PredictorOutput};
use super::state::{Estimate, interval, labels_may_be_late};
use crate::fault::{Fault, Reason};
use crate::model::kind::KindContext;
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Label, Point, Prediction};
use crate::model::scoreboard::Outcome;
use crate::model::sensors::{Cells, Sensors};
use crate::model::status::ANOMALY_THRESHOLD;
use crate::signal::{Cell, Floor, Keep};
use crate::time::{Micros, timestamp};

/// An instance blends in the fleet model until it has learned 2,048 labels.
const FLEET_BLEND_LABELS: u64 = 2048;
/// After that, one label in 4 is compared with the fleet model, to measure the distance from it.
const COMPARED: u64 = 4;
/// The labels that an instance needs to show that its target is never negative, where its fleet's can be.
const SIGN_KNOWN: u64 = 64;
/// The memory, in compared labels, of the distance from the fleet.
const DISTANCE_MEMORY: f64 = 32.0;

/// The position of a label or a prediction on the axis of `Rhythm`: a time, or a count of readings.
fn position(cx: &KindContext, time: Micros) -> i64 {
    if labels_may_be_late(cx.plan) {
        time
    } else {
        cx.sensors.readings as i64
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

impl<P: FromInputs> Estimate<P> {
    /// Keeps an answer to the values that the target can take, and returns it as the score counts it.
    fn settle(&self, cx: &KindContext, answer: &mut Answer) -> Option<Point> {
        match answer {
            Answer::Number(number) => {
                let point = self.labels.issued.widen(Point {
                    value: number.value,
                    bounds: number.bounds,
                });
                let fleet_model = (cx.sensors.learned < SIGN_KNOWN)
                    .then(|| cx.sensors.fleet.fleet_model::<Pooled<P>>())
                    .flatten();
                let point = match fleet_model.is_some_and(|fleet_model| fleet_model.notes.is_signed)
                {
                    true => point.map(|value| Floor::signed().limit(value, &cx.plan.model.target)),
                    false => cx.sensors.limit(cx.plan, point),
                };
                (number.value, number.bounds) = (point.value, point.bounds);
                Some(point)
            }
            Answer::Class(class) => {
                let index = cx
                    .plan
                    .classes()
                    .iter()
                    .position(|known| *known == class.value)?;
                Some(Point::bare(index as f64))
            }
            Answer::Themes(_) => None,
        }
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
    pub(super) fn leaned_on(sensors: &Sensors) -> Option<Arc<Pooled<P>>> {
        (sensors.learned < FLEET_BLEND_LABELS)
            .then(|| sensors.fleet.fleet_model())
            .flatten()
    }

    /// As `teach_with_fleet`, for a sample that it may not learn.
    fn glance(&mut self, cx: &KindContext, x: &[f64], y: f64) -> Option<PredictorOutput> {
        let before = self.labels.latest.replace(y).unwrap_or(y);
        let own = self
            .shock_recovery
            .glance(|predictor, learn| predictor.step((x, y), before, learn, cx.plan));
        match Self::leaned_on(cx.sensors)
            .and_then(|fleet_model| fleet_model.predict(cx.plan, cx.sensors, x))
        {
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
        let is_young = learned < FLEET_BLEND_LABELS;
        let fleet_model = (is_young || learned.is_multiple_of(COMPARED))
            .then(|| cx.sensors.fleet.fleet_model::<Pooled<P>>())
            .flatten();
        let Some((fleet, fleet_model)) = fleet_model.and_then(|fleet_model| {
            Some((fleet_model.predict(cx.plan, cx.sensors, x)?, fleet_model))
        }) else {
            return own;
        };
        cx.sensors
            .fleet
            .note(fleet.error(y), fleet_model.notes.error, DISTANCE_MEMORY);
        if is_young {
            Some(self.fleet_blend.step(cx.plan, own, fleet, y))
        } else {
            own
        }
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
            true => self.glance(cx, &x, y),
            false => live.then(|| self.teach_with_fleet(cx, &x, y)).flatten(),
        };
        let anomaly = said.as_ref().and_then(|said| said.anomaly);
        let mut said = said.filter(|_| at_once);
        let predicted =
            published.or_else(|| Some((self.settle(cx, &mut said.as_mut()?.answer)?, naive)));
        self.labels.observation.anomaly = anomaly;
        let is_first = self.labels.newest.is_none();
        self.labels
            .space(time, interval(cx.sensors), cx.sensors.readings);
        self.labels.rhythm.label(position(cx, time));
        if let Some((point, _)) = predicted.filter(|_| labels_may_be_late(cx.plan) && !is_frozen) {
            let now = self
                .labels
                .published
                .map_or(time, |now| now - cx.plan.delay);
            self.labels
                .issued
                .learn(y - point.value, self.labels.rhythm.missed(now) > 0.0);
        }
        let sensors = &mut *cx.sensors;
        let predicted = predicted
            .map(|(point, naive)| (point, sensors.scoreboard.guesser.guesses(time, naive)));

        sensors.scoreboard.record(
            Outcome {
                time,
                actual: y,
                predicted,
                anomaly,
            },
            cx.plan,
        );
        if anomaly >= Some(ANOMALY_THRESHOLD) {
            sensors.unusual.add((time, y), false);
        }
        cells[0] = Cell::number(y);
        sensors.history.destination(is_frozen).record(time, &cells);
        if is_frozen {
            return said;
        }
        sensors.floor.learn(y);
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
            let found = self
                .dynamics
                .describe(cx.plan)
                .into_iter()
                .filter(|one| !one.stated);
            let found: Vec<_> = found.map(|one| one.sentence()).collect();
            let news = if found.is_empty() {
                "It follows its inputs at once".to_owned()
            } else {
                found.join(". ")
            };
            cx.effects.news.push(crate::fault::printable(
                &format!("its dynamics have changed. {news}"),
                1000,
            ));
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
        let x = sensors.features(cells);
        let own = self.shock_recovery.leader().predict(&x, missed, cx.plan);
        let fleet_model = Self::leaned_on(sensors);
        let mut said =
            match fleet_model.and_then(|fleet_model| fleet_model.predict(cx.plan, sensors, &x)) {
                Some(fleet) => self.fleet_blend.mix(cx.plan, own, fleet),
                None => own?,
            };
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
        let missed = self.labels.rhythm.missed(position(cx, time));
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
            .and_then(|said| self.settle(cx, &mut said.answer));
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
        PredictorOutput {
            mut answer,
            extrapolating,
            ..
        }: PredictorOutput,
        naive: Option<f64>,
    ) {
        let Observation {
            observed,
            actual,
            anomaly,
            label,
        } = std::mem::take(&mut self.labels.observation);
        let (time, classes) = (issued - cx.plan.delay, cx.plan.classes());
        let label = label.filter(|label| label.time < time).map(|label| {
            let had_inputs = cx
                .sensors
                .cells_at(label.time)
                .iter()
                .any(|cell| cell.known().is_some());
            let predicted = self
                .labels
                .issued
                .at(label.time)
                .filter(|_| had_inputs)
                .map(|(point, _)| point);
            Label { predicted, ..label }
        });
        let name = |index: f64| classes.get(index as usize).cloned();
        let point = match &mut answer {
            Answer::Number(number) => {
                (number.observed, number.actual, number.naive) =
                    (observed, actual, naive.unwrap_or(number.value));
                Point {
                    value: number.value,
                    bounds: number.bounds,
                }
            }
            Answer::Class(class) => {
                class.observed = observed.and_then(name);
                class.naive = naive.and_then(name).unwrap_or_default();
                Point::bare(
                    classes
                        .iter()
                        .position(|known| *known == class.value)
                        .unwrap_or(0) as f64,
                )
            }
            Answer::Themes(_) => return,
        };
        match self.past(cx.plan, cx.sensors) {
            Keep::Week => self
                .labels
                .issued
                .note(time, point, naive.unwrap_or(point.value)),
            _ => self.labels.issued.forget(),
        }
        cx.effects.predictions.push(Prediction {
            time,
            issued,
            answer,
            anomaly,
            reading: cx.sensors.readings,
            learned: cx.sensors.learned,
            label,
            extrapolating: Some(extrapolating),
        });
    }
}
