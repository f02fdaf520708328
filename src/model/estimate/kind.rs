//! Pairs each label with the inputs as they were at its own time, and publishes.

use std::ops::Range;

use super::labels::{Labels, Observation};
use super::predictor::{FromInputs, Judged};
use crate::fault::{Fault, Reason};
use crate::model::experts::{self, Rivals};
use crate::model::kind::{self, Context, Kind, Progress, Restored};
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Point, Prediction};
use crate::model::scoreboard::Outcome;
use crate::model::sensors::{Cells, Reading, Sensors};
use crate::model::status::Detail;
use crate::signal::{Cell, Entry, Grain, Keep, source_name};
use crate::stored::{self, Layout, Mirror, Section, Sections, Unfit};
use crate::time::{DAY, Micros, timestamp};

/// The most labels that may wait for the inputs of their time.
const MAX_WAITING: usize = 1024;

pub struct Estimate<P> {
    rivals: Rivals<P>,
    pub(super) labels: Labels,
}

/// Whether a label may be for an earlier time than that of the latest inputs.
fn labels_may_be_late(plan: &Plan) -> bool {
    plan.soft_sensor || plan.model.target.delay > 0
}

/// Where a label or a prediction stands among the labels.
fn position(cx: &Context, time: Micros) -> i64 {
    if labels_may_be_late(cx.plan) {
        time
    } else {
        cx.sensors.readings as i64
    }
}

/// Whether every input that a sample needs has a value.
fn is_complete(sensors: &Sensors, cells: &[Cell]) -> bool {
    let mut inputs = sensors.inputs().iter().zip(&cells[1..]);
    inputs.all(|(input, cell)| cell.known().is_some() || input.is_awaited())
}

fn unpaired(cx: &Context, cells: &[Cell], time: Micros) -> Fault {
    let lacking = (1..cells.len()).find(|source| {
        cells[*source].known().is_none() && !cx.sensors.series[*source].is_awaited()
    });
    let (input, time) = (cx.plan.describe(lacking.unwrap_or(0)), timestamp(time));
    Fault::new(
        Reason::Missing,
        format!("{input} had no value at {time}, the time of a label"),
    )
}

fn day_of_inputs(plan: &Plan) -> usize {
    plan.model.inputs.len() * Keep::Day.entries() * size_of::<Entry>()
}

