//! A forecast as a kind of model: what it needs, how it retrains, what it shows and what it stores.

use std::ops::Range;
use std::sync::Arc;

use super::clock::OtherForecast;
use super::fleet::FleetDay;
use super::grid::StepGrid;
use super::horizon::Horizon;
use super::method::ForecastMethod;
use super::moment::Moment;
use super::steps::Forecast;
use crate::config::Source;
use crate::fault::{Fault, Reason};

use crate::model::fleet_link::FleetModel;
use crate::model::kind::{Contributor, Kind, KindContext, LearningProgress, Restored};
use crate::model::plan::Plan;
use crate::model::prediction::Point;
use crate::model::question::{Refusal, Supposed, Supposition};
use crate::model::sensors::{Reading, Sensors};
use crate::model::status::{ChartPoint, Detail, OtherForecastStatus};
use crate::model::tally::Guesses;
use crate::signal::{Entry, Granularity, Keep, MAX_POINTS};
use crate::stored::{Mirror, Sections, Unfit};
use crate::time::{Micros, SECOND, timestamp};

impl Forecast {
    /// What was learned of the other forecast outlives a retraining, unless its source or the leads have changed.
    fn keep_other(&mut self, plan: &Plan) {
        let kept = self.other.take().filter(|other| other.fits(&plan.model));
        self.other = kept.or_else(|| OtherForecast::new(&plan.model));
    }
}

impl Kind for Forecast {
    fn grain(&self, plan: &Plan) -> Granularity {
        Horizon::of(&plan.model)
            .step
            .map_or(Granularity::Readings, Granularity::Steps)
    }

    fn full_bytes(&self, plan: &Plan) -> usize {
        let entries = |source: &Source| {
            if source.ahead && !plan.model.shares(source) {
                2 * MAX_POINTS
            } else {
                Keep::Steps(0).entries()
            }
        };
        ForecastMethod::full_bytes(&plan.model, 0)
            + OtherForecast::full_bytes(&plan.model)
            + plan.model.sources().map(entries).sum::<usize>() * size_of::<Entry>()
    }

    fn extra_bytes(&self, plan: &Plan, sensors: &Sensors) -> usize {
        self.way.extra_bytes(&plan.model, sensors)
    }

    fn economise(&mut self, _: &Plan, _: &mut Sensors) {
        if let ForecastMethod::Readings(shock_recovery) = &mut self.way {
            shock_recovery.end_trials();
        }
    }

    fn keep(&self, plan: &Plan, _: &Sensors) -> Keep {
        let grain = self.grain(plan);
        grain
            .part()
            .or(grain.step())
            .map_or(Keep::Latest, Keep::Steps)
    }

    fn needed(&self, _: &Plan) -> Range<usize> {
        0..1
    }

    fn take(&mut self, cx: &mut KindContext, reading: &Reading, behind: bool) {
        if !reading.route.has_target() {
            self.tick(cx, reading.arrival);
            cx.sensors.take(
                cx.plan,
                reading,
                self.keep(cx.plan, cx.sensors),
                &mut cx.effects.faults,
            );
            return;
        }
        let time = reading.time_of(0, cx.plan);
        if behind && self.grid.closed.is_none_or(|closed| time <= closed) {
            let detail = format!(
                "the reading on {} is for {}, and later ones have come",
                reading.topic,
                timestamp(time)
            );
            return cx.effects.faults.push(Fault::new(Reason::Late, detail));
        }
        match self.horizon.step {
            Some(step) => self.take_on_grid(cx, reading, step),
            None => self.take_as_step(cx, reading),
        }
    }

    fn revise(&mut self, cx: &mut KindContext, now: Micros) {
        let revision = self.revision(cx.plan, cx.sensors, now);
        cx.effects.predictions.extend(revision);
    }

    fn due(&self, plan: &Plan, sensors: &Sensors) -> Option<Micros> {
        self.grid.due(plan, sensors, self.horizon.step?)
    }

    fn tick(&mut self, cx: &mut KindContext, gateway: Micros) {
        let Some(step) = self.horizon.step else {
            return;
        };
        for closing in self.grid.overdue(cx.plan, cx.sensors, gateway, step) {
            self.close(cx, closing, step);
        }
    }

    fn rewind(&mut self, _: Micros) {
        if self.horizon.step.is_some() {
            self.grid.rewind();
        }
    }

    fn start_over(&mut self, plan: &Plan, sensors: &mut Sensors) {
        let StepGrid {
            steps,
            timed,
            last_known,
            ..
        } = self.grid;
        self.horizon = Horizon::of(&plan.model);
        let seen = sensors.history.seen();
        let closed = self.horizon.step.and(seen.latest());
        self.grid = StepGrid {
            closed,
            steps,
            timed,
            last_known,
            ..StepGrid::default()
        };
        self.way = ForecastMethod::new(&plan.model, Some(&seen));
        self.keep_other(plan);
    }

