//! A source's highest value of each day, which shows a short daily run that weakens.

use super::habits::{Scope, Stance, WatchedValue};
use super::multi_scale::{Sign, Statistic};
use super::norm::{Margin, Norm};
use crate::time::{DAY, Micros};

/// Only a peak that is much the same each day has a lowest one worth keeping to.
const MARGIN: Margin = Margin::new(2.0, 1.0);
/// It must be too low on this many days in a row.
const DAYS: u32 = 2;

#[derive(Clone, Debug, Default)]
pub struct DailyPeak {
    norm: Norm,
    /// The local day, the time of its first reading, and its highest value so far.
    today: Option<(i64, Micros, f64)>,
    /// What was wrong with yesterday's, with the days in a row that it has been so in place of the readings.
    low: Option<Sign>,
}
crate::mirror!(DailyPeak { norm, today, low });

impl DailyPeak {
    pub fn sign(&self) -> Option<Sign> {
        self.low.filter(|sign| sign.readings >= DAYS)
    }

    /// `least` is the least margin.
    pub fn take(&mut self, reading: WatchedValue, stance: Stance, least: f64) {
        let (day, margin) = (
            reading.local.div_euclid(DAY),
            MARGIN.scaled(least, stance.leniency),
        );
        let judge = |norm: &Norm, peak: f64| {
            norm.judge(peak, margin)
                .filter(|excess| excess.size > 1.0 && !excess.is_high)
        };
        // A day of which it has seen only a part says nothing.
        let ended = self.today.take_if(|(before, ..)| *before != day);
        if let Some((_, since, peak)) =
            ended.filter(|(_, since, _)| (reading.time - since - DAY).abs() < DAY / 8)
        {
            self.low = judge(&self.norm, peak)
                .filter(|_| stance.scope == Scope::All)
                .map(|excess| Sign {
                    statistic: Statistic::Ceiling,
                    excess,
                    value: peak,
                    normal: self.norm.records(),
                    readings: 1 + self.low.map_or(0, |before| before.readings),
                    since: self.low.map_or(since, |before| before.since),
                });
            if stance.accepts || stance.learns && self.low.is_none() {
                self.norm.learn(reading.time, peak, 1);
            }
            if stance.accepts {
                self.norm.accept();
            }
        }
        let (.., peak) = self.today.get_or_insert((day, reading.time, reading.value));
        *peak = peak.max(reading.value);
        if judge(&self.norm, *peak).is_none() || stance.scope == Scope::Rises {
            self.low = None;
        }
    }
}
