//! A series' recent values, each with the time for which it holds.

use std::collections::VecDeque;

use crate::time::{DAY, Micros};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub time: Micros,
    /// When it goes stale, unless another comes first.
    pub until: Micros,
    /// NaN for a value that was reported missing.
    pub value: f64,
    /// For a text value, which of the instance's indicators it sets.
    pub indicator: Option<u8>,
}

crate::mirror!(Entry {
    time,
    until,
    value,
    indicator
});

/// How much of the past a timeline has to answer for.
#[derive(Clone, Copy)]
pub enum Keep {
    /// Enough to know a repeated or slightly late reading.
    Latest,
    /// The mean over each stretch of this width, in the steps that are still open.
    Steps(Micros),
    /// A day, for labels that come late.
    Day,
}

impl Keep {
    /// With `Day`, this many of the latest entries stay as they came, and as many older ones are
    /// spread over the day.
    const EXACT: usize = 8192;

    pub const fn entries(self) -> usize {
        match self {
            Self::Latest => 16,
            Self::Steps(_) => 128,
            Self::Day => 3 * Self::EXACT,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// In the order of their times.
    entries: VecDeque<Entry>,
}

crate::mirror!(Timeline { entries });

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
        self.before(time)
            .filter(|entry| time <= entry.until && !entry.value.is_nan())
    }

    pub fn last(&self) -> Option<&Entry> {
        self.entries.back()
    }

    /// Adds an entry, in place of any at the same time.
    pub fn insert(&mut self, entry: Entry) {
        let count = self.count_to(entry.time);
        match count.checked_sub(1).map(|last| &mut self.entries[last]) {
            Some(same) if same.time == entry.time => *same = entry,
            _ => {
                // Doubling would take memory that is not counted.
                if self.entries.len() == self.entries.capacity() {
                    self.entries.reserve_exact(4 + self.entries.len() / 8);
                }
                self.entries.insert(count, entry);
            }
        }
    }

    /// Forgets what no time from `time` on needs.
    pub fn forget_before(&mut self, time: Micros) {
        while self
            .entries
            .get(1)
            .is_some_and(|second| second.time <= time)
        {
            self.entries.pop_front();
        }
    }

    /// Makes room for another entry.
    pub fn trim(&mut self, keep: Keep, now: Micros) {
        if let Keep::Day = keep {
            self.forget_before(now - DAY);
        }
        if self.entries.len() < keep.entries() {
            return;
        }
        match keep {
            Keep::Latest => {}
            Keep::Steps(step) => self.thin(keep.entries() / 4, step, true),
            Keep::Day => self.thin(Keep::EXACT, DAY / Keep::EXACT as i64, false),
        }
        let room = if matches!(keep, Keep::Latest) {
            1
        } else {
            keep.entries() / 8
        };
        self.keep_last(keep.entries() - room);
    }

    /// Gives back the memory for all but the latest entries.
    pub fn shrink(&mut self) {
        self.keep_last(Keep::Latest.entries());
        self.entries.shrink_to_fit();
    }

    /// Takes the values from the entries that `unreal` picks.
    pub fn discard(&mut self, unreal: impl Fn(f64) -> bool) {
        let picked = self
            .entries
            .iter_mut()
            .filter(|entry| !entry.value.is_nan() && unreal(entry.value));
        picked.for_each(|entry| entry.value = f64::NAN);
    }

    pub fn keep_last(&mut self, count: usize) {
        self.entries
            .drain(..self.entries.len().saturating_sub(count));
    }

    /// But for the latest `spared`, merges neighbours within each stretch of `width`: into their
    /// mean, weighted by how long each held, or else into the first of them.
    fn thin(&mut self, spared: usize, width: Micros, mean: bool) {
        let old = self.entries.len().saturating_sub(spared);
        let mut thinned = VecDeque::with_capacity(self.entries.capacity());
        for (index, entry) in self.entries.iter().enumerate() {
            let end = self
                .entries
                .get(index + 1)
                .map_or(entry.until, |next| next.time);
            // A mean must not reach into the next stretch.
            let last = if mean { end - 1 } else { entry.time };
            let joins = |first: &&mut Entry| {
                index < old
                    && first.time.div_euclid(width) == last.div_euclid(width)
                    && first.until >= entry.time
                    && (first.value.is_nan() == entry.value.is_nan())
            };
            let Some(first) = thinned.back_mut().filter(joins) else {
                thinned.push_back(*entry);
                continue;
            };
            if mean {
                let end = end.min(entry.until);
                first.value += (entry.value - first.value) * (end - entry.time) as f64
                    / (end - first.time).max(1) as f64;
            }
            first.until = entry.until;
        }
        self.entries = thinned;
    }

    /// The mean over the step that ends at `end`, weighted by how long each value held. It needs
    /// a value at the end of the step, or for half of it.
    pub fn mean(&self, end: Micros, step: Micros) -> Option<f64> {
        let (start, count) = (end - step, self.count_to(end));
        let (mut mean, mut covered, mut next) = (0.0, 0, end);
        for entry in self.entries.range(..count).rev() {
            let held = next.min(entry.until) - entry.time.max(start);
            if held > 0 && !entry.value.is_nan() {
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
        let after = self
            .entries
            .get(self.count_to(time))
            .filter(|after| !after.value.is_nan());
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
            until: time + (last.until - last.time),
            ..*last
        });
        self.entries = latest.into_iter().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{MINUTE, SECOND};

    fn entry(time: Micros, value: f64) -> Entry {
        Entry {
            time,
            until: time + DAY,
            value,
            indicator: None,
        }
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
    fn a_day_of_a_fast_input_is_kept_in_bounded_memory() {
        let (mut timeline, end) = (Timeline::default(), 100_000);
        for second in 0..end {
            timeline.trim(Keep::Day, second * SECOND);
            timeline.insert(entry(second * SECOND, second as f64));
        }
        let value = |age: i64| timeline.at((end - age) * SECOND).unwrap().value;
        assert!(timeline.entries.len() <= Keep::Day.entries());
        assert_eq!(value(7200), (end - 7200) as f64);
        assert!((value(86_000) - (end - 86_000) as f64).abs() < 12.0);
    }
}
