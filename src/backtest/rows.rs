//! The tables' rows oldest first, each with its time and a cell for each series, whichever way a file
//! runs and whether it is wide or long.

use std::io::Write;
use std::iter::Peekable;
use std::os::unix::fs::FileExt;

use anyhow::Context;

use super::recording::{Pass, Recording};
use super::tables::Tables;
use crate::decode::table::{Row, TableError};
use crate::stored;
use crate::time::{DAY, Micros, SECOND};

/// Rows without a time follow each other by a second from here, 2020-01-01.
const START: Micros = 1_577_836_800 * SECOND;

type Stream<'r, T> = Box<dyn Iterator<Item = Result<T, TableError>> + 'r>;

/// A row of one table.
struct Line {
    number: u64,
    line: u64,
    time: Micros,
    cells: Vec<String>,
}

pub struct Cell<'r> {
    pub text: String,
    pub table: &'r Recording,
    pub line: u64,
}

pub struct TimedRow<'r> {
    pub number: u64,
    pub time: Micros,
    /// `None` where no table has a row for that series at this time.
    pub cells: Vec<Option<Cell<'r>>>,
}

/// The rows of a wide table, or of one sensor in a long one.
struct Source<'r> {
    table: &'r Recording,
    lines: Peekable<Stream<'r, Line>>,
    /// Where each of its cells goes.
    places: Vec<usize>,
}

pub struct Rows<'r> {
    sources: Vec<Source<'r>>,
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
            let mut add = |rows: Stream<'r, Row>, places| {
                let rows = if table.newest_first {
                    reversed(rows)?
                } else {
                    rows
                };
                sources.push(Source {
                    table,
                    lines: timed(rows, table, notes).peekable(),
                    places,
                });
                anyhow::Ok(())
            };
            let mut pass = if notes { Pass::Leading } else { Pass::Other };
            if let Some([names, values]) = table.columns.long {
                // A Home Assistant export has all of one sensor before the next, so each needs a pass.
                for (place, series) in own {
                    let rows =
                        table.rows(&[values, names], std::mem::replace(&mut pass, Pass::Other))?;
                    let rows = rows.filter_map(|mut row| {
                        let name = row.as_mut().map(|row| row.cells.as_mut()?.pop());
                        name.map_or(true, |name| name.as_ref() == Some(&series.name))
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
        let time_of = |line: &Result<Line, _>| line.as_ref().map_or(Micros::MIN, |line| line.time);
        let times = self
            .sources
            .iter_mut()
            .filter_map(|source| source.lines.peek().map(time_of));
        let Some(time) = times.min() else {
            return Ok(None);
        };
        let (mut cells, mut first): (Vec<Option<Cell>>, _) =
            ((0..self.width).map(|_| None).collect(), None);
        for Source {
            table,
            lines,
            places,
        } in &mut self.sources
        {
            let next = lines.next_if(|line| time_of(line) == time).transpose();
            let Some(Line {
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
                    cells[*place] = Some(Cell { text, table, line });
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

/// The rows last to first, by way of a temporary file.
fn reversed<'r>(mut rows: Stream<'r, Row>) -> anyhow::Result<Stream<'r, Row>> {
    const BLOCK_ROWS: usize = 1024;
    let mut file = tempfile::tempfile()?;
    let (mut blocks, mut end) = (Vec::new(), 0);
    loop {
        let block: Vec<Row> = rows.by_ref().take(BLOCK_ROWS).collect::<Result<_, _>>()?;
        if block.is_empty() {
            break;
        }
        let bytes = stored::encode(&block);
        file.write_all(&bytes)?;
        blocks.push((end, bytes.len()));
        end += bytes.len() as u64;
    }
    let read = move |(start, length)| -> Result<Vec<Row>, TableError> {
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, start)?;
        stored::decode(&bytes).map_err(|error| TableError(error.to_string()))
    };
    let blocks = blocks.into_iter().rev().map(read);
    Ok(Box::new(blocks.flat_map(|block| match block {
        Ok(rows) => rows.into_iter().rev().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })))
}

fn timed<'r>(rows: Stream<'r, Row>, recording: &'r Recording, notes: bool) -> Stream<'r, Line> {
    let skip = move |why, line, text: &str| {
        if notes {
            recording.skip(why, line, text);
        }
    };
    let (mut clock, times) = (recording.clock.clone(), recording.columns.time.len());
    let mut count = 0;
    let rows = rows.filter_map(move |row| {
        let Row {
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
        Some(Ok(Line {
            number,
            line,
            time: time?,
            cells,
        }))
    });

    // The replay's clock never goes back, so one mistyped year would make all later rows late.
    let (mut rows, mut latest) = (rows.peekable(), Micros::MIN);
    Box::new(std::iter::from_fn(move || {
        loop {
            let row = rows.next()?;
            if let Ok(row) = &row {
                if let Some(Ok(next)) = rows.peek()
                    && (latest..row.time - DAY).contains(&next.time)
                    && latest > Micros::MIN
                {
                    skip("a time far ahead of the rows around it", row.line, "");
                    continue;
                }
                if row.time < latest.saturating_sub(DAY) {
                    skip(
                        "a time more than a day before that of an earlier row",
                        row.line,
                        "",
                    );
                    continue;
                }
                latest = latest.max(row.time);
            }
            return Some(row);
        }
    }))
}
