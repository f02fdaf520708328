//! Learns from each step, forecasts from it, and publishes.

use super::clock::OtherForecast;
use super::fleet::FleetDay;
use super::grid::{Closing, StepGrid, is_frozen};
use super::horizon::Horizon;
use super::method::ForecastMethod;
use super::moment::{Moment, Stepped};
use crate::config::{Model, Source};
use crate::model::days;
use crate::model::expected::is_driver;
use crate::model::kind::{Kind, KindContext};
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Crossing, CurvePoint, Numeric, Point, Prediction};
use crate::model::scoreboard::Outcome;
use crate::model::sensors::{Cells, Reading, Sensors};
use crate::model::status::ANOMALY_THRESHOLD;
use crate::signal::Cell;
use crate::time::{Micros, end_of_step};

pub struct Forecast {
    pub(super) horizon: Horizon,
    pub(super) grid: StepGrid,
    pub(super) way: ForecastMethod,
    pub(super) other: Option<Box<OtherForecast>>,
}

/// Gives an input's value at a lead from `end`, if that is known.
pub fn ahead_of(
    model: &Model,
    sensors: &Sensors,
    end: Micros,
) -> impl Fn(usize, usize) -> Option<f64> {
    let step = model.task.clock_step().unwrap_or(0);
    move |input, lead| {
        sensors.inputs()[input].ahead_at(&model.inputs[input], end + step * lead as Micros)
    }
}

impl Forecast {
    pub fn new(plan: &Plan) -> Self {
        Self {
            horizon: Horizon::of(&plan.model),
            grid: StepGrid::default(),
            way: ForecastMethod::new(&plan.model, None),
            other: OtherForecast::new(&plan.model),
        }
    }

    /// Takes a reading on the model's own topic, and returns its label.
    fn take_target(&mut self, cx: &mut KindContext, reading: &Reading) -> Option<f64> {
        let target = cx
            .sensors
            .take(
                cx.plan,
                reading,
                self.keep(cx.plan, cx.sensors),
                &mut cx.effects.faults,
            )
            .unwrap_or_default();
        (self.grid.observed, self.grid.timed) = (target.observed, reading.timed);
        self.grid.withheld |= target.is_withheld();
        if let Some(value) = target.trusted {
            cx.sensors
                .unusual
                .consider((reading.time_of(0, cx.plan), value));
        }
        target.trusted
    }

    pub(super) fn take_on_grid(&mut self, cx: &mut KindContext, reading: &Reading, step: Micros) {
        let (earlier, own) = self.grid.around(cx.plan, cx.sensors, reading, step);
        earlier
            .into_iter()
            .for_each(|closing| self.close(cx, closing, step));
        self.take_target(cx, reading);
        let started = self.grid.closed.is_some() || cx.sensors.series[0].fresh_until.is_some();
        match own.filter(|_| started) {
            Some(closing) => self.close(cx, closing, step),
            // The steps while the target was stale are over, whatever comes now.
            None => self
                .grid
                .pass_over(end_of_step(reading.time_of(0, cx.plan), step) - step, step),
        }
    }

    pub(super) fn close(&mut self, cx: &mut KindContext, closing: Closing, step: Micros) {
        let cells = self.grid.close(cx.plan, cx.sensors, closing, step);
        let target = &cx.sensors.series[0];
        let stands_in =
            (target.doubting || target.rests_at(closing.end)) && !target.is_stale(closing.end);
        let from = cells[0]
            .known()
            .or(self.grid.last_known.filter(|_| stands_in));

        self.step(cx, closing, from, &cells);
    }

    /// With a horizon in readings, each message is a step.
    pub(super) fn take_as_step(&mut self, cx: &mut KindContext, reading: &Reading) {
        let (label, time) = (self.take_target(cx, reading), reading.time_of(0, cx.plan));
        let (target, mut cells) = (&cx.sensors.series[0], cx.sensors.cells_at(reading.time));
        let from = target
            .cell_at(time)
            .known()
            .or(self.grid.last_known.filter(|_| !target.is_stale(time)));
        cells[0] = label.map_or(Cell::MISSING, Cell::number);
        self.step(
            cx,
            Closing {
                end: time,
                issued: time,
            },
            from,
            &cells,
        );
    }

    /// Gives the learners a step, and returns their forecast `from` a value. That is the label in `cells`, or stands in for it.
    fn forecast(
        &mut self,
        cx: &KindContext,
        end: Micros,
        from: Option<f64>,
        cells: &Cells,
        is_paused: bool,
    ) -> Stepped {
        let (model, sensors) = (&*cx.plan.model, &*cx.sensors);
        let x = sensors.features(cells);
        let (inputs, indicators) = x.split_at(model.inputs.len());
        let ahead = ahead_of(model, sensors, end);
        let moment = Moment {
            end,
            label: cells[0].known(),
            learns: !is_frozen(sensors, end, self.horizon.step),
            history: &sensors.history,
            is_paused,
            from,
            inputs,
            indicators,
            ahead: &ahead,
        };
        self.way.step(model, &moment)
    }

