//! What the expected value has lately left over, and simple forecasts of that.

use bincode::{Decode, Encode};

use super::past::cycle;
use crate::model::expected::unit;
use crate::time::{DAY, Micros};

/// It looks back over this many days, and at most over this many steps.
const DAYS: usize = 14;
const MAX_STEPS: usize = 4096;
/// The weight of each day, over that of the day after it.
const DAY_FADE: f64 = 0.85;
/// The shares of a passing and of a lasting residual that are left after one unit of time.
const DECAYS: [f64; 2] = [0.6, 0.93];
/// The units of time that count as lately.
const LATELY: usize = 6;

/// A residual that has come at the same time on two days is a new habit if the two are within this share of each
/// other, and this many times the median one at that time in the week before.
const HABIT_TOLERANCE: f64 = 0.3;
const HABIT_TIMES: f64 = 5.0;

/// The number of simple forecasts.
pub const SIMPLE: usize = 8;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Residuals {
    /// One for each step, the latest first; NaN if it has none.
    values: Vec<f32>,
    /// The end of the latest.
    end: Micros,
}

/// A weighted mean, which is zero until it has a value.
#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    fn add(&mut self, value: f64, weight: f64) {
        (self.sum, self.weight) = (self.sum + weight * value, self.weight + weight);
    }

    fn get(self) -> f64 {
        self.sum / self.weight.max(f64::MIN_POSITIVE)
    }
}

/// Each of the latest days, with its weight.
fn faded_days() -> impl Iterator<Item = (usize, f64)> {
    (0..DAYS).zip(std::iter::successors(Some(1.0), |weight| {
        Some(weight * DAY_FADE)
    }))
}

impl Residuals {
    fn capacity(step: Micros) -> usize {
        ((DAYS + 1) * (cycle(step) / step) as usize).min(MAX_STEPS)
    }

    pub fn full_bytes(step: Micros) -> usize {
        Self::capacity(step) * size_of::<f32>()
    }

    /// How far back it reaches.
    pub fn span(step: Micros) -> Micros {
        step.saturating_mul(Self::capacity(step) as Micros)
    }

    /// Moves on to the step that ends at `end`. After the clock was set back, it starts again.
    pub fn advance(&mut self, step: Micros, end: Micros) {
        let passed = end.saturating_sub(std::mem::replace(&mut self.end, end)) / step;
        let capacity = Self::capacity(step);
        let passed = usize::try_from(passed).map_or(capacity, |passed| passed.min(capacity));
        self.values.resize(capacity, f32::NAN);
        self.values.copy_within(..capacity - passed, passed);
        self.values[..passed].fill(f32::NAN);
    }

    pub fn set(&mut self, step: Micros, end: Micros, residual: f64) {
        if let Some(value) = self.values.get_mut(((self.end - end) / step) as usize) {
            *value = residual as f32;
        }
    }

    fn known(&self, ago: usize) -> Option<f64> {
        self.values
            .get(ago)
            .filter(|value| value.is_finite())
            .map(|value| f64::from(*value))
    }

    fn at(&self, ago: usize) -> f64 {
        self.known(ago).unwrap_or(0.0)
    }

    /// The means of the residuals of `count` steps from `ago` back, and of their squares.
    fn means(&self, ago: usize, count: usize) -> [Mean; 2] {
        let mut means = [Mean::default(); 2];
        for residual in self
            .values
            .iter()
            .skip(ago)
            .take(count)
            .filter(|value| value.is_finite())
        {
            means[0].add(f64::from(*residual), 1.0);
            means[1].add(f64::from(*residual).powi(2), 1.0);
        }
        means
    }

