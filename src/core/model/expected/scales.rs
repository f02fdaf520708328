//! The scales of the label and of the inputs that are known ahead, and the ranges in which they have been seen.

use bincode::{Decode, Encode};

use super::conditions::Lagged;
use super::samples::Samples;
use super::tuning::*;

/// For an input with a long tail on its high side, such as rain. Its logarithm tells small values apart.
#[derive(Clone, Copy, Debug, Encode, Decode)]
struct LogScale {
    /// The logarithm is that of the distance from `origin`, and is linear up to about `unit`.
    origin: f64,
    unit: f64,
    mean: f64,
    sd: f64,
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Summary {
    pub mean: f64,
    pub sd: f64,
    pub low: f64,
    pub high: f64,
    log_scale: Option<LogScale>,
}

impl Summary {
    /// Of values with their weights. It leaves out NaN.
    fn of(values: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let known = values.filter(|(value, _)| !value.is_nan());
        let total: f64 = known.clone().map(|(_, weight)| weight).sum();
        let mean_of = |term: &dyn Fn(f64) -> f64| -> f64 {
            let terms = known
                .clone()
                .map(|(value, weight)| weight / total * term(value));
            terms.sum()
        };
        let values = || known.clone().map(|(value, _)| value);
        let [low, high] = [f64::min, f64::max].map(|pick| values().fold(f64::NAN, pick));
        // Taken from the least, so that a constant has exactly no spread.
        let mean = low + mean_of(&|value| value - low);
        let sd = mean_of(&|value| (value - mean).powi(2)).sqrt();
        let is_skewed = mean_of(&|value| ((value - mean) / sd).powi(3)) > MAX_LINEAR_SKEWNESS;
        let log_scale = is_skewed.then(|| {
            let mut all = Vec::from_iter(values());
            let middle = all.len() / 2;
            let unit =
                *all.select_nth_unstable_by(middle, f64::total_cmp).1 - low + MIN_LOG_UNIT_SDS * sd;
            let log = |value: f64| ((value - low) / unit).asinh();
            let mean = mean_of(&log);
            LogScale {
                origin: low,
                unit,
                mean,
                sd: mean_of(&|value| (log(value) - mean).powi(2)).sqrt(),
            }
        });
        Self {
            log_scale,
            mean,
            sd,
            low,
            high,
        }
    }

    /// Zero for NaN, and for all values if it has no spread.
    pub fn scaled(&self, value: f64) -> f64 {
        let scaled = (value - self.mean) / self.sd;
        if scaled.is_finite() { scaled } else { 0.0 }
    }

    /// An input as a feature.
    pub fn feature(&self, value: f64) -> f64 {
        let scaled = match self.log_scale.filter(|_| !value.is_nan()) {
            Some(LogScale {
                origin,
                unit,
                mean,
                sd,
            }) => (((value - origin) / unit).asinh() - mean) / sd,
            None => self.scaled(value),
        };
        scaled.clamp(-CLIP_SDS, CLIP_SDS)
    }

