//! Cuts a forecast's readings into steps: when each is closed, and with which values.

use std::collections::VecDeque;

use super::clock::drawn;
use super::horizon::Horizon;
use crate::model::plan::Plan;
use crate::model::prediction::{Numeric, Point};
use crate::model::sensors::{Cells, Reading, Sensors};
use crate::model::tally::{Guesser, Guesses};
use crate::signal::Granularity;
use crate::time::{Micros, SECOND, end_of_step};

/// How long a step waits for timestamped readings that are still on their way.
const GRACE: Micros = 2 * SECOND;

/// Whether the instance is frozen, or was for any of the step that ends at `end`.
pub fn is_frozen(sensors: &Sensors, end: Micros, step: Option<Micros>) -> bool {
    sensors.is_frozen || step.is_some_and(|step| sensors.history.freezes.overlaps(end - step, end))
}

/// How a step came to be closed.
#[derive(Clone, Copy)]
pub struct Closing {
    pub end: Micros,
    /// The time of the reading that closed it, if that is later than its end.
    pub issued: Micros,
}

/// A published forecast, with the step and the time that it is for, and the guesses of that moment.
type Promise = (u64, Micros, (Point, Guesses));

/// Where a forecast stands among its steps, apart from what it has learned.
#[derive(Clone, Debug, Default)]
pub struct StepGrid {
    /// The end of the last step that was closed.
    pub closed: Option<Micros>,
    /// Steps so far, those passed over included.
    pub steps: u64,

    /// The forecasts at the horizon.
    pub promises: VecDeque<Promise>,
    /// A curve is scored at one lead for each step, drawn from all. These are its points at those leads.
    pub drawn: VecDeque<Promise>,
    /// The target in the latest reading, and whether one in the open step was withheld.
    pub observed: Option<f64>,
    pub withheld: bool,
    /// Whether the target's readings carry their own time.
    pub timed: bool,
    /// The target's last known value, which stands in while others are withheld.
    pub last_known: Option<f64>,
    /// Steps since the last that had a value of its own.
    pub unknown: u64,
}
crate::mirror!(StepGrid {
    closed,
    steps,

    promises,
    drawn,
    observed,
    withheld,
    timed,
    last_known,
    unknown
});

impl StepGrid {
    /// How long after its end a step is closed, if no reading has closed it.
    fn patience(&self, plan: &Plan, sensors: &Sensors, step: Micros) -> Micros {
        let cadence = &sensors.series[0].cadence;
        // Any new sensor may prove to report once a step.
        let expected = cadence.is_about_once_every(step) || !cadence.is_known() && self.steps <= 1;
        plan.model.target.delay
            + if expected {
                step * 3 / 4
            } else if self.timed {
                GRACE.min(step / 2)
            } else {
                0
            }
    }

    /// The gateway's time at which the open step is to be closed. A stale target has none, and nor has a sum,
    /// whose members are waited for elsewhere, or an entity, whose reading for the step is sure to come.
    pub fn due(&self, plan: &Plan, sensors: &Sensors, step: Micros) -> Option<Micros> {
        let is_awaited = plan.model.sum.is_some() || plan.model.period.is_some();
        let end = self.closed.filter(|_| !is_awaited)? + step;
        let waiting = !sensors.clock.is_replaying() && end <= sensors.series[0].fresh_until?;
        waiting.then(|| {
            sensors
                .clock
                .on_gateway(end + self.patience(plan, sensors, step))
        })
    }

    /// The steps that a tick closes. Those that ended longer ago passed while angd was not running.
    pub fn overdue(
        &mut self,
        plan: &Plan,
        sensors: &Sensors,
        gateway: Micros,
        step: Micros,
    ) -> Vec<Closing> {
        if self
            .due(plan, sensors, step)
            .is_none_or(|due| due > gateway)
        {
            return Vec::new();
        }
        let now = sensors.clock.projected(gateway) - self.patience(plan, sensors, step);
        self.ended_by(sensors, now, now - step.max(GRACE), step)
    }

    /// The open steps that end by `time`. Those that end by `deaf_until` are passed over: nobody
    /// saw that the last value held, so it is no label, and a forecast from it would be old news.
    fn ended_by(
        &mut self,
        sensors: &Sensors,
        time: Micros,
        deaf_until: Micros,
        step: Micros,
    ) -> Vec<Closing> {
        if deaf_until > Micros::MIN {
            self.pass_over(deaf_until.min(time).div_euclid(step) * step, step);
        }
        let Some((closed, fresh_until)) = self.closed.zip(sensors.series[0].fresh_until) else {
            return Vec::new();
        };
        // A step has a value if the target held for half of it.
        let first = closed.div_euclid(step) + 1;
        let last = time.min(fresh_until + step / 2).div_euclid(step);
        // The first has the readings, and the latest are worth most. Between them a value only holds.
        let latest = (first + 1).max(last.saturating_sub(sensors.allowance as i64) + 3)..=last;
        let closing = |index: i64| Closing {
            end: index * step,
            issued: index * step,
        };
        (first..=last.min(first))
            .chain(latest)
            .map(closing)
            .collect()
    }

