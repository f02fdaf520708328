//! The table to replay, after a first look that finds its sensors, its date order and its direction.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;

use angd_core::decode::DateOrder;
use angd_core::decode::table::{
    DataRow, Hints, RowClock, TableError, TableLayout, TableReader, TimeSurvey,
};
use angd_core::fault::printable;
use angd_core::time::Micros;
use anyhow::{Context, ensure};
use jiff::tz::TimeZone;

use super::args::Args;
use super::chosen::ChosenModel;
use super::columns::{self, Columns, SeriesColumn};
use super::input::{FIRST_LOOK_BYTES, Input};
use super::report::counted;
use super::spill::{Groups, RowStream};
use super::table_summary::TableSummary;

/// Its cells in the columns of `--by`.
pub type DeviceKey = Vec<String>;

pub struct Recording {
    pub name: String,
    input: Input,
    hints: Hints,
    pub layout: TableLayout,
    pub columns: Columns,
    order: DateOrder,
    zone: TimeZone,
    pub clock: RowClock,
    pub newest_first: bool,
    /// Whether some rows are out of order, and whether they have no order at all.
    pub needs_sorting: bool,
    pub is_shuffled: bool,
    /// The summary of the whole table. For a long pipe it is complete only after the replay.
    summary: RefCell<TableSummary>,
    /// How many rows the first look took in, whether or not they met the conditions.
    looked: Cell<u64>,
    /// In the long form, the names of its sensors.
    pub sensors: Vec<String>,
    /// Two lines with one time and different values, if there are many such and no column tells them apart.
    pub conflict: Option<[u64; 2]>,
    /// With `--by`: each device's rows with all of their cells, and the device whose turn it is.
    fleet: Option<(Groups<DeviceKey>, DeviceKey)>,
    /// For each reason to skip a row: how many were, and the first one's line and text.
    skipped: RefCell<BTreeMap<&'static str, (u64, u64, String)>>,
}

/// Which of the passes over the rows this is.
#[derive(Clone, Copy, PartialEq)]
pub enum PassKind {
    FirstLook,
    /// Another pass over the rows that the first look took in.
    Look,
    /// One pass of the replay, which takes the summary if the first look did not see all.
    Leading,
    Other,
}

/// The cells in these columns.
fn select(cells: &[String], columns: &[usize]) -> Vec<String> {
    columns.iter().map(|&index| cells[index].clone()).collect()
}

impl Recording {
    /// It is ready for a replay once it has had its first `look`.
    pub fn open(path: &Path, args: &Args, chosen: &ChosenModel) -> anyhow::Result<Self> {
        let model = chosen.configured_model();
        let input = Input::open(path).context("cannot read it")?;
        let hints = Hints {
            names: columns::expected_names(args, model),
            encoding: args.encoding,
            decimal: args.decimal,
            prose: args.options.text.is_some() || model.is_some_and(|model| model.task.is_text()),
        };
        let layout = TableReader::open(input.pass(), &hints)?.layout;
        let columns = Columns::new(args, model, &layout)?;
        Ok(Self {
            name: path.display().to_string(),
            input,
            hints,
            layout,
            columns,
            order: DateOrder::DayFirst,
            zone: chosen.zone.clone(),
            clock: TimeSurvey::default().clock(DateOrder::DayFirst, chosen.zone.clone()),
            newest_first: false,
            needs_sorting: false,
            is_shuffled: false,
            summary: Default::default(),
            looked: Cell::new(0),
            sensors: Vec::new(),
            conflict: None,
            fleet: None,
            skipped: Default::default(),
        })
    }

    pub fn look(&mut self, args: &Args) -> anyhow::Result<()> {
        let summary = self.take_table_summary()?;

        let is_partial = self.input.is_long_pipe();
        let mut judged = self.judge(&summary, args);
        if is_partial {
            let part = FIRST_LOOK_BYTES >> 20;
            judged = judged.with_context(|| format!("judged by the first {part} MB of the pipe"));
        } else {
            self.summary.replace(summary);
        }
        judged
    }

