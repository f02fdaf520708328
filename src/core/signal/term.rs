//! One term of a sum: its recent values, and which of them goes with a reading of the source.
//!
//! Two meters that are read together report one after the other, in either order. So a reading takes the
//! term's value that is nearest in time, and waits while a nearer one is likely to come.

use std::collections::VecDeque;

use super::cadence::Cadence;
use crate::decode::Unit;
use crate::time::{DAY, MILLISECOND, MINUTE, Micros, SECOND};

/// How many readings one side of a sum may be ahead of the other, as after an outage.
pub const MAX_LEAD: usize = 512;
/// A term that falls silent below this share of its peak is at rest, like an inverter at night.
const REST_SHARE: f64 = 0.02;
/// A value at rest holds at least this long, which outlasts a night.
const REST_HOLD: Micros = DAY;
/// Messages without timestamps that arrive within this time were sent together.
const TOGETHER: Micros = 200 * MILLISECOND;
/// The longest wait for a report that may come, and for one that is due.
const SHORT_WAIT: Micros = SECOND;
const LONG_WAIT: Micros = 5 * MINUTE;
/// A later report goes with a reading within a quarter of the source's interval, and is awaited for half of it.
const REACH_DIVISOR: Micros = 4;
const WAIT_DIVISOR: Micros = 2;
/// A report is due from a tenth of the term's interval before its time, until this many intervals have passed.
const EARLY_DIVISOR: Micros = 10;
const DUE_INTERVALS: Micros = 2;

/// The times of a reading.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    /// On the instance's clock.
    pub time: Micros,
    /// Whether that is the device's own.
    pub timed: bool,
    /// On the gateway's clock.
    pub arrival: Micros,
}

#[derive(Clone, Copy, Debug)]
struct TermReport {
    time: Micros,
    arrival: Micros,
    /// When it goes stale.
    until: Micros,
    /// NaN if the term said that it has none.
    value: f64,
    /// Whether it has been in a sum.
    used: bool,
}
crate::mirror!(TermReport {
    time,
    arrival,
    until,
    value,
    used
});

#[derive(Clone, Debug, Default)]
pub struct Term {
    pub unit: Option<Unit>,
    cadence: Cadence,
    /// From the one in the latest sum on, oldest first.
    reports: VecDeque<TermReport>,
    /// The time of the one that arrived last, if that is the device's own.
    stamp: Option<Micros>,
    peak: f64,
    /// Whether it had no value for the source's latest reading.
    pub lacking: bool,
}
crate::mirror!(Term {
    unit,
    cadence,
    reports,
    stamp,
    peak,
    lacking
});

/// The report for a reading as things stand, and how long after the reading's arrival a better one may come.
struct Pairing {
    place: Option<usize>,
    wait: Micros,
}

impl Term {
    pub const FULL_BYTES: usize = size_of::<Self>() + MAX_LEAD * size_of::<TermReport>();

    /// `value` is `None` if the term says that it has none. It holds for `stale`, if the config says so.
    pub fn take(
        &mut self,
        value: Option<f64>,
        at: Times,
        (stale, is_meter): (Option<Micros>, bool),
        listening: Micros,
    ) {
        let rests = |value: f64, peak: f64| value.abs() <= REST_SHARE * peak;
        let (value, until) = match (value, self.reports.back()) {
            (Some(value), _) => {
                self.cadence.report(at.time, value, is_meter, listening);
                self.peak = self.peak.max(value.abs());
                let least = if rests(value, self.peak) {
                    REST_HOLD
                } else {
                    0
                };
                let holds = stale.unwrap_or(self.cadence.stale_after().max(least));
                (value, at.time.saturating_add(holds))
            }
            (None, Some(last)) if rests(last.value, self.peak) => (last.value, last.until),
            (None, _) => (f64::NAN, at.time),
        };
        if self.reports.len() >= MAX_LEAD {
            self.reports.pop_front();
        }
        self.stamp = at.timed.then_some(at.time);
        let is_before = |report: &TermReport| !at.timed || report.time <= at.time;
        let before = self.reports.iter().rposition(is_before);
        let place = before.map_or(0, |before| before + 1);
        let report = TermReport {
            time: at.time,
            arrival: at.arrival,
            until,
            value,
            used: false,
        };
        self.reports.insert(place, report);
    }

