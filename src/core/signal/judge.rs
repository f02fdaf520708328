//! The one place that decides whether a value is real.
//!
//! Size alone cannot tell: a kettle is a thousand times its standby load. But a fault code repeats
//! exactly, while a real load differs from reading to reading. So a value far outside all that the
//! source has given is doubted until others like it have come, or until it has shown itself to be a
//! state that the signal rests in. Every measure here is a ratio of the source's own values.

use super::codes::{is_code, unit_as_short_code};
use crate::time::{DAY, MINUTE, Micros};

/// No sensor means a value beyond this, and its square must still fit the mathematics.
const MAX_MAGNITUDE: f64 = 1e20;
/// A value is far when it is 1.5 times the range's width outside it.
const FAR_WIDTHS: f64 = 1.5;
/// A young range is narrow by chance, so it gets `EARLY_WIDTHS / readings²` more: none after a few hundred.
const EARLY_WIDTHS: f64 = 1000.0;
/// The width is at least the signal's size over the number of its record values, counted up to this.
const MAX_RECORDS: u32 = 64;
/// Far values are real once 3 different ones have come, at distances within a factor `ALIKE_FACTOR` of each other.
const CONFIRMATIONS: usize = 3;
const ALIKE_FACTOR: f64 = 4.0;
/// A value that is repeated 12 times in a row is a state, and no glitch.
const LASTING_READINGS: u32 = 12;
/// For a slow sensor, a value is a state if it holds for 30 minutes on `CONFIRMATIONS` occasions.
const LASTING_TIME: Micros = 30 * MINUTE;
/// A load on a timer starts within this time of when it did the day before.
const TIMER_LEEWAY: Micros = 15 * MINUTE;
/// A state within 1.5 times the signal's size is believed the first time.
const MODEST_FACTOR: f64 = 1.5;
/// So is a plan or a forecast within this many times that size.
const MAX_PLANNED_FACTOR: f64 = 10.0;
/// Nothing can tell whether the first values are real. They are judged after 32 readings, once `FIRST_DISTINCT`
/// different values have come. Until then the source may be a switch with a few positions.
const FIRST_READINGS: u64 = 32;
const FIRST_DISTINCT: usize = 8;
/// The range covers the current spell and the one before. A spell needs both this many values and this time.
const SPELL_READINGS: u64 = 4096;
const SPELL_TIME: Micros = 45 * DAY;
/// The most doubted values that are remembered: room for a few fault codes beside a new load.
const MAX_DOUBTS: usize = 8;

pub fn is_sane(value: f64) -> bool {
    value.abs() < MAX_MAGNITUDE
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Trusted,
    Doubted,
    /// Doubted, and this very value has come before.
    FaultCode,
}

#[derive(Clone, Debug, Default)]
struct Doubt {
    value: f64,
    readings: u32,
    /// How often it has come after another value.
    episodes: u32,
    /// How often it has then lasted.
    stays: u32,
    /// When it last came after another value, and whether that has been counted as a stay.
    began: Option<Micros>,
    has_stayed: bool,
    /// On how many days in a row it has come at the same time as the day before.
    days: u32,
}
crate::mirror!(Doubt {
    value,
    readings,
    episodes,
    stays,
    began,
    has_stayed,
    days
});

impl Doubt {
    fn begin_episode(&mut self, time: Micros) {
        let is_daily = |before: Micros| (time - before - DAY).abs() <= TIMER_LEEWAY;
        let is_daily = self.began.replace(time).is_some_and(is_daily);
        self.days = match is_daily {
            true => self.days.saturating_add(1),
            false => 0,
        };
        (self.episodes, self.has_stayed) = (self.episodes.saturating_add(1), false);
    }

    fn has_held(&self, now: Micros) -> bool {
        self.began.is_some_and(|began| now - began >= LASTING_TIME)
    }

    fn count_stay(&mut self) {
        let is_new = !std::mem::replace(&mut self.has_stayed, true);
        self.stays = self.stays.saturating_add(u32::from(is_new));
    }
}

#[derive(Clone, Debug, Default)]
pub struct Judge {
    /// The lowest and highest trusted value in this spell and in the one before.
    ranges: [Option<[f64; 2]>; 2],
    /// Trusted values so far, and how many of them widened the range.
    count: u64,
    records: u32,
    /// The count and the time at which this spell began.
    spell: (u64, Micros),
    /// Until the first values are judged: each different one, with its count.
    firsts: Vec<(f64, u32)>,
    /// The value of `count` when the first values were judged.
    of_age: Option<u64>,
    /// The doubted values, the latest last.
    doubts: Vec<Doubt>,
    /// Values doubted in a row, and how many of the latest of them were the same.
    run: (u32, u32),
    /// Whether a trusted value has been other than a whole number.
    has_fractions: bool,
}
crate::mirror!(Judge {
    ranges,
    count,
    records,
    spell,
    firsts,
    of_age,
    doubts,
    run,
    has_fractions
});

