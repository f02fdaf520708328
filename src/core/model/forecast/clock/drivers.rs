//! Keeps the expected value in step with a forecast, and says what it makes of the steps to come.

use bincode::{Decode, Encode};

use super::residuals::{Residuals, SIMPLE};
use super::tuning::{MAX_ERRORS, YOUNG_UNITS};
use crate::config::Model;
use crate::model::expected::{Conditions, Day, Expected, ExpectedValue, Features};
use crate::model::forecast::moment::{Ahead, Moment};
use crate::time::Micros;

#[derive(Encode, Decode)]
pub struct Drivers {
    pub expected: Expected,
    /// At the latest step.
    conditions: Conditions,
    residuals: Residuals,
    doubt: f64,
    pub is_away: bool,
}

/// What is expected of a step to come.
pub struct Expectation {
    /// As on an ordinary day.
    pub value: f64,
    /// Whether it knows what the signal's own past cannot: an input that far ahead, a holiday or a trip.
    pub is_informed: bool,
    /// Whether that is an input.
    pub has_inputs: bool,
    /// What a holiday or a day away adds to it.
    pub calendar: f64,
    pub is_away: bool,
    /// Simple forecasts of what it will leave over, and the usual size of that.
    pub residuals: [f64; SIMPLE],
    pub error: f64,
    /// How far from the value and its usual residual the target can be.
    pub reach: f64,
    /// The range of that, if there is a new habit at this time.
    pub habit: Option<[f64; 2]>,
    /// The mean size of that: lately at this time of day, and under these conditions.
    pub sizes: [Option<f64>; 2],
    /// How far off it may be because inputs are, or lately were, beyond all that was seen.
    pub doubt: f64,
}

impl Drivers {
    pub fn new(model: &Model) -> Self {
        Self {
            expected: Expected::new(model),
            conditions: Conditions::new(model),
            residuals: Residuals::default(),
            doubt: 0.0,
            is_away: false,
        }
    }

    pub fn full_bytes(model: &Model, step: Micros) -> usize {
        Expected::full_bytes(model) + Residuals::full_bytes(step)
    }

    pub fn fits(&self, model: &Model) -> bool {
        self.expected.fits(model)
            && self.conditions.inputs.len() == Conditions::new(model).inputs.len()
    }

    /// The value on this `day`. `None` until it has learned something.
    fn value(&self, day: Day, conditions: &Conditions) -> Option<f64> {
        let features = self.expected.features(day, &conditions.inputs)?;
        Some(self.expected.values(&[features])[0].value)
    }

    /// The label of the next step, less what a holiday or a trip has added to it. NaN if that cannot be told, as
    /// when the expected value `is_current` no longer.
    pub fn as_if_ordinary(&self, model: &Model, moment: &Moment, is_current: bool) -> f64 {
        let (step, input) = (model.task.clock_step().unwrap_or(1), |place: usize| {
            moment.inputs[place]
        });
        let (label, day) = (
            moment.label.unwrap_or(f64::NAN),
            Day::at(model, moment.end, step, input),
        );
        if day.is_ordinary() {
            return label;
        }
        let mut conditions = self.conditions.clone();
        conditions.advance(model, Conditions::rates(model, step), input);
        let both = self
            .value(day, &conditions)
            .zip(self.value(day.ordinary(), &conditions));
        let effect = both.map_or(0.0, |(value, ordinary)| value - ordinary);
        if is_current { label - effect } else { f64::NAN }
    }

    /// The usual size of what the expected value leaves over.
    pub fn error(&self, step: Micros) -> f64 {
        self.residuals.outlook(step).error
    }

