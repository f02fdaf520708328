//! Mixes a forecast with the one that `other_forecast` names. That one has the whole share at first, and the
//! model's own gains as much as it earns.
//!
//! The other forecast is also an input of the expected value, which is how the model learns its faults. This last
//! stage needs no training, so it works from the first reading.

use std::collections::VecDeque;

use bincode::{Decode, Encode};

use super::band::drawn;
use super::tuning::*;
use crate::config::Model;
use crate::model::experts::{Adaptation, Calibrator, Candidates, Weights, dot};
use crate::model::forecast::horizon::{Horizon, band_of};
use crate::model::mean;
use crate::model::prediction::Point;
use crate::model::sensors::Sensors;
use crate::model::status::OtherForecastStatus;
use crate::signal::source_name;
use crate::stored::sections;
use crate::time::Micros;

sections!(OtherForecast: "other forecast" 1);

/// The parts of a mix are the other forecast, the same corrected for being too high or too low, and the model's own.
const PARTS: usize = 3;
const OWN: usize = 2;
/// Their shares before any error.
const STANDING: [f64; PARTS] = [1.0, 0.0, 0.0];

#[derive(Clone, Encode, Decode)]
pub struct OtherForecast {
    /// The source and the leads that it has learned about.
    subject: String,
    bands: Vec<BandMix>,
    /// Fading sums of the sizes of the labels, and of the other forecast for them.
    sizes: [f64; 2],
    /// The first over the second, once that can be told.
    ratio: f64,
}

#[derive(Clone, Encode, Decode)]
struct BandMix {
    weights: Weights,
    /// Fading means of the products of the parts' errors, and the labels so far.
    products: [[f64; PARTS]; PARTS],
    count: f64,
    calibrator: Calibrator<2>,
    /// In the order in which they fall due.
    pending: VecDeque<PendingMix>,
}

/// A mix that waits for its label.
#[derive(Clone, Encode, Decode)]
struct PendingMix {
    time: Micros,
    parts: [f64; PARTS],
    value: f64,
    candidates: Option<Candidates<2>>,
}

fn subject(model: &Model) -> Option<String> {
    let (source, horizon) = (model.other_forecast()?.1, Horizon::of(model));
    let (name, step, leads) = (source_name(source), horizon.step?, horizon.leads());
    Some(format!("{name}, {leads:?} steps of {step}"))
}

/// The other forecast as it was sent, for the step `lead` after the one that ends at `end`.
fn sent(model: &Model, sensors: &Sensors, end: Micros, lead: usize) -> Option<f64> {
    let (place, step) = (model.other_forecast()?.0, model.task.clock_step()?);
    sensors.inputs()[place].forecast_for(end + step * lead as Micros, step)
}

/// What brings the other forecast to the target's unit, if the target has been this `ratio` of it.
fn unit_factor(ratio: f64) -> f64 {
    match ratio.max(1.0 / ratio) < OTHER_UNIT_RATIO {
        true => 1.0,
        false => ratio,
    }
}

impl BandMix {
    fn new() -> Self {
        Self {
            weights: Weights::new(&STANDING),
            products: [[0.0; PARTS]; PARTS],
            count: 0.0,
            calibrator: Calibrator::new(OTHER_WIDTH_SHARES),
            pending: VecDeque::new(),
        }
    }

    /// A small share may be chance, and costs much where another part is far better, so it is left out.
    fn shares(&self) -> [f64; PARTS] {
        let kept: [f64; PARTS] =
            std::array::from_fn(|part| (self.weights.shares()[part] - LEAST_SHARE).max(0.0));
        kept.map(|share| share / kept.iter().sum::<f64>())
    }

