//! The readings that come while an instance is frozen. They have a history of their own, so that no
//! retraining learns them, and so that they push out nothing that was learned.

use std::borrow::Cow;

use super::lines::Lines;
use super::resample::Mean;
use super::retention::{Granularity, History};
use super::table::Table;
use crate::time::Micros;

/// Interleaves two sequences by time. Each keeps its own order, and `first` wins a tie.
fn merge<T>(
    first: impl Iterator<Item = (Micros, T)>,
    second: impl Iterator<Item = (Micros, T)>,
) -> impl Iterator<Item = (Micros, T)> {
    let (mut first, mut second) = (first.peekable(), second.peekable());
    std::iter::from_fn(move || {
        let other = second.peek().map_or(Micros::MAX, |(time, _)| *time);
        first
            .next_if(|(time, _)| *time <= other)
            .or_else(|| second.next())
    })
}

fn merge_tables(tables: [&Table; 2]) -> Table {
    let columns = tables[0].columns().max(tables[1].columns());
    let [first, second] = tables.map(|table| {
        let row = move |row| (table.time(row), table.cells(row, columns));
        table.rows().map(row)
    });
    let mut merged = Table::new(tables[0].width);
    merge(first, second).for_each(|(time, cells)| merged.push(time, &cells, usize::MAX));
    merged
}

impl History {
    /// Where a reading goes: to the rows that are learned, unless it `is_frozen`.
    pub fn destination(&mut self, is_frozen: bool) -> &mut Self {
        if !is_frozen {
            return self;
        }
        let empty = |table: &Table| Table::new(table.width);
        self.frozen.get_or_insert_with(|| {
            let hours = self.hours.as_ref();
            Box::new(Self {
                rows: empty(&self.rows),
                parts: self.parts.as_ref().map(empty),
                hours: hours.map(|(hours, _)| (empty(hours), Mean::default())),
                ..Self::new(Granularity::Samples)
            })
        })
    }

    /// What came while it was frozen, if it has any of that.
    pub fn frozen(&self) -> Option<&Self> {
        self.frozen.as_deref()
    }

    /// All readings, learned or not, in the order of their times.
    pub fn seen(&self) -> Cow<'_, Self> {
        let Some(frozen) = self.frozen() else {
            return Cow::Borrowed(self);
        };
        let hours = self.hours.as_ref().zip(frozen.hours.as_ref());
        Cow::Owned(Self {
            rows: merge_tables([&self.rows, &frozen.rows]),
            hours: hours.map(|(own, frozen)| (merge_tables([&own.0, &frozen.0]), Mean::default())),
            lines: Lines::of(merge(self.lines.iter(), frozen.lines.iter())),
            ..Self::new(Granularity::Samples)
        })
    }
}
