//! A value with the time for which it holds.

use std::collections::VecDeque;

pub use crate::stored::Entry;
use crate::time::Micros;

impl Entry {
    pub fn number(time: Micros, until: Micros, value: f64) -> Self {
        Self {
            time,
            until,
            value,
            indicator: None,
        }
    }

    pub fn has_value(&self) -> bool {
        !self.value.is_nan()
    }

    /// Whether its value still holds at a `time` that is not before its own.
    pub(super) fn holds_at(&self, time: Micros) -> bool {
        time <= self.until && self.has_value()
    }
}

/// But for the latest `spared`, merges neighbours into their mean, weighted by how long each held, as long
/// as it `may_span` the time from the first one's start to the last one's end.
pub fn thin(
    entries: &VecDeque<Entry>,
    spared: usize,
    may_span: impl Fn(Micros, Micros) -> bool,
) -> VecDeque<Entry> {
    let old = entries.len().saturating_sub(spared);
    let mut thinned = VecDeque::with_capacity(entries.capacity());
    for (index, entry) in entries.iter().enumerate() {
        let end = entries.get(index + 1).map_or(entry.until, |next| next.time);

        let joins = |first: &&mut Entry| {
            index < old
                && may_span(first.time, end)
                && first.until >= entry.time
                && first.has_value() == entry.has_value()
        };
        let Some(first) = thinned.back_mut().filter(joins) else {
            thinned.push_back(*entry);
            continue;
        };
        let end = end.min(entry.until);
        first.value += (entry.value - first.value) * (end - entry.time) as f64
            / (end - first.time).max(1) as f64;
        first.until = entry.until;
    }
    thinned
}