    /// The history has no old weather forecasts, so an `ahead` input has the latest for its time.
    fn relearn(&mut self, plan: &Plan, sensors: &Sensors, row: u64) {
        let (history, cells) = (&sensors.history, sensors.cells_of(row));
        let (end, step) = (history.time(row), self.horizon.step.unwrap_or(0));
        let ahead = |input: usize, lead: usize| {
            let (later, time) = (row + lead as u64, end + step * lead as i64);
            match later < history.rows().end && history.time(later) == time {
                true => history.cell(later, 1 + input).known(),
                false => sensors.inputs()[input].ahead_at(&plan.model.inputs[input], time),
            }
        };
        let x = sensors.features(&cells);
        let moment = Moment {
            end,
            label: cells[0].known(),
            learns: true,
            is_paused: false,
            history,
            from: cells[0].known(),
            inputs: &x[..plan.model.inputs.len()],
            indicators: &x[plan.model.inputs.len()..],
            ahead: &ahead,
        };
        self.way.relearn(&plan.model, &moment);
    }

    fn slice_rows(&self, plan: &Plan) -> usize {
        // The work is counted in units of which a learner with four inputs takes 144, or some 20 µs.
        let learner = (8 + plan.model.inputs.len()).pow(2);
        let prior = self
            .horizon
            .step
            .map_or(0, |_| 250 + 30 * self.horizon.leads().count());
        (64 * 144 / (self.horizon.band_count() * learner + prior)).max(1)
    }

    fn progress(&self) -> LearningProgress {
        self.way.progress()
    }

    fn other_forecast(&self) -> Option<OtherForecastStatus> {
        self.other.as_ref().map(|other| other.status())
    }

    fn pool(&self, plan: &Plan, contributors: &[Contributor], sections: &mut Sections) {
        let histories = contributors.iter().map(|(_, sensors)| &sensors.history);
        if let Some(day) = self
            .grain(plan)
            .step()
            .and_then(|step| FleetDay::of(histories, step))
        {
            sections.put(&day);
        }
    }

    fn store_fleet_model(&self, _: &Plan, sensors: &Sensors, sections: &mut Sections) {
        if let Some(day) = sensors.fleet.fleet_model::<FleetDay>() {
            sections.put(&*day);
        }
    }

    fn keep_only_contribution(&mut self, plan: &Plan) {
        *self = Self::new(plan);
    }

    fn read_fleet_model(&self, _: &Plan, sections: &Sections) -> Option<FleetModel> {
        let day: FleetDay = sections.get().ok()?;
        (Some(day.step()?) == self.horizon.step).then(|| Arc::new(day) as FleetModel)
    }

    fn suppose(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        case: &Supposition,
    ) -> Result<Supposed, Refusal> {
        self.what_if(plan, sensors, case)
    }

    fn mean_under(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        cases: &[Supposition],
        _: &[u64],
    ) -> Option<Vec<f64>> {
        self.mean_expected(plan, sensors, cases)
    }

    fn describe(&self, plan: &Plan, sensors: &Sensors, detail: &mut Detail) {
        let (steps, step) = (self.horizon.steps, self.horizon.step.unwrap_or(0));
        let point = |(_, time, (point, guesses)): &(u64, Micros, (Point, Guesses))| {
            let (lower, upper) = point.bounds.map(|[lower, upper]| (lower, upper)).unzip();
            ChartPoint {
                time: timestamp(*time),
                predicted: Some(point.value),
                lower,
                upper,
                ahead_seconds: Some(steps as f64 * step as f64 / SECOND as f64),
                other: guesses.other,
                ..ChartPoint::default()
            }
        };
        let by_clock = self.horizon.step.is_some();
        detail.ahead = self
            .grid
            .promises
            .iter()
            .filter(|_| by_clock)
            .map(point)
            .collect();
        if let Some((other, end)) = self.other.as_ref().zip(self.grid.closed) {
            let value = |lead| {
                let time = timestamp(end + step * lead as Micros);
                Some((time, other.at(&plan.model, sensors, end, lead)?))
            };
            detail.other_ahead = (1..=steps).filter_map(value).collect();
        }

        let (own, inputs) = self.way.moves(&plan.model, &sensors.history);
        detail.importance.push(("its own past".to_owned(), own));
        detail.importance.extend(sensors.importance(plan, &inputs));
    }

    fn store(&self, plan: &Plan, sections: &mut Sections) {
        sections.put(&self.grid.store());
        if let Some(other) = self
            .other
            .as_ref()
            .and_then(|other| other.stored_for(&plan.model))
        {
            sections.put(&other);
        }
        self.way.store(&plan.model, sections);
    }

    fn restore(&mut self, plan: &Plan, sections: &Sections) -> Result<Restored, Unfit> {
        self.grid = sections.restore()?;
        self.other = sections.find()?.map(Box::new);
        self.keep_other(plan);
        self.way.restore(&plan.model, sections)
    }
}
