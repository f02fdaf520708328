//! Estimates a number, with an ensemble of experts.

use bincode::{Decode, Encode};

use super::input_range::InputRange;
use super::predictor::{FromInputs, PredictorOutput};
use crate::config::Learning;
use crate::model::experts::{Ensemble, Miss, Predictor, RollbackPoint};
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Numeric, Point};
use crate::model::train::Learner;

/// Far inputs widen an interval by at most this many of the label's standard deviations.
const MAX_WIDENING_SDS: f64 = 4.0;

pub fn answer(Point { value, bounds }: Point) -> Answer {
    Answer::Number(Numeric {
        value,
        bounds,
        ..Numeric::default()
    })
}

#[derive(Encode, Decode)]
pub struct Number {
    ensemble: Ensemble,
    reach: InputRange,
}

impl Number {
    /// Widens the interval by what each missing input could have changed, and by the label's own spread
    /// as the inputs get far from all that was learned.
    fn output(&self, x: &[f64], point: Point) -> PredictorOutput {
        let (learner, value) = (&self.ensemble.learner, point.value);
        let excess = self.reach.excess(learner, x);
        let far = excess.map_or(0.0, |excess| {
            excess.min(MAX_WIDENING_SDS) * learner.label_scale().sd
        });
        let missing = (0..x.len()).filter(|input| x[*input].is_nan());
        let doubt = missing.fold(far, |doubt, input| {
            doubt.hypot(self.ensemble.swing(x, input))
        });
        let widened = point
            .widths()
            .filter(|_| doubt > 0.0)
            .map(|widths| Point::within(value, widths.map(|width| width.hypot(doubt))));
        PredictorOutput {
            answer: answer(widened.unwrap_or(point)),
            extrapolating: excess.is_some(),
            anomaly: None,
        }
    }
}

impl Predictor for Number {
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

impl FromInputs for Number {
    fn new(features: usize, plan: &Plan) -> Self {
        Self {
            ensemble: Ensemble::new(features, None, &plan.model.learning),
            reach: InputRange::default(),
        }
    }

    fn full_bytes(features: usize, plan: &Plan) -> usize {
        Ensemble::full_bytes(features, None, &plan.model.learning)
            + InputRange::full_bytes(features)
    }

    fn fits(&self, plan: &Plan) -> bool {
        self.ensemble.fits(&plan.model.learning)
    }

    fn predict(&self, x: &[f64], missed: f64, plan: &Plan) -> Option<PredictorOutput> {
        let draft = self.ensemble.predict(x, missed, &plan.model.learning)?;
        Some(self.output(x, draft.point))
    }

    fn step(
        &mut self,
        (x, y): (&[f64], f64),
        before: f64,
        learn: bool,
        plan: &Plan,
    ) -> (Option<PredictorOutput>, Option<Miss>) {
        let settings = &plan.model.learning;
        let draft = self.ensemble.predict(x, 0.0, settings);
        let said = draft.map(|draft| PredictorOutput {
            anomaly: self.ensemble.interval().anomaly(y - draft.point.value, y),
            ..self.output(x, draft.point)
        });
        if learn {
            draft.inspect(|draft| self.ensemble.correct(draft, y));
            self.ensemble.learn(x, y, draft.as_ref(), settings);
            self.reach.learn(&self.ensemble.learner, x);
        }
        let miss = draft.map(|draft| self.ensemble.miss(&draft, y, before));
        (said, miss)
    }
}
