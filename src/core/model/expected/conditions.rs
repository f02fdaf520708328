//! What is known of one step, apart from the target: its day, and the inputs with their recent past.

use bincode::{Decode, Encode};

use super::tuning::{LAGS, unit};
use crate::config::{Model, Source};
use crate::time::{DAY, Micros, utc_offset};

/// Whether an input goes to the expected value. A forecast's other experts take the rest.
pub fn is_driver(source: &Source) -> bool {
    source.ahead || source.away.is_some()
}

/// The places among the model's inputs of those that are numbers known ahead.
pub fn drivers(model: &Model) -> impl Iterator<Item = usize> {
    let inputs = model.inputs.iter().enumerate();
    inputs.filter_map(|(place, input)| (input.ahead && input.away.is_none()).then_some(place))
}

/// `input` gives each of the model's inputs.
pub fn is_away(model: &Model, input: impl Fn(usize) -> f64) -> bool {
    model.away().is_some_and(|(place, _)| input(place) > 0.5)
}

#[derive(Clone, Copy, Default)]
pub struct Day {
    /// The share of the local day that has passed.
    pub time: f64,
    /// Monday is 0.
    pub weekday: u8,
    /// Never on a Sunday, which a holiday is taken for.
    pub is_holiday: bool,
    pub is_away: bool,
}

impl Day {
    /// For the `width` of time up to `end`. `input` gives each of the model's inputs then.
    pub fn at(model: &Model, end: Micros, width: Micros, input: impl Fn(usize) -> f64) -> Self {
        let middle = end - width / 2;
        let local = middle + utc_offset(&model.zone, middle);
        let day = local.div_euclid(DAY);
        // 1970 began on a Thursday.
        let weekday = (day + 3).rem_euclid(7) as u8;
        let is_listed = model.holidays.as_ref().is_some_and(|all| all.has(day));
        Self {
            time: local.rem_euclid(DAY) as f64 / DAY as f64,
            weekday,
            is_holiday: is_listed && weekday != 6,
            is_away: is_away(model, input),
        }
    }

    pub fn is_ordinary(self) -> bool {
        !self.is_holiday && !self.is_away
    }

    /// The same day, with people at home and at work.
    pub fn ordinary(self) -> Self {
        Self {
            is_holiday: false,
            is_away: false,
            ..self
        }
    }
}

/// An input's value, and then its moving averages. All are NaN until it has had a value.
pub type Lagged = [f64; 1 + LAGS.len()];

/// The inputs that are known ahead, at one step.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Conditions {
    pub inputs: Vec<Lagged>,
    /// Whether any of them has a value now.
    pub has_values: bool,
}

impl Conditions {
    pub fn new(model: &Model) -> Self {
        Self {
            inputs: drivers(model).map(|_| [f64::NAN; _]).collect(),
            has_values: false,
        }
    }

    /// How far each average moves in a step of this `width`.
    pub fn rates(model: &Model, width: Micros) -> [f64; LAGS.len()] {
        let units = width as f64 / unit(model.task.clock_step().unwrap_or(width)) as f64;
        LAGS.map(|lag| 1.0 - (-units / lag).exp())
    }

    /// Moves on by a step. An input without a value is taken to be at its slowest average.
    pub fn advance(
        &mut self,
        model: &Model,
        rates: [f64; LAGS.len()],
        input: impl Fn(usize) -> f64,
    ) {
        self.has_values = false;
        for ([now, averages @ ..], place) in self.inputs.iter_mut().zip(drivers(model)) {
            *now = input(place);
            self.has_values |= !now.is_nan();
            if now.is_nan() {
                *now = averages[LAGS.len() - 1];
            }
            let mut faster = *now;
            for (average, rate) in averages.iter_mut().zip(rates) {
                let moved = *average + rate * (faster - *average);
                *average = if average.is_nan() { faster } else { moved };
                faster = *average;
            }
        }
    }
}