    pub(super) fn time_at(&self, end: Micros, lead: usize) -> Micros {
        end + self.horizon.step.unwrap_or(0) * lead as i64
    }

    /// Learns from a step, scores the forecast that was published for it, and publishes a new one `from` a
    /// value.
    fn step(&mut self, cx: &mut KindContext, closing: Closing, from: Option<f64>, cells: &Cells) {
        let (model, end) = (&cx.plan.model, closing.end);
        // To the learners, a pause is a gap. The weather goes on.
        let paused = !(cx.sensors.gate).is_open_over([end - self.horizon.step.unwrap_or(0), end]);
        let kept = |(source, cell): (&Source, &Cell)| match !paused || is_driver(source) {
            true => *cell,
            false => Cell::MISSING,
        };
        let cells = &Cells::from_iter(model.sources().zip(cells).map(kept));
        let actual = cells[0].known();
        let answers = cx.sensors.spend();
        let is_frozen = is_frozen(cx.sensors, end, self.horizon.step);
        let retraining = cx.sensors.history.is_replaying();
        let Stepped {
            mut points,
            anomaly,
            learned,
            extrapolating,
        } = self.forecast(cx, end, from.filter(|_| answers), cells, paused);
        let sensors = &mut *cx.sensors;
        sensors.history.destination(is_frozen).record(end, cells);
        if let (Some(day), Some(step), Some(actual)) = (
            sensors.fleet.fleet_model::<FleetDay>(),
            self.horizon.step,
            actual,
        ) {
            day.compare(&mut sensors.fleet, (end, step), actual);
        }
        self.blend_fleet(sensors, end, &mut points);
        if let Some(other) = &mut self.other {
            other.settle(model, sensors, end, actual.filter(|_| !is_frozen));
            if !retraining && !paused {
                other.expect(model, sensors, end, &points);
            }
        }
        sensors.learned += u64::from(learned && !is_frozen);
        let is_unusual = anomaly >= Some(ANOMALY_THRESHOLD);
        let anomaly = std::mem::take(&mut self.grid.withheld)
            .then_some(1.0)
            .filter(|_| !paused)
            .or(anomaly);
        let [predicted, drawn] = self.grid.advance();
        let expected = predicted
            .map(|(point, _)| point.value)
            .or(self.grid.last_known);
        // A reading may stand for a step that ends most of a step after it.
        let since = end - 2 * self.horizon.step.unwrap_or(0);
        let farthest = sensors
            .unusual
            .end_step(since, expected.unwrap_or_default());
        if let Some(reading) = farthest.filter(|_| is_unusual) {
            sensors.unusual.add_once(reading);
        }
        // A step is a mean over time, so the last reading of one counts in the next, until another comes.
        let target = &sensors.series[0];
        let is_mean = |step| !target.cadence.is_about_once_every(step);
        let held = target.timeline.last().filter(|last| !last.value.is_nan());
        if let Some(last) = held.filter(|_| self.horizon.step.is_some_and(is_mean)) {
            sensors.unusual.consider((last.time, last.value));
        }
        if let Some(actual) = actual {
            sensors.scoreboard.record(
                Outcome {
                    time: end,
                    actual,
                    predicted,
                    anomaly,
                },
                cx.plan,
            );
            if let Some(drawn) = drawn {
                sensors.scoreboard.count(model, (end, actual), drawn);
            }
            // Only now is the time known that a forecast by readings was for.
            if let (None, Some((point, _))) = (self.horizon.step, predicted) {
                sensors.prediction_logs.record(model, end, (point, None));
            }
            if !is_frozen {
                sensors.bounds.learn(actual);
            }
        }
        self.grid.last_known = from.or(self.grid.last_known);
        self.grid.unknown = actual.map_or(self.grid.unknown + 1, |_| 0);

        let Some(naive) = from.filter(|_| !points.is_empty()) else {
            return;
        };
        let answer = Numeric {
            actual,
            ..self.answer(cx.plan, sensors, (end, naive), points, extrapolating)
        };
        if !retraining && !paused {
            (self.grid).promise(&sensors.scoreboard.guesser, self.horizon, end, &answer);
        }
        cx.effects.predictions.push(Prediction {
            issued: closing.issued,
            anomaly,
            ..self.prediction(sensors, end, answer, extrapolating)
        });
    }