    fn judge(&mut self, summary: &TableSummary, args: &Args) -> anyhow::Result<()> {
        summary.check_rows(&self.columns, &self.layout)?;
        self.sensors = summary.sensors.keys().cloned().collect();
        self.order = args.dates.map_or_else(|| summary.times.order(), Ok)?;
        summary.check_times(self.order)?;
        self.note_order(summary);

        ensure!(
            !(self.is_shuffled && self.input.is_long_pipe()),
            "its rows are in no order of time; save it to a file, which angd sorts"
        );
        ensure!(
            !(self.newest_first && self.input.is_long_pipe()),
            "its rows run from newest to oldest, so it must be read from the end; save it to a file"
        );
        Ok(())
    }

    fn note_order(&mut self, summary: &TableSummary) {
        self.clock = summary.times.clock(self.order, self.zone.clone());
        self.newest_first = summary.times.newest_first(self.order);
        self.needs_sorting = !summary.times.is_in_order(self.order) && !self.input.is_long_pipe();
        self.is_shuffled = summary.times.is_shuffled(self.order);
    }

    /// Where the series of this name is.
    pub fn find(&self, name: &str) -> Result<SeriesColumn, TableError> {
        self.columns.find(name, &self.layout, &self.sensors)
    }

    /// Sorts the rows by device, in one pass, and returns the devices.
    pub fn split(&mut self) -> anyhow::Result<Vec<DeviceKey>> {
        if self.columns.by.is_empty() {
            return Ok(Vec::new());
        }
        ensure!(
            !self.input.is_long_pipe(),
            "--by cannot take a pipe this long; save it to a file"
        );
        let all: Vec<usize> = (0..self.layout.names.len()).collect();
        let with_device = |mut row: DataRow| {
            let cells = row.cells.as_mut()?;
            cells.drain(..self.columns.time.len());
            let device = select(cells, &self.columns.by);
            if device.iter().any(String::is_empty) {
                self.skip("no device", row.line, "");
                return None;
            }
            Some((device, row))
        };
        let rows = self.rows(&all, PassKind::Other)?;
        let groups = Groups::new(rows.filter_map(|row| row.map(with_device).transpose()))?;
        let devices = groups.keys().cloned().collect();
        self.fleet = Some((groups, DeviceKey::new()));
        Ok(devices)
    }

    /// Restricts all later passes to the rows of this device.
    pub fn turn_to(&mut self, device: &DeviceKey) -> anyhow::Result<()> {
        self.skipped.take();
        if let Some((_, turn)) = &mut self.fleet {
            turn.clone_from(device);
            self.summary.take();
            let summary = self.take_table_summary()?;
            self.note_order(&summary);
            self.summary.replace(summary);
        }
        Ok(())
    }

    fn take_table_summary(&self) -> anyhow::Result<TableSummary> {
        let wanted: Vec<usize> = self.columns.long.iter().map(|long| long[0]).collect();
        (self.rows(&wanted, PassKind::FirstLook)?).try_for_each(|row| row.map(drop))?;
        Ok(self.summary.take())
    }

    /// After the replay, refuses a long pipe for what would have refused the same rows in a file.
    pub fn check_whole(&self) -> anyhow::Result<()> {
        if !self.input.is_long_pipe() {
            return Ok(());
        }

        let summary = self.summary.borrow();
        summary.check_rows(&self.columns, &self.layout)?;
        summary.check_times(self.order)?;
        ensure!(
            self.newest_first == summary.times.newest_first(self.order)
                && self.is_shuffled == summary.times.is_shuffled(self.order),
            "its later rows are not in the order of time; save it to a file, which angd sorts"
        );
        Ok(())
    }

    /// Whether it is read for a text model.
    pub fn is_log(&self) -> bool {
        self.hints.prose
    }

    /// The rows that a replay reads. Before the replay of a long pipe, 0.
    pub fn row_count(&self) -> u64 {
        self.summary.borrow().row_count(&self.columns)
    }