impl Judge {
    fn range(&self) -> Option<[f64; 2]> {
        let ranges = self.ranges.iter().flatten().copied();
        ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
    }

    /// How far a value is above the range, or if negative below it.
    fn distance(&self, value: f64) -> f64 {
        self.range()
            .map_or(0.0, |[low, high]| value - value.max(low).min(high))
    }

    pub fn magnitude(&self) -> f64 {
        self.range()
            .map_or(0.0, |[low, high]| high.abs().max(low.abs()))
    }

    /// Whether it has seen nothing but zeros, beside which no value is large or small.
    pub fn knows_only_zero(&self) -> bool {
        self.range() == Some([0.0; 2])
    }

    pub fn is_far(&self, value: f64) -> bool {
        if !is_sane(value) {
            return true;
        }
        let distance = self.distance(value).abs();
        let Some([low, high]) = self.range().filter(|_| distance != 0.0) else {
            return false;
        };
        // The width of a signal that has hardly moved says little, so its size stands in.
        let width =
            (high - low).max(self.magnitude() / f64::from(self.records.clamp(1, MAX_RECORDS)));
        width > 0.0 && distance > width * (FAR_WIDTHS + EARLY_WIDTHS / (self.count as f64).powi(2))
    }

    pub fn judge(&mut self, time: Micros, value: f64) -> Verdict {
        self.count_held_load(time);
        if !self.is_far(value) {
            self.believe(time, value);
            return Verdict::Trusted;
        }
        let again = self.doubt(time, value);
        if is_sane(value) && self.is_borne_out(value) {
            self.believe(time, value);
            return Verdict::Trusted;
        }
        if again {
            Verdict::FaultCode
        } else {
            Verdict::Doubted
        }
    }

    /// Whether a value of a plan or a forecast is real. It was not measured, and may well be new: the heating off, or
    /// a first frost.
    pub fn admits_planned(&mut self, time: Micros, value: f64) -> bool {
        self.judge(time, value) == Verdict::Trusted
            || value.abs() <= MAX_PLANNED_FACTOR * self.magnitude()
                && !self.is_spelt_like_a_code(value)
    }

    /// Takes the size that a tenth of a series' `values` reach as real. Otherwise a series that starts with a night
    /// near zero would lose its first sunrise.
    pub fn expect_series(&mut self, time: Micros, values: impl Iterator<Item = f64>) {
        let is_plain = |value: &f64| is_sane(*value) && !self.is_spelt_like_a_code(*value);
        let mut values = Vec::from_iter(values.filter(is_plain));
        values.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        if let Some(&large) = values.get(values.len().saturating_sub(1) * 9 / 10) {
            self.believe(time, large);
        }
    }

    /// Whether a far value may be a load that is on. One nearer to zero may be a sensor that drops out.
    fn is_load(&self, value: f64) -> bool {
        value.abs() > self.magnitude()
    }

    /// A load holds until the next reading, since a plug may report only when it switches, or once an hour.
    fn count_held_load(&mut self, now: Micros) {
        let held = self.doubts.last().filter(|_| self.run.0 > 0);
        if held.is_some_and(|doubt| doubt.has_held(now) && self.is_load(doubt.value))
            && let Some(doubt) = self.doubts.last_mut()
        {
            doubt.count_stay();
        }
    }

    /// Returns whether this very value was doubted before.
    fn doubt(&mut self, time: Micros, value: f64) -> bool {
        let known = self.doubts.iter().position(|doubt| doubt.value == value);
        let goes_on = self.run.0 > 0 && known == self.doubts.len().checked_sub(1);
        let same = if goes_on { self.run.1 } else { 0 };
        self.run = (self.run.0.saturating_add(1), same.saturating_add(1));
        let new = Doubt {
            value,
            ..Doubt::default()
        };
        let mut doubt = known.map_or(new, |known| self.doubts.remove(known));
        doubt.readings = doubt.readings.saturating_add(1);
        if !goes_on {
            doubt.begin_episode(time);
        }
        if self.run.1 == LASTING_READINGS
            || self.run.1 as usize >= CONFIRMATIONS && doubt.has_held(time)
        {
            doubt.count_stay();
        }
        if self.doubts.len() >= MAX_DOUBTS {
            let stray = self.doubts.iter().position(|doubt| doubt.readings == 1);
            self.doubts.remove(stray.unwrap_or(0));
        }
        self.doubts.push(doubt);
        known.is_some()
    }

    /// 850 may be a thermometer's 85 in tenths of a degree, or a heater's watts. It is a code if the trusted
    /// values could be that thermometer's: they vary, reach a whole degree, and have no fractions of a tenth.
    fn is_spelt_like_a_code(&self, value: f64) -> bool {
        let is_switch = self.of_age.is_none() && self.count >= FIRST_READINGS;
        let fits = |unit: f64| {
            !is_switch && self.magnitude() >= unit && (unit <= 1.0 || !self.has_fractions)
        };
        is_code(value) || unit_as_short_code(value).is_some_and(fits)
    }

