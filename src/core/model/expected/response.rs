//! How the expected value follows one driver, over the conditions that the history has.

use angd_math::random::mix;

use super::conditions::{Lagged, drivers};
use super::learner::Expected;
use super::samples::Samples;
use super::tuning::EFFECT_SAMPLES;
use crate::config::Model;
use crate::model::question::Supposition;
use crate::signal::History;
use crate::time::Micros;

/// How far each of an input's averages has moved with its value. A cold hour is mostly part of a cold day, but a
/// sunny hour says little of the week.
fn slopes(inputs: &[Lagged]) -> Lagged {
    let known = Vec::from_iter(inputs.iter().filter(|input| !input[0].is_nan()));
    let mean = known.iter().map(|input| input[0]).sum::<f64>() / known.len() as f64;
    let product = |lag: usize| -> f64 { known.iter().map(|one| (one[0] - mean) * one[lag]).sum() };
    std::array::from_fn(|lag| {
        Some(product(lag) / product(0))
            .filter(|slope| slope.is_finite())
            .unwrap_or(1.0)
    })
}

impl Expected {
    /// Its mean under each of the `cases`. `None` unless it has been fitted, and they are about a driver or `away`.
    pub fn mean_under(
        &self,
        model: &Model,
        step: Micros,
        history: &History,
        cases: &[Supposition],
    ) -> Option<Vec<f64>> {
        let away = model.away().map(|(place, _)| place);
        drivers(model)
            .chain(away)
            .find(|place| cases.iter().any(|case| case.has(*place)))?;
        let samples = Samples::read(model, step, history, history.latest()? + 1);
        let count = Some(samples.all.len()).filter(|count| *count > 0)?;
        let draw = |turn: u64| (mix(turn) % count as u64) as usize;
        let chosen = Vec::from_iter((0..EFFECT_SAMPLES as u64).map(draw));
        let of_input = |input| Vec::from_iter(chosen.iter().map(|at| samples.inputs(*at)[input]));
        let slopes =
            Vec::from_iter((0..drivers(model).count()).map(|input| slopes(&of_input(input))));
        let features = |case: &Supposition, sample: usize| {
            let (mut day, mut inputs) = (samples.day(sample), samples.inputs(sample).to_vec());
            if let Some(away) = away.and_then(|place| case.held(place)) {
                day.is_away = away > 0.5;
            }
            for ((input, slopes), place) in inputs.iter_mut().zip(&slopes).zip(drivers(model)) {
                if let Some(shift) = case.held(place).map(|asked| asked - input[0]) {
                    *input = std::array::from_fn(|lag| input[lag] + slopes[lag] * shift);
                }
            }
            self.features(day, &inputs)
        };
        let mean = |case: &Supposition| {
            let steps: Option<Vec<_>> = chosen.iter().map(|at| features(case, *at)).collect();
            let values = self.values(&steps?);
            Some(values.iter().map(|one| one.value).sum::<f64>() / values.len() as f64)
        };
        cases.iter().map(mean).collect()
    }
}