    pub fn outlook(&self, step: Micros) -> ResidualOutlook<'_> {
        let day = (cycle(step) / step) as usize;
        let steps_in_unit = unit(step) as f64 / step as f64;
        let [mut usual_level, mut usual_now, mut squares] = [Mean::default(); 3];
        for (days, weight) in faded_days() {
            let [level, square] = self.means(days * day, day);
            usual_level.add(level.get(), weight);
            usual_now.add(self.at((days + 1) * day), weight);
            squares.add(square.get(), square.weight);
        }
        let [today, square_today] = self.means(0, day).map(Mean::get);
        ResidualOutlook {
            residuals: self,
            day,
            has_weekends: cycle(step) == DAY,
            log_decays: DECAYS.map(|decay| decay.ln() / steps_in_unit),
            daily_level: today.abs().max(self.means(day, day)[0].get().abs()),
            level: today - usual_level.get(),
            latest: self.at(0) - usual_now.get(),
            lately: self.means(0, (LATELY as f64 * steps_in_unit) as usize)[0].get(),
            error: square_today.max(squares.get()).sqrt().max(self.at(0).abs()),
        }
    }
}

/// What the forecasts of all leads share.
pub struct ResidualOutlook<'a> {
    residuals: &'a Residuals,
    /// The steps in a day.
    day: usize,
    has_weekends: bool,
    /// For one step.
    log_decays: [f64; 2],
    /// How far the last day and the last step were from the usual.
    level: f64,
    latest: f64,
    lately: f64,
    /// The larger of the last two days' mean residuals.
    daily_level: f64,
    /// The usual size of a residual, or the latest's if that is greater.
    pub error: f64,
}

impl ResidualOutlook<'_> {
    /// The range of the residual at a lead, if the last two days have shown a new habit at that time, such as
    /// charging a car. A habit takes less than half of the day, unlike a fault or a trip.
    pub fn habit(&self, lead: usize) -> Option<[f64; 2]> {
        let earlier = |days: usize| {
            self.residuals
                .known((lead.div_ceil(self.day) + days) * self.day - lead)
        };
        let (last, before) = (earlier(0)?, earlier(1)?);
        let (size, difference) = (last.abs().min(before.abs()), (last - before).abs());
        if difference > HABIT_TOLERANCE * size || 2.0 * self.daily_level >= size {
            return None;
        }
        let small = (2..9)
            .filter_map(earlier)
            .filter(|other| HABIT_TIMES * other.abs() < size);
        (small.count() > 3).then(|| {
            [
                last.min(before) - HABIT_TOLERANCE * size,
                last.max(before) + HABIT_TOLERANCE * size,
            ]
        })
    }

    /// For a lead on this `weekday`: the simple forecasts, of which the first is the usual residual at that time of
    /// day; and the mean size of a residual then, if there has been one.
    pub fn forecasts(&self, lead: usize, weekday: u8) -> ([f64; SIMPLE], Option<f64>) {
        let first = lead.div_ceil(self.day);
        let known = |days: usize| self.residuals.known(days * self.day - lead);
        let earlier = |days: usize| known(days).unwrap_or(0.0);
        let is_weekend =
            |days: usize| self.has_weekends && (usize::from(weekday) + 6 * days) % 7 >= 5;
        let [mut usual, mut on_like_days, mut size] = [Mean::default(); 3];
        for (days, weight) in faded_days().map(|(days, weight)| (first + days, weight)) {
            usual.add(earlier(days), weight);
            on_like_days.add(
                earlier(days),
                weight * f64::from(is_weekend(days) == is_weekend(0)),
            );
            size.add(
                earlier(days).abs(),
                weight * f64::from(known(days).is_some()),
            );
        }
        let week = first.next_multiple_of(7);
        let [passing, lasting] = self.log_decays.map(|decay| (decay * lead as f64).exp());
        let forecasts = [
            usual.get(),
            on_like_days.get() - usual.get(),
            earlier(first),
            (earlier(week) + earlier(week + 7)) / 2.0,
            self.level,
            self.latest * passing,
            self.latest * lasting,
            self.lately * lasting,
        ];
        (forecasts, (size.weight > 0.0).then(|| size.get()))
    }
}