    /// One candidate for the interval is the model's own, scaled as the mix has scaled its errors, and widened by
    /// the distance to the mix while few of those are known. The other is the mix's usual error.
    fn mix(&self, time: Micros, [other, corrected]: [f64; 2], own: Point) -> PendingMix {
        let (parts, shares) = ([other, corrected, own.value], self.shares());
        let mix = |parts: [f64; PARTS]| dot(&shares, &parts);
        let (value, error) = (mix(parts), mix(self.products.map(mix)).max(0.0).sqrt());
        let ratio = error / self.products[OWN][OWN].sqrt();
        let known = 1.0 - (-self.count / TRUST_DOUBT_LABELS).exp();
        let scale = if ratio.is_finite() { ratio } else { 1.0 }.powf(known);
        let side = |width| {
            [
                scale * width + (1.0 - known) * (value - own.value).abs(),
                error,
            ]
        };
        PendingMix {
            time,
            parts,
            value,
            candidates: own.widths().map(|widths| widths.map(side)),
        }
    }

    fn point(&self, mix: &PendingMix) -> Point {
        mix.candidates.map_or(Point::bare(mix.value), |candidates| {
            Point::within(mix.value, self.calibrator.widths(&candidates))
        })
    }

    /// Errors in a row share their cause, so it takes `overlap` of them to count as one. They count for less still
    /// if the two forecasts now differ by more than they did then, by the mean square `apart`: which of them had
    /// the night right says little of the day.
    fn learn(&mut self, made: &PendingMix, label: f64, overlap: f64, apart: f64) {
        let errors = made.parts.map(|part| label - part);
        self.count += 1.0;
        // The model's own errors fall quickly while it is young.
        let memory =
            (MEMORY_LABELS[0] + MEMORY_AGE_SHARE * self.count).min(TRUST_MEMORY_LABELS * overlap);
        let rate = 1.0 / self.count.min(memory);
        for (row, error) in self.products.iter_mut().zip(errors) {
            *row = std::array::from_fn(|k| row[k] + rate * (error * errors[k] - row[k]));
        }
        let [[other, _, both], _, [.., own]] = self.products;
        let novelty = apart / (other + own - 2.0 * both).max(f64::MIN_POSITIVE);
        let adaptation = Adaptation {
            memory,
            doubt: OTHER_DOUBT_LABELS * overlap * novelty.clamp(1.0, MAX_NOVELTY),
            leverage: f64::INFINITY,
            min_share: 0.0,
        };
        self.weights.learn(&errors, &STANDING, adaptation);
        if let Some(candidates) = &made.candidates {
            let (widths, error) = (self.calibrator.widths(candidates), label - made.value);
            let rate = CALIBRATION_RATES[1] / overlap;
            self.calibrator.learn(candidates, widths, error, rate);
        }
    }
}

impl OtherForecast {
    /// `None` for a model without one.
    pub fn new(model: &Model) -> Option<Box<Self>> {
        Some(Box::new(Self {
            subject: subject(model)?,
            bands: Vec::from_iter((0..Horizon::of(model).band_count()).map(|_| BandMix::new())),
            sizes: [0.0; 2],
            ratio: 1.0,
        }))
    }

    pub fn full_bytes(model: &Model) -> usize {
        let pending = 2 * Horizon::of(model).steps * size_of::<PendingMix>();
        model.other_forecast().map_or(0, |_| pending)
    }

    pub fn fits(&self, model: &Model) -> bool {
        let has_all = |band: &BandMix| band.weights.shares().len() == STANDING.len();
        subject(model).as_ref() == Some(&self.subject)
            && self.bands.len() == Horizon::of(model).band_count()
            && self.bands.iter().all(has_all)
    }

    /// As it is to be stored for this model. A seed's has learned about the same source under another name.
    pub fn stored_for(&self, model: &Model) -> Option<Self> {
        Some(Self {
            subject: subject(model)?,
            ..self.clone()
        })
    }

    pub fn status(&self) -> OtherForecastStatus {
        OtherForecastStatus {
            share: 1.0 - self.bands[self.bands.len() - 1].shares()[OWN],
            factor: unit_factor(self.ratio),
        }
    }

