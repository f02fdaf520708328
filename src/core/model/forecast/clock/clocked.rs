//! All that a forecast in clock time keeps, and how it goes on while its history is learned again.

use bincode::{Decode, Encode};

use super::forecaster::Forecaster;
use super::past::Past;
use super::paths::Paths;
use crate::config::{Backtest, Model};
use crate::model::forecast::horizon::Horizon;
use crate::model::forecast::moment::{Ahead, Moment, Stepped};
use crate::signal::History;
use crate::time::Micros;

#[derive(Encode, Decode)]
pub struct Clocked {
    /// These two follow the stream even while the forecaster learns the history again.
    pub past: Past,
    pub paths: Paths,
    pub forecaster: Forecaster,
    /// Meanwhile: the past up to the row that it has reached, without what came while it was frozen.
    replayed: Option<Past>,
}

impl Clocked {
    /// The prior starts with all that the `history` has.
    pub fn new(model: &Model, step: Micros, history: Option<&History>) -> Self {
        let recalled =
            |history: &History| Past::as_of(model, step, history, history.latest().unwrap_or(0));
        Self {
            past: history.map_or(Past::new(step), recalled),
            paths: Paths::default(),
            forecaster: Forecaster::new(model),
            replayed: None,
        }
    }

    pub fn full_bytes(model: &Model, step: Micros, indicators: usize) -> usize {
        Past::full_bytes(step)
            + Paths::full_bytes(Horizon::of(model).leads().count())
            + Forecaster::full_bytes(model, step, indicators)
    }

    pub fn fits(&self, model: &Model) -> bool {
        let mut pasts = self.replayed.iter().chain([&self.past]);
        pasts.all(|past| past.fits(model)) && self.forecaster.fits(model)
    }

    /// Learns from the latest step, and forecasts from it. While the history is replayed, that is the prior's alone.
    pub fn step(&mut self, model: &Model, moment: &Moment) -> Stepped {
        let (past, is_replaying) = (&mut self.past, moment.history.is_replaying());
        let wanted = model.backtest.unwrap_or(Backtest::EVERY_STEP);
        let learns = !is_replaying && moment.end >= wanted.learns_from;
        let is_published = moment.end >= wanted.predicts_from;
        let ordinary = (self.forecaster.drivers).as_if_ordinary(model, moment, learns);
        past.catch_up(model, moment.end, || moment.history.seen());
        past.push(&model.zone, moment.end, ordinary);
        self.paths
            .settle(moment.end, moment.label.filter(|_| moment.learns));
        if learns {
            return self.forecaster.step(past, moment, is_published, model);
        }
        if !is_replaying {
            self.forecaster.drivers.pass_over(model, past.step, moment);
        }
        let unamended = |from| Forecaster::unamended(past, model, moment.end, from);
        Stepped {
            points: (moment.from.filter(|_| is_published)).map_or(Vec::new(), unamended),
            learned: moment.label.is_some(),
            ..Stepped::default()
        }
    }

    /// Learns a row of the history.
    pub fn relearn(&mut self, model: &Model, moment: &Moment) {
        let (step, history) = (self.past.step, moment.history);
        let mut past = (self.replayed.take())
            .unwrap_or_else(|| Past::as_of(model, step, history, moment.end - step));
        past.catch_up(model, moment.end, || history);
        past.push(
            &model.zone,
            moment.end,
            self.forecaster.drivers.as_if_ordinary(model, moment, true),
        );
        self.forecaster.step(&past, moment, false, model);
        self.replayed = history.is_replaying().then_some(past);
    }

    /// The forecast from the step that ended at `end` again, if what is known `ahead` has changed since.
    pub fn revise(&mut self, model: &Model, end: Micros, ahead: Ahead) -> Option<Stepped> {
        self.forecaster.revise(&self.past, model, end, ahead)
    }
}