    /// The prediction with this `answer`, as issued at the `end` of the step that it follows.
    pub(super) fn prediction(
        &self,
        sensors: &Sensors,
        end: Micros,
        answer: Numeric,
        extrapolating: Option<bool>,
    ) -> Prediction {
        Prediction {
            time: self.time_at(end, self.horizon.steps),
            issued: end,
            answer: Answer::Number(answer),
            anomaly: None,
            reading: sensors.readings,
            learned: sensors.learned,
            label: None,
            extrapolating,
        }
    }

    pub(super) fn blend_fleet(&self, sensors: &Sensors, end: Micros, points: &mut [Point]) {
        if let Some(day) = sensors.fleet.fleet_model::<FleetDay>() {
            let times = self.horizon.leads().map(|lead| self.time_at(end, lead));
            day.lend(&sensors.history, times, points);
        }
    }

    /// The latest forecast again, if a new plan or weather forecast changes it. The score keeps to the first.
    pub(super) fn revision(
        &mut self,
        plan: &Plan,
        sensors: &Sensors,
        now: Micros,
    ) -> Option<Prediction> {
        let (end, step, from) = (self.grid.closed?, self.horizon.step?, self.grid.last_known?);
        let ForecastMethod::Clock(own) = &mut self.way else {
            return None;
        };
        if sensors.history.is_replaying() || now >= end + 2 * step {
            return None;
        }
        let ahead = ahead_of(&plan.model, sensors, end);
        let mut stepped = own.revise(&plan.model, end, &ahead)?;
        self.blend_fleet(sensors, end, &mut stepped.points);
        let answer = self.answer(
            plan,
            sensors,
            (end, from),
            stepped.points,
            stepped.extrapolating,
        );
        Some(Prediction {
            issued: now.max(end),
            ..self.prediction(sensors, end, answer, stepped.extrapolating)
        })
    }

    /// What is published of the `points`, which follow the step that ended at `end` with the value `now`.
    fn answer(
        &mut self,
        plan: &Plan,
        sensors: &Sensors,
        from: (Micros, f64),
        points: Vec<Point>,
        extrapolating: Option<bool>,
    ) -> Numeric {
        let mut paths = self.way.paths().map(std::mem::take);
        let answer = self.answer_with(paths.as_mut(), plan, sensors, from, points, extrapolating);
        if let Some((own, paths)) = self.way.paths().zip(paths) {
            *own = paths;
        }
        answer
    }

    /// As `answer`. The curve is held in these `paths`, to be learned from.
    pub(super) fn answer_with(
        &self,
        paths: Option<&mut super::clock::Paths>,
        plan: &Plan,
        sensors: &Sensors,
        (end, now): (Micros, f64),
        mut points: Vec<Point>,
        extrapolating: Option<bool>,
    ) -> Numeric {
        let other = self.other.as_ref().map_or(Vec::new(), |other| {
            other.blend(&plan.model, sensors, end, &mut points)
        });
        // Once values have been withheld for longer than the horizon, the usual errors say nothing.
        if sensors.series[0].doubting && self.grid.unknown > self.horizon.steps as u64 {
            points.iter_mut().for_each(|point| point.bounds = None);
        }
        let (model, step) = (&plan.model, self.horizon.step.unwrap_or(0));
        // A plan that was never tried may take the target past the levels that it has rested at.
        let bounds = match extrapolating {
            Some(true) => &sensors.bounds.without_rests(),
            _ => &sensors.bounds,
        };
        let slot = |(lead, point): (usize, &Point)| {
            let Point { value, bounds } = point.limited(bounds, &model.target);
            let time = self.time_at(end, lead);
            CurvePoint {
                start: time - step,
                time,
                value,
                bounds,
            }
        };
        let curve: Vec<CurvePoint> = self.horizon.leads().zip(&points).map(slot).collect();
        let last = curve[curve.len() - 1];
        let mut answer = Numeric {
            value: last.value,
            bounds: last.bounds,
            observed: self.grid.observed,
            naive: now,
            other,
            ..Numeric::default()
        };
        if let (ForecastMethod::Clock(own), Some(paths), true) =
            (&self.way, paths, self.horizon.whole)
        {
            let limit = |value| bounds.limit(value, &model.target);
            let totals = paths.totals(&curve, &model.zone, limit);
            answer.crossing = model
                .threshold
                .map(|threshold| match threshold.is_within(limit) {
                    true => paths.crossing(threshold, &own.past, (end, now), &points),
                    false => Crossing {
                        probability: Some(0.0),
                        ..Crossing::default()
                    },
                });
            // An entity's reading may come days late, and the day after it is then not tomorrow.
            let tomorrow = |time| days(&model.zone, time).map(|[_, tomorrow]| tomorrow);
            let is_of_today = model.period.is_none()
                || tomorrow(end) == tomorrow(sensors.clock.on_gateway(end).max(end));
            if model.task.has_curve() {
                answer.curve = curve;
                answer.totals = if is_of_today {
                    totals
                } else {
                    Default::default()
                };
            }
        }
        answer
    }
}