    /// Its value for the step `lead` after the one that ends at `end`, in the target's unit.
    pub fn at(&self, model: &Model, sensors: &Sensors, end: Micros, lead: usize) -> Option<f64> {
        Some(self.parts(sent(model, sensors, end, lead)?)[0])
    }

    fn parts(&self, sent: f64) -> [f64; 2] {
        [unit_factor(self.ratio) * sent, self.ratio * sent]
    }

    /// Takes the label of the step that ends at `end`, if there is one to learn.
    pub fn settle(&mut self, model: &Model, sensors: &Sensors, end: Micros, label: Option<f64>) {
        let horizon = Horizon::of(model);
        let reach = end + horizon.step.unwrap_or(0) * horizon.steps as Micros;
        let pending = self.bands.iter().flat_map(|band| &band.pending);
        let apart = mean(pending.map(|made| (made.parts[0] - made.parts[OWN]).powi(2)));
        for (band, leads) in self.bands.iter_mut().zip(horizon.bands()) {
            // What lies beyond the horizon was made before the clock was set back.
            band.pending.retain(|made| made.time < reach);
            while let Some(made) = band.pending.pop_front_if(|made| made.time <= end) {
                if let Some(label) = label.filter(|_| made.time == end) {
                    band.learn(
                        &made,
                        label,
                        (*leads.end() as f64).sqrt(),
                        apart.unwrap_or(0.0),
                    );
                }
            }
        }
        if let Some((label, other)) = label.zip(sent(model, sensors, end, 0)) {
            let ahead = (1..=horizon.steps).filter_map(|lead| sent(model, sensors, end, lead));
            self.compare_sizes([label, other], ahead.map(f64::abs).fold(0.0, f64::max));
        }
    }

    /// A night or a dawn says nothing of the ratio, so what was compared must be near the `largest` value ahead.
    /// The errors in another unit are forgotten.
    fn compare_sizes(&mut self, both: [f64; 2], largest: f64) {
        let keep = 1.0 - 1.0 / OTHER_SIZE_LABELS;
        self.sizes = [0, 1].map(|k| keep * self.sizes[k] + both[k].abs());
        let ratio = self.sizes[0] / self.sizes[1];
        if ratio.is_normal() && 2.0 * self.sizes[1] >= largest {
            if (unit_factor(ratio) == 1.0) != (unit_factor(self.ratio) == 1.0) {
                self.bands.fill_with(BandMix::new);
            }
            self.ratio = ratio;
        }
    }

    /// Notes the model's own `points`, which follow the step that ended at `end`, to learn from them.
    pub fn expect(&mut self, model: &Model, sensors: &Sensors, end: Micros, points: &[Point]) {
        let horizon = Horizon::of(model);
        let (step, bands) = (horizon.step.unwrap_or(1), horizon.bands());
        for (lead, own) in horizon.leads().zip(points) {
            let time = end + step * lead as Micros;
            let band = band_of(&bands, lead);
            if drawn(&bands[band], (time / step) as u64) == lead
                && let Some(sent) = sent(model, sensors, end, lead)
            {
                let (other, band) = (self.parts(sent), &mut self.bands[band]);
                let place = band.pending.partition_point(|made| made.time < time);
                band.pending.insert(place, band.mix(time, other, *own));
            }
        }
    }

    /// Mixes it into those `points` that it has a value for, and returns its value for each.
    pub fn blend(
        &self,
        model: &Model,
        sensors: &Sensors,
        end: Micros,
        points: &mut [Point],
    ) -> Vec<Option<f64>> {
        let horizon = Horizon::of(model);
        let bands = horizon.bands();
        let blend = |(lead, point): (usize, &mut Point)| {
            let other = self.parts(sent(model, sensors, end, lead)?);
            let band = &self.bands[band_of(&bands, lead)];
            *point = band.point(&band.mix(end, other, *point));
            Some(other[0])
        };
        horizon.leads().zip(points).map(blend).collect()
    }
}
