//! A series' recent values, each with the time for which it holds.

use std::collections::VecDeque;

use super::archive::{Archive, BLOCK};
use super::entries::{Entries, EntryPool};
use super::entry::{Entry, thin};
use crate::time::{DAY, Micros};

/// How far back `Keep::Week` reaches: to a label that is a good week late, and a day before that.
pub const KEPT: Micros = 9 * DAY;
/// The latest entries that are kept exactly as they came, for each kind of `Keep`.
const LATEST_ENTRIES: usize = 16;
const STEPS_ENTRIES: usize = 128;
const WEEK_ENTRIES: usize = 8 * BLOCK;
/// Thinning spares this many of the latest entries, and leaves at most this many, so that it is seldom needed.
const SPARED_ENTRIES: usize = STEPS_ENTRIES / 4;
const THINNED_ENTRIES: usize = STEPS_ENTRIES * 7 / 8;

const FOR_EVER: Micros = Micros::MAX / 2;

/// How much of the past a timeline has to answer for.
#[derive(Clone, Copy)]
pub enum Keep {
    /// Enough to know a repeated or slightly late reading.
    Latest,
    /// The mean over each stretch of this width, in the steps that are still open.
    Steps(Micros),
    /// Over a week, for labels that come late.
    Week,
}

impl Keep {
    /// How many of the latest entries are kept exactly as they came.
    pub const fn entries(self) -> usize {
        match self {
            Self::Latest => LATEST_ENTRIES,
            Self::Steps(_) => STEPS_ENTRIES,
            Self::Week => WEEK_ENTRIES,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// In the order of their times.
    entries: Entries,
    /// The older entries, packed.
    archive: Archive,
}

crate::mirror!(Timeline { entries, archive });

impl Timeline {
    /// How many entries are at or before `time`.
    fn count_to(&self, time: Micros) -> usize {
        match self.entries.back() {
            Some(last) if last.time <= time => self.entries.len(),
            _ => self.entries.partition_point(|entry| entry.time <= time),
        }
    }

    /// The latest entry at or before `time`, whether or not it still holds.
    pub fn before(&self, time: Micros) -> Option<&Entry> {
        self.entries.get(self.count_to(time).checked_sub(1)?)
    }

    /// The first entry at or after `time`.
    pub fn after(&self, time: Micros) -> Option<&Entry> {
        self.entries.get(self.count_to(time - 1))
    }

    /// The entry that holds at `time`, if it has a value.
    pub fn at(&self, time: Micros) -> Option<&Entry> {
        self.before(time).filter(|entry| entry.holds_at(time))
    }

    /// As `at`, for any time that it still answers for.
    #[inline]
    pub fn recall(&self, time: Micros) -> Option<Entry> {
        match self.before(time) {
            Some(entry) => entry.holds_at(time).then_some(*entry),
            None if self.archive.is_empty() => None,
            None => self.archived(time),
        }
    }

    #[cold]
    fn archived(&self, time: Micros) -> Option<Entry> {
        let archived = self.archive.since(time).next();
        archived.filter(|entry| entry.time <= time && entry.has_value())
    }

    /// Calls `take` with each value that held between two times, oldest first, and from when to when it did.
    pub fn each_span(&self, [from, to]: [Micros; 2], mut take: impl FnMut([Micros; 2], f64)) {
        let count = self.count_to(from);
        let archived = (count == 0).then(|| self.archive.since(from));
        let archived = archived.into_iter().flatten();
        let mut earlier: Option<Entry> = None;
        let mut end = |entry: Option<Entry>, next: Micros| {
            if let Some(entry) = entry.filter(Entry::has_value) {
                let span = [entry.time.max(from), entry.until.min(next)];
                if span[0] < span[1] {
                    take(span, entry.value);
                }
            }
        };
        let entries = archived.chain(self.entries.range(count.saturating_sub(1)..).copied());
        entries
            .take_while(|entry| entry.time < to)
            .for_each(|entry| end(earlier.replace(entry), entry.time));
        end(earlier, to);
    }

    /// The memory that `Keep::Week` comes to, with an entry at each `interval`.
    pub fn week_bytes(interval: Micros) -> usize {
        let count = (KEPT / interval.max(1)) as usize;
        let exact = count.min(Keep::Week.entries());
        exact * size_of::<Entry>() + Archive::bytes(count - exact)
    }

    pub fn last(&self) -> Option<&Entry> {
        self.entries.back()
    }

    /// Adds an entry, in place of any at the same time.
    pub fn insert(&mut self, entry: Entry) {
        let count = self.count_to(entry.time);
        match count.checked_sub(1).map(|last| &mut self.entries[last]) {
            Some(same) if same.time == entry.time => *same = entry,
            // Its place is among those that are packed.
            None if !self.archive.is_empty() => {}
            _ => {
                // Doubling would take memory that is not counted.
                let entries = &mut *self.entries;
                if entries.len() == entries.capacity() {
                    entries.reserve_exact(4 + entries.len() / 8);
                }
                entries.insert(count, entry);
            }
        }
    }

    /// Notes a value that holds until another comes, for a week.
    pub fn note(&mut self, time: Micros, value: f64) {
        let known = (!value.is_nan()).then_some(value);
        if self.recall(time).map(|entry| entry.value) != known {
            self.trim(Keep::Week, time);
            self.insert(Entry::number(time, FOR_EVER, value));
        }
    }

    /// Forgets what no time from `time` on needs.
    pub fn forget_before(&mut self, time: Micros) {
        while self.entries.len() > 1 && self.entries[1].time <= time {
            self.entries.pop_front();
        }
    }

    /// Makes room for another entry.
    pub fn trim(&mut self, keep: Keep, now: Micros) {
        match keep {
            Keep::Week => self.pack(now),
            _ if self.entries.len() < keep.entries() => {}
            Keep::Latest if self.entries.len() > keep.entries() => self.shrink(),
            Keep::Latest => self.keep_last(keep.entries() - 1),
            Keep::Steps(step) => {
                let is_one_step =
                    |from: Micros, to: Micros| from.div_euclid(step) == (to - 1).div_euclid(step);
                self.entries = thin(&self.entries, SPARED_ENTRIES, is_one_step).into();
                self.keep_last(THINNED_ENTRIES);
            }
        }
    }

    fn pack(&mut self, now: Micros) {
        self.forget_before(now - KEPT);
        self.archive.forget_before(now - KEPT);
        while self.entries.len() >= Keep::Week.entries() {
            let end = self.entries[BLOCK].time;
            self.archive
                .push(self.entries.drain(..BLOCK).collect(), end);
        }
    }

    /// Gives back the memory for all but the latest entries.
    pub fn shrink(&mut self) {
        self.keep_last(Keep::Latest.entries() - 1);
        self.entries.shrink_to(Keep::Latest.entries());
        self.archive = Archive::default();
    }

    /// Takes the values from the entries that `unreal` picks.
    pub fn discard(&mut self, unreal: impl Fn(&Entry) -> bool) {
        for entry in self.entries.iter_mut() {
            if entry.has_value() && unreal(entry) {
                entry.value = f64::NAN;
            }
        }
    }

    pub fn keep_last(&mut self, count: usize) {
        let excess = self.entries.len().saturating_sub(count);
        self.entries.drain(..excess);
    }

    /// Keeps its entries in common with all timelines of the pool that have the same.
    pub fn share(&mut self, pool: &EntryPool) {
        self.entries.share(pool);
    }

    /// The mean over the step that ends at `end`, weighted by how long each value held. It needs
    /// a value at the end of the step, or for half of it.
    pub fn mean(&self, end: Micros, step: Micros) -> Option<f64> {
        let (start, count) = (end - step, self.count_to(end));
        let (mut mean, mut covered, mut next) = (0.0, 0, end);
        for entry in self.entries.range(..count).rev() {
            let held = next.min(entry.until) - entry.time.max(start);
            if held > 0 && entry.has_value() {
                covered += held;
                mean += (entry.value - mean) * (held as f64 / covered as f64);
            }
            next = entry.time;
            if next <= start {
                break;
            }
        }
        match self.at(end) {
            Some(entry) if covered == 0 => Some(entry.value),
            None if covered < step / 2 => None,
            _ => Some(mean),
        }
    }

    /// The value at `time` of a series of points, on the line between its neighbours.
    pub fn between(&self, time: Micros) -> Option<f64> {
        let before = self.at(time)?;
        let next = self.entries.get(self.count_to(time));
        let after = next.filter(|after| after.has_value());
        let share = |after: &Entry| (time - before.time) as f64 / (after.time - before.time) as f64;
        Some(before.value + after.map_or(0.0, |after| (after.value - before.value) * share(after)))
    }

    /// Drops the entries from `first` to `last`, which a newer series replaces.
    pub fn clear_between(&mut self, first: Micros, last: Micros) {
        self.entries
            .retain(|entry| !(first..=last).contains(&entry.time));
    }

    /// After the clock has been set back to `time`: only the latest value is kept, as of then.
    pub fn rewind(&mut self, time: Micros) {
        let latest = self.entries.back().map(|last| Entry {
            time: time - 1,
            until: (time + (last.until - last.time)).min(FOR_EVER),
            ..*last
        });
        (self.entries, self.archive) = (VecDeque::from_iter(latest).into(), Archive::default());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{MINUTE, SECOND};

    fn entry(time: Micros, value: f64) -> Entry {
        Entry::number(time, time + DAY, value)
    }

    #[test]
    fn two_minutes_of_a_kettle_are_not_half_an_hours_load() {
        let mut timeline = Timeline::default();
        for (minute, watts) in [(-90, 0.0), (27, 3000.0), (29, 0.0)] {
            timeline.insert(entry(minute * MINUTE, watts));
        }
        assert_eq!(timeline.mean(30 * MINUTE, 30 * MINUTE), Some(200.0));
    }

    #[test]
    fn a_fast_sensor_keeps_its_exact_mean_in_bounded_memory() {
        let (mut timeline, step) = (Timeline::default(), 60 * MINUTE);
        for second in 0..3600 {
            timeline.trim(Keep::Steps(step), 0);
            timeline.insert(entry(second * SECOND, second as f64));
        }
        assert!(timeline.entries.len() <= Keep::Steps(step).entries());
        assert!((timeline.mean(step, step).unwrap() - 1799.5).abs() < 1e-9);
    }

    #[test]
    fn a_week_of_a_fast_input_is_kept_in_bounded_memory() {
        let (mut timeline, end) = (Timeline::default(), 10 * 86_400);
        let wave = |second: i64| 1e6 + (second as f64 / 100.0).sin();
        for second in 0..end {
            timeline.trim(Keep::Week, second * SECOND);
            timeline.insert(entry(second * SECOND, wave(second)));
        }
        let error = |age: i64| {
            (timeline.recall((end - age) * SECOND).unwrap().value - wave(end - age)).abs()
        };
        assert_eq!(error(1500), 0.0);
        assert!((1500..36 * 3600).step_by(97).all(|age| error(age) < 1e-4));
        assert!((1500..8 * 86_400).step_by(97).all(|age| error(age) < 0.07));
        assert_eq!(timeline.recall(0), None);
        let stored = crate::stored::encode(&crate::stored::Mirror::store(&timeline)).len();
        assert!(stored < Timeline::week_bytes(SECOND), "{stored}");
    }

    #[test]
    fn gaps_and_words_are_what_they_were_once_they_are_packed() {
        let mut timeline = Timeline::default();
        let sent = |minute: i64| Entry {
            time: minute * MINUTE,
            until: (minute + 2) * MINUTE,
            value: if minute % 7 == 0 { f64::NAN } else { 0.0 },
            indicator: (minute % 3 == 0).then_some((minute % 48) as u8),
        };
        let minutes = || (0..8000).filter(|minute| minute % 100 < 90);
        for minute in minutes() {
            timeline.trim(Keep::Week, minute * MINUTE);
            timeline.insert(sent(minute));
        }
        for minute in minutes() {
            let word = |entry: Entry| entry.indicator;
            let expected = Some(sent(minute)).filter(Entry::has_value).map(word);
            assert_eq!(timeline.recall(minute * MINUTE).map(word), expected);
        }
        assert_eq!(timeline.recall(195 * MINUTE), None);
        let mut held = 0;
        timeline.each_span([0, 100 * MINUTE], |[from, to], _| held += to - from);
        assert_eq!((held + SECOND) / MINUTE, 90 - 13 + 1);
    }
}
