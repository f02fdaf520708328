//! Calibrates intervals whose shape comes from elsewhere. Like `Interval` it is adaptive conformal, but
//! it only scales the widths that it is given.

use bincode::{Decode, Encode};

use super::interval::MISS;
use crate::model::prediction::Point;

/// The weight of the given widths, in errors.
const DOUBT: f64 = 4.0;
/// The memory, in errors.
const MEMORY: f64 = 200.0;
/// A miss widens its side by about this share.
const RATE: f64 = 0.03;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Spread {
    /// Fading sums of the errors, and of those that the widths were made for, both in widths.
    errors: [f64; 2],
    /// The logarithm of what each side is multiplied by beyond their ratio.
    reach: [f64; 2],
}

impl Spread {
    pub fn around(&self, value: f64, widths: [f64; 2]) -> Point {
        let [own, expected] = self.errors.map(|sum| sum + DOUBT / 4.0);
        Point::within(
            value,
            [0, 1].map(|side| widths[side] * own / expected * self.reach[side].exp()),
        )
    }

    /// `expected` is the size of the error that the widths were made for. `overlap` errors in a row
    /// share their cause.
    pub fn learn(&mut self, error: f64, expected: f64, widths: [f64; 2], overlap: f64) {
        let Some([lower, upper]) = self
            .around(0.0, widths)
            .bounds
            .filter(|[lower, upper]| lower < upper)
        else {
            return;
        };
        for (reach, missed) in self.reach.iter_mut().zip([error < lower, error > upper]) {
            *reach = (*reach + RATE / overlap * (f64::from(missed) - MISS)).clamp(-3.0, 3.0);
        }
        // One glitch counts as two widths, and no more.
        let width = (widths[0] + widths[1]).max(error.abs().max(expected) / 2.0);
        for (sum, size) in self.errors.iter_mut().zip([error.abs(), expected]) {
            *sum += (size / width - *sum / MEMORY) / overlap;
        }
    }
}
