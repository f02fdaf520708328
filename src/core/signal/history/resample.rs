//! Rows of one width to rows of another.

use super::table::{Cell, Table};
use crate::signal::cadence::is_about;
use crate::time::{Micros, end_of_step};

/// The mean of each column, over the rows of one step.
#[derive(Clone, Debug, Default)]
pub struct Mean {
    pub end: Micros,
    /// The sum, the count, and the latest indicator.
    columns: Vec<(f64, u32, Option<u8>)>,
}
crate::mirror!(Mean { end, columns });

impl Mean {
    pub fn add(&mut self, cells: impl Iterator<Item = Cell>) {
        for (column, cell) in cells.enumerate() {
            if column == self.columns.len() {
                self.columns.push((0.0, 0, None));
            }
            if let (Some(value), (sum, count, _)) = (cell.known(), self.columns[column]) {
                self.columns[column] = (sum + value, count.saturating_add(1), cell.indicator);
            }
        }
    }

    pub fn discard(&mut self, column: usize) {
        if let Some(sums) = self.columns.get_mut(column) {
            *sums = (0.0, 0, None);
        }
    }

    /// Gives the means, if there was a row, and starts again.
    pub fn take(&mut self) -> Option<Vec<Cell>> {
        let cell = |(sum, count, indicator)| Cell {
            value: sum / f64::from(count),
            indicator,
        };
        (!self.columns.is_empty()).then(|| self.columns.drain(..).map(cell).collect())
    }
}

/// Where a column of a new table comes from.
#[derive(Clone, Copy)]
pub struct Column {
    /// `None` for a source that has no history.
    pub from: Option<usize>,
    /// The time between its source's reports, if that is regular.
    pub interval: Option<Micros>,
}

impl Column {
    fn cell(self, table: &Table, row: u64) -> Cell {
        self.from
            .map_or(Cell::MISSING, |column| table.cell(row, column))
    }
}

/// A table of `width` from tables that are no coarser, the coarsest first. Each gives the time that
/// it covers before the next one begins. With a width of zero, rows are taken as they are.
pub fn resample(tables: &[&Table], columns: &[Column], width: Micros, capacity: usize) -> Table {
    let mut new = Table::new(width);
    let mut covered = None;
    for (index, table) in tables.iter().enumerate() {
        let next = tables.get(index + 1).and_then(|next| next.earliest());
        let until = next.map_or(Micros::MAX, |next| next.saturating_add(width));
        let overlaps = covered;
        let rows = steps(table, columns, width)
            .skip_while(|(end, _)| Some(*end) <= overlaps)
            .take_while(|(end, _)| *end < until);
        for (end, cells) in rows {
            new.push(end, &cells, capacity);
            covered = Some(end);
        }
    }
    new
}

/// The steps that a table covers, with their ends. The latest is left out while it is still open.
fn steps(
    table: &Table,
    columns: &[Column],
    width: Micros,
) -> impl Iterator<Item = (Micros, Vec<Cell>)> {
    let (mut rows, last) = (table.rows().peekable(), table.rows().end);
    let cells = move |row: u64| columns.iter().map(move |column| column.cell(table, row));
    let mut mean = Mean::default();
    std::iter::from_fn(move || {
        let mut row = rows.next()?;
        if width == 0 || width == table.width {
            return Some((table.time(row), cells(row).collect()));
        }
        let end = end_of_step(table.time(row), width);
        mean.add(cells(row));
        while let Some(next) = rows.next_if(|next| end_of_step(table.time(*next), width) == end) {
            row = next;
            mean.add(cells(row));
        }
        if row + 1 == last && table.time(row) < end {
            return None;
        }
        // As in a running forecast, a sensor that reports once a step gives the reading nearest
        // to the step's end. That is the value which holds half a step later.
        let near = (row + 1..last)
            .take_while(|later| (end..=end + width / 2).contains(&table.time(*later)));
        let nearest = near.last().unwrap_or(row);
        let mut step = mean.take()?;
        for (cell, column) in step.iter_mut().zip(columns) {
            if column.interval.is_some_and(|every| is_about(every, width)) {
                *cell = column.cell(table, nearest);
            }
        }
        Some((end, step))
    })
}
