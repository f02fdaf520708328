//! Scores a curve's totals: tomorrow's if every curve reaches to its end, and else that of the whole curve.

use std::collections::BTreeMap;
use std::ops::Range;

use angd_core::config::{Model, spell};
use angd_core::model::{Guesses, Point, Scoring, Tallies, days};
use angd_core::time::{DAY, HOUR, Micros};

use super::pairing::PairedNumber;

/// The sums of one curve so far, in the target's unit times hours.
struct OpenTotal {
    period: Range<Micros>,
    covered: Micros,
    actual: f64,
    predicted: f64,
    guesses: Guesses,
}

pub struct TotalScore<'m> {
    model: &'m Model,
    step: Micros,
    steps: usize,
    /// By the time at which their curves begin.
    open: BTreeMap<Micros, OpenTotal>,
    pub tallies: Tallies,
}

impl<'m> TotalScore<'m> {
    /// `None` without a curve, and for an angle.
    pub fn new(model: &'m Model) -> Option<Self> {
        (model.task.has_curve() && model.target.angle.is_none()).then_some(Self {
            model,
            step: model.task.clock_step()?,
            steps: model.task.steps_ahead()?,
            open: BTreeMap::new(),
            tallies: Tallies::default(),
        })
    }

    fn horizon(&self) -> Micros {
        self.step * self.steps as Micros
    }

    fn is_tomorrows(&self) -> bool {
        self.horizon() >= 2 * DAY
    }

    pub fn name(&self) -> String {
        match self.is_tomorrows() {
            true => "tomorrow's total".to_owned(),
            false => format!("the next {}'s total", spell(self.horizon())),
        }
    }

    /// Takes the points of the curves in the order of their times. A total that lacks a label is not scored.
    pub fn add(&mut self, time: Micros, lead: usize, number: &PairedNumber) {
        let (start, horizon) = (time - self.step * lead as Micros, self.horizon());
        let zone = self.is_tomorrows().then_some(&self.model.zone);
        let total = self.open.entry(start).or_insert_with(|| OpenTotal {
            period: (zone.and_then(|zone| days(zone, start)))
                .map_or(start..start + horizon, |[_, tomorrow]| tomorrow),
            covered: 0,
            actual: 0.0,
            predicted: 0.0,
            guesses: Guesses {
                simple: [0.0; 4],
                other: Some(0.0),
            },
        });
        let part = time.min(total.period.end) - (time - self.step).max(total.period.start);
        if let Some(actual) = number.actual.filter(|_| part > 0) {
            let (hours, guesses) = (part as f64 / HOUR as f64, &mut total.guesses);
            total.covered += part;
            total.actual += hours * actual;
            total.predicted += hours * number.predicted;
            for (sum, guess) in guesses.simple.iter_mut().zip(number.guesses.simple) {
                *sum += hours * guess;
            }
            let both = guesses.other.zip(number.guesses.other);
            guesses.other = both.map(|(sum, other)| sum + hours * other);
        }
        if lead == self.steps
            && let Some(total) = self.open.remove(&start)
            && total.covered == total.period.end - total.period.start
        {
            let scoring = Scoring::of(&self.model.task, None);
            let predicted = (Point::bare(total.predicted), total.guesses);
            self.tallies.add(total.actual, predicted, scoring);
        }
    }
}
