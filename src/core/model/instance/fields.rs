//! The values that a reading has for each source of a route.

use smallvec::SmallVec;

use super::state::Instance;
use super::tuning::{CENTRE_RATE, FORECAST_CENTRE_RATE};
use crate::config::Source;
use crate::decode::{Row, Value};
use crate::fault::Reason;
use crate::model::kind::Effects;
use crate::model::plan::{Plan, Route};
use crate::signal::{Field, Times, scaled};
use crate::stored::Arrived;

/// One for each source of a route.
pub type Fields = SmallVec<[Field; 8]>;

/// A source's value, if the reading has it: `None` inside if its quality is bad.
pub fn good_value<'r>(source: &Source, row: &Row<'r>) -> Option<Option<Value<'r>>> {
    let quality = source.quality.as_ref();
    let flag = quality.and_then(|quality| Some((quality, row.get(&quality.field)?)));
    let is_good = flag.is_none_or(|(quality, flag)| match &quality.is[..] {
        [] => flag.is_good(),
        values => values.iter().any(|value| Field::of(&flag).is_spelt(value)),
    });
    row.get(&source.field).map(|value| is_good.then_some(value))
}

/// The value of the `learn_while` source in a reading.
pub fn state(source: &Source, row: &Row) -> Option<Field> {
    Some(good_value(source, row)?.map_or(Field::Missing, |value| scaled(source, &value, &mut None)))
}

pub fn has_terms(plan: &Plan, route: &Route, row: &Row) -> bool {
    let has = |&(index, term): &(_, usize)| row.get(&plan.source(index).add[term].field).is_some();
    route.terms.iter().any(has)
}

impl Instance {
    /// The value of each of a route's sources, before any terms are added.
    pub(super) fn fields(&mut self, plan: &Plan, route: &Route, row: &Row) -> Fields {
        let field = |&index: &usize| {
            let source = plan.source(index);
            match good_value(source, row) {
                None => Field::Absent,
                Some(None) => Field::Missing,
                Some(Some(value)) if plan.model.task.is_text() => value
                    .text()
                    .map_or(Field::Missing, |text| Field::Text(text.to_owned())),
                Some(Some(value)) if index == 0 && !plan.classes().is_empty() => {
                    Field::class(&value, plan.classes())
                }
                Some(Some(value)) => {
                    let is_target = index == 0 && !plan.model.task.is_watch();
                    let unit = if is_target {
                        &plan.model.unit
                    } else {
                        &source.unit
                    };
                    let inlet = &mut self.sensors.series[index].inlet;
                    inlet.scaled(source, &value, unit.as_deref())
                }
            }
        };
        route.sources.iter().map(field).collect()
    }

    pub(super) fn times(&self, arrived: &Arrived) -> Times {
        let time = self.follower_time(arrived.device, arrived.arrival);
        Times {
            time,
            timed: arrived.device == Some(time),
            arrival: arrived.arrival,
        }
    }

    pub(super) fn take_terms(&mut self, plan: &Plan, route: &Route, row: &Row, at: Times) {
        let listening = self.listening_since(self.listening);
        for &(index, term) in &route.terms {
            let source = plan.source(index);
            if let Some(value) = good_value(&source.add[term], row) {
                let inlet = &mut self.sensors.series[index].inlet;
                inlet.take_term(source, term, value.as_ref(), at, listening);
            }
        }
    }

    /// Adds each source's terms, and converts the sources that are angles.
    pub(super) fn finish(
        &mut self,
        plan: &Plan,
        route: &Route,
        fields: &mut [Field],
        at: Times,
        effects: &mut Effects,
    ) {
        let rate = match plan.model.task.steps_ahead() {
            Some(_) => FORECAST_CENTRE_RATE,
            None => CENTRE_RATE,
        };
        for (&index, field) in route.sources.iter().zip(fields) {
            let source = plan.source(index);
            if let Field::Number(number) = *field
                && (source.angle.is_some() || !source.add.is_empty())
            {
                let series = &mut self.sensors.series[index];
                if let Some(sum) = series.inlet.sum(source, number, at, series.cadence.usual()) {
                    *field = Field::Number(series.inlet.angle(source, sum, rate));
                    continue;
                }
                *field = Field::Absent;
                // The last sum is no label for the steps from here on.
                let time = at.time - source.delay;
                if series.timeline.last().is_some_and(|last| last.time < time) {
                    series.end(time - 1);
                }
                if let Some(term) = series.inlet.lacking().next() {
                    let (term, sum) = (source.add[term].describe(), source.describe());
                    let detail = format!("{term} has no value to add to {sum}");
                    effects.fault(Reason::Missing, detail);
                }
            }
        }
    }
}