/// Keeps an answer to the values that the target can take, and returns it as the score counts it.
fn settle(cx: &Context, answer: &mut Answer) -> Option<Point> {
    match answer {
        Answer::Number(number) => {
            let point = cx.sensors.limit(
                cx.plan,
                Point {
                    value: number.value,
                    bounds: number.bounds,
                },
            );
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

fn layout(plan: &Plan) -> Layout {
    Layout {
        features: plan.model.inputs.iter().map(source_name).collect(),
        experts: experts::names(experts::alone()),
    }
}

impl<P: FromInputs> Estimate<P> {
    pub fn new(plan: &Plan) -> Self {
        Self {
            rivals: Rivals::new(P::new(plan.model.inputs.len(), plan)),
            labels: Labels::default(),
        }
    }

    /// Predicts a sample, then learns it.
    fn teach(&mut self, plan: &Plan, x: &[f64], y: f64) -> Judged {
        let before = self.labels.latest.replace(y).unwrap_or(y);
        self.rivals.step(
            &plan.model.learning,
            || P::new(x.len(), plan),
            |predictor, learn| predictor.step((x, y), before, learn, plan),
        )
    }

    /// Learns and scores a label with the inputs of its time, and returns what was predicted for it.
    fn learn(
        &mut self,
        cx: &mut Context,
        mut cells: Cells,
        time: Micros,
        y: f64,
    ) -> Option<Answer> {
        let naive = self.labels.latest.unwrap_or(y);
        let live = !cx.sensors.history.is_replaying();
        let judged = live.then(|| self.teach(cx.plan, &cx.sensors.features(&cells), y));
        let (mut answer, anomaly) = judged.flatten().unzip();
        let predicted = answer.as_mut().and_then(|answer| settle(cx, answer));
        self.labels.observation.anomaly = anomaly.flatten();
        self.labels.rhythm.label(position(cx, time));
        let outcome = Outcome {
            time,
            actual: y,
            predicted: predicted
                .map(|point| (point, cx.sensors.scoreboard.guesser.guesses(time, naive))),
            anomaly: anomaly.flatten(),
        };
        cells[0] = Cell::number(y);
        let sensors = &mut *cx.sensors;
        sensors.history.record(time, &cells);
        sensors.scoreboard.record(outcome, cx.plan);
        sensors.floor.learn(y);
        sensors.learned += 1;
        answer
    }

    /// Learns a label for an earlier time than that of the latest inputs.
    pub(super) fn learn_past(&mut self, cx: &mut Context, time: Micros, y: f64) {
        let cells = cx.sensors.cells_at(time);
        if is_complete(cx.sensors, &cells) {
            self.learn(cx, cells, time, y);
        } else {
            cx.effects.faults.push(unpaired(cx, &cells, time));
        }
    }

    /// `None` while an input is stale, or none has said anything.
    fn predict(&self, cx: &Context, cells: &[Cell], time: Micros, missed: f64) -> Option<Answer> {
        let alive = cx
            .sensors
            .joined_inputs()
            .all(|input| input.fresh_until.is_some_and(|until| time <= until));
        let doubting = cx.sensors.inputs().iter().any(|input| input.doubting);
        if !alive || !doubting && cells.iter().all(|cell| cell.known().is_none()) {
            return None;
        }
        let mut answer =
            self.rivals
                .leader()
                .predict(&cx.sensors.features(cells), missed, cx.plan)?;
        settle(cx, &mut answer);
        Some(answer)
    }

    /// Predicts from the inputs at `time`, and learns the label that came with them, if any.
    pub(super) fn publish(&mut self, cx: &mut Context, time: Micros, label: Option<(Micros, f64)>) {
        (self.labels.published, self.labels.unpublished) = (Some(time), None);
        let answers = cx.sensors.spend();
        let cells = cx.sensors.cells_at(time);
        let missed = self.labels.rhythm.missed(position(cx, time));
        let naive = self.labels.latest.unwrap_or(0.0);
        let now = label.filter(|(at, _)| *at == time && is_complete(cx.sensors, &cells));
        // The usual case needs one prediction, not one to publish and one to learn from.
        let at_once = now.is_some() && missed == 0.0 && !cx.sensors.history.is_replaying();
        let mut answer = (answers && !at_once)
            .then(|| self.predict(cx, &cells, time, missed))
            .flatten();
        if let Some((_, y)) = now {
            answer = answer.or(self.learn(cx, cells.clone(), time, y).filter(|_| at_once));
        } else if let Some((at, y)) = label.filter(|(at, _)| *at != time) {
            self.learn_past(cx, at, y);
        } else if label.is_some() && cx.effects.faults.is_empty() {
            cx.effects.faults.push(unpaired(cx, &cells, time));
        }
        let Observation {
            observed,
            actual,
            anomaly,
        } = std::mem::take(&mut self.labels.observation);
        let Some(mut answer) = answer else { return };
        let name = |index: f64| cx.plan.classes().get(index as usize).cloned();
        match &mut answer {
            Answer::Number(number) => {
                (number.observed, number.actual, number.naive) = (observed, actual, naive)
            }
            Answer::Class(class) => {
                (class.observed, class.naive) =
                    (observed.and_then(name), name(naive).unwrap_or_default())
            }
            Answer::Themes(_) => {}
        }
        cx.effects.predictions.push(Prediction {
            time,
            issued: time,
            answer,
            anomaly,
            reading: cx.sensors.readings,
            learned: cx.sensors.learned,
        });
    }
}

impl<P: FromInputs> Kind for Estimate<P>
where
    stored::Rivals<P::Stored>: Section,
{
    fn grain(&self, _: &Plan) -> Grain {
        Grain::Samples
    }

    fn full_bytes(&self, plan: &Plan) -> usize {
        P::full_bytes(plan.model.inputs.len(), plan)
            + if labels_may_be_late(plan) {
                day_of_inputs(plan)
            } else {
                0
            }
    }

    fn extra_bytes(&self, plan: &Plan, sensors: &Sensors) -> usize {
        let lone_labels = !labels_may_be_late(plan)
            && sensors.readings > 0
            && matches!(self.keep(plan, sensors), Keep::Day);
        let learners = self.rivals.extra_bytes(sensors, |words| {
            P::full_bytes(plan.model.inputs.len() + words, plan)
        });
        learners + if lone_labels { day_of_inputs(plan) } else { 0 }
    }

    fn economise(&mut self, sensors: &mut Sensors) {
        self.rivals.end_trials();
        sensors.cramped |= !self.labels.self_contained;
    }

    fn keep(&self, plan: &Plan, sensors: &Sensors) -> Keep {
        match labels_may_be_late(plan) || !self.labels.self_contained && !sensors.cramped {
            true => Keep::Day,
            false => Keep::Latest,
        }
    }

    fn needed(&self, plan: &Plan) -> Range<usize> {
        1..1 + plan.model.inputs.len()
    }

    fn take(&mut self, cx: &mut Context, reading: &Reading, _: bool) {
        let plan = cx.plan;
        if plan.soft_sensor && reading.route.leads {
            return self.take_inputs(cx, reading);
        }
        let time = reading.time_of(0, plan);
        let target = cx.sensors.take(
            plan,
            reading,
            self.keep(plan, cx.sensors),
            &mut cx.effects.faults,
        );
        if !reading.route.has_target() {
            return;
        }
        let target = target.unwrap_or_default();
        self.labels.observation = Observation {
            observed: target.observed,
            actual: target.trusted,
            anomaly: target.is_withheld().then_some(1.0),
        };
        let latest = cx.sensors.clock.latest().unwrap_or(time);
        let complete = reading.has_inputs() && !labels_may_be_late(plan);
        let mut label = target.trusted.map(|y| (time, y));
        if label
            .take_if(|_| !complete && time < latest - DAY)
            .is_some()
        {
            let detail = format!(
                "the label on {} is for {}, over a day ago",
                reading.topic,
                timestamp(time)
            );
            cx.effects.faults.push(Fault::new(Reason::Late, detail));
        }
        if label.is_some() {
            self.labels.self_contained = complete;
        }
        if !plan.soft_sensor {
            self.publish(cx, reading.time, label);
        } else if let Some(label) = label {
            if self.labels.waiting.len() >= MAX_WAITING {
                self.labels.waiting.pop_front();
            }
            self.labels.waiting.push_back(label);
            // Without a timestamp of its own, a label is for the inputs that came before it.
            self.learn_waiting(cx, if reading.timed { latest } else { Micros::MAX });
        }
    }

    fn due(&self, _: &Plan, _: &Sensors) -> Option<Micros> {
        self.labels.unpublished.map(|(_, due)| due)
    }

    fn tick(&mut self, cx: &mut Context, gateway: Micros) {
        self.publish_due(cx, gateway);
    }

    fn rewind(&mut self) {
        let labels = &mut self.labels;
        labels.waiting.clear();
        (labels.published, labels.unpublished, labels.rhythm.last) = (None, None, None);
    }

    fn start_over(&mut self, plan: &Plan, _: &mut Sensors) {
        self.rivals = Self::new(plan).rivals;
        // The edit may have changed the axis that labels are counted on.
        self.labels.rhythm = Default::default();
    }

    fn relearn(&mut self, plan: &Plan, sensors: &Sensors, row: u64) {
        let cells = sensors.cells_of(row);
        if let Some(y) = cells[0].known() {
            self.teach(plan, &sensors.features(&cells), y);
        }
    }

    fn slice_rows(&self, plan: &Plan) -> usize {
        // The work for a sample grows with the square of the inputs.
        (256 * 64 / (4 + plan.model.inputs.len()).pow(2)).max(8)
    }

    fn progress(&self) -> Progress {
        self.rivals.progress()
    }

    fn describe(&self, plan: &Plan, sensors: &Sensors, detail: &mut Detail) {
        let moves = self.rivals.leader().learner().sensitivities();
        detail.importance = sensors.importance(plan, &moves);
    }

    fn store(&self, plan: &Plan, sections: &mut Sections) {
        sections.put(&self.labels.store());
        sections.put(&layout(plan));
        sections.put(&self.rivals.store());
    }

    fn restore(&mut self, plan: &Plan, sections: &Sections) -> Result<Restored, Unfit> {
        self.labels = sections.restore()?;
        kind::load(&mut self.rivals, sections, layout(plan), |rivals| {
            rivals.all().all(|predictor| predictor.fits(plan))
        })
    }
}