    /// Changes until when its latest value holds.
    pub fn hold(&mut self, change: impl FnOnce(Micros) -> Micros) {
        if let Some(latest) = self.reports.back_mut() {
            latest.until = change(latest.until);
        }
    }

    /// Its sender is gone.
    pub fn end(&mut self) {
        self.reports.clear();
    }

    /// After the clock has been set back to `time`: of the values from later on, only the latest holds, as of then.
    pub fn rewind(&mut self, time: Micros) {
        let latest = self.reports.back().copied();
        self.reports.retain(|report| report.time <= time);
        if let Some(latest) = latest.filter(|_| self.reports.is_empty()) {
            let until = time.saturating_add(latest.until.saturating_sub(latest.time));
            self.reports.push_back(TermReport {
                time,
                until,
                ..latest
            });
        }
        self.cadence.rewind();
    }

    /// `interval` is the source's usual one, or zero. Timestamps count if both sides have them, and else arrivals.
    fn pair(&self, at: Times, interval: Micros) -> Pairing {
        let timed = at.timed && self.stamp.is_some();
        let age = |report: &TermReport| match timed {
            true => at.time.saturating_sub(report.time),
            false => at.arrival.saturating_sub(report.arrival),
        };
        let final_at = |place| Pairing { place, wait: 0 };
        // The reading before this one may have taken a report that is later than both.
        let taken_early = |first: &TermReport| first.used && (!timed || -age(first) <= SHORT_WAIT);
        let before = self.reports.iter().rposition(|report| age(report) >= 0);
        let before = before.or(self.reports.front().is_some_and(taken_early).then_some(0));
        let last = before.map(|place| &self.reports[place]);
        // Without timestamps, a backlog has only its order: each report goes with one reading.
        let is_spent = !timed && last.is_some_and(|last| last.used);
        let waited = last.map(age);
        if !is_spent && waited.is_some_and(|age| age <= if timed { 0 } else { TOGETHER }) {
            return final_at(before);
        }

        let known = |usual: Micros| Some(usual).filter(|usual| *usual > 0);
        let own = known(self.cadence.usual());
        let interval = known(interval).or(own).or(waited).unwrap_or(LONG_WAIT);
        let usual = own.unwrap_or(interval);
        let reach = (interval / REACH_DIVISOR).min(LONG_WAIT);
        let due_from = usual - usual / EARLY_DIVISOR;
        let is_early = waited.is_some_and(|age| age.saturating_add(reach) < due_from);
        let is_due = !is_early && waited.is_some_and(|age| age / DUE_INTERVALS < usual);
        let reach = if is_due { reach } else { reach.min(SHORT_WAIT) };
        let reach = if timed { reach } else { reach.max(TOGETHER) };

        let after = before.map_or(0, |before| before + 1);
        if let Some(ahead) = self.reports.get(after).map(|next| -age(next))
            && ahead <= reach
        {
            let is_better = is_spent || waited.is_none_or(|age| ahead < age);
            return final_at(if is_better { Some(after) } else { before });
        }
        let has_passed = timed && self.stamp > Some(at.time) && last.is_some();
        let wait = match () {
            () if has_passed || is_early && !is_spent && self.cadence.is_regular() => 0,
            () if !timed => reach,
            () if is_due => (interval / WAIT_DIVISOR).clamp(SHORT_WAIT, LONG_WAIT),
            () => SHORT_WAIT,
        };
        Pairing {
            place: before,
            wait,
        }
    }

    /// For how long after its arrival a reading should wait for this term.
    pub fn wait(&self, at: Times, interval: Micros) -> Micros {
        self.pair(at, interval).wait
    }

    /// Its value for a reading, if it has one. Earlier values are forgotten.
    pub fn value_for(&mut self, at: Times, interval: Micros) -> Option<f64> {
        let value = self.pair(at, interval).place.and_then(|place| {
            self.reports.drain(..place);
            let report = self.reports.front_mut()?;
            report.used = true;
            Some(report.value).filter(|value| !value.is_nan() && at.time <= report.until)
        });
        self.lacking = value.is_none();
        value
    }
}
