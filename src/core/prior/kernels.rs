//! The weights that each kind of mean gives to the earlier days.

use super::days::{Days, EarlierDay, SPANS};
use super::view::DAYS;

/// The weight of a day that serves only if there is no other.
const STAND_IN: f64 = 1e-6;

#[derive(Clone, Copy)]
enum Among {
    All,
    /// Workdays for a workday, and weekends for a weekend.
    Like,
    SameWeekday,
    /// Each by how near its hours before this time were to today's.
    Similar,
}

/// For each kind of mean: which days it takes, each day's weight relative to the day after it, and how far it
/// is smoothed.
const KINDS: [(Among, f64, usize); KERNELS] = [
    (Among::All, STAND_IN, 0),
    (Among::All, 0.6, 0),
    (Among::All, 0.85, 0),
    (Among::All, 0.97, 0),
    (Among::Like, 0.85, 0),
    (Among::SameWeekday, 0.8, 0),
    (Among::SameWeekday, 0.97, 0),
    (Among::Similar, 0.95, 0),
    (Among::All, 0.85, 1),
    (Among::Like, 0.95, 1),
    (Among::All, 0.95, 2),
];
pub const KERNELS: usize = 11;

/// They depend on which days there are and on their types, so most leads share them with the one before.
pub struct Kernels {
    /// The first day, and a bit for each day that there is, and for each of the same type.
    key: [u64; 3],
    weights: [[f64; KERNELS]; DAYS],
    /// The mean of each span's rise since those days.
    pub shifts: [[f64; SPANS]; KERNELS],
}

fn key(earlier: &[EarlierDay]) -> [u64; 3] {
    earlier.iter().fold([0; 3], |[_, all, like], day| {
        let first = (day.back - day.before) as u64;
        [
            first,
            all | 1 << day.back,
            like | u64::from(day.is_like) << day.back,
        ]
    })
}

impl Kernels {
    pub const NONE: Self = Self {
        key: [0; 3],
        weights: [[0.0; KERNELS]; DAYS],
        shifts: [[0.0; SPANS]; KERNELS],
    };

    /// Computes the weights for these days.
    pub fn fit(&mut self, days: &Days, earlier: &[EarlierDay]) {
        if std::mem::replace(&mut self.key, key(earlier)) == self.key {
            return;
        }
        for (kernel, (among, keep, _)) in KINDS.into_iter().enumerate() {
            let (mut sums, mut total, mut recency) = ([0.0; SPANS], 0.0, 1.0);
            for (day, weights) in earlier.iter().zip(&mut self.weights) {
                let of_type = if day.is_like { 1.0 } else { 1e-3 };
                let (weight, before) = match among {
                    Among::All => (1.0, day.before),
                    Among::SameWeekday if day.back % 7 == 0 => (1.0, day.back),
                    Among::SameWeekday => (STAND_IN * of_type, days.like[day.before]),
                    Among::Like => (of_type, days.like[day.before]),
                    Among::Similar => (days.similarity[day.before], day.before),
                };
                let (weight, rises) = match &days.rises[before] {
                    rises if rises[0].is_nan() => (STAND_IN * weight * recency, &[0.0; SPANS]),
                    rises => (weight * recency, rises),
                };
                sums.iter_mut()
                    .zip(rises)
                    .for_each(|(sum, rise)| *sum += weight * rise);
                (weights[kernel], total) = (weight, total + weight);
                recency = (keep * recency).max(STAND_IN.powi(4));
            }
            self.shifts[kernel] = sums.map(|sum| sum / total);
            let weights = self.weights[..earlier.len()].iter_mut();
            weights.for_each(|weights| weights[kernel] /= total);
        }
    }

    /// For each kind, the weighted mean of the earlier days. Days that agree give exactly their value.
    pub fn means(&self, earlier: &[EarlierDay]) -> [f64; KERNELS] {
        let (mut means, first) = ([0.0; KERNELS], earlier[0].values[0]);
        for (day, weights) in earlier.iter().zip(&self.weights) {
            for kernel in 0..KERNELS {
                means[kernel] += weights[kernel] * (day.values[KINDS[kernel].2] - first);
            }
        }
        means.map(|mean| first + mean)
    }
}