    /// Moves on to a step, and learns if that is due.
    pub fn advance(&mut self, model: &Model, step: Micros, moment: &Moment) {
        let (end, input) = (moment.end, |place: usize| moment.inputs[place]);
        let rates = Conditions::rates(model, step);
        self.conditions.advance(model, rates, input);
        self.doubt = self.expected.doubt(self.doubt, &self.conditions, rates);
        self.residuals.advance(step, end);
        if moment.learns && self.expected.is_due(step, end, self.doubt > 0.0) {
            let span = [end.saturating_sub(Residuals::span(step)), end];
            let take = |time, residual| self.residuals.set(step, time, residual);
            self.expected.fit((model, step), moment.history, span, take);
        }
        let day = Day::at(model, end, step, input);
        self.is_away = day.is_away;
        if let Some((label, expected)) = moment.label.zip(self.value(day, &self.conditions)) {
            self.residuals.set(step, end, label - expected);
        }
    }

    /// At a step from which no forecast is made, the expected value still learns.
    pub fn pass_over(&mut self, model: &Model, step: Micros, moment: &Moment) {
        let end = moment.end;
        if self.expected.is_due(step, end, false) {
            (self.expected).fit((model, step), moment.history, [end, end], |_, _| {});
        }
    }

    /// One for each of the `leads`, which are in order; none until it has learned something. Their features as on
    /// an ordinary day come with them. `stays_away` holds for an `away` that is not known ahead.
    pub fn expectations(
        &self,
        model: &Model,
        (step, end): (Micros, Micros),
        (ahead, stays_away): (Ahead, bool),
        leads: &[usize],
    ) -> (Vec<Expectation>, Vec<Features>) {
        let (mut conditions, rates) = (self.conditions.clone(), Conditions::rates(model, step));
        let input = |place: usize, lead: usize| match model.inputs[place].ahead {
            true => ahead(place, lead).unwrap_or(f64::NAN),
            false => f64::from(stays_away),
        };
        let (mut doubt, mut reached) = (self.doubt, 0);
        let (mut days, mut as_ordinary, mut special) = (
            Vec::with_capacity(leads.len()),
            Vec::with_capacity(leads.len()),
            Vec::new(),
        );
        for &lead in leads {
            for lead in std::mem::replace(&mut reached, lead) + 1..=lead {
                conditions.advance(model, rates, |place| input(place, lead));
                doubt = self.expected.doubt(doubt, &conditions, rates);
            }
            let day = Day::at(model, end + step * lead as Micros, step, |place| {
                input(place, lead)
            });
            as_ordinary.extend(self.expected.features(day.ordinary(), &conditions.inputs));
            if !day.is_ordinary() {
                special.extend(self.expected.features(day, &conditions.inputs));
            }
            days.push((lead, day, conditions.has_values, doubt));
        }
        let (outlook, mut special) = (
            self.residuals.outlook(step),
            self.expected.values(&special).into_iter(),
        );
        let reach = MAX_ERRORS * outlook.error * (1.0 + YOUNG_UNITS / self.expected.age());
        let expectation = |(ordinary, (lead, day, has_values, doubt)): (
            ExpectedValue,
            (usize, Day, bool, f64),
        )| {
            let actual = (!day.is_ordinary())
                .then(|| special.next())
                .flatten()
                .unwrap_or(ordinary);
            let (residuals, size) = outlook.forecasts(lead, day.weekday);
            // What the signal does while people are at home says nothing of a trip.
            let carries_over = f64::from(self.is_away || !day.is_away);
            let has_inputs = has_values && self.expected.trusts_an_input();
            Expectation {
                value: ordinary.value,
                is_informed: has_inputs || !day.is_ordinary(),
                has_inputs,
                calendar: actual.value - ordinary.value,
                is_away: day.is_away,
                residuals: residuals.map(|residual| carries_over * residual),
                error: carries_over * outlook.error,
                reach: carries_over * reach,
                habit: outlook.habit(lead).filter(|_| day.is_ordinary()),
                sizes: [size, Some(ordinary.error)],
                doubt,
            }
        };
        let values = self.expected.values(&as_ordinary).into_iter();
        (values.zip(days).map(expectation).collect(), as_ordinary)
    }
}
