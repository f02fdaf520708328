//! A value with the time for which it holds.

use std::collections::VecDeque;

use crate::time::Micros;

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

/// Merges neighbouring entries into their mean, weighted by how long each held. The latest `spared` entries
/// are left alone. `may_span` says whether a merged entry may reach from one time to another.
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
                && (first.value.is_nan() == entry.value.is_nan())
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