    /// Whether a value that repeats exactly could be a state of the signal.
    fn could_be_state(&self, value: f64) -> bool {
        let new_sign = self
            .range()
            .is_some_and(|[low, high]| value < 0.0 && low >= 0.0 || value > 0.0 && high < 0.0);
        let reverses = self.of_age.is_none() && value.abs() <= MODEST_FACTOR * self.magnitude();
        !self.is_spelt_like_a_code(value) && (!new_sign || reverses)
    }

    /// Whether the value that was just doubted has now proved to be real.
    fn is_borne_out(&self, value: f64) -> bool {
        let doubt = self.doubts.last();
        let Some(doubt) = doubt.filter(|_| !self.is_spelt_like_a_code(value)) else {
            return false;
        };
        let distance = self.distance(value);
        let alike = |other: &&Doubt| {
            (1.0 / ALIKE_FACTOR..=ALIKE_FACTOR).contains(&(self.distance(other.value) / distance))
                && !self.is_spelt_like_a_code(other.value)
        };
        let mut latest = self.doubts.iter().rev().take(CONFIRMATIONS);
        let differ = latest.all(|doubt| doubt.readings == 1);
        if self.doubts.iter().filter(alike).count() >= CONFIRMATIONS
            || differ && self.run.0 >= LASTING_READINGS
        {
            return true;
        }
        // A switch repeats all of its values. So do a load that is off, and one that is rated.
        let is_switch = self.of_age.is_none();
        let is_modest = distance.abs() <= MODEST_FACTOR * self.magnitude();
        let lasts = self.run.1 >= LASTING_READINGS && (is_switch || is_modest);
        let occasions = if is_switch {
            doubt.episodes
        } else {
            doubt.stays
        };
        let is_on_timer = doubt.days as usize >= CONFIRMATIONS && self.is_load(value);
        (lasts || occasions as usize >= CONFIRMATIONS || is_on_timer) && self.could_be_state(value)
    }

    pub fn believe(&mut self, time: Micros, value: f64) {
        let (count, began) = self.spell;
        if self.count == 0
            || self.count.saturating_sub(count) >= SPELL_READINGS
                && time.abs_diff(began) >= SPELL_TIME as u64
        {
            (self.ranges, self.spell) = ([None, self.ranges[0]], (self.count, time));
            self.doubts.retain(|doubt| doubt.readings > 1);
        }
        let is_record = self.count == 0 || self.distance(value) != 0.0;
        self.records = self.records.saturating_add(u32::from(is_record));
        self.widen(value);
        self.has_fractions |= value.fract() != 0.0;
        (self.count, self.run) = (self.count.saturating_add(1), (0, 0));
        if self.of_age.is_none() {
            match self.firsts.iter_mut().find(|(known, _)| *known == value) {
                Some((_, count)) => *count = count.saturating_add(1),
                None => self.firsts.push((value, 1)),
            }
            if self.count >= FIRST_READINGS && self.firsts.len() >= FIRST_DISTINCT {
                self.judge_firsts();
            }
        }
    }

    fn widen(&mut self, value: f64) {
        let [low, high] = self.ranges[0].unwrap_or([value; 2]);
        self.ranges[0] = Some([low.min(value), high.max(value)]);
    }

    /// Forgets that it has trusted any value above `ceiling`.
    pub fn lower_to(&mut self, ceiling: f64) {
        let ends = self.ranges.iter_mut().flatten().flatten();
        ends.for_each(|end| *end = end.min(ceiling));
    }

    /// Judges the extremes by the rest, from the inside out, as if they had come last.
    fn judge_firsts(&mut self) {
        let mut firsts = std::mem::take(&mut self.firsts);
        firsts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (lows, highs) = (CONFIRMATIONS - 1, firsts.len() - CONFIRMATIONS);
        self.ranges = [Some([firsts[lows].0, firsts[highs].0]), None];
        self.of_age = Some(self.count);
        for &(value, readings) in firsts[..lows].iter().rev().chain(&firsts[highs + 1..]) {
            if !self.is_far(value) || readings >= LASTING_READINGS && self.could_be_state(value) {
                self.widen(value);
            }
        }
    }

    /// Whether the first values were judged when the latest value came.
    pub fn has_just_judged_firsts(&self) -> bool {
        self.of_age == Some(self.count)
    }

    pub fn fault_codes(&self) -> impl Iterator<Item = f64> {
        let repeated = self.doubts.iter().filter(|doubt| doubt.readings > 1);
        repeated
            .map(|doubt| doubt.value)
            .filter(|value| value.is_finite() && self.is_far(*value))
    }
}
