//! Finds the rows of several devices in a table, by times that come more than once with different values.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use angd_core::time::{DAY, HOUR, Micros};

use super::tuning::{MAX_SETS, SAMPLED_TIMES, TIMES_PER_CONFLICT};

/// The least and the greatest of a column's filled cells, compared as text.
type Extremes = Option<[String; 2]>;

/// The rows that have one time.
struct SameTimeRows {
    time: Option<Micros>,
    /// The first row's line.
    line: u64,
    /// The line of the first row whose values differ from an earlier one's.
    conflict: Option<u64>,
    values: Vec<Extremes>,
    others: Vec<Extremes>,
}

#[derive(Default)]
pub struct Overlap {
    groups: BTreeMap<u64, SameTimeRows>,
}

fn widen(extremes: &mut [Extremes], cells: &[String]) {
    for (extremes, cell) in extremes.iter_mut().zip(cells) {
        match extremes {
            _ if cell.is_empty() => {}
            None => *extremes = Some([cell.clone(), cell.clone()]),
            Some([least, _]) if cell < least => least.clone_from(cell),
            Some([_, greatest]) if cell > greatest => greatest.clone_from(cell),
            Some(_) => {}
        }
    }
}

fn differing(extremes: &Extremes) -> Option<&[String; 2]> {
    extremes.as_ref().filter(|[least, most]| least != most)
}

impl Overlap {
    /// `key` is the row's time as it is written, with whatever already tells series apart. `values` are the cells
    /// that the model reads, and `others` those that may name a device.
    pub fn see(
        &mut self,
        key: impl Hash,
        line: u64,
        time: impl FnOnce() -> Option<Micros>,
        values: &[String],
        others: &[String],
    ) {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        let hash = hasher.finish();
        let is_full = self.groups.len() == SAMPLED_TIMES;
        if is_full && self.groups.keys().next_back() < Some(&hash) {
            return;
        }
        let group = self.groups.entry(hash).or_insert_with(|| SameTimeRows {
            time: time(),
            line,
            conflict: None,
            values: vec![None; values.len()],
            others: vec![None; others.len()],
        });
        widen(&mut group.values, values);
        widen(&mut group.others, others);
        if group.time.is_some() && group.values.iter().any(|one| differing(one).is_some()) {
            group.conflict.get_or_insert(line);
        }
        if self.groups.len() > SAMPLED_TIMES {
            self.groups.pop_last();
        }
    }

    /// The times with different values. There are none if the end of summer time can explain them: it repeats
    /// one hour a year, which may touch two hours of the clock.
    fn conflicts(&self) -> Vec<&SameTimeRows> {
        let mut groups: Vec<&SameTimeRows> = self.groups.values().collect();
        groups.retain(|group| group.conflict.is_some());
        let count = |span: Micros| {
            let spans = groups.iter().filter_map(|group| Some(group.time? / span));
            spans.collect::<BTreeSet<_>>().len()
        };
        let is_most = 2 * groups.len() > self.groups.len();
        if !is_most && count(HOUR) <= 2 * count(365 * DAY) {
            groups.clear();
        }
        groups
    }

    /// The place among `others` of the column that tells devices apart, and two of its values. At most of the
    /// times in conflict it has one of a few sets of values, such as a meter's registers by day or by night.
    /// A column of readings or of row numbers has many.
    pub fn telling_column(&self) -> Option<(usize, &[String; 2])> {
        let conflicts = self.conflicts();
        let explained = |place: usize| {
            let mut counts = BTreeMap::<_, usize>::new();
            let cells = conflicts.iter().map(|one| &one.others[place]);
            for set in cells.filter_map(differing) {
                *counts.entry(set).or_default() += 1;
            }
            counts.retain(|_, count| *count > 1 && MAX_SETS * *count >= conflicts.len());
            let total: usize = counts.values().sum();
            Some((total, place, *counts.keys().next()?))
        };
        let columns = (0..conflicts.first()?.others.len()).filter_map(explained);
        // Of equals, the leftmost.
        let (count, place, set) = columns.rev().max_by_key(|(count, ..)| *count)?;
        (2 * count > conflicts.len()).then_some((place, set))
    }

    /// Two lines with one time and different values, if many of the times have such lines.
    pub fn example(&self) -> Option<[u64; 2]> {
        let conflicts = self.conflicts();
        let are_many = TIMES_PER_CONFLICT * conflicts.len() > self.groups.len();
        let lines = |one: &SameTimeRows| Some([one.line, one.conflict?]);
        let first = conflicts.into_iter().filter_map(lines).min();
        first.filter(|_| are_many)
    }
}
