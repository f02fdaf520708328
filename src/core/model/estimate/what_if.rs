//! An estimate under other inputs. An input with a dead time or a lag is taken to have had its value for long enough.

use super::predictor::FromInputs;
use super::samples::position;
use super::state::Estimate;
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Prediction};
use crate::model::question::{Cause, Part, Refusal, Supposed, Supposition, input_parts};
use crate::model::sensors::Sensors;

/// A response is the mean over this many rows, divided by the number of inputs, and within these numbers.
const RESPONSE_CELLS: usize = 512;
const RESPONSE_ROWS: [usize; 2] = [2, 32];

impl<P: FromInputs> Estimate<P> {
    /// The number that it would say if no label had come for long, and so without its latest errors.
    fn lasting_value(&self, plan: &Plan, sensors: &Sensors, x: &[f64]) -> Option<f64> {
        let mut answer = self.blended(plan, sensors, x, f64::INFINITY)?.answer;
        let point = self.settle(plan, sensors, &mut answer)?;
        matches!(answer, Answer::Number(_)).then_some(point.value)
    }

    pub(super) fn what_if(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        supposition: &Supposition,
    ) -> Result<Supposed, Refusal> {
        let inputs = sensors.inputs().iter().zip(&plan.model.inputs);
        let reported =
            inputs.filter_map(|(series, source)| Some(series.timeline.last()?.time + source.delay));
        let issued = reported.chain(self.labels.published).max();
        let issued = issued.ok_or_else(Refusal::untrained)?;
        let time = issued - plan.delay;
        let mut x = sensors.features(&self.dynamics.peek_cells(plan, sensors, time));
        for (feature, value) in supposition.features(sensors) {
            x[feature] = value;
        }
        let missed = self.labels.rhythm.missed(position(plan, sensors, time));
        let said = self.blended(plan, sensors, &x, missed);
        let mut said = said.ok_or_else(Refusal::untrained)?;
        self.settle(plan, sensors, &mut said.answer);
        let features =
            (0..plan.model.inputs.len()).map(|input| sensors.features_of(input).collect());
        let value = |x: &[f64]| self.lasting_value(plan, sensors, x);
        let parts = input_parts(self.shock_recovery.leader().learner(), &x, features, value);
        Ok(Supposed {
            prediction: Prediction {
                time,
                issued,
                answer: said.answer,
                anomaly: None,
                reading: sensors.readings,
                learned: sensors.learned,
                label: None,
                extrapolating: Some(said.extrapolating),
            },
            parts: parts.map_or(Vec::new(), |(usual, mut parts)| {
                parts.push(Part::of_value(Cause::Usual, usual));
                parts
            }),
        })
    }

    /// The mean estimate for some of the history's `rows`, under each of the `cases`.
    pub(super) fn mean_estimates(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        cases: &[Supposition],
        rows: &[u64],
    ) -> Option<Vec<f64>> {
        let [least, most] = RESPONSE_ROWS;
        let count = (RESPONSE_CELLS / plan.model.inputs.len()).clamp(least, most);
        let rows = rows.iter().step_by(rows.len().div_ceil(count).max(1));
        let samples = Vec::from_iter(rows.map(|row| sensors.features(&sensors.cells_of(*row))));
        let mean = |case: &Supposition| {
            let (features, mut sum) = (case.features(sensors), 0.0);
            for mut x in samples.iter().cloned() {
                features.iter().for_each(|(at, value)| x[*at] = *value);
                sum += self.lasting_value(plan, sensors, &x)?;
            }
            Some(sum / samples.len() as f64)
        };
        cases.iter().map(mean).collect()
    }
}