    fn include(&mut self, value: f64) {
        (self.low, self.high) = (self.low.min(value), self.high.max(value));
    }
}

/// The place of the average over a day among an input's values.
const DAILY: usize = 3;

fn widened([low, high]: [f64; 2], value: f64) -> [f64; 2] {
    [low.min(value), high.max(value)]
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Scales {
    pub label: Summary,
    /// The label's first guess for a day away.
    pub away_level: f64,
    pub inputs: Vec<Summary>,
    /// The range of each one's average over a day.
    daily_ranges: Vec<[f64; 2]>,
    /// The units of time that they were taken over.
    pub units: f64,
    /// Those of each input, which may have joined later.
    input_units: Vec<f64>,
}

/// The units of time since each input's first value.
fn input_units(samples: &Samples) -> Vec<f64> {
    let units = |input: usize| {
        let known = samples.all.iter().enumerate();
        let known = known.filter(|(sample, _)| !samples.inputs(*sample)[input][0].is_nan());
        known.map(|(_, sample)| sample.units).sum()
    };
    (0..samples.inputs(0).len()).map(units).collect()
}

impl Scales {
    pub fn of(samples: &Samples) -> Self {
        let all = || samples.all.iter();
        let input = |input: usize| {
            let values = (0..samples.all.len()).map(|sample| samples.inputs(sample)[input][0]);
            Summary::of(values.zip(all().map(|sample| sample.units)))
        };
        let mut labels = Vec::from_iter(all().map(|sample| sample.label));
        let rank = (AWAY_QUANTILE * labels.len() as f64) as usize;
        let daily_range = |input: usize| {
            let values = (0..samples.all.len()).map(|sample| samples.inputs(sample)[input][DAILY]);
            values.fold([f64::NAN; 2], widened)
        };
        Self {
            daily_ranges: (0..samples.inputs(0).len()).map(daily_range).collect(),
            label: Summary::of(all().map(|sample| (sample.label, sample.units))),
            away_level: *labels.select_nth_unstable_by(rank, f64::total_cmp).1,
            inputs: (0..samples.inputs(0).len()).map(input).collect(),
            units: all().map(|sample| sample.units).sum(),
            input_units: input_units(samples),
        }
    }

    pub fn fits(&self, inputs: usize) -> bool {
        self.inputs.len() == inputs && self.input_units.len() == inputs
    }

    /// Whether the record of an input has grown by so much that its scale is to be taken again.
    pub fn is_outgrown(&self, samples: &Samples) -> bool {
        let mut units = input_units(samples).into_iter().zip(&self.input_units);
        units.any(|(now, then)| now > RESCALE_GROWTH * then)
    }

    /// How much each input counts, from 0 to 1. One that has joined late tells the latest days from all others, and
    /// would be given whatever was odd about those.
    pub fn trust(&self) -> impl Iterator<Item = f64> {
        let evidence = |units: f64| units / (units + LATE_INPUT_UNITS);
        (self.input_units.iter()).map(move |units| evidence(*units) / evidence(self.units))
    }

    pub fn trusts_an_input(&self) -> bool {
        self.trust().any(|trust| trust > MIN_TRUST)
    }

    /// Widens the ranges that were seen. Returns `false` if the sample moves what had no spread, and so has no scale.
    pub fn include(&mut self, label: f64, inputs: &[Lagged]) -> bool {
        self.label.include(label);
        for (summary, [now, ..]) in self.inputs.iter_mut().zip(inputs) {
            summary.include(*now);
        }
        for (range, input) in self.daily_ranges.iter_mut().zip(inputs) {
            *range = widened(*range, input[DAILY]);
        }
        let has_scale = |one: &Summary| {
            one.sd > 0.0 || one.low.is_nan() || one.low == one.high && one.mean == one.low
        };
        self.inputs.iter().chain([&self.label]).all(has_scale)
    }

    pub fn novelty(&self, inputs: &[Lagged]) -> f64 {
        let outside = |[low, high]: [f64; 2], value: f64| {
            (low - value).max(value - high) - f64::from(f32::EPSILON) * value.abs()
        };
        let of_input = |((summary, daily), input): ((&Summary, &[f64; 2]), &Lagged)| {
            outside([summary.low, summary.high], input[0]).max(outside(*daily, input[DAILY]))
                / summary.sd
        };
        let inputs = self.inputs.iter().zip(&self.daily_ranges).zip(inputs);
        inputs.map(of_input).fold(0.0, f64::max)
    }

    /// How far the inputs lie beyond all that was seen, in their standard deviations. Zero unless that is far.
    pub fn beyond(&self, inputs: &[Lagged]) -> f64 {
        let mut farthest = 0.0_f64;
        let scales = self.inputs.iter().zip(&self.input_units);
        for ((Summary { low, high, sd, .. }, units), [value, ..]) in scales.zip(inputs) {
            let margin = FAR_RANGES + EARLY_RANGES / units.sqrt();
            let distance = (low - value).max(value - high) - margin * (high - low);
            // The history rounds its values.
            if distance > f64::from(f32::EPSILON) * value.abs() {
                farthest = farthest.max((distance / sd).min(MAX_BEYOND_SDS));
            }
        }
        farthest
    }
}
