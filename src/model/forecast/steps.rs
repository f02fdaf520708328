//! Learns from each step, forecasts from it, and publishes.

use super::bands::{Bands, Moment, Stepped};
use super::grid::{Closing, Grid};
use super::horizon::Horizon;
use crate::model::experts::{self, Rivals};
use crate::model::kind::{Context, Kind};
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, CurvePoint, Numeric, Point, Prediction};
use crate::model::scoreboard::Outcome;
use crate::model::sensors::{Cells, Reading, Sensors};
use crate::signal::Cell;
use crate::stored::Layout;
use crate::time::{HOUR, Micros, SECOND, end_of_step, timestamp};

pub struct Forecast {
    pub(super) horizon: Horizon,
    pub(super) grid: Grid,
    pub(super) rivals: Rivals<Bands>,
}

fn local(plan: &Plan, time: Micros) -> Micros {
    time + i64::from(plan.model.zone.to_offset(timestamp(time)).seconds()) * SECOND
}

impl Forecast {
    pub fn new(plan: &Plan) -> Self {
        Self {
            horizon: Horizon::of(&plan.model),
            grid: Grid::default(),
            rivals: Rivals::new(Bands::new(&plan.model)),
        }
    }

    pub(super) fn layout(&self, plan: &Plan) -> Layout {
        Layout {
            features: self.horizon.feature_names(&plan.model),
            experts: experts::names(),
        }
    }

    /// Takes a reading on the model's own topic, and returns its label.
    fn take_target(&mut self, cx: &mut Context, reading: &Reading) -> Option<f64> {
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
        target.trusted
    }

    pub(super) fn take_on_grid(&mut self, cx: &mut Context, reading: &Reading, step: Micros) {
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

    pub(super) fn close(&mut self, cx: &mut Context, closing: Closing, step: Micros) {
        let cells = self.grid.close(cx.plan, cx.sensors, closing, step);
        let stands_in =
            cx.sensors.series[0].doubting && !cx.sensors.series[0].is_stale(closing.end);
        let from = cells[0]
            .known()
            .or(self.grid.last_known.filter(|_| stands_in));

        self.step(cx, closing, from, &cells);
    }

    /// With a horizon in readings, each message is a step.
    pub(super) fn take_as_step(&mut self, cx: &mut Context, reading: &Reading) {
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

    /// Gives the learners a step, after the gap before it. They forecast `from` a value, which is
    /// the label in `cells` or stands in for it. `ahead` gives an input's value at a lead.
    pub(super) fn teach(
        &mut self,
        plan: &Plan,
        sensors: &Sensors,
        (end, from, cells): (Micros, Option<f64>, &Cells),
        ahead: impl Fn(usize, usize) -> Option<f64>,
    ) -> Stepped {
        let model = &*plan.model;
        if let Some((step, taught)) = self.horizon.step.zip(self.grid.taught.replace(end)) {
            // After the clock was set back, no pending forecast can meet its label.
            let gap = if end > taught {
                ((end - taught) / step - 1).max(0) as u64
            } else {
                self.horizon.steps as u64
            };
            self.rivals
                .all_mut()
                .filter(|_| gap > 0)
                .for_each(|bands| bands.skip(gap));
        }
        let x = sensors.features(cells);
        let (inputs, indicators) = x.split_at(model.inputs.len());
        let moment = Moment {
            local: self.horizon.step.map_or(end, |_| local(plan, end)),
            y: from,
            is_label: cells[0].known().is_some(),
            inputs,
            indicators,
            ahead: &|input, lead| {
                model.inputs[input]
                    .ahead
                    .then(|| ahead(input, lead).unwrap_or(f64::NAN))
            },
        };
        self.rivals.step(
            &model.learning,
            || Bands::new(model),
            |bands, learn| bands.step(&moment, learn, model),
        )
    }

    /// Learns from a step, scores what was promised for it, and publishes a forecast `from` a value.
    fn step(&mut self, cx: &mut Context, closing: Closing, from: Option<f64>, cells: &Cells) {
        let (horizon, end, actual) = (self.horizon, closing.end, cells[0].known());
        let time_at = |lead: usize| end + horizon.step.unwrap_or(0) * lead as i64;
        let answers = cx.sensors.spend();
        let retraining = cx.sensors.history.is_replaying();
        let Stepped {
            points,
            anomaly,
            learned,
        } = if retraining {
            // The learners are still in the past, so this is "same as now", as at the start.
            Stepped {
                points: horizon
                    .leads()
                    .map_while(|_| from.filter(|_| answers).map(Point::bare))
                    .collect(),
                anomaly: None,
                learned: actual.is_some(),
            }
        } else {
            let ahead =
                |input: usize, lead| cx.sensors.inputs()[input].timeline.between(time_at(lead));
            self.teach(cx.plan, cx.sensors, (end, from, cells), ahead)
        };
        let sensors = &mut *cx.sensors;
        sensors.history.record(end, cells);
        sensors.learned += u64::from(learned);
        let anomaly = if std::mem::take(&mut self.grid.withheld) {
            Some(1.0)
        } else {
            anomaly
        };
        let predicted = self.grid.advance();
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
            sensors.floor.learn(actual);
        }
        self.grid.last_known = from.or(self.grid.last_known);

        self.grid.unknown = if actual.is_some() {
            0
        } else {
            self.grid.unknown + 1
        };
        // Once values have been withheld for longer than the horizon, the usual errors say nothing.
        let blind = sensors.series[0].doubting && self.grid.unknown > horizon.steps as u64;
        let limited = |(lead, point): (usize, Point)| {
            let Point { value, bounds } = sensors.limit(
                cx.plan,
                if blind {
                    Point::bare(point.value)
                } else {
                    point
                },
            );
            CurvePoint {
                time: time_at(lead),
                value,
                bounds,
            }
        };
        let curve: Vec<CurvePoint> = horizon.leads().zip(points).map(limited).collect();
        let Some((
            naive,
            &CurvePoint {
                time,
                value,
                bounds,
            },
        )) = from.zip(curve.last())
        else {
            return;
        };
        if !retraining {
            let due = self.grid.steps + horizon.steps as u64;
            self.grid.promises.push_back((
                due,
                time,
                (
                    Point { value, bounds },
                    sensors.scoreboard.guesser.guesses(time, naive),
                ),
            ));
        }
        let curve = if horizon.curve { curve } else { Vec::new() };
        cx.effects.predictions.push(Prediction {
            time,
            issued: closing.issued,
            answer: Answer::Number(Numeric {
                value,
                bounds,
                curve,
                observed: self.grid.observed,
                actual,
                naive,
            }),
            anomaly,
            reading: sensors.readings,
            learned: sensors.learned,
        });
    }

    /// The usual day and week come from the hours that are older than the history's steps.
    pub(super) fn recall_hours(&mut self, plan: &Plan, sensors: &Sensors) {
        let hours: Vec<_> = sensors.history.earlier_hours().collect();
        for calendar in self.rivals.all_mut().filter_map(Bands::calendar) {
            for &[(earlier, before), (end, mean)] in hours.array_windows() {
                if end - earlier == HOUR {
                    calendar.recall(local(plan, end), [before, mean]);
                }
            }
        }
    }
}
