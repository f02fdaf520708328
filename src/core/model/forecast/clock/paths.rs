//! Answers about a curve as a whole. They depend on how its errors hang together, which is learned by
//! holding some of the curves against what came.

use std::collections::VecDeque;
use std::ops::Range;

use bincode::{Decode, Encode};
use jiff::tz::TimeZone;

use super::crossing::{self, BOUND, MEAN_DISTANCE};
use super::totals;
use crate::config::Threshold;
use crate::model::experts::Spread;
use crate::model::prediction::{Crossing, CurvePoint, Point, Totals};
use crate::time::Micros;

/// About this many curves are held at a time.
const HELD: usize = 8;
/// The prior correlation of one slot's error with the next.
const LIKENESS: f64 = 0.8;
/// The weight of that prior, in errors.
const DOUBT: f64 = 24.0;
/// The correlation's memory, in errors.
const MEMORY: f64 = 4000.0;

/// A curve that waits for its labels.
#[derive(Clone, Debug, Encode, Decode)]
struct PendingCurve {
    /// The slots that are still to come.
    slots: VecDeque<CurvePoint>,
    /// The latest one's error, in widths of its interval.
    error: f64,
    /// For today and tomorrow, while no label has been missing.
    days: [Option<HeldDay>; 2],
}

#[derive(Clone, Debug, Encode, Decode)]
struct HeldDay {
    from: Micros,
    to: Micros,
    /// The sum of the errors so far, and how far the total was expected to reach.
    error: f64,
    widths: [f64; 2],
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Paths {
    held: VecDeque<PendingCurve>,
    /// Fading sums of the products of neighbouring errors, and of their squares.
    products: [f64; 2],
    /// Of today's total and of tomorrow's.
    spreads: [Spread; 2],
}

impl Paths {
    pub fn full_bytes(steps: usize) -> usize {
        (HELD + 1) * (size_of::<PendingCurve>() + steps * size_of::<CurvePoint>())
    }

    fn likeness(&self) -> f64 {
        let [product, square] = self.products;
        ((product + DOUBT * LIKENESS) / (square + DOUBT)).clamp(0.0, 0.999)
    }

    /// Takes the label of the step that ends at `end`, if it has one.
    pub fn settle(&mut self, end: Micros, label: Option<f64>) {
        // About half of the held curves cover any one day, so their errors are not independent.
        let overlap = self.held.len() as f64 / 2.0;
        for held in &mut self.held {
            while let Some(slot) = held.slots.pop_front_if(|slot| slot.time <= end) {
                let miss = label
                    .filter(|_| slot.time == end)
                    .map_or(f64::NAN, |label| label - slot.value);
                let width = slot
                    .point()
                    .widths()
                    .map_or(0.0, |[below, above]| below + above);
                let error = (2.0 * BOUND * miss / width).clamp(-3.0, 3.0);
                let before = std::mem::replace(&mut held.error, error);
                if !(error + before).is_nan() {
                    let new = [error * before, (error * error + before * before) / 2.0];
                    self.products =
                        [0, 1].map(|k| (1.0 - 1.0 / MEMORY) * self.products[k] + new[k]);
                }
                for (day, spread) in held.days.iter_mut().zip(&mut self.spreads) {
                    if let Some(day) = day.as_mut().filter(|day| slot.time > day.from) {
                        day.error += totals::hours(&slot, &(day.from..day.to)) * miss;
                    }
                    let over = day.take_if(|day| slot.time >= day.to);
                    if let Some(HeldDay { error, widths, .. }) =
                        over.filter(|day| !day.error.is_nan())
                    {
                        let expected = MEAN_DISTANCE / BOUND * (widths[0] + widths[1]) / 2.0;
                        spread.learn(error, expected, widths, overlap.max(1.0));
                    }
                }
            }
        }
        // What lies further ahead than its own length was made before the clock was set back.
        self.held
            .retain(|held| held.slots.front().is_some_and(|slot| slot.start <= end));
    }

    /// The totals of a curve that is being published, which may then be held. `limit` keeps a mean to
    /// the values that the target can take.
    pub fn totals(
        &mut self,
        curve: &[CurvePoint],
        zone: &TimeZone,
        limit: impl Fn(f64) -> f64,
    ) -> Totals {
        let Some((first, days)) = curve
            .first()
            .and_then(|first| Some((first, totals::days(zone, first.start)?)))
        else {
            return Totals::default();
        };
        let found = days
            .each_ref()
            .map(|day| totals::total(curve, day, self.likeness()));
        let (step, every) = (first.time - first.start, curve.len().div_ceil(HELD));
        if (first.start / step) % every as Micros == 0 {
            let held = |index: usize| {
                let Range {
                    start: from,
                    end: to,
                } = days[index].clone();
                let (_, widths) = found[index]?;
                Some(HeldDay {
                    from,
                    to,
                    error: 0.0,
                    widths: widths?,
                })
            };
            self.held.push_back(PendingCurve {
                slots: curve.iter().copied().collect(),
                error: f64::NAN,
                days: [0, 1].map(held),
            });
        }
        let [today, tomorrow] = [0, 1].map(|index| {
            let (sum, widths) = found[index]?;
            let hours: f64 = curve
                .iter()
                .map(|slot| totals::hours(slot, &days[index]))
                .sum();
            let bounds = widths.and_then(|widths| self.spreads[index].around(sum, widths).bounds);
            let limited = bounds.map(|[lower, upper]| {
                [
                    (hours * limit(lower / hours)).min(sum),
                    (hours * limit(upper / hours)).max(sum),
                ]
            });
            Some(Point {
                value: sum,
                bounds: limited,
            })
        });
        Totals { today, tomorrow }
    }

    pub fn crossing(
        &self,
        threshold: Threshold,
        grid: (Micros, Micros),
        now: f64,
        points: &[Point],
    ) -> Crossing {
        crossing::crossing(threshold, grid, now, points, self.likeness())
    }
}
