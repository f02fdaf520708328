//! A forecast in clock time under other inputs, and its parts.
//!
//! The parts of the drivers and of the calendar are those in the expected value. That of any other input is what
//! it adds to the blend.

use super::drivers::Expectation;
use super::forecaster::{Basis, Forecaster, present_inputs, trend_span};
use super::past::Past;
use super::totals;
use crate::config::Model;
use crate::model::expected::drivers;
use crate::model::forecast::horizon::Horizon;
use crate::model::forecast::moment::{Ahead, Stepped};
use crate::model::outlook;
use crate::model::prediction::CurvePoint;
use crate::model::question::{Cause, Part, Supposition};
use crate::model::sensors::Sensors;
use crate::time::Micros;

/// A part at each lead.
type Curve = (Cause, Vec<f64>);

fn difference(with: &[f64], without: &[f64]) -> Vec<f64> {
    with.iter().zip(without).map(|(a, b)| a - b).collect()
}

impl Forecaster {
    /// The forecast from the step that ended at `end`. `None` while there is too little to go by.
    pub fn what_if(
        &self,
        (model, past): (&Model, &Past),
        sensors: &Sensors,
        (end, ahead): (Micros, Ahead),
        supposition: &Supposition,
    ) -> Option<(Stepped, Vec<Part>)> {
        self.taught.filter(|taught| *taught == end)?;
        let leads = Vec::from_iter(Horizon::of(model).leads());
        let away = model.away().and_then(|(place, _)| supposition.held(place));
        let stays_away = away.map_or(self.drivers.is_away, |away| away > 0.5);
        let basis = self.basis((model, past), (ahead, stays_away), &leads)?;
        // The present inputs are followed by the indicators of all words.
        let places = Vec::from_iter(present_inputs(model));
        let index = |feature: usize| match feature.checked_sub(model.inputs.len()) {
            Some(indicator) => Some(places.len() + indicator),
            None => places.binary_search(&feature).ok(),
        };
        let mut inputs = self.inputs.clone();
        for (feature, value) in supposition.features(sensors) {
            if let Some(index) = index(feature) {
                inputs.suppose(index, value, trend_span(model));
            }
        }
        let (stepped, _) = self.weigh(model, &basis, &inputs, &leads, |_| false);
        let values = |stepped: &Stepped| Vec::from_iter(stepped.points.iter().map(|one| one.value));
        let (mut with, mut curves) = (values(&stepped), self.expected_parts(model, &basis));
        for &place in places.iter().rev() {
            sensors
                .features_of(place)
                .filter_map(index)
                .for_each(|index| inputs.mute(index));
            let without = values(&self.weigh(model, &basis, &inputs, &leads, |_| false).0);
            curves.push((Cause::Input(place), difference(&with, &without)));
            with = without;
        }
        Some((stepped, summed(curves, model, (end, past.step))))
    }

    fn expected_parts(&self, model: &Model, basis: &Basis) -> Vec<Curve> {
        let Some(features) = Some(&basis.features).filter(|all| !all.is_empty()) else {
            return Vec::new();
        };
        let each = |part: &dyn Fn(&Expectation) -> f64| {
            Vec::from_iter(basis.expectations.iter().map(part))
        };
        let mut curves = vec![
            (
                Cause::Calendar,
                each(&|one| one.calendar * f64::from(!one.is_away)),
            ),
            (
                Cause::Away,
                each(&|one| one.calendar * f64::from(one.is_away)),
            ),
        ];
        let (mut features, mut with) = (features.clone(), each(&|one| one.value));
        for (input, place) in Vec::from_iter(drivers(model).enumerate()).into_iter().rev() {
            features.iter_mut().for_each(|step| step.mute(input));
            let without = self.drivers.expected.values(&features);
            let without = Vec::from_iter(without.iter().map(|one| one.value));
            curves.push((Cause::Input(place), difference(&with, &without)));
            with = without;
        }
        curves.push((Cause::Usual, with));
        curves
    }
}

/// Each curve's last value, and its sums over what is left of today and over tomorrow.
fn summed(curves: Vec<Curve>, model: &Model, (end, step): (Micros, Micros)) -> Vec<Part> {
    let days = outlook::days(&model.zone, end).filter(|_| model.task.has_curve());
    let part = |(cause, values): Curve| {
        let slot = |(before, value): (Micros, &f64)| CurvePoint {
            start: end + before * step,
            time: end + (before + 1) * step,
            value: *value,
            bounds: None,
        };
        let curve = Vec::from_iter((0..).zip(&values).map(slot));
        let sum = |day: usize| Some(totals::total(&curve, &days.as_ref()?[day], 0.0)?.0);
        let amounts = [values.last().copied(), sum(0), sum(1)].map(Option::unwrap_or_default);
        Part { cause, amounts }
    };
    curves.into_iter().map(part).collect()
}
