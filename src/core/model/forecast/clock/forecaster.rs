//! Asks the prior and the expected value, has each band of leads weigh what they say, and teaches them each label.

use std::collections::VecDeque;

use angd_math::random::mix;
use bincode::{Decode, Encode};

use super::band::{Band, PendingForecast, drawn};
use super::drivers::{Drivers, Expectation};
use super::experts::{INPUTS, Opinions};
use super::inputs::{PresentInputs, SCORES};
use super::own_past::{OWN_FEATURES, own_features};
use super::past::Past;
use super::tuning::*;
use crate::config::Model;
use crate::model::expected::{Features, is_driver};
use crate::model::experts::Interval;
use crate::model::forecast::echo::Echo;
use crate::model::forecast::horizon::{Horizon, band_of};
use crate::model::forecast::moment::{Ahead, Moment, Stepped};
use crate::model::kind::LearningProgress;
use crate::model::prediction::Point;
use crate::prior::{Outlook, PriorForecast, Simple, Skill};
use crate::signal::History;
use crate::time::Micros;

#[derive(Encode, Decode)]
pub struct Forecaster {
    bands: Vec<Band>,
    pub(super) inputs: PresentInputs,
    /// What the prior has found of its profiles, and the step at which that was.
    skill: Option<(u64, Skill)>,
    pub drivers: Drivers,
    /// The end of the step of the latest published forecast, and a checksum of what was known ahead for it.
    foreseen: Option<(Micros, u64)>,
    /// Steps so far, and the end of the latest.
    steps: u64,
    pub(super) taught: Option<Micros>,
    /// The steps at which a forecast was made, with what it said at its shortest lead.
    made: VecDeque<(u64, f64)>,
    /// The errors at that lead.
    errors: Interval,
    echo: Echo,
    /// The smallest change that the label has made; zero until it has made one.
    digit: f64,
    latest_label: Option<f64>,
}

/// What the prior and the expected value say at each lead, before the experts have weighed it.
pub struct Basis<'a> {
    seen: Simple<'a>,
    guesses: Vec<PriorForecast>,
    /// Both are empty until the expected value has been fitted.
    pub expectations: Vec<Expectation>,
    pub features: Vec<Features>,
}

/// The prior's guesses at some leads, and what it saw. `None` while there is too little to go by.
fn ask<'a>(
    past: &'a Past,
    model: &Model,
    end: Micros,
    leads: &[usize],
    skill: Option<&Skill>,
) -> Option<(Simple<'a>, Vec<PriorForecast>)> {
    let (view, unknown) = past.view(&model.zone, end)?;
    let mut outlook = (view.values.len() >= MIN_STEPS).then(|| match skill {
        Some(skill) => Outlook::new(view, skill),
        None => Outlook::new(view, &Skill::of(&view)),
    })?;
    let leads = leads.iter().map(|lead| lead + unknown);
    let guesses = outlook.forecast(leads);
    Some((outlook.simple, guesses))
}

/// Keeps a forecast near to what the signal has done, or is `expected` to: within that range again, on either side,
/// or as many times that as the lead is longer than its past.
fn confine(point: Point, seen: &Simple, expected: f64, lead: usize) -> Point {
    let [low, high] = seen.range();
    let [low, high] = [low.min(expected), high.max(expected)];
    let margin = (high - low) * (lead as f64 / seen.view.values.len() as f64).max(1.0);
    point.map(|value| value.max(low - margin).min(high + margin))
}

/// The places of the inputs that the expected value does not take.
pub fn present_inputs(model: &Model) -> impl Iterator<Item = usize> {
    (0..model.inputs.len()).filter(|place| !is_driver(&model.inputs[*place]))
}

/// The steps that the trend of those goes over.
pub fn trend_span(model: &Model) -> f64 {
    Horizon::of(model).steps.clamp(2, MAX_TREND_STEPS) as f64
}