    /// The steps to close before a reading is taken, and the one that the reading itself closes.
    pub fn around(
        &mut self,
        plan: &Plan,
        sensors: &Sensors,
        reading: &Reading,
        step: Micros,
    ) -> (Vec<Closing>, Option<Closing>) {
        let time = reading.time_of(0, plan);
        if self
            .closed
            .is_some_and(|closed| time < closed - 2 * step - GRACE)
        {
            self.rewind();
        }
        let cadence = &sensors.series[0].cadence;
        let has_target = reading.present().any(|(source, _)| source == 0);
        let as_it_is = has_target && (self.closed.is_none() || cadence.gives_a_step(time, step));
        // A reading between two steps goes to the one after the last, so jitter skips none.
        let next = self
            .closed
            .map(|closed| closed + step)
            .filter(|next| (time - next).abs() <= step * 3 / 4);
        let own_step = as_it_is.then(|| next.unwrap_or(end_of_step(time - step / 2, step)));
        let before = own_step.map_or(time - 1, |end| end - step);
        // A reading with its own time vouches for the steps before it, unless angd was away then.
        let away = cadence
            .latest()
            .is_some_and(|latest| (latest..=time).contains(&reading.listening));
        let deaf_until = match (reading.timed, away) {
            (false, _) => time - 2 * step.max(GRACE),
            (true, true) => reading.listening - step.max(cadence.usual()),
            (true, false) => Micros::MIN,
        };
        let on_the_edge = (time.rem_euclid(step) == 0 && has_target).then_some(time);
        let own = own_step
            .or(on_the_edge)
            .filter(|end| self.closed.is_none_or(|closed| *end > closed));
        (
            self.ended_by(sensors, before, deaf_until, step),
            own.map(|end| Closing {
                end,
                issued: end.max(time),
            }),
        )
    }

    /// Gives up on the steps that end by `end`.
    pub fn pass_over(&mut self, end: Micros, step: Micros) {
        if let Some(closed) = self.closed.filter(|closed| *closed < end) {
            self.steps = self.steps.saturating_add(((end - closed) / step) as u64);
            self.closed = Some(end);
        }
    }

    /// Closes a step, and gives each source's value in it. Its parts go to the history.
    pub fn close(
        &mut self,
        plan: &Plan,
        sensors: &mut Sensors,
        closing: Closing,
        step: Micros,
    ) -> Cells {
        self.pass_over(closing.end - step, step);
        self.closed = Some(closing.end);
        sensors
            .series
            .iter_mut()
            .for_each(|series| series.fill_rest(closing.end));
        if let Some(part) = Granularity::Steps(step).part() {
            let is_frozen = is_frozen(sensors, closing.end, Some(step));
            for end in (0..step / part)
                .rev()
                .map(|later| closing.end - later * part)
                .filter(|end| sensors.gate.is_open_over([end - part, *end]))
            {
                let series = sensors.series.iter().zip(plan.model.sources());
                let cells: Cells = series
                    .map(|(series, source)| series.part(source, end, part))
                    .collect();
                sensors
                    .history
                    .destination(is_frozen)
                    .record_part(end, &cells);
            }
        }
        let series = sensors.series.iter_mut().zip(plan.model.sources());
        series
            .map(|(series, source)| series.close_step(source, closing.end, closing.issued, step))
            .collect()
    }

    /// After the clock has been set back, drops the published forecasts, which will never meet their labels.
    pub fn rewind(&mut self) {
        self.closed = None;
        self.promises.clear();
        self.drawn.clear();
    }

    /// Keeps the forecast that was published from the step that ended at `end`, until it can be scored.
    pub fn promise(&mut self, guesser: &Guesser, horizon: Horizon, end: Micros, answer: &Numeric) {
        let steps = self.steps;
        let promise = |lead: usize, point, other| {
            let time = end + horizon.step.unwrap_or(0) * lead as Micros;
            let guesses = guesser.guesses(time, answer.naive, other);
            (steps + lead as u64, time, (point, guesses))
        };
        let last = promise(horizon.steps, answer.point(), answer.other_at_horizon());
        self.promises.push_back(last);
        for (lead, slot) in (1..).zip(&answer.curve) {
            let due = steps + lead as u64;
            if drawn(&horizon.leads(), due) == lead {
                let place = self.drawn.partition_point(|(other, ..)| *other < due);
                (self.drawn).insert(place, promise(lead, slot.point(), answer.other_at(lead)));
            }
        }
    }

    /// Counts a step, and returns the forecasts that were published for it: at the horizon, and at the drawn lead.
    pub fn advance(&mut self) -> [Option<(Point, Guesses)>; 2] {
        self.steps += 1;
        [&mut self.promises, &mut self.drawn].map(|promises| {
            let mut promised = None;
            while let Some((due, _, promise)) =
                promises.pop_front_if(|(due, ..)| *due <= self.steps)
            {
                promised = (due == self.steps).then_some(promise);
            }
            promised
        })
    }
}
