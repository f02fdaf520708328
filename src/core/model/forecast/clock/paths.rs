//! Answers about a curve as a whole. They depend on how its errors hang together, which is learned by
//! holding some of the curves against what came.

use std::collections::VecDeque;
use std::ops::Range;

use bincode::{Decode, Encode};
use jiff::tz::TimeZone;

use super::crossing::{BOUND, Level, summary};
use super::past::{Past, cycle};
use super::store::Store;
use super::totals;
use super::tuning::CALIBRATION_RATES;
use crate::config::Threshold;
use crate::model::experts::Calibrator;
use crate::model::outlook;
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

/// The prior belief that the threshold is no further, and the most evidence that is kept. A horizon whose
/// probability was one half gives a quarter.
const PRIOR_EVIDENCE: f64 = 1.0;
const MAX_EVIDENCE: f64 = 4.0;
/// About how far the log odds of a crossing fall with each standard deviation.
const ODDS_PER_SD: f64 = 2.0;
const MAX_FURTHER_SDS: f64 = 2.0;

/// A curve that waits for its labels.
#[derive(Clone, Debug, Encode, Decode)]
struct PendingCurve {
    /// The slots that are still to come.
    slots: VecDeque<CurvePoint>,
    /// The latest one's error, in widths of its interval.
    error: f64,
    /// For today and tomorrow, while no label has been missing.
    days: [Option<HeldDay>; 2],
    crossing: Option<HeldCrossing>,
}

/// A probability that waits for its outcome.
#[derive(Clone, Debug, Encode, Decode)]
struct HeldCrossing {
    probability: f64,
    /// As in `Level`.
    sign: f64,
    reached_at: f64,
    has_come: bool,
}

#[derive(Clone, Debug, Encode, Decode)]
struct HeldDay {
    from: Micros,
    to: Micros,
    /// The sum of the errors so far, and how far the total was expected to reach.
    error: f64,
    widths: [f64; 2],
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Paths {
    held: VecDeque<PendingCurve>,
    /// Fading sums of the products of neighbouring errors, and of their squares.
    products: [f64; 2],
    /// Of today's total and of tomorrow's.
    calibrators: [Calibrator<1>; 2],
    /// By how many standard deviations the threshold has proved to be further than the intervals say, and the
    /// fading evidence for that.
    further: f64,
    evidence: f64,
}

impl Default for Paths {
    fn default() -> Self {
        Self {
            held: VecDeque::new(),
            products: [0.0; 2],
            further: 0.0,
            evidence: 0.0,
            calibrators: [(); 2].map(|()| Calibrator::new([1.0])),
        }
    }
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
                if let Some((crossing, label)) = held.crossing.as_mut().zip(label) {
                    crossing.has_come |= crossing.sign * label >= crossing.reached_at;
                }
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
                for (day, calibrator) in held.days.iter_mut().zip(&mut self.calibrators) {
                    if let Some(day) = day.as_mut().filter(|day| slot.time > day.from) {
                        day.error += slot.hours_in(&(day.from..day.to)) * miss;
                    }
                    let over = day.take_if(|day| slot.time >= day.to);
                    if let Some(HeldDay { error, widths, .. }) =
                        over.filter(|day| !day.error.is_nan())
                    {
                        let candidates = widths.map(|width| [width]);
                        let widths = calibrator.widths(&candidates);
                        calibrator.learn(
                            &candidates,
                            widths,
                            error,
                            CALIBRATION_RATES[0] / overlap.max(1.0),
                        );
                    }
                }
            }
        }
        let is_over = |held: &PendingCurve| held.slots.is_empty() && label.is_some();
        for crossing in self
            .held
            .iter()
            .filter(|held| is_over(held))
            .flat_map(|held| &held.crossing)
        {
            // One Newton step of a logistic regression. The held curves overlap, so each counts for a part.
            let (p, part) = (crossing.probability, 1.0 / self.held.len() as f64);
            self.evidence = (self.evidence + part * p * (1.0 - p)).min(MAX_EVIDENCE);
            self.further += part * (p - f64::from(crossing.has_come))
                / ODDS_PER_SD
                / (PRIOR_EVIDENCE + self.evidence);
            self.further = self.further.clamp(-MAX_FURTHER_SDS, MAX_FURTHER_SDS);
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
            .and_then(|first| Some((first, outlook::days(zone, first.start)?)))
        else {
            return Totals::default();
        };
        let found = days
            .each_ref()
            .map(|day| totals::total(curve, day, self.likeness()));
        let (step, every) = (first.time - first.start, curve.len().div_ceil(HELD));
        let is_held = |held: &PendingCurve| {
            held.slots.back().map(|last| last.time) == curve.last().map(|last| last.time)
        };
        if (first.start / step) % every as Micros == 0 && !self.held.back().is_some_and(is_held) {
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
                crossing: None,
            });
        }
        let [today, tomorrow] = [0, 1].map(|index| {
            let (sum, widths) = found[index]?;
            let hours: f64 = curve.iter().map(|slot| slot.hours_in(&days[index])).sum();
            let bounds = widths.and_then(|widths| {
                Point::within(
                    sum,
                    self.calibrators[index].widths(&widths.map(|width| [width])),
                )
                .bounds
            });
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

    /// For the `points` that follow the step that ended at `end` with the value `now`. To be called after `totals`.
    pub fn crossing(
        &mut self,
        threshold: Threshold,
        past: &Past,
        (end, now): (Micros, f64),
        points: &[Point],
    ) -> Crossing {
        let Some(level @ Level { sign, reached_at }) = Level::ahead_of(threshold, now) else {
            return Crossing {
                probability: Some(1.0),
                time: Some(end),
                earliest: Some(end),
                latest: Some(end),
            };
        };
        let (step, values) = (past.step, past.values().iter().map(|value| sign * value));
        if let Some(store) = Store::of(values, (cycle(step) / step) as usize, points.len()) {
            return summary(
                store.first_leads(reached_at - sign * now, points.len()),
                (end, step),
            );
        }
        let Some(leads) = level.first_leads(points, self.likeness(), self.further) else {
            return Crossing::default();
        };
        let crossing = summary(leads, (end, step));
        let is_this_curve = |held: &&mut PendingCurve| held.slots.len() == points.len();
        if let Some((held, probability)) = self
            .held
            .back_mut()
            .filter(is_this_curve)
            .zip(crossing.probability)
        {
            held.crossing.get_or_insert(HeldCrossing {
                probability,
                sign,
                reached_at,
                has_come: false,
            });
        }
        crossing
    }
}
