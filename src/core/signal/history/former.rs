//! Tables of steps that an edit has taken from the model. They are kept, so that undoing it loses nothing.

use super::resample::{Column, resample};
use super::table::Table;
use super::tuning::MAX_FORMER_TABLES;
use crate::time::Micros;

/// At most one of each width, the latest first. None is empty.
#[derive(Clone, Debug, Default)]
pub struct FormerTables {
    pub tables: Vec<Table>,
}
crate::mirror!(FormerTables { tables });

impl FormerTables {
    pub fn has(&self, width: Micros) -> bool {
        self.tables.iter().any(|table| table.width == width)
    }

    /// Those that a table of this width can be made from, by the time at which they begin.
    pub fn finer_than(&self, width: Micros) -> Vec<&Table> {
        let finer = self.tables.iter().filter(|table| table.width < width);
        let mut finer: Vec<_> = finer.collect();
        finer.sort_by_key(|table| table.earliest());
        finer
    }

    /// The former table that is as wide as `new`, followed by the later rows of that; or else just `new`.
    pub fn before(&self, new: Table, columns: &[Column], capacity: usize) -> Table {
        let Some(former) = self.tables.iter().find(|table| table.width == new.width) else {
            return new;
        };
        let mut joined = resample(&[former], columns, new.width, capacity);
        let last = former.latest();
        let known = new.rows().rfind(|row| Some(new.time(*row)) <= last);
        for row in known.map_or(new.rows().start, |row| row + 1)..new.rows().end {
            joined.push(new.time(row), &new.cells(row, columns.len()), capacity);
        }
        joined
    }

    /// These tables and the `leaving` ones, with new columns. Those that the new history `holds` whole are
    /// left out.
    pub fn with<'a>(
        &'a self,
        leaving: impl Iterator<Item = &'a Table>,
        columns: &[Column],
        capacity: usize,
        holds: impl Fn(&Table) -> bool,
    ) -> Self {
        let moved = |table: &Table| resample(&[table], columns, table.width, capacity);
        let mut tables: Vec<Table> = leaving
            .map(|table| self.before(moved(table), columns, capacity))
            .collect();
        for former in &self.tables {
            if tables.iter().all(|table| table.width != former.width) {
                tables.push(moved(former));
            }
        }
        tables.retain(|table| !table.rows().is_empty() && !holds(table));
        tables.truncate(MAX_FORMER_TABLES);
        Self { tables }
    }
}
