//! The two ways to forecast, behind the calls that they share.

use super::clock::{Clocked, Paths};
use super::moment::{Moment, Stepped};
use super::readings::{self, Lagged};
use crate::config::Model;
use crate::model::experts::{self, Predictor, ShockRecovery};
use crate::model::kind::{self, LearningProgress, Restored};
use crate::model::prediction::Point;
use crate::model::sensors::Sensors;
use crate::signal::{History, source_name};
use crate::stored::{Layout, Sections, Unfit, sections};

pub enum ForecastMethod {
    Readings(Box<ShockRecovery<Lagged>>),
    Clock(Box<Clocked>),
}
sections!(ShockRecovery<Lagged>: "by readings" 1, Clocked: "by the clock" 2);

fn layout(model: &Model) -> Layout {
    let features = match model.task.clock_step() {
        Some(_) => model.inputs.iter().map(source_name).collect(),
        None => readings::layout(model)
            .into_iter()
            .map(|(name, _)| name)
            .collect(),
    };
    Layout {
        features,
        experts: experts::names(),
    }
}

impl ForecastMethod {
    /// Untrained. The prior is given all that the `history` has.
    pub fn new(model: &Model, history: Option<&History>) -> Self {
        match model.task.clock_step() {
            None => Self::Readings(Box::new(ShockRecovery::new(Lagged::new(model)))),
            Some(step) => Self::Clock(Box::new(Clocked::new(model, step, history))),
        }
    }

    /// The memory that it grows to, with `indicators` indicators of words.
    pub fn full_bytes(model: &Model, indicators: usize) -> usize {
        match model.task.clock_step() {
            None => Lagged::full_bytes(model, indicators),
            Some(step) => Clocked::full_bytes(model, step, indicators),
        }
    }

    pub fn extra_bytes(&self, model: &Model, sensors: &Sensors) -> usize {
        let bytes = |indicators| Self::full_bytes(model, indicators);
        match (self, sensors.indicators) {
            (Self::Readings(shock_recovery), _) => shock_recovery.extra_bytes(sensors, bytes),
            (Self::Clock(_), 0) => 0,
            (Self::Clock(_), indicators) => bytes(indicators.into()) - bytes(0),
        }
    }

    /// Learns from the latest step, and forecasts from it.
    pub fn step(&mut self, model: &Model, moment: &Moment) -> Stepped {
        let shock_recovery = match self {
            Self::Clock(own) => return own.step(model, moment),
            Self::Readings(shock_recovery) => shock_recovery,
        };
        let is_replaying = moment.history.is_replaying();
        let taught = (!is_replaying).then(|| teach(shock_recovery, model, moment));
        taught
            .filter(|_| !moment.is_paused)
            .unwrap_or_else(|| Stepped {
                points: Vec::from_iter(moment.from.map(Point::bare)),
                learned: moment.label.is_some(),
                ..Stepped::default()
            })
    }

    /// Learns a row of the history.
    pub fn relearn(&mut self, model: &Model, moment: &Moment) {
        match self {
            Self::Clock(own) => own.relearn(model, moment),
            Self::Readings(shock_recovery) => _ = teach(shock_recovery, model, moment),
        }
    }

    pub fn paths(&mut self) -> Option<&mut Paths> {
        match self {
            Self::Readings(_) => None,
            Self::Clock(own) => Some(&mut own.paths),
        }
    }

    pub fn progress(&self) -> LearningProgress {
        match self {
            Self::Readings(shock_recovery) => shock_recovery.progress(),
            Self::Clock(own) => own.forecaster.progress(),
        }
    }

    /// How far the forecast moves with the target's own past, and with each input and then each indicator.
    pub fn moves(&self, model: &Model, history: &History) -> (f64, Vec<f64>) {
        let learner = match self {
            Self::Clock(own) => return own.forecaster.moves(model, own.past.step, history),
            Self::Readings(shock_recovery) => shock_recovery.leader().learner(),
        };
        let features = readings::layout(model);
        let (mut own, mut inputs) = (0.0, vec![0.0; model.inputs.len()]);
        for (feature, moves) in learner.sensitivities().into_iter().enumerate() {
            match features.get(feature) {
                Some((_, Some(input))) => inputs[*input] += moves,
                Some(_) => own += moves,
                None => inputs.push(moves),
            }
        }
        (own, inputs)
    }

    pub fn store(&self, model: &Model, sections: &mut Sections) {
        sections.put(&layout(model));
        match self {
            Self::Readings(shock_recovery) => sections.put(&**shock_recovery),
            Self::Clock(own) => sections.put(&**own),
        }
    }

    pub fn restore(&mut self, model: &Model, sections: &Sections) -> Result<Restored, Unfit> {
        match self {
            Self::Readings(shock_recovery) => kind::load(
                &mut **shock_recovery,
                sections,
                layout(model),
                |shock_recovery| shock_recovery.all().all(|lagged| lagged.fits(model)),
            ),
            Self::Clock(own) => {
                kind::load(&mut **own, sections, layout(model), |own| own.fits(model))
            }
        }
    }
}

fn teach(shock_recovery: &mut ShockRecovery<Lagged>, model: &Model, moment: &Moment) -> Stepped {
    let step = |lagged: &mut Lagged, learn| lagged.step(moment, learn, model);
    match moment.learns {
        true => shock_recovery.step(&model.learning, || Lagged::new(model), step),
        false => shock_recovery.glance(step),
    }
}
