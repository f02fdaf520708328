//! What a pass over the rows shows of the table as a whole, and whether it can be replayed.

use std::collections::{BTreeMap, BTreeSet};

use angd_core::decode::DateOrder;
use angd_core::decode::table::{DataRow, TableError, TableLayout, TimeSurvey};
use anyhow::{bail, ensure};

use super::columns::Columns;
use super::tuning::{MAX_SENSORS, ROWS_PER_MISFIT};

#[derive(Default)]
pub struct TableSummary {
    pub times: TimeSurvey,
    count: u64,
    /// The rows whose cells do not fit the columns: how many, and the first one's line.
    pub misfits: Option<(u64, u64)>,
    /// In the long form, the rows of each sensor.
    pub sensors: BTreeMap<String, u64>,
    /// The first row's line, and its time as it was written.
    first_time: Option<(u64, String)>,
}

impl TableSummary {
    /// A row's cells begin with its time, and in the long form end with its sensor.
    pub fn see(&mut self, row: &DataRow, columns: &Columns) -> Result<(), TableError> {
        let Some(cells) = &row.cells else {
            self.misfits.get_or_insert((0, row.line)).0 += 1;
            return Ok(());
        };
        self.count += 1;
        if columns.is_timed() {
            let time = &cells[..columns.time.len()];
            self.times.see(time);
            (self.first_time).get_or_insert_with(|| (row.line, time.join(" ")));
        }
        if let Some(sensor) = cells.last().filter(|_| columns.long.is_some()) {
            *self.sensors.entry(sensor.clone()).or_default() += 1;
        }
        if self.sensors.len() > MAX_SENSORS {
            let why = format!("it has more than {MAX_SENSORS} sensors");
            return Err(TableError(why));
        }
        Ok(())
    }

    pub fn check_rows(&self, columns: &Columns, layout: &TableLayout) -> anyhow::Result<()> {
        if let Some((misfits, line)) = self.misfits
            && misfits > self.count / ROWS_PER_MISFIT + 1
        {
            bail!(
                "{misfits} rows have {}, the first at line {line}; \
                 a cell that holds the delimiter, such as a decimal comma, needs quotes",
                layout.misfit()
            );
        }
        let matching = match columns.conditions.is_empty() {
            true => "",
            false => " that match",
        };
        ensure!(self.count > 0, "it has no rows of data{matching}");
        Ok(())
    }

    pub fn check_times(&self, order: DateOrder) -> anyhow::Result<()> {
        let Some((line, text)) = &self.first_time else {
            return Ok(());
        };
        let (count, unreadable) = (self.count, self.count - self.times.readable(order));
        if 2 * unreadable > count {
            bail!(TableError(format!(
                "{unreadable} of its {count} times cannot be read (line {line} has \"{text}\"); \
                 give --time the columns with the date and the time, such as Date,Time or \
                 year,month,day,hour"
            )));
        }
        Ok(())
    }

    /// The rows that a replay reads.
    pub fn row_count(&self, columns: &Columns) -> u64 {
        if columns.long.is_none() {
            return self.count;
        }
        let used: BTreeSet<&String> = columns.sensors().collect();
        let counts = used.into_iter().filter_map(|name| self.sensors.get(name));
        counts.sum()
    }
}