/// The same as long as all that is known ahead, up to the horizon, is.
fn checksum(model: &Model, ahead: Ahead) -> u64 {
    let mut sum = 0;
    for input in (0..model.inputs.len()).filter(|input| model.inputs[*input].ahead) {
        for lead in 1..=Horizon::of(model).steps {
            sum = mix(sum ^ ahead(input, lead).map_or(1, f64::to_bits));
        }
    }
    sum
}

impl Forecaster {
    pub fn new(model: &Model) -> Self {
        let scores = SCORES * present_inputs(model).count();
        let bands = Horizon::of(model).bands().into_iter();
        Self {
            bands: bands
                .map(|leads| Band::new(model, scores, *leads.end()))
                .collect(),
            inputs: PresentInputs::default(),
            drivers: Drivers::new(model),
            foreseen: None,
            skill: None,
            steps: 0,
            taught: None,
            made: VecDeque::new(),
            errors: Interval::default(),
            echo: Echo::default(),
            digit: 0.0,
            latest_label: None,
        }
    }

    pub fn full_bytes(model: &Model, step: Micros, indicators: usize) -> usize {
        let (horizon, inputs) = (
            Horizon::of(model),
            present_inputs(model).count() + indicators,
        );
        let bands = horizon.bands().into_iter();
        bands
            .map(|leads| Band::full_bytes(model, SCORES * inputs, *leads.end()))
            .sum::<usize>()
            + PresentInputs::full_bytes(inputs)
            + horizon.steps * size_of::<(u64, f64)>()
            + Drivers::full_bytes(model, step)
    }

    pub fn fits(&self, model: &Model) -> bool {
        self.bands.len() == Horizon::of(model).band_count()
            && self.drivers.fits(model)
            && self
                .bands
                .iter()
                .flat_map(|band| &band.own_past)
                .all(|own| own.fits(&model.learning))
    }

    /// The passes are those of the network that learns first. Without one, the first errors count as a pass.
    pub fn progress(&self) -> LearningProgress {
        let expected = self.drivers.expected.progress();
        let own = self
            .bands
            .last()
            .and_then(|band| band.own_past.as_ref())
            .map(|own| LearningProgress::of(own.learner()));
        LearningProgress {
            passes: own.map_or(expected.passes.max(self.errors.is_known().into()), |own| {
                own.passes
            }),
            fallbacks: expected.fallbacks + own.map_or(0, |own| own.fallbacks),
            ..expected
        }
    }

    /// How far the forecast at the longest leads moves with the target's own past, and with each input and then
    /// each indicator.
    pub fn moves(&self, model: &Model, step: Micros, history: &History) -> (f64, Vec<f64>) {
        let (band, error) = (&self.bands[self.bands.len() - 1], self.drivers.error(step));
        let direct = |score: usize| INPUT_FACTOR * error * band.share(INPUTS + score).abs();
        let mut by_score = Vec::from_iter((0..self.inputs.scores().count()).map(direct));
        if let Some(learner) = band.own_past.as_ref().map(|own| own.learner()) {
            for (moved, more) in by_score
                .iter_mut()
                .zip(learner.sensitivities().iter().skip(OWN_FEATURES))
            {
                *moved += learner.label_scale().sd * more;
            }
        }
        let mut moves = vec![0.0; model.inputs.len()];
        let mut present = by_score
            .chunks(SCORES)
            .map(|moves| moves.iter().sum::<f64>());
        for (place, moved) in present_inputs(model).zip(&mut present) {
            moves[place] = moved;
        }
        moves.extend(present);
        for (place, moved) in self.drivers.expected.effects(model, step, history) {
            moves[place] = moved;
        }
        let explained: f64 = moves.iter().map(|moved| moved * moved).sum();
        let total = self.drivers.expected.label().map_or(1.0, |label| label.sd);
        ((total * total - explained).max(0.0).sqrt(), moves)
    }

    /// The prior's forecast alone, which needs no training.
    pub fn unamended(past: &Past, model: &Model, end: Micros, from: f64) -> Vec<Point> {
        let leads: Vec<usize> = Horizon::of(model).leads().collect();
        let Some((seen, guesses)) = ask(past, model, end, &leads, None) else {
            return vec![Point::bare(from); leads.len()];
        };
        let point = |(guess, lead): (&PriorForecast, &usize)| {
            confine(
                Point::within(guess.mean, guess.widths),
                &seen,
                f64::NAN,
                *lead,
            )
        };
        guesses.iter().zip(&leads).map(point).collect()
    }

