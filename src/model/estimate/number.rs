//! Estimates a number, with a panel of experts.

use super::predictor::{FromInputs, Judged};
use crate::config::Learning;
use crate::model::experts::{Memento, Miss, Panel, Predictor};
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Numeric, Point};
use crate::model::train::Learner;

pub struct Number {
    panel: Panel,
}
crate::mirror!(Number { panel });

fn answer(Point { value, bounds }: Point) -> Answer {
    Answer::Number(Numeric {
        value,
        bounds,
        ..Numeric::default()
    })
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
        }
    }

    fn full_bytes(features: usize, plan: &Plan) -> usize {
        Panel::full_bytes(features, None, &plan.model.learning)
    }

    fn fits(&self, plan: &Plan) -> bool {
        self.panel.fits(&plan.model.learning)
    }

    fn predict(&self, x: &[f64], missed: f64, plan: &Plan) -> Option<Answer> {
        let point = self.panel.predict(x, missed, &plan.model.learning)?.point;
        // Each missing input widens the interval by what it could have changed.
        let missing = (0..x.len()).filter(|input| x[*input].is_nan());
        let doubt = missing.fold(0.0, |doubt: f64, input| {
            doubt.hypot(self.panel.swing(x, input))
        });
        let value = point.value;
        let widen = |[lower, upper]: [f64; 2]| {
            [
                value - (value - lower).hypot(doubt),
                value + (upper - value).hypot(doubt),
            ]
        };
        Some(answer(Point {
            value,
            bounds: point.bounds.map(widen),
        }))
    }

    fn step(
        &mut self,
        (x, y): (&[f64], f64),
        before: f64,
        learn: bool,
        plan: &Plan,
    ) -> (Judged, Option<Miss>) {
        let (panel, settings) = (&mut self.panel, &plan.model.learning);
        let draft = panel.predict(x, 0.0, settings);
        let judged = draft.map(|draft| {
            (
                answer(draft.point),
                panel.interval().anomaly(y - draft.point.value, y),
            )
        });
        if learn {
            draft.inspect(|draft| panel.correct(draft, y));
            panel.learn(x, y, draft.as_ref(), settings);
        }
        (judged, draft.map(|draft| panel.miss(&draft, y, before)))
    }
}