    /// The usual time between rows, if that is a day or more.
    pub fn days_apart(&self) -> Option<Micros> {
        self.summary.borrow().times.days_apart(self.order)
    }

    /// The zone that times without an offset are read in, if there are any.
    pub fn local_zone(&self) -> Option<&TimeZone> {
        let has_local_times = self.summary.borrow().times.has_local_times;
        has_local_times.then_some(&self.zone)
    }

    /// The rows that meet the conditions, in the file's order: their time cells, then `wanted`.
    pub fn rows(
        &self,
        wanted: &[usize],
        pass: PassKind,
    ) -> Result<impl Iterator<Item = Result<DataRow, TableError>> + use<'_>, TableError> {
        let conditions = &self.columns.conditions;
        let mut columns = [&self.columns.time, wanted].concat();
        let kept = columns.len();
        columns.extend(conditions.iter().map(|(column, _)| column));
        let mut rows = self.cells(columns)?;
        let is_first = pass == PassKind::FirstLook;
        let counts = is_first || (pass == PassKind::Leading && self.input.is_long_pipe());
        let mut taken = 0;
        let mut next = move || loop {
            if is_first && self.input.is_long_pipe()
                || pass == PassKind::Look && taken == self.looked.get()
            {
                return Ok(None);
            }
            let Some(mut row) = rows.next().transpose()? else {
                return Ok(None);
            };
            taken += 1;
            if is_first {
                self.looked.set(taken);
            }
            let meets = row.cells.as_mut().is_none_or(|cells| {
                (cells.drain(kept..).zip(conditions))
                    .all(|(cell, (_, values))| values.contains(&cell))
            });
            if meets {
                if counts {
                    self.summary.borrow_mut().see(&row, &self.columns)?;
                }
                return Ok(Some(row));
            }
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }

    /// Every row, with these columns.
    fn cells(&self, columns: Vec<usize>) -> Result<RowStream<'_, DataRow>, TableError> {
        let Some((groups, device)) = &self.fleet else {
            let mut table =
                TableReader::reopen(self.input.pass(), &self.hints, self.layout.clone());
            let next = move || table.row(&columns).transpose();
            return Ok(Box::new(std::iter::from_fn(next)));
        };
        let narrow = move |row: DataRow| {
            let cells = row.cells.map(|cells| select(&cells, &columns));
            DataRow { cells, ..row }
        };
        Ok(Box::new(
            groups.read(device).map(move |row| row.map(&narrow)),
        ))
    }

    /// The rows that could not be used at all.
    pub fn skipped_count(&self) -> u64 {
        let skipped = self.skipped.borrow();
        skipped.values().map(|(count, ..)| count).sum()
    }

    pub fn skip(&self, why: &'static str, line: u64, text: &str) {
        let mut skipped = self.skipped.borrow_mut();
        // In a log, the cell of a row without a time may be part of a message.
        let text = if self.hints.prose { "" } else { text };
        let first = || (0, line, printable(text, 60));
        skipped.entry(why).or_insert_with(first).0 += 1;
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |(why, (count, line, text)): (&&str, &(u64, u64, String))| {
            let rows = counted(*count, "row");
            let colon = if text.is_empty() { "" } else { ": " };
            format!("skipped {rows} with {why}, the first at line {line}{colon}{text}")
        };
        let (summary, mut skipped) = (self.summary.borrow(), self.skipped.borrow().clone());
        if let Some((count, line)) = summary.misfits {
            skipped.insert(self.layout.misfit(), (count, line, String::new()));
        }
        let has_turn = matches!(&self.fleet, Some((_, turn)) if !turn.is_empty());
        let mixed = self.conflict.filter(|_| !has_turn).map(|[first, second]| {
            format!(
                "many rows have the time of another row and other values, such as lines {first} and {second}; \
                 if the table holds several devices, pick one with --where COLUMN=VALUE, or run all with --by COLUMN"
            )
        });
        skipped.iter().map(warning).chain(mixed).collect()
    }
}
