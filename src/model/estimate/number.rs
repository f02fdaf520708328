//! Estimates a number, with a panel of experts.

use bincode::{Decode, Encode};

use super::predictor::{FromInputs, Said};
use super::reach::Reach;
use crate::config::Learning;
use crate::model::experts::{Memento, Miss, Panel, Predictor};
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Numeric, Point};
use crate::model::train::Learner;

#[derive(Encode, Decode)]
pub struct Number {
    panel: Panel,
    reach: Reach,
}

impl Number {
    /// Widens the interval by what each missing input could have changed, and by the label's own spread
    /// as the inputs get far from all that was learned.
    fn say(&self, x: &[f64], point: Point) -> Said {
        const MOST_SPREADS: f64 = 4.0;
        let (learner, value) = (&self.panel.learner, point.value);
        let excess = self.reach.excess(learner, x);
        let far = excess.map_or(0.0, |excess| {
            excess.min(MOST_SPREADS) * learner.label_scale().sd
        });
        let missing = (0..x.len()).filter(|input| x[*input].is_nan());
        let doubt = missing.fold(far, |doubt, input| doubt.hypot(self.panel.swing(x, input)));
        let widened = point
            .widths()
            .filter(|_| doubt > 0.0)
            .map(|widths| Point::within(value, widths.map(|width| width.hypot(doubt))));
        Said {
            answer: Answer::Number(Numeric {
                value,
                bounds: widened.unwrap_or(point).bounds,
                ..Numeric::default()
            }),
            extrapolating: excess.is_some(),
            anomaly: None,
        }
    }
}

impl Predictor for Number {
    fn memento(&self) -> Memento {
        self.panel.memento()
    }

    fn roll_back(&mut self, memento: &Memento, samples: usize, settings: &Learning) {
        self.panel.roll_back(memento, samples, settings);
    }

    fn learner(&self) -> &Learner {
        &self.panel.learner
    }
}

impl FromInputs for Number {
    fn new(features: usize, plan: &Plan) -> Self {
        Self {
            panel: Panel::new(features, None, &plan.model.learning),
            reach: Reach::default(),
        }
    }

    fn full_bytes(features: usize, plan: &Plan) -> usize {
        Panel::full_bytes(features, None, &plan.model.learning) + Reach::full_bytes(features)
    }

    fn fits(&self, plan: &Plan) -> bool {
        self.panel.fits(&plan.model.learning)
    }

    fn predict(&self, x: &[f64], missed: f64, plan: &Plan) -> Option<Said> {
        Some(self.say(
            x,
            self.panel.predict(x, missed, &plan.model.learning)?.point,
        ))
    }

    fn step(
        &mut self,
        (x, y): (&[f64], f64),
        before: f64,
        learn: bool,
        plan: &Plan,
    ) -> (Option<Said>, Option<Miss>) {
        let settings = &plan.model.learning;
        let draft = self.panel.predict(x, 0.0, settings);
        let said = draft.map(|draft| Said {
            anomaly: self.panel.interval().anomaly(y - draft.point.value, y),
            ..self.say(x, draft.point)
        });
        if learn {
            draft.inspect(|draft| self.panel.correct(draft, y));
            self.panel.learn(x, y, draft.as_ref(), settings);
            self.reach.learn(&self.panel.learner, x);
        }
        (said, draft.map(|draft| self.panel.miss(&draft, y, before)))
    }
}
