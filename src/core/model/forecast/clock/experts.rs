//! What the experts of a forecast in clock time say at one lead. Each gives a change to a first guess, which
//! lies between the prior's forecast and the expected value.

use smallvec::SmallVec;

use super::crossing::{BOUND, MEAN_DISTANCE};
use super::drivers::Expectation;
use super::residuals::SIMPLE;
use super::tuning::*;
use crate::model::experts::{Candidates, dot};
use crate::prior::PriorForecast;

/// The experts' places. The first is the guess itself. The second goes as far again from the prior, and the third
/// the rest of the way to the expected value. The residual's simple forecasts follow, and then the inputs.
const FURTHER: usize = 1;
const EXPECTED: usize = 2;
const RESIDUALS: usize = 3;
pub const INPUTS: usize = RESIDUALS + SIMPLE;

pub struct Opinions {
    /// The prior's forecast, with the effect of a holiday or a trip.
    prior: f64,
    /// The nearest to that which the expected value allows.
    pub fallback: f64,
    pub guess: f64,
    pub changes: SmallVec<[f64; 24]>,
    /// The error that is usual at this lead, at any time of day.
    pub scale: f64,
    /// The width that inputs beyond all that was seen add.
    pub doubt: f64,
    /// Whether the expected value goes by an input. Its experts' changes are then several times as large.
    pub has_inputs: bool,
    prior_widths: [f64; 2],
    /// The widths that the residuals call for, and that which a holiday or a trip adds.
    residual_widths: [Option<f64>; 2],
    calendar_width: f64,
    /// From 0 to 1: how far the expected value counts for the interval.
    influence: f64,
}

impl Opinions {
    /// `inputs` has the standard scores of those that are not known ahead.
    pub fn new(
        prior: &PriorForecast,
        expectation: Option<&Expectation>,
        inputs: impl Iterator<Item = f64>,
    ) -> Self {
        let mut opinions = Self {
            prior: prior.mean,
            guess: prior.mean,
            fallback: prior.mean,
            changes: SmallVec::from_elem(0.0, INPUTS),
            scale: prior.scale,
            doubt: 0.0,
            has_inputs: expectation.is_some_and(|one| one.has_inputs),
            prior_widths: prior.widths,
            residual_widths: [None; 2],
            calendar_width: 0.0,
            influence: 0.0,
        };
        // Where the prior has little doubt, as for the sun at night, there is little to change.
        let size = INPUT_FACTOR * prior.scale.min(opinions.width());
        opinions.changes.extend(inputs.map(|score| size * score));
        if let Some(expectation) = expectation {
            opinions.ask_expected(expectation);
        }
        opinions
    }

    /// That of the prior's interval.
    pub fn width(&self) -> f64 {
        self.prior_widths[0] + self.prior_widths[1]
    }

    fn ask_expected(&mut self, expectation: &Expectation) {
        let Expectation {
            value,
            calendar,
            residuals,
            error,
            ..
        } = *expectation;
        // After a jump or a new unit, the expected value errs by far more than the prior, and is left out.
        let share = (self.width() / error).min(1.0);
        let (centre, reach) = (value + residuals[0], expectation.reach);
        let (near, share, boldness) = match expectation.is_informed {
            true => (
                self.prior.max(centre - reach).min(centre + reach),
                share,
                BOLD_FACTOR,
            ),
            false => (self.prior, UNINFORMED_SHARE * share * share, 1.0),
        };
        let near = expectation
            .habit
            .map_or(near, |[low, high]| near.max(value + low).min(value + high));
        // The expected value knows nothing of a new habit yet.
        let share = if expectation.habit.is_some() {
            0.0
        } else {
            share
        };
        let first = share * (EXPECTED_SHARE * (value - near) + dot(&residuals, &RESIDUAL_SHARES));
        self.changes[FURTHER] = BOLD_FACTOR * first;
        self.changes[EXPECTED] = boldness * share * (value - near - first);
        self.changes[RESIDUALS..INPUTS]
            .copy_from_slice(&residuals.map(|residual| share * residual));
        [self.prior, self.fallback, self.guess] =
            [self.prior, near, near + first].map(|value| value + calendar);
        self.residual_widths = expectation
            .sizes
            .map(|size| size.map(|size| size * BOUND / MEAN_DISTANCE));
        self.calendar_width = CALENDAR_DOUBT * calendar.abs();
        self.influence = if expectation.is_informed { 1.0 } else { share };
        self.doubt = BOUND * expectation.doubt;
    }

    /// The candidate widths of an interval around `value`.
    pub fn candidates(&self, value: f64) -> Candidates<WIDTHS> {
        let change = value - self.prior;
        let side = |width: f64, outward: f64| {
            let mixed = |other: f64| width + self.influence * (other - width);
            let [lately, modelled] = self.residual_widths.map(|own| mixed(own.unwrap_or(width)));
            let to_bound = mixed((width - outward * change).max(0.0));
            let moved = self.influence * (change.abs() + self.calendar_width);
            [width, to_bound, lately, modelled, moved]
        };
        [
            side(self.prior_widths[0], -1.0),
            side(self.prior_widths[1], 1.0),
        ]
    }
}
