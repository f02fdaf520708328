//! A forecast as a kind of model: what it needs, how it retrains, what it shows and what it stores.

use std::ops::Range;
use std::sync::Arc;

use super::fleet::FleetDay;
use super::grid::Grid;
use super::horizon::Horizon;
use super::steps::Forecast;
use super::way::Way;
use crate::config::Source;
use crate::fault::{Fault, Reason};

use crate::model::kind::{Context, Donor, Kind, Progress, Restored};
use crate::model::kinship::Lore;
use crate::model::plan::Plan;
use crate::model::prediction::Point;
use crate::model::sensors::{Reading, Sensors};
use crate::model::status::{ChartPoint, Detail};
use crate::signal::{Entry, Grain, Keep, MAX_POINTS};
use crate::stored::{Mirror, Sections, Unfit};
use crate::time::{Micros, timestamp};

impl Kind for Forecast {
    fn grain(&self, plan: &Plan) -> Grain {
        Horizon::of(&plan.model)
            .step
            .map_or(Grain::Readings, Grain::Steps)
    }

    fn full_bytes(&self, plan: &Plan) -> usize {
        let entries = |source: &Source| {
            if source.ahead {
                2 * MAX_POINTS
            } else {
                Keep::Steps(0).entries()
            }
        };
        Way::full_bytes(&plan.model, 0)
            + plan.model.sources().map(entries).sum::<usize>() * size_of::<Entry>()
    }

    fn extra_bytes(&self, plan: &Plan, sensors: &Sensors) -> usize {
        self.way.extra_bytes(&plan.model, sensors)
    }

    fn economise(&mut self, _: &Plan, _: &mut Sensors) {
        if let Way::Readings(rivals) = &mut self.way {
            rivals.end_trials();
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

    fn take(&mut self, cx: &mut Context, reading: &Reading, behind: bool) {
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

    fn due(&self, plan: &Plan, sensors: &Sensors) -> Option<Micros> {
        self.grid.due(plan, sensors, self.horizon.step?)
    }

    fn tick(&mut self, cx: &mut Context, gateway: Micros) {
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
        let Grid {
            steps,
            timed,
            last_known,
            ..
        } = self.grid;
        *self = Self::new(plan);
        let seen = sensors.history.seen();
        let closed = self.horizon.step.and(seen.latest());
        self.grid = Grid {
            closed,
            steps,
            timed,
            last_known,
            ..Grid::default()
        };
        self.way.recall(&plan.model, &seen);
    }

    /// The history has no old weather forecasts, so an `ahead` input has the latest for its time.
    fn relearn(&mut self, plan: &Plan, sensors: &Sensors, row: u64) {
        let (history, cells) = (&sensors.history, sensors.cells_of(row));
        let (end, step) = (history.time(row), self.horizon.step.unwrap_or(0));
        let ahead = |input: usize, lead: usize| {
            let (later, time) = (row + lead as u64, end + step * lead as i64);
            match later < history.rows().end && history.time(later) == time {
                true => history.cell(later, 1 + input).known(),
                false => sensors.inputs()[input].timeline.between(time),
            }
        };
        self.way.enter_learned_past(&plan.model, history);
        self.teach(plan, sensors, (end, cells[0].known(), &cells), ahead, false);
        self.way.leave_learned_past(history);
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

    fn progress(&self) -> Progress {
        self.way.progress()
    }

    fn pool(&self, plan: &Plan, donors: &[Donor], sections: &mut Sections) {
        let histories = donors.iter().map(|(_, sensors)| &sensors.history);
        if let Some(day) = self
            .grain(plan)
            .step()
            .and_then(|step| FleetDay::of(histories, step))
        {
            sections.put(&day);
        }
    }

    fn store_lore(&self, _: &Plan, sensors: &Sensors, sections: &mut Sections) {
        if let Some(day) = sensors.fleet.lore::<FleetDay>() {
            sections.put(&*day);
        }
    }

    fn keep_only_gift(&mut self, plan: &Plan) {
        *self = Self::new(plan);
    }

    fn read_lore(&self, _: &Plan, sections: &Sections) -> Option<Lore> {
        let day: FleetDay = sections.get().ok()?;
        (Some(day.step()?) == self.horizon.step).then(|| Arc::new(day) as Lore)
    }

    fn describe(&self, plan: &Plan, sensors: &Sensors, detail: &mut Detail) {
        let point = |(_, time, (point, _)): &(u64, Micros, (Point, _))| {
            let (lower, upper) = point.bounds.map(|[lower, upper]| (lower, upper)).unzip();
            ChartPoint {
                time: timestamp(*time),
                observed: None,
                predicted: Some(point.value),
                lower,
                upper,
                anomaly: None,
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

        let (own, inputs) = self.way.moves(&plan.model);
        detail.importance.push(("its own past".to_owned(), own));
        detail.importance.extend(sensors.importance(plan, &inputs));
    }

    fn store(&self, plan: &Plan, sections: &mut Sections) {
        sections.put(&self.grid.store());
        self.way.store(&plan.model, sections);
    }

    fn restore(&mut self, plan: &Plan, sections: &Sections) -> Result<Restored, Unfit> {
        self.grid = sections.restore()?;
        self.way.restore(&plan.model, sections)
    }
}
