//! One line of a report's table of scores.

use angd_core::config::Model;
use angd_core::model::{Guess, Point, Score, Scoring, Tallies};
use angd_core::signal::turn;
use angd_core::time::{Micros, SECOND};
use serde_json::{Value, json};

use super::pairing::{PairedValue, class_index};
use super::tuning::LEAST_CHANCE;

#[derive(Clone, Default)]
pub struct Sums {
    pub tallies: Tallies,
    log_loss: f64,
}

pub struct ScoreLine {
    /// What it is over: `all_rows`, `after_warm_up`, `lead`, `whole_curve` or `total`.
    pub scope: &'static str,
    pub label: String,
    /// For a forecast in clock time at one lead.
    pub ahead: Option<Micros>,
    /// Against the other forecast, only the predictions for which that had a value count.
    pub scored: u64,
    pub score: Score,
    /// While `score` is against the other forecast: that against the best simple guess.
    pub simple: Option<Score>,
    pub log_loss: Option<f64>,
}

impl From<Tallies> for Sums {
    fn from(tallies: Tallies) -> Self {
        let log_loss = 0.0;
        Self { tallies, log_loss }
    }
}

impl Sums {
    pub fn add(&mut self, outcome: &PairedValue, model: &Model) {
        let task = &model.task;
        let scoring = Scoring::of(task, None);
        match outcome {
            PairedValue::Number(number) if let Some(actual) = number.actual => {
                let (value, bounds) = (number.predicted, number.bounds);
                // An angle is published from 0 to 360, and its label is counted on past those.
                let angle = model.target.angle;
                let turns = angle.map_or(0.0, |_| actual + turn(actual, value) - value);
                let point = Point { value, bounds }.map(|value| value + turns);
                self.tallies.add(actual, (point, number.guesses), scoring);
            }
            PairedValue::Class(class, guesses) if let Some(actual) = &class.observed => {
                let index = |name| class_index(task, name).unwrap_or(0);
                let actual = index(actual);
                self.log_loss -= class.probabilities[actual].1.max(LEAST_CHANCE).ln();
                let point = Point::bare(index(&class.value) as f64);
                self.tallies.add(actual as f64, (point, *guesses), scoring);
            }
            _ => {}
        }
    }

    /// `None` if nothing was scored.
    pub fn line(&self, model: &Model, scope: &'static str, label: String) -> Option<ScoreLine> {
        let (tallies, classes) = (&self.tallies, model.task.classifies());
        let scoped = |score| Score {
            whole_curve: scope == "whole_curve",
            ..score
        };
        let score = scoped(tallies.score(classes, 1));
        let is_matched = score.guess == Guess::OtherForecast;
        (tallies.count() > 0).then(|| ScoreLine {
            scope,
            label,
            ahead: None,
            scored: if is_matched {
                tallies.matched()
            } else {
                tallies.count()
            },
            score,
            simple: is_matched.then(|| scoped(tallies.simple_score(classes, 1))),
            log_loss: classes.then(|| self.log_loss / tallies.count() as f64),
        })
    }
}

impl ScoreLine {
    /// A flat record, so that a list of them is a table.
    pub fn json(&self) -> Value {
        json!({
            "scope": self.scope,
            "label": self.label.trim(),
            "ahead_seconds": self.ahead.map(|ahead| ahead as f64 / SECOND as f64),
            "scored": self.scored,
            "error": self.score.error,
            "baseline": self.score.baseline,
            "guess": self.score.guess,
            "coverage": self.score.coverage,
            "log_loss": self.log_loss,
            "simple_error": self.simple.map(|simple| simple.error),
            "simple_baseline": self.simple.map(|simple| simple.baseline),
            "simple_guess": self.simple.map(|simple| simple.guess),
            "verdict": self.score.verdict(),
        })
    }
}
