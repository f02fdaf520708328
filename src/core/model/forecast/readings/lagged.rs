//! Forecasts the change from the latest value, so that an untrained model says "same as now".

use std::collections::VecDeque;

use bincode::{Decode, Encode};

use super::features::{self, Features};
use crate::config::{Learning, Model};
use crate::model::experts::{Ensemble, Miss, PendingPrediction, Predictor, RollbackPoint};
use crate::model::forecast::echo::Echo;
use crate::model::forecast::horizon::Horizon;
use crate::model::forecast::moment::{Moment, Stepped, Trends};
use crate::model::prediction::Point;
use crate::model::question::{Cause, Part, Supposition, input_parts};
use crate::model::sensors::Sensors;
use crate::model::train::Learner;
use crate::time::Micros;

/// A forecast that waits for its label.
#[derive(Clone, Debug, Encode, Decode)]
struct Pending {
    due: u64,
    /// The target's value when it was made.
    from: f64,
    draft: Option<PendingPrediction>,
    /// Empty if it was made while the instance was frozen: it is then not learned from.
    features: Vec<f64>,
}

#[derive(Encode, Decode)]
pub struct Lagged {
    features: Features,
    trends: Trends,
    ensemble: Ensemble,
    pending: VecDeque<Pending>,
    readings: u64,
    echo: Echo,
}

impl Predictor for Lagged {
    fn rollback_point(&self) -> RollbackPoint {
        self.ensemble.rollback_point()
    }

    fn roll_back(&mut self, rollback_point: &RollbackPoint, samples: usize, settings: &Learning) {
        self.ensemble.roll_back(rollback_point, samples, settings);
    }

    fn learner(&self) -> &Learner {
        &self.ensemble.learner
    }
}

fn features(model: &Model) -> usize {
    features::COUNT + 2 * model.inputs.len()
}

impl Lagged {
    pub fn new(model: &Model) -> Self {
        Self {
            features: Features::default(),
            trends: Trends::default(),
            ensemble: Ensemble::new(
                features(model),
                Some(Horizon::of(model).steps),
                &model.learning,
            ),
            pending: VecDeque::new(),
            readings: 0,
            echo: Echo::default(),
        }
    }

    pub fn full_bytes(model: &Model, indicators: usize) -> usize {
        let (features, lead) = (features(model) + indicators, Horizon::of(model).steps);
        Ensemble::full_bytes(features, Some(lead), &model.learning)
            + lead * (size_of::<Pending>() + features * size_of::<f64>())
    }

    pub fn fits(&self, model: &Model) -> bool {
        self.ensemble.fits(&model.learning)
    }

    /// Learns the label that this reading brings, if it may `learn`, and then forecasts from it.
    pub fn step(&mut self, moment: &Moment, learn: bool, model: &Model) -> (Stepped, Option<Miss>) {
        let (settings, lead) = (&model.learning, Horizon::of(model).steps);
        let (mut stepped, mut miss) = (Stepped::default(), None);
        self.readings += 1;
        let made = self.pending.pop_front_if(|made| made.due <= self.readings);
        if let Some((made, actual)) = made.zip(moment.label) {
            let (ensemble, change) = (&mut self.ensemble, actual - made.from);
            stepped.learned = !made.features.is_empty();
            if let Some(draft) = &made.draft {
                let expected = made.from + draft.point.value;
                stepped.anomaly = self
                    .echo
                    .anomaly(ensemble.interval(), expected, actual, lead);
                miss = stepped.learned.then(|| ensemble.miss(draft, change, 0.0));
            }
            if learn && stepped.learned {
                made.draft.inspect(|draft| ensemble.correct(draft, change));
                ensemble.learn(&made.features, change, made.draft.as_ref(), settings);
            }
        }

        let span = lead.max(2) as f64;
        let from = moment.from.filter(|_| !moment.is_paused);
        self.features.push(from, span, learn);
        self.trends.push(moment.inputs, span);
        if let Some(from) = from {
            let x = self.sample(moment.inputs, moment.indicators);
            let draft = self.ensemble.predict(&x, 0.0, settings);
            let point = draft.map(|draft| draft.point.map(|change| from + change));
            stepped.points.push(point.unwrap_or(Point::bare(from)));
            self.pending.push_back(Pending {
                due: self.readings + lead as u64,
                from,
                draft,
                features: if moment.learns { x } else { Vec::new() },
            });
        }
        (stepped, miss)
    }

    fn sample(&self, inputs: &[f64], indicators: &[f64]) -> Vec<f64> {
        let mut x = Vec::with_capacity(features::COUNT + 2 * inputs.len() + indicators.len());
        self.features.append(&mut x);
        for (input, now) in inputs.iter().enumerate() {
            x.extend([*now, self.trends.of(input) - now]);
        }
        x.extend(indicators);
        x
    }

    /// The forecast `from` the value at `time`, had the inputs been others then. `None` until it has learned.
    pub fn what_if(
        &self,
        model: &Model,
        sensors: &Sensors,
        (time, from): (Micros, f64),
        supposition: &Supposition,
    ) -> Option<(Stepped, Vec<Part>)> {
        let (count, learner) = (
            model.inputs.len(),
            Some(self.learner()).filter(|one| one.is_trained())?,
        );
        let now = sensors.features(&sensors.cells_at(time));
        let mut x = self.sample(&now[..count], &now[count..]);
        // An input has its value and its trend, and an indicator only its value.
        let places = |feature: usize| match feature.checked_sub(count) {
            None => features::COUNT + 2 * feature..features::COUNT + 2 * feature + 2,
            Some(indicator) => features(model) + indicator..features(model) + indicator + 1,
        };
        let lag = 1.0 - Trends::rate(Horizon::of(model).steps.max(2) as f64);
        for (feature, value) in supposition.features(sensors) {
            let own = &mut x[places(feature)];
            if let [before, trend] = own {
                *trend -= lag * (value - *before);
            }
            own[0] = value;
        }
        let change = |x: &[f64]| Some(self.ensemble.predict(x, 0.0, &model.learning)?.point);
        let of_input = |input| sensors.features_of(input).flat_map(places).collect();
        let (_, mut parts) = input_parts(learner, &x, (0..count).map(of_input), |x| {
            Some(change(x)?.value)
        })?;
        // The first feature is the target's level.
        parts.push(Part::of_value(Cause::Usual, learner.scales()[1].mean));
        let stepped = Stepped {
            points: vec![change(&x)?.map(|change| from + change)],
            ..Stepped::default()
        };
        Some((stepped, parts))
    }
}
