//! The tables' rows oldest first, each with its time and a cell for each series, in whatever order a file
//! has them and whether it is wide or long.

use std::iter::Peekable;

use angd_core::decode::table::{DataRow, TableError};
use angd_core::time::{Micros, SECOND};
use anyhow::Context;

use super::recording::{PassKind, Recording};
use super::spill::{RowStream, Spilled, reversed, sorted};
use super::tables::Tables;
use super::tuning::{MAX_DISORDER, MAX_TIME_JUMP};

/// Rows without a time follow each other by a second from here, 2020-01-01.
const START: Micros = 1_577_836_800 * SECOND;

/// A row of one table.
#[derive(bincode::Encode, bincode::Decode)]
struct TableRow {
    number: u64,
    line: u64,
    time: Micros,
    cells: Vec<String>,
}

fn bytes(cells: &[String]) -> usize {
    let of_cell = |cell: &String| size_of::<String>() + cell.len().max(32);
    size_of::<TableRow>() + cells.iter().map(of_cell).sum::<usize>()
}

impl Spilled for TableRow {
    fn bytes(&self) -> usize {
        bytes(&self.cells)
    }
}

impl Spilled for DataRow {
    fn bytes(&self) -> usize {
        bytes(self.cells.as_deref().unwrap_or_default())
    }
}

pub struct TextCell<'r> {
    pub text: String,
    pub table: &'r Recording,
    pub line: u64,
}

pub struct TimedRow<'r> {
    pub number: u64,
    pub time: Micros,
    /// `None` where no table has a row for that series at this time.
    pub cells: Vec<Option<TextCell<'r>>>,
}

/// The rows of a wide table, or of one sensor in a long one.
struct RowSource<'r> {
    table: &'r Recording,
    lines: Peekable<RowStream<'r, TableRow>>,
    /// For each of its cells, the position in the merged row.
    places: Vec<usize>,
}

pub struct Rows<'r> {
    sources: Vec<RowSource<'r>>,
    width: usize,
    /// Rows of the files that were taken so far.
    pub taken: u64,
}

impl<'r> Rows<'r> {
    /// The rows for these series. With `notes`, skipped rows are counted.
    pub fn new(tables: &'r Tables, wanted: &[usize], notes: bool) -> anyhow::Result<Self> {
        let mut sources = Vec::new();
        for table in &tables.all {
            let places = wanted.iter().enumerate();
            let own: Vec<_> = places
                .filter_map(|(place, index)| Some((place, table.columns.series[*index].as_ref()?)))
                .collect();
            let mut add = |mut rows: RowStream<'r, DataRow>, places| {
                if table.newest_first {
                    rows = reversed(rows)?;
                }
                let mut lines = timed(rows, table, notes);
                if table.needs_sorting {
                    lines = sorted(lines, |line| line.time)?;
                }
                sources.push(RowSource {
                    table,
                    lines: lines.peekable(),
                    places,
                });
                anyhow::Ok(())
            };
            let mut pass = match notes {
                true => PassKind::Leading,
                false => PassKind::Other,
            };
            if let Some([names, _]) = table.columns.long {
                // A Home Assistant export has all of one sensor before the next, so each needs a pass.
                for (place, series) in own {
                    let rows = table.rows(&[series.column, names], pass)?;
                    pass = PassKind::Other;
                    let rows = rows.filter_map(|mut row| {
                        let name = row.as_mut().map(|row| row.cells.as_mut()?.pop());
                        name.map_or(true, |name| name == series.sensor)
                            .then_some(row)
                    });
                    add(Box::new(rows), vec![place])?;
                }
            } else if !own.is_empty() {
                let places = own.iter().map(|(place, _)| *place).collect();
                let columns: Vec<usize> = own.iter().map(|(_, series)| series.column).collect();
                add(Box::new(table.rows(&columns, pass)?), places)?;
            }
        }
        Ok(Self {
            sources,
            width: wanted.len(),
            taken: 0,
        })
    }

    /// Where tables overlap, the first that has a value gives it.
    pub fn next(&mut self) -> anyhow::Result<Option<TimedRow<'r>>> {
        let time_of =
            |line: &Result<TableRow, _>| line.as_ref().map_or(Micros::MIN, |line| line.time);
        let sources = self.sources.iter_mut();
        let times = sources.filter_map(|source| source.lines.peek().map(time_of));
        let Some(time) = times.min() else {
            return Ok(None);
        };
        let mut cells: Vec<Option<TextCell>> = (0..self.width).map(|_| None).collect();
        let mut first = None;
        for source in &mut self.sources {
            let table = source.table;
            let next = source.lines.next_if(|line| time_of(line) == time);
            let Some(row) = next.transpose().with_context(|| table.name.clone())? else {
                continue;
            };
            self.taken += 1;
            first.get_or_insert(row.number);
            for (place, text) in source.places.iter().zip(row.cells) {
                let (cell, line) = (&mut cells[*place], row.line);
                if cell.as_ref().is_none_or(|cell| cell.text.is_empty()) {
                    *cell = Some(TextCell { text, table, line });
                }
            }
        }
        Ok(first.map(|number| TimedRow {
            number,
            time,
            cells,
        }))
    }
}

/// Gives each row its time, and skips those whose time cannot be read or is mistyped.
fn timed<'r>(
    rows: RowStream<'r, DataRow>,
    recording: &'r Recording,
    notes: bool,
) -> RowStream<'r, TableRow> {
    let skip = move |why, line, text: &str| {
        if notes {
            recording.skip(why, line, text);
        }
    };
    let (mut clock, times) = (recording.clock.clone(), recording.columns.time.len());
    let mut count = 0;
    let mut with_time = move |row: DataRow| {
        let cells = row.cells?;
        count += 1;
        let time = match times {
            0 => Some(START + count * SECOND),
            _ => clock.time(&cells[..times]),
        };
        if time.is_none() {
            let text = cells[..times].join(" ");
            skip("a time that cannot be read", row.line, &text);
        }
        Some(TableRow {
            number: row.number,
            line: row.line,
            time: time?,
            cells: cells.into_iter().skip(times).collect(),
        })
    };
    let rows = rows.filter_map(move |row| row.map(&mut with_time).transpose());

    let (mut rows, mut before, mut latest) = (rows.peekable(), None::<Micros>, Micros::MIN);
    Box::new(std::iter::from_fn(move || {
        loop {
            let row = match rows.next()? {
                Ok(row) => row,
                error => return Some(error),
            };
            if let (Some(before), Some(Ok(next))) = (before, rows.peek())
                && !recording.is_shuffled
                && (row.time - before.max(next.time) > MAX_TIME_JUMP
                    || before.min(next.time) - row.time > MAX_TIME_JUMP)
            {
                skip("a time far from those of the rows around it", row.line, "");
                continue;
            }
            if !recording.needs_sorting && row.time < latest.saturating_sub(MAX_DISORDER) {
                return Some(Err(TableError(format!(
                    "line {} is more than a day before an earlier row, and a pipe this long cannot be sorted; save it to a file",
                    row.line
                ))));
            }
            (before, latest) = (Some(row.time), latest.max(row.time));
            return Some(Ok(row));
        }
    }))
}
