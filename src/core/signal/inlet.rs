//! From a value as it is sent to the one that a source stands for: in one unit, scaled, with its terms
//! added, and as an angle.

use super::field::Field;
use super::term::{Term, Times};
use crate::config::{Angle, Condition, Source};
use crate::decode::{Unit, Value, presence};
use crate::time::Micros;

/// The most powers of ten between two units of one source. It keeps their factor finite.
const MAX_POWER: i64 = 30;

#[derive(Clone, Debug, Default)]
pub struct Inlet {
    /// The first unit that the source was sent in.
    unit: Option<Unit>,
    /// An angle is counted to within half a turn of this, which follows it round.
    centre: Option<f64>,
    terms: Vec<Term>,
}
crate::mirror!(Inlet {
    unit,
    centre,
    terms
});

/// The turn from one direction to another, from -180 to 180 degrees.
pub fn turn(from: f64, to: f64) -> f64 {
    (to - from + 180.0).rem_euclid(360.0) - 180.0
}

/// `value` times `factor`, as a division where that is more exact: 0.001 is not exact in binary, and 1000 is.
fn times(value: f64, factor: f64) -> f64 {
    let divisor = (1.0 / factor).round();
    if factor.abs() < 1.0 && 1.0 / divisor == factor {
        value / divisor
    } else {
        value * factor
    }
}

/// A value in the `unit` that its source has, which is its own if there is none yet; and scaled. That of `away` is a switch.
pub fn scaled(source: &Source, value: &Value, unit: &mut Option<Unit>) -> Field {
    let field = in_unit(source, value, unit);
    match &source.away {
        Some(Condition::On) if let Some(is_there) = value.text().and_then(presence) => {
            Field::Switch((!is_there).into())
        }
        Some(condition) => field.meets(condition),
        None => field,
    }
}

fn in_unit(source: &Source, value: &Value, unit: &mut Option<Unit>) -> Field {
    let mut number = match Field::of(value) {
        Field::Number(number) if source.missing.contains(&number) => {
            return Field::Sentinel(number);
        }
        Field::Number(number) => number,
        Field::Switch(on) if source.scale != 1.0 => on,
        other => return other,
    };
    if let Some(sent) = value.unit() {
        unit.take_if(|usual| usual.base != sent.base);
        let usual = unit.get_or_insert_with(|| sent.clone());
        let power = sent.power.saturating_sub(usual.power);
        let power = power.clamp(-MAX_POWER, MAX_POWER);
        let factor = 10_f64.powi(power.abs() as i32);
        number = if power < 0 {
            number / factor
        } else {
            number * factor
        };
    }
    Some(times(number, source.scale))
        .filter(|number| number.is_finite())
        .map_or(Field::Missing, Field::Number)
}

/// The sine or the cosine of an angle, whichever this input takes.
pub fn part_of(source: &Source, number: f64) -> f64 {
    match source.angle {
        Some(Angle::Sine) => number.to_radians().sin(),
        Some(Angle::Cosine) => number.to_radians().cos(),
        Some(Angle::Whole) | None => number,
    }
}

impl Inlet {
    /// As `scaled`. The unit that the config `states`, if any, stands in for the first that is sent.
    pub fn scaled(&mut self, source: &Source, value: &Value, states: Option<&str>) -> Field {
        if self.unit.is_none() && source.scale == 1.0 {
            self.unit = states
                .filter(|_| value.unit().is_some())
                .and_then(Unit::named);
        }
        scaled(source, value, &mut self.unit)
    }

    /// Takes a value of one of the source's terms; `None` if that says it has none.
    pub fn take_term(
        &mut self,
        source: &Source,
        index: usize,
        value: Option<&Value>,
        at: Times,
        listening: Micros,
    ) {
        self.terms.resize_with(source.add.len(), Term::default);
        let (own, term) = (&source.add[index], &mut self.terms[index]);
        let value = match value.map(|value| scaled(own, value, &mut term.unit)) {
            Some(Field::Number(value) | Field::Switch(value)) => Some(value),
            _ => None,
        };
        term.take(value, at, (own.stale, source.counter), listening);
    }

    /// Changes until when the term's value holds.
    pub fn hold_term(&mut self, index: usize, change: impl FnOnce(Micros) -> Micros) {
        if let Some(term) = self.terms.get_mut(index) {
            term.hold(change);
        }
    }

    /// The term's sender is gone.
    pub fn end_term(&mut self, index: usize) {
        self.terms.get_mut(index).into_iter().for_each(Term::end);
    }

    /// After the clock has been set back to `time`.
    pub fn rewind(&mut self, time: Micros) {
        self.terms.iter_mut().for_each(|term| term.rewind(time));
    }

    /// For how long after its arrival a reading should wait for the terms. `interval` is the source's usual one.
    pub fn wait(&self, source: &Source, at: Times, interval: Micros) -> Micros {
        let unheard = Term::default();
        let awaited = (0..source.add.len()).filter(|index| !source.add[*index].is_never_late);
        let terms = awaited.map(|index| self.terms.get(index).unwrap_or(&unheard));
        terms.map(|term| term.wait(at, interval)).max().unwrap_or(0)
    }

    /// The terms that had no value for the source's latest reading.
    pub fn lacking(&self) -> impl Iterator<Item = usize> {
        (0..self.terms.len()).filter(|index| self.terms[*index].lacking)
    }

    /// Adds the terms to a scaled number, unless one is `lacking`.
    pub fn sum(
        &mut self,
        source: &Source,
        number: f64,
        at: Times,
        interval: Micros,
    ) -> Option<f64> {
        self.terms.resize_with(source.add.len(), Term::default);
        let mut sum = Some(number);
        for term in &mut self.terms {
            let value = term.value_for(at, interval);
            sum = sum.zip(value).map(|(sum, value)| sum + value);
        }
        sum
    }

    /// Takes a number as an angle, if the source is one. Its centre follows at this `pace`.
    pub fn angle(&mut self, source: &Source, number: f64, pace: f64) -> f64 {
        if source.angle != Some(Angle::Whole) {
            return part_of(source, number);
        }
        let centre = self.centre.get_or_insert(turn(180.0, number) + 180.0);
        let counted = number - 360.0 * ((number - *centre) / 360.0).round();
        *centre += pace * turn(*centre, number);
        counted
    }
}
