//! Asks the prior, has the networks amend what it says, and teaches them each label.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use bincode::{Decode, Encode};

use super::band::{Band, PendingSample, drawn};
use super::crossing::MEAN_DISTANCE;
use super::features::{FeatureLayout, PRIOR_MOVE, StepInputs};
use super::past::Past;
use crate::config::Model;
use crate::model::experts::Interval;
use crate::model::forecast::echo::Echo;
use crate::model::forecast::horizon::Horizon;
use crate::model::forecast::moment::{Moment, Stepped, Trends};
use crate::model::prediction::Point;
use crate::model::train::Learner;
use crate::prior::{Outlook, Prior, PriorForecast, Simple};
use crate::time::Micros;

/// With fewer steps than this behind it, a forecast is "same as now".
const ENOUGH: usize = 4;
/// The inputs' trends go over this many steps at most.
const TREND: usize = 6;

#[derive(Encode, Decode)]
pub struct Forecaster {
    bands: Vec<Band>,
    trends: Trends,

    /// Steps so far, and the end of the latest.
    steps: u64,
    taught: Option<Micros>,
    /// The steps at which a forecast was made, with what it said at its shortest lead.
    made: VecDeque<(u64, f64)>,
    /// The errors at that lead.
    errors: Interval,
    echo: Echo,
    /// The smallest change that the label has made; zero until it has made one.
    digit: f64,
}

/// The prior's guesses at some leads, and what it saw. `None` while there is too little to go by.
fn ask<'a>(
    past: &'a Past,
    model: &Model,
    end: Micros,
    leads: &[usize],
) -> Option<(Simple<'a>, Vec<PriorForecast>)> {
    let (views, unknown) = past.views(&model.zone, end)?;
    let mut outlook = (views[0].values.len() >= ENOUGH).then(|| Outlook::new(views[0]))?;
    let leads = leads.iter().map(|lead| lead + unknown);
    let guesses = Prior::trained().forecast(&mut outlook, &views[1..], leads);
    Some((outlook.simple, guesses))
}

/// Keeps a forecast near to what the signal has done: within its range again, on either side, or as
/// many times that as the lead is longer than its past.
fn confine(point: Point, seen: &Simple, lead: usize) -> Point {
    let [low, high] = seen.range();
    let margin = (high - low) * (lead as f64 / seen.view.values.len() as f64).max(1.0);
    point.map(|value| value.max(low - margin).min(high + margin))
}

impl Forecaster {
    pub fn new(model: &Model) -> Self {
        let band = |leads: &RangeInclusive<usize>| Band::new(model, *leads.end());
        Self {
            bands: Horizon::of(model).bands().iter().map(band).collect(),
            trends: Trends::default(),

            steps: 0,
            taught: None,
            made: VecDeque::new(),
            errors: Interval::default(),
            echo: Echo::default(),
            digit: 0.0,
        }
    }

    pub fn full_bytes(model: &Model, indicators: usize) -> usize {
        let horizon = Horizon::of(model);
        let features = FeatureLayout::of(model).features.len() + indicators;
        let band = |leads: &RangeInclusive<usize>| {
            Band::full_bytes(features, *leads.end(), &model.learning)
        };
        horizon.bands().iter().map(band).sum::<usize>() + horizon.steps * size_of::<(u64, f64)>()
    }

    pub fn fits(&self, model: &Model) -> bool {
        self.bands.len() == Horizon::of(model).bands().len()
            && self
                .bands
                .iter()
                .all(|band| band.residual_model.learner.fits(1, &model.learning))
    }

    /// That of the longest leads.
    pub fn learner(&self) -> Option<&Learner> {
        self.bands.last().map(|band| &band.residual_model.learner)
    }

    /// How far the forecast at the longest leads moves with each feature. The prior's own move counts
    /// for the first.
    pub fn moves(&self) -> Vec<f64> {
        let Some(Band { residual_model, .. }) = self.bands.last() else {
            return Vec::new();
        };
        let (learner, share) = (&residual_model.learner, 1.0 - residual_model.prior_share());
        let mut moves: Vec<f64> = learner
            .sensitivities()
            .iter()
            .map(|moves| share * moves)
            .collect();
        moves[PRIOR_MOVE] +=
            MEAN_DISTANCE * learner.scales()[1 + PRIOR_MOVE].sd / learner.label_scale().sd;
        moves
    }

    /// The prior's forecast alone, which needs no training.
    pub fn unamended(past: &Past, model: &Model, end: Micros, from: f64) -> Vec<Point> {
        let leads: Vec<usize> = Horizon::of(model).leads().collect();
        let Some((seen, guesses)) = ask(past, model, end, &leads) else {
            return vec![Point::bare(from); leads.len()];
        };
        let point = |(guess, lead): (&PriorForecast, &usize)| {
            confine(Point::within(guess.mean, guess.widths), &seen, *lead)
        };
        guesses.iter().zip(&leads).map(point).collect()
    }

    /// Learns the label that a step brings, and forecasts from it. `past` has that step. Unless the
    /// forecast is to be `published`, it is made only at the leads that it will learn from.
    pub fn step(
        &mut self,
        past: &Past,
        moment: &Moment,
        published: bool,
        model: &Model,
    ) -> Stepped {
        let horizon = Horizon::of(model);
        let mut stepped = self.settle(moment, model);
        let change = past.change(moment.end);
        if moment.learns && change > 0.0 && (self.digit == 0.0 || change < self.digit) {
            self.digit = change;
        }
        self.trends
            .push(moment.inputs, horizon.steps.clamp(2, TREND) as f64);
        let Some(from) = moment.from else {
            return stepped;
        };
        let (bands, steps, shortest) = (horizon.bands(), self.steps, *horizon.leads().start());
        let band_of = |lead: usize| bands.partition_point(|leads| *leads.end() < lead);
        let is_lesson = |lead: usize| drawn(&bands[band_of(lead)], steps + lead as u64) == lead;
        let wanted = |lead: &usize| published || *lead == shortest || is_lesson(*lead);
        let leads: Vec<usize> = horizon.leads().filter(wanted).collect();
        stepped.points = vec![Point::bare(from); leads.len()];
        if let Some((seen, guesses)) = ask(past, model, moment.end, &leads) {
            let scene = StepInputs {
                model,
                moment,
                seen: &seen,
                trends: &self.trends,
            };
            let mut x = Vec::new();
            for ((point, guess), &lead) in stepped.points.iter_mut().zip(&guesses).zip(&leads) {
                let band = &mut self.bands[band_of(lead)];
                scene.features(lead, guess, &mut x);
                let amendment = band
                    .residual_model
                    .predict(&x, guess.widths, &model.learning);
                *point = confine(
                    amendment.point.map(|change| guess.mean + change),
                    &seen,
                    lead,
                );
                if moment.learns && is_lesson(lead) {
                    band.expect(PendingSample {
                        due: steps + lead as u64,
                        mean: guess.mean,
                        scale: guess.scale,
                        amendment,
                        features: x.clone(),
                    });
                }
            }
        }
        self.made.push_back((steps, stepped.points[0].value));
        stepped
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
        for band in &mut self.bands {
            band.settle(self.steps, moment.label.filter(|_| moment.learns), model);
        }
        let (steps, shortest) = (self.steps, *horizon.leads().start());
        while self
            .made
            .pop_front_if(|(made, _)| *made + (horizon.steps as u64) < steps)
            .is_some()
        {}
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
        stepped
    }
}
