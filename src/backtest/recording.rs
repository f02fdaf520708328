//! The file to replay, after a first pass that finds its sensors, its date order and its direction.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use jiff::tz::TimeZone;

use super::args::Args;
use super::columns::{self, Columns};
use super::model::Chosen;
use crate::decode::DateOrder;
use crate::decode::table::{Clock, Hints, Layout, Row, Survey, Table, TableError};
use crate::fault::printable;
use crate::time::Micros;

/// The most sensors in a table of the long form.
const MAX_SENSORS: usize = 100_000;

pub struct Recording {
    file: File,
    /// Rows that are appended while the file is being read are left out of every pass.
    length: u64,
    hints: Hints,
    pub layout: Layout,
    pub columns: Columns,
    pub clock: Clock,
    pub newest_first: bool,
    /// The zone that times without an offset are read in, if there are any.
    pub local_zone: Option<TimeZone>,
    /// The rows that a replay will read.
    pub row_count: u64,
    /// The first and the latest time that were replayed.
    pub span: std::cell::Cell<Option<[Micros; 2]>>,
    /// Rows with the time of the row before, if there are many.
    simultaneous: u64,
    /// For each reason to skip a row: how many were, and the first one's line and text.
    skipped: RefCell<BTreeMap<&'static str, (u64, u64, String)>>,
}

/// One of several readers of a file, each at its own place.
struct Pass<'f>(&'f File, u64);

impl Read for Pass<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read_at(buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}

/// The file, or a temporary copy of what can be read only once.
fn rereadable(path: &Path) -> io::Result<File> {
    let mut source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ if path.metadata()?.is_file() => return File::open(path),
        _ => Box::new(File::open(path)?),
    };
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut source, &mut copy)?;
    Ok(copy)
}

impl Recording {
    pub fn open(args: &Args, chosen: &Chosen) -> anyhow::Result<Self> {
        let model = chosen.configured_model();
        let file = rereadable(&args.file).context("cannot read it")?;
        let length = file.metadata()?.len();
        let hints = Hints {
            names: columns::expected_names(args, model),
            encoding: args.encoding,
            decimal: args.decimal,
            prose: args.options.text.is_some(),
        };
        let layout = Table::open(Pass(&file, 0).take(length), &hints)?.layout;
        let mut columns = Columns::new(args, model, &layout)?;
        if columns.long.is_none() {
            columns.find_series(args, model, &layout, &[])?;
        }
        let mut recording = Self {
            file,
            length,
            hints,
            layout,
            columns,
            clock: Survey::default().clock(DateOrder::DayFirst, chosen.zone.clone()),
            newest_first: false,
            local_zone: None,
            row_count: 0,
            simultaneous: 0,
            span: Default::default(),
            skipped: Default::default(),
        };
        recording.survey(args, chosen)?;
        Ok(recording)
    }

    fn survey(&mut self, args: &Args, chosen: &Chosen) -> anyhow::Result<()> {
        let (mut survey, mut count) = (Survey::default(), 0);
        let mut sensors: BTreeMap<String, u64> = BTreeMap::new();
        let (mut first_time, times) = (None, self.columns.time.len());
        let wanted: Vec<usize> = self.columns.long.iter().map(|long| long[0]).collect();
        for row in self.rows(&wanted)? {
            let row = row?;
            let Some(mut cells) = row.cells else {
                self.skip("more cells than the header", row.line, "");
                continue;
            };
            count += 1;
            if times > 0 {
                survey.see(&cells[..times]);
                first_time.get_or_insert_with(|| (row.line, cells[..times].join(" ")));
            }
            if let Some(sensor) = cells.drain(times..).next() {
                *sensors.entry(sensor).or_default() += 1;
                ensure!(
                    sensors.len() <= MAX_SENSORS,
                    "it has more than {MAX_SENSORS} sensors"
                );
            }
        }
        if let Some(&(crooked, line, _)) = self.skipped.borrow().values().next()
            && crooked > count / 10 + 1
        {
            bail!(
                "{crooked} rows have more cells than the header, the first at line {line}; \
                 a cell that holds the delimiter, such as a decimal comma, needs quotes"
            );
        }
        let matching = if self.columns.conditions.is_empty() {
            ""
        } else {
            " that match"
        };
        ensure!(count > 0, "it has no rows of data{matching}");
        self.row_count = count;
        if self.columns.long.is_some() {
            let names: Vec<String> = sensors.keys().cloned().collect();
            (self.columns).find_series(args, chosen.configured_model(), &self.layout, &names)?;
            let used: BTreeSet<&String> = self.columns.series.iter().map(|s| &s.name).collect();
            self.row_count = used.into_iter().map(|name| sensors[name]).sum();
        }
        if let Some((line, text)) = first_time {
            let order = args.dates.map_or_else(|| survey.order(), Ok)?;
            let unreadable = count - survey.readable(order);
            if 2 * unreadable > count {
                bail!(TableError(format!(
                    "{unreadable} of its {count} times cannot be read (line {line} has \"{text}\"); \
                     give --time the columns with the date and the time, such as Date,Time or \
                     year,month,day,hour"
                )));
            }
            ensure!(
                !survey.is_shuffled(order),
                "its rows are in no order of time; sort them by time"
            );
            if self.columns.long.is_none() && 3 * survey.simultaneous(order) > count {
                self.simultaneous = survey.simultaneous(order);
            }
            self.local_zone = survey.has_local_times.then(|| chosen.zone.clone());
            self.clock = survey.clock(order, chosen.zone.clone());
            self.newest_first = survey.newest_first(order);
        }
        Ok(())
    }

    /// The rows that meet the conditions, in the file's order: their time cells, then `wanted`.
    pub fn rows(
        &self,
        wanted: &[usize],
    ) -> Result<impl Iterator<Item = Result<Row, TableError>> + use<'_>, TableError> {
        let mut table = Table::open(Pass(&self.file, 0).take(self.length), &self.hints)?;
        let conditions = &self.columns.conditions;
        let mut columns = [&self.columns.time, wanted].concat();
        let kept = columns.len();
        columns.extend(conditions.iter().map(|(column, _)| column));
        let rows = std::iter::from_fn(move || table.row(&columns).transpose());
        Ok(rows.filter_map(move |mut row| {
            let meets = match &mut row {
                Ok(Row {
                    cells: Some(cells), ..
                }) => {
                    (cells.drain(kept..).zip(conditions)).all(|(cell, (_, value))| cell == *value)
                }
                _ => true,
            };
            meets.then_some(row)
        }))
    }

    pub fn skip(&self, why: &'static str, line: u64, text: &str) {
        let mut skipped = self.skipped.borrow_mut();
        let first = || (0, line, printable(text, 60));
        skipped.entry(why).or_insert_with(first).0 += 1;
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |(why, (count, line, text)): (&&str, &(u64, u64, String))| {
            let plural = if *count == 1 { "" } else { "s" };
            let colon = if text.is_empty() { "" } else { ": " };
            format!("skipped {count} row{plural} with {why}, the first at line {line}{colon}{text}")
        };
        let mixed = (self.simultaneous > 0).then(|| {
            format!(
                "{} rows have the time of the row before; if the table holds several devices, \
                 pick one with --where COLUMN=VALUE",
                self.simultaneous
            )
        });
        self.skipped
            .borrow()
            .iter()
            .map(warning)
            .chain(mixed)
            .collect()
    }
}