    /// The forecast at the `leads` from the latest step, and what it takes to learn from those that are to be learned.
    /// `None` while there is too little to go by.
    fn forecast(
        &self,
        (model, past): (&Model, &Past),
        ahead: Ahead,
        leads: &[usize],
        is_learned: impl Fn(usize) -> bool,
    ) -> Option<(Stepped, Vec<(usize, PendingForecast)>)> {
        // Someone who is away stays so, unless a plan says otherwise.
        let basis = self.basis((model, past), (ahead, self.drivers.is_away), leads)?;
        Some(self.weigh(model, &basis, &self.inputs, leads, is_learned))
    }

    pub(super) fn basis<'a>(
        &self,
        (model, past): (&Model, &'a Past),
        ahead: (Ahead, bool),
        leads: &[usize],
    ) -> Option<Basis<'a>> {
        let (horizon, end) = (Horizon::of(model), self.taught?);
        let (seen, guesses) = ask(
            past,
            model,
            end,
            leads,
            self.skill.as_ref().map(|(_, skill)| skill),
        )?;
        let (expectations, features) =
            self.drivers
                .expectations(model, (horizon.step?, end), ahead, leads);
        Some(Basis {
            seen,
            guesses,
            expectations,
            features,
        })
    }

    pub(super) fn weigh(
        &self,
        model: &Model,
        basis: &Basis,
        inputs: &PresentInputs,
        leads: &[usize],
        is_learned: impl Fn(usize) -> bool,
    ) -> (Stepped, Vec<(usize, PendingForecast)>) {
        let Basis {
            seen,
            guesses,
            expectations,
            ..
        } = basis;
        let mut samples = Vec::new();
        let (bands, mut points) = (Horizon::of(model).bands(), Vec::with_capacity(leads.len()));
        for (index, (guess, &lead)) in guesses.iter().zip(leads).enumerate() {
            let expectation = expectations.get(index);
            let opinions = Opinions::new(guess, expectation, inputs.scores());
            let own = std::iter::once_with(|| own_features(seen, guess, lead)).flatten();
            let band = band_of(&bands, lead);
            let due = is_learned(lead).then_some(self.steps + lead as u64);
            let (point, pending) = self.bands[band].forecast(
                &opinions,
                own.chain(inputs.scores()),
                due,
                &model.learning,
            );
            samples.extend(pending.map(|pending| (band, pending)));
            let informed = expectation.filter(|one| one.is_informed);
            let expected = informed.map_or(f64::NAN, |one| one.value + one.calendar - one.doubt);
            points.push(confine(point, seen, expected, lead));
        }
        let has_doubt = expectations.iter().any(|one| one.doubt > 0.0);
        let stepped = Stepped {
            points,
            extrapolating: model.inputs.iter().any(is_driver).then_some(has_doubt),
            ..Stepped::default()
        };
        (stepped, samples)
    }

    /// The forecast from the step that ended at `end` again, if what is known `ahead` has changed since.
    pub fn revise(
        &mut self,
        past: &Past,
        model: &Model,
        end: Micros,
        ahead: Ahead,
    ) -> Option<Stepped> {
        let now = (end, checksum(model, ahead));
        self.foreseen
            .take_if(|before| before.0 == end && *before != now)?;
        self.foreseen = Some(now);
        let leads = Vec::from_iter(Horizon::of(model).leads());
        Some(self.forecast((model, past), ahead, &leads, |_| false)?.0)
    }

    /// Learns the label that a step brings, and forecasts from it. `past` has that step. Unless the
    /// forecast is to be `published`, it is made only at the leads that it will learn from, and has no points.
    pub fn step(
        &mut self,
        past: &Past,
        moment: &Moment,
        published: bool,
        model: &Model,
    ) -> Stepped {
        let (horizon, settled) = (Horizon::of(model), self.settle(moment, model));
        self.drivers
            .advance(model, horizon.step.unwrap_or(1), moment);
        let inputs = present_inputs(model).map(|place| moment.inputs[place]);
        let inputs = inputs.chain(moment.indicators.iter().copied());
        self.inputs.push(inputs, trend_span(model), moment.learns);
        let Some(from) = moment.from else {
            return settled;
        };
        self.renew_skill(past, model, moment.end);
        let (bands, steps, shortest) = (horizon.bands(), self.steps, *horizon.leads().start());
        let is_learned = |lead: usize| {
            moment.learns
                && moment.label.is_some()
                && drawn(&bands[band_of(&bands, lead)], steps + lead as u64) == lead
        };
        let wanted = |lead: &usize| published || *lead == shortest || is_learned(*lead);
        let leads = Vec::from_iter(horizon.leads().filter(wanted));
        let (mut stepped, samples) = self
            .forecast((model, past), moment.ahead, &leads, is_learned)
            .unwrap_or_default();
        stepped.points.resize(leads.len(), Point::bare(from));
        for (band, pending) in samples {
            self.bands[band].expect(pending);
        }
        if !moment.is_paused {
            self.made.push_back((steps, stepped.points[0].value));
        }
        self.foreseen = published.then(|| (moment.end, checksum(model, moment.ahead)));
        Stepped {
            points: if published {
                stepped.points
            } else {
                Vec::new()
            },
            extrapolating: stepped.extrapolating,
            ..settled
        }
    }

    fn renew_skill(&mut self, past: &Past, model: &Model, end: Micros) {
        let Some((view, _)) = past.view(&model.zone, end) else {
            return;
        };
        let lasts = (SKILL_AGE_SHARE * view.values.len() as f64).min(MAX_SKILL_STEPS);
        if self
            .skill
            .as_ref()
            .is_none_or(|(since, _)| self.steps.abs_diff(*since) as f64 >= lasts)
        {
            self.skill = Some((self.steps, Skill::of(&view)));
        }
    }

    /// Moves on to a step, and gives its label to the forecasts that were made for it.
    fn settle(&mut self, moment: &Moment, model: &Model) -> Stepped {
        let (horizon, mut stepped) = (Horizon::of(model), Stepped::default());
        let passed = match self.taught.replace(moment.end).zip(horizon.step) {
            Some((taught, step)) if moment.end > taught => ((moment.end - taught) / step) as u64,
            // After the clock was set back, no forecast can meet its label.
            _ => horizon.steps as u64 + 1,
        };
        self.steps = self.steps.saturating_add(passed);
        let label = moment.label.filter(|_| moment.learns);
        for (band, leads) in self.bands.iter_mut().zip(horizon.bands()) {
            band.settle(self.steps, label, leads, &model.learning);
        }
        let (steps, shortest) = (self.steps, *horizon.leads().start());
        let is_over = |(made, _): &mut (u64, f64)| *made + (horizon.steps as u64) < steps;
        while self.made.pop_front_if(is_over).is_some() {}
        let said = |lead: usize| {
            let found = self
                .made
                .binary_search_by_key(&steps, |(made, _)| made + lead as u64);
            found.ok().map(|index| self.made[index].1)
        };
        stepped.learned = moment.label.and(said(horizon.steps)).is_some();
        if let Some((actual, expected)) = moment.label.zip(said(shortest)) {
            // A forecast that would round to the label has not missed it.
            let nearest = if (actual - expected).abs() < self.digit / 2.0 {
                actual
            } else {
                expected
            };
            stepped.anomaly = self.echo.anomaly(&self.errors, nearest, actual, shortest);
            if moment.learns {
                self.errors
                    .learn(self.errors.around(expected, 1.0), expected, actual);
            }
        }
        let before = std::mem::replace(&mut self.latest_label, moment.label);
        let change = label
            .zip(before)
            .map_or(0.0, |(now, before)| (now - before).abs());
        if change > 0.0 && (self.digit == 0.0 || change < self.digit) {
            self.digit = change;
        }
        stepped
    }
}
