//! The latest forecast again, under other inputs.

use super::method::ForecastMethod;
use super::steps::{Forecast, ahead_of};
use crate::model::expected::is_driver;
use crate::model::plan::Plan;
use crate::model::question::{Refusal, Supposed, Supposition, is_far};
use crate::model::sensors::Sensors;

impl Forecast {
    pub(super) fn what_if(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        supposition: &Supposition,
    ) -> Result<Supposed, Refusal> {
        let model = &*plan.model;
        let end = self
            .horizon
            .step
            .map_or(sensors.clock.latest(), |_| self.grid.closed);
        let (end, from) = end
            .zip(self.grid.last_known)
            .ok_or_else(Refusal::untrained)?;
        let (mut paths, standing) = (None, ahead_of(model, sensors, end));
        let found = match &self.way {
            ForecastMethod::Clock(own) => {
                let ahead = |place, lead| {
                    let asked = supposition.at(model, place, self.time_at(end, lead));
                    asked.or_else(|| standing(place, lead))
                };
                paths = Some(own.paths.clone());
                (own.forecaster).what_if((model, &own.past), sensors, (end, &ahead), supposition)
            }
            ForecastMethod::Readings(shock_recovery) => {
                let lagged = shock_recovery.leader();
                lagged.what_if(model, sensors, (end, from), supposition)
            }
        };
        let (mut stepped, parts) = found.ok_or_else(Refusal::untrained)?;
        self.blend_fleet(sensors, end, &mut stepped.points);
        let (points, has_doubt) = (stepped.points, stepped.extrapolating);
        let answer = self.answer_with(
            paths.as_mut(),
            plan,
            sensors,
            (end, from),
            points,
            has_doubt,
        );
        // The expected value has judged the drivers.
        let mut others = (0..model.inputs.len()).filter(|place| !is_driver(&model.inputs[*place]));
        let is_far = |place| {
            let asked = supposition.held(place);
            asked.is_some_and(|asked| is_far(model, &sensors.history, place, asked))
        };
        let extrapolating = Some(has_doubt == Some(true) || others.any(is_far));
        let prediction = self.prediction(sensors, end, answer, extrapolating);
        Ok(Supposed { prediction, parts })
    }

    /// The mean expected value under each of the `cases`, if they are about an input that it takes.
    pub(super) fn mean_expected(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        cases: &[Supposition],
    ) -> Option<Vec<f64>> {
        let ForecastMethod::Clock(own) = &self.way else {
            return None;
        };
        let expected = &own.forecaster.drivers.expected;
        let means = expected.mean_under(&plan.model, own.past.step, &sensors.history, cases)?;
        let limited = |mean| sensors.bounds.limit(mean, &plan.model.target);
        Some(means.into_iter().map(limited).collect())
    }
}
