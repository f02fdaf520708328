//! The tables' rows oldest first, each with its time and a cell for each series, in whatever order a file
//! has them and whether it is wide or long.

use std::iter::Peekable;

use angd_core::decode::table::{DataRow, TableError};
use anyhow::Context;

use super::recording::{PassKind, Recording};
use super::spill::{RowStream, Spilled, reversed, sorted};
use super::tables::Tables;
use angd_core::time::{DAY, Micros, SECOND};

/// Rows without a time follow each other by a second from here, 2020-01-01.
const START: Micros = 1_577_836_800 * SECOND;

/// A row that is further than this from both of its neighbours has a mistyped year.
const ASTRAY: Micros = 300 * DAY;

/// A row of one table.
#[derive(bincode::Encode, bincode::Decode)]
struct TableRow {
    number: u64,
    line: u64,
    time: Micros,
    cells: Vec<String>,
}

fn bytes(cells: &[String]) -> usize {
    size_of::<TableRow>()
        + cells
            .iter()
            .map(|cell| size_of::<String>() + cell.len().max(32))
            .sum::<usize>()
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
            let mut add = |rows: RowStream<'r, DataRow>, places| {
                let rows = if table.newest_first {
                    reversed(rows)?
                } else {
                    rows
                };
                let lines = timed(rows, table, notes);
                let lines = if table.needs_sorting {
                    sorted(lines, |line| line.time)?
                } else {
                    lines
                };
                sources.push(RowSource {
                    table,
                    lines: lines.peekable(),
                    places,
                });
                anyhow::Ok(())
            };
            let mut pass = if notes {
                PassKind::Leading
            } else {
                PassKind::Other
            };
            if let Some([names, _]) = table.columns.long {
                // A Home Assistant export has all of one sensor before the next, so each needs a pass.
                for (place, series) in own {
                    let rows = table.rows(
                        &[series.column, names],
                        std::mem::replace(&mut pass, PassKind::Other),
                    )?;
                    let rows = rows.filter_map(|mut row| {
                        let name = row.as_mut().map(|row| row.cells.as_mut()?.pop());
                        name.map_or(true, |name| name == series.sensor)
                            .then_some(row)
                    });
                    add(Box::new(rows), vec![place])?;
                }
            } else if !own.is_empty() {
                let (places, columns): (_, Vec<_>) = own
                    .iter()
                    .map(|(place, series)| (*place, series.column))
                    .unzip();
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
        let times = self
            .sources
            .iter_mut()
            .filter_map(|source| source.lines.peek().map(time_of));
        let Some(time) = times.min() else {
            return Ok(None);
        };
        let (mut cells, mut first): (Vec<Option<TextCell>>, _) =
            ((0..self.width).map(|_| None).collect(), None);
        for RowSource {
            table,
            lines,
            places,
        } in &mut self.sources
        {
            let next = lines.next_if(|line| time_of(line) == time).transpose();
            let Some(TableRow {
                number,
                line,
                cells: texts,
                ..
            }) = next.with_context(|| table.name.clone())?
            else {
                continue;
            };
            self.taken += 1;
            first.get_or_insert(number);
            for (place, text) in places.iter().zip(texts) {
                if cells[*place]
                    .as_ref()
                    .is_none_or(|cell| cell.text.is_empty())
                {
                    cells[*place] = Some(TextCell { text, table, line });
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
    let rows = rows.filter_map(move |row| {
        let DataRow {
            number,
            line,
            cells,
        } = match row {
            Ok(row) => row,
            Err(error) => return Some(Err(error)),
        };
        let cells = cells?;
        count += 1;
        let time = match times {
            0 => Some(START + count * SECOND),
            _ => clock.time(&cells[..times]),
        };
        if time.is_none() {
            skip(
                "a time that cannot be read",
                line,
                &cells[..times].join(" "),
            );
        }
        let cells = cells.into_iter().skip(times).collect();
        Some(Ok(TableRow {
            number,
            line,
            time: time?,
            cells,
        }))
    });

    let (mut rows, mut before, mut latest) = (rows.peekable(), None, Micros::MIN);
    Box::new(std::iter::from_fn(move || {
        loop {
            let row = match rows.next()? {
                Ok(row) => row,
                error => return Some(error),
            };
            let next = rows
                .peek()
                .and_then(|next| next.as_ref().ok())
                .map(|next| next.time);
            let is_astray = before
                .zip(next)
                .is_some_and(|(before, next): (Micros, Micros)| {
                    row.time - before.max(next) > ASTRAY || before.min(next) - row.time > ASTRAY
                });
            if is_astray && !recording.is_shuffled {
                skip("a time far from those of the rows around it", row.line, "");
                continue;
            }
            if !recording.needs_sorting && row.time < latest.saturating_sub(DAY) {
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
