//! The two ways to forecast, behind the calls that they share.

use std::ops::Range;

use super::clock::{FeatureLayout as Features, Forecaster, Past, Paths};
use super::horizon::Horizon;
use super::moment::{Moment, Stepped};
use super::readings::{self, Lagged};
use crate::config::Model;
use crate::model::experts::{self, Predictor, ShockRecovery};
use crate::model::kind::{self, LearningProgress, Restored};
use crate::model::prediction::Point;
use crate::model::sensors::Sensors;

use crate::signal::History;
use crate::stored::{Layout, Sections, Unfit, sections};
use crate::time::Micros;

pub enum ForecastMethod {
    Readings(Box<ShockRecovery<Lagged>>),
    Clock(Box<Clocked>),
}

pub struct Clocked {
    /// These two follow the stream even while the forecaster is relearning the history.
    pub past: Past,
    pub paths: Paths,
    forecaster: Forecaster,
    /// While it retrains: the past without what came while it was frozen, and the rows that this was made of.
    learned_past: Option<(Past, Range<u64>)>,
}
crate::codec!(Clocked { past, paths, forecaster } skip { learned_past });
sections!(ShockRecovery<Lagged>: "by readings" 1, Clocked: "by the clock" 1);

fn layout(model: &Model) -> Layout {
    let (features, experts) = match model.task.clock_step() {
        Some(_) => (
            Features::of(model).features,
            experts::names(experts::beside_prior(Default::default())),
        ),
        None => (readings::layout(model), experts::names(experts::alone())),
    };
    Layout {
        features: features.into_iter().map(|(name, _)| name).collect(),
        experts,
    }
}

impl ForecastMethod {
    pub fn new(model: &Model) -> Self {
        match model.task.clock_step() {
            None => Self::Readings(Box::new(ShockRecovery::new(Lagged::new(model)))),
            Some(step) => Self::Clock(Box::new(Clocked {
                past: Past::new(model, step),
                paths: Paths::default(),
                forecaster: Forecaster::new(model),
                learned_past: None,
            })),
        }
    }

    /// Gives the prior all that a history has.
    pub fn recall(&mut self, model: &Model, history: &History) {
        if let (Self::Clock(own), Some(step)) = (self, model.task.clock_step()) {
            own.past = Past::from_history(model, step, history);
        }
    }

    /// Until `leave_learned_past`, the prior sees no frozen readings. After a long freeze, those would be all
    /// that it sees, and the rows that are relearned would be out of its view.
    pub fn enter_learned_past(&mut self, model: &Model, history: &History) {
        let (Self::Clock(own), Some(step)) = (self, model.task.clock_step()) else {
            return;
        };
        let kept = own.learned_past.take();
        if history.frozen().is_some() {
            let kept = kept.filter(|(_, rows)| *rows == history.rows());
            let past = kept.map_or_else(|| Past::from_history(model, step, history), |kept| kept.0);
            own.learned_past = Some((std::mem::replace(&mut own.past, past), history.rows()));
        }
    }

    pub fn leave_learned_past(&mut self, history: &History) {
        if let Self::Clock(own) = self
            && let Some((whole, rows)) = own.learned_past.take()
        {
            let learned = std::mem::replace(&mut own.past, whole);
            own.learned_past = history.is_replaying().then_some((learned, rows));
        }
    }

    /// The memory that it grows to, with `indicators` indicators of words.
    pub fn full_bytes(model: &Model, indicators: usize) -> usize {
        let horizon = Horizon::of(model);
        let Some(step) = horizon.step else {
            return Lagged::full_bytes(model, indicators);
        };
        Past::full_bytes(model, step)
            + Paths::full_bytes(horizon.leads().count())
            + Forecaster::full_bytes(model, indicators)
    }

    pub fn extra_bytes(&self, model: &Model, sensors: &Sensors) -> usize {
        let bytes = |indicators| Self::full_bytes(model, indicators);
        match (self, sensors.indicators) {
            (Self::Readings(shock_recovery), _) => shock_recovery.extra_bytes(sensors, bytes),
            (Self::Clock(_), 0) => 0,
            (Self::Clock(_), indicators) => bytes(indicators.into()) - bytes(0),
        }
    }

    /// Learns from a step, and forecasts from it. Only what is `published` needs every lead.
    pub fn teach(&mut self, model: &Model, moment: &Moment, published: bool) -> Stepped {
        match self {
            Self::Clock(own) => own.forecaster.step(&own.past, moment, published, model),
            Self::Readings(shock_recovery) if !moment.learns => {
                shock_recovery.glance(|lagged, learn| lagged.step(moment, learn, model))
            }
            Self::Readings(shock_recovery) => shock_recovery.step(
                &model.learning,
                || Lagged::new(model),
                |lagged, learn| lagged.step(moment, learn, model),
            ),
        }
    }

    /// The forecast while the learners are still in the past.
    pub fn untaught(&self, model: &Model, end: Micros, from: f64) -> Vec<Point> {
        match self {
            Self::Clock(own) => Forecaster::unamended(&own.past, model, end, from),
            Self::Readings(_) => vec![Point::bare(from)],
        }
    }

    pub fn progress(&self) -> LearningProgress {
        match self {
            Self::Readings(shock_recovery) => shock_recovery.progress(),
            Self::Clock(own) => own
                .forecaster
                .learner()
                .map(LearningProgress::of)
                .unwrap_or_default(),
        }
    }

    /// How far the forecast moves with the target's own past, and with each input and then each indicator.
    pub fn moves(&self, model: &Model) -> (f64, Vec<f64>) {
        let (moves, features) = match self {
            Self::Readings(shock_recovery) => (
                shock_recovery.leader().learner().sensitivities(),
                readings::layout(model),
            ),
            Self::Clock(own) => (own.forecaster.moves(), Features::of(model).features),
        };
        let (mut own, mut inputs) = (0.0, vec![0.0; model.inputs.len()]);
        for (feature, moves) in moves.into_iter().enumerate() {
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
            Self::Clock(own) => kind::load(&mut **own, sections, layout(model), |own| {
                let step = model.task.clock_step().unwrap_or(0);
                own.past.fits(model, step) && own.forecaster.fits(model)
            }),
        }
    }
}
