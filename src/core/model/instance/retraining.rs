//! Learns the history again, a slice at a time: after an edit, an upgrade or a panic.

use super::kinds;
use super::state::{Busy, Instance};
use crate::fault::Fault;
use crate::model::kind::Effects;
use crate::model::plan::Plan;

impl Instance {
    pub fn is_retraining(&self) -> bool {
        self.sensors.history.is_replaying()
    }

    pub(super) fn start_over(&mut self, plan: &Plan) {
        self.sensors.history.start_replay();
        self.kind.start_over(plan, &mut self.sensors);
    }

    /// Goes from one model's settings to another's, which predicts the same thing.
    pub fn adapt(&mut self, old: &Plan, new: &Plan, effects: &mut Effects) {
        if let Some(fleet_model) = self.frozen_fleet_model(old) {
            self.sensors.fleet.fleet_model = Self::read_fleet_model(new, &fleet_model);
        }
        self.kind
            .before_edit(&mut self.sensors, &mut self.former_inputs);
        if old.model.task.name() != new.model.task.name() {
            self.kind = kinds::new(new);
        }
        self.sensors.rearrange(old, new, self.kind.grain(new));
        self.kind
            .after_edit(new, &mut self.sensors, &mut self.former_inputs);
        // A sum's totals come once a step.
        if new.model.sum.is_some() && old.model.task.clock_step() != new.model.task.clock_step() {
            self.sensors.series[0].cadence = Default::default();
        }
        if old.model.learn_while != new.model.learn_while {
            self.sensors.gate = Default::default();
        }

        (self.suspect, self.latest, self.backlog) = (None, None, None);
        self.waiting.clear();
        self.clocks.clear();
        self.payloads.clear();
        self.start_over(new);
        self.restart_score(new);
        if self.sensors.readings > 0 && !new.model.task.is_watch() {
            effects.news.push(self.what_was_kept(new));
        }
    }

    /// The simple guesses learn the history too, so that the new score is a fair one.
    fn restart_score(&mut self, plan: &Plan) {
        let scoreboard = &mut self.sensors.scoreboard;
        scoreboard.restart(plan);
        let history = self.sensors.history.seen();
        for row in history.rows().filter(|_| !plan.model.task.is_text()) {
            if let Some(label) = history.cell(row, 0).known() {
                scoreboard.guesser.learn(history.time(row), label);
            }
        }
    }

    /// Nothing can tell whether a source's first values are real. If they prove not to be, the
    /// little that was learned so far is learned again without them. So it is when a meter's rise is corrected.
    pub(super) fn reconsider(&mut self, plan: &Plan) {
        // A watch does not go by its history.
        if self.sensors.reconsider(plan) && !plan.model.task.is_watch() {
            self.start_over(plan);
            self.restart_score(plan);
            self.relearn(plan, self.sensors.allowance);
        }
    }

    fn what_was_kept(&self, plan: &Plan) -> String {
        if !self.is_retraining() && self.kind.progress().passes > 0 {
            return "keeps all that it has learned, under the new settings".to_owned();
        }
        let history = &self.sensors.history;
        let unfit = match plan.model.task.is_estimate() {
            true => history.labels().count() - history.samples(self.sensors.series.len()).count(),
            false => 0,
        };
        let rows = history.rows().count() - unfit;
        let hours = history.earlier_hours().count();
        let mut news =
            format!("retrains under the new settings, from its history of {rows} samples");
        if hours > 0 {
            news += &format!(" and {hours} hourly means before them");
        }
        if unfit > 0 {
            news += &format!(
                "; {unfit} more labels are kept, but their inputs are not known at this dead time and lag"
            );
        }
        let lacking = (1..self.sensors.series.len()).filter(|input| !history.has_values(*input));
        let lacking: Vec<_> = lacking.map(|input| plan.describe(input)).collect();
        if !lacking.is_empty() {
            news += &format!(
                "; there is no history of {}, which will join in as values come",
                lacking.join(", ")
            );
        }
        crate::fault::printable(&news, 1000)
    }

    /// Does a few milliseconds of retraining.
    pub fn slice(&mut self, plan: &Plan) {
        self.relearn(plan, self.kind.slice_rows(plan));
    }

    pub(super) fn relearn(&mut self, plan: &Plan, rows: usize) {
        self.busy = Busy::Retraining;
        for _ in 0..rows {
            let Some(row) = self.sensors.history.next_replayed() else {
                break;
            };
            self.kind.relearn(plan, &self.sensors, row);
        }
        self.busy = Busy::No;
    }

    /// Counts a panic. A learner that it interrupted may be half updated, so it is built anew; and if
    /// it is the history that it cannot learn, it starts from nothing.
    pub fn recover(&mut self, plan: &Plan, fault: &Fault) {
        self.drops.count(fault);
        let interrupted = std::mem::replace(&mut self.busy, Busy::No);
        if interrupted != Busy::No {
            self.kind = kinds::new(plan);
            self.start_over(plan);
        }
        if interrupted == Busy::Retraining {
            self.sensors.history.stop_replay();
        }
    }
}
