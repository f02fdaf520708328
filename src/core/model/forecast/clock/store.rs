//! Paths for a store that runs down and is filled again, such as a tank, or a filter that clogs and is changed.
//!
//! What matters of a store is when it runs out if nobody fills it. So each path goes on from the present level as
//! the store did on some earlier days, with the refills left out.

use angd_math::random::Random;

use super::crossing::PATHS;

/// A refill is a change of at least this many times one that a tenth of all steps exceed.
const REFILL_TIMES: f64 = 4.0;
/// A store runs down in at least this share of its periods: days, or the horizon if that is shorter.
const MIN_FALLING_SHARE: f64 = 0.8;
/// The periods that it takes to tell, with a refill among them and without.
const MIN_PERIODS: [usize; 2] = [5, 10];
/// The days that the paths are drawn from are on average this share of the horizon old, and at least this many days.
const AGE_SHARE: f64 = 0.5;
const MIN_AGE_DAYS: f64 = 5.0;
/// The standard deviation of the logarithm of a path's pace, for what the earlier days do not show.
const PACE_DOUBT: f64 = 0.12;

pub struct Store {
    /// The change in each step, oldest first, with the mean in place of refills and gaps. It is positive as the
    /// store runs down.
    changes: Vec<f64>,
    /// The steps in a day, or one if there are no whole days to go by.
    day: usize,
}

impl Store {
    /// `None` unless the `values` rise steadily, apart from refills that come at no fixed time of day.
    pub fn of(values: impl Iterator<Item = f64>, day: usize, horizon: usize) -> Option<Self> {
        let values = Vec::from_iter(values);
        let mut changes =
            Vec::from_iter(values.array_windows().map(|[before, after]| after - before));
        let mut sizes = Vec::from_iter(
            changes
                .iter()
                .filter(|change| !change.is_nan())
                .map(|change| change.abs()),
        );
        let rank = sizes.len().checked_sub(1)? * 9 / 10;
        let usual = *sizes.select_nth_unstable_by(rank, f64::total_cmp).1;
        let [largest_refill, largest_use] =
            changes.iter().fold([0.0_f64; 2], |[refill, used], change| {
                [refill.max(-change), used.max(*change)]
            });
        let is_refill = |step: usize| {
            changes[step] < -REFILL_TIMES * usual.max(largest_use / 2.0 / REFILL_TIMES)
        };
        let refills = Vec::from_iter((0..changes.len()).filter(|step| is_refill(*step)));
        let daily = refills
            .iter()
            .filter(|step| step.checked_sub(day).is_some_and(is_refill))
            .count();
        // A spike goes as far as it comes back, and a daily refill is in the curve.
        if !refills.is_empty()
            && (2.0 * largest_use > largest_refill || day > 1 && 2 * daily >= refills.len())
        {
            return None;
        }
        // A step's mean takes a refill in two parts, of which the smaller may pass for noise.
        for step in refills
            .iter()
            .flat_map(|step| step.saturating_sub(1)..=step + 1)
        {
            if let Some(change) = changes.get_mut(step).filter(|change| **change < 0.0) {
                *change = f64::NAN;
            }
        }
        let known = || changes.iter().filter(|change| !change.is_nan());
        let periods = changes
            .rchunks_exact(day.min(horizon))
            .filter(|period| period.iter().any(|change| !change.is_nan()));
        let falls = Vec::from_iter(
            periods
                .map(|period| period.iter().filter(|change| !change.is_nan()).sum::<f64>() > 0.0),
        );
        let falling = falls.iter().filter(|falls| **falls).count();
        let mean = known().sum::<f64>() / known().count() as f64;
        let is_store = falls.len() >= MIN_PERIODS[usize::from(refills.is_empty())]
            && falling as f64 >= MIN_FALLING_SHARE * falls.len() as f64
            && mean > 0.0;
        changes
            .iter_mut()
            .filter(|change| change.is_nan())
            .for_each(|change| *change = mean);
        let day = if changes.len() >= 2 * day { day } else { 1 };
        is_store.then_some(Self { changes, day })
    }

    /// For each path, the index of the first of `leads` steps by which it has come a `distance`.
    pub fn first_leads(&self, distance: f64, leads: usize) -> [Option<usize>; PATHS] {
        // The same at every step, so that the answer moves only when the store does.
        let mut random = Random::new(0);
        let days = self.changes.len() / self.day;
        let age = (AGE_SHARE * leads as f64 / self.day as f64).max(MIN_AGE_DAYS);
        std::array::from_fn(|_| {
            let pace = (PACE_DOUBT * random.normal()).exp();
            let runs = std::iter::repeat_with(|| {
                let back = 1 + (-age * (1.0 - random.uniform()).ln()) as usize % days;
                &self.changes[self.changes.len() - back * self.day..]
            });
            let mut come = 0.0;
            runs.flatten().take(leads).position(|change| {
                come += pace * change;
                come >= distance
            })
        })
    }
}
