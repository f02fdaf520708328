//! The table's rows oldest first, each with its time and a cell for each series, whichever way the
//! file runs and whether it is wide or long.

use std::io::Write;
use std::iter::Peekable;
use std::os::unix::fs::FileExt;

use super::recording::{Pass, Recording};
use crate::decode::table::{Row, TableError};
use crate::stored;
use crate::time::{DAY, Micros, SECOND};

/// Rows without a time follow each other by a second from here, 2020-01-01.
const START: Micros = 1_577_836_800 * SECOND;

type Stream<'r, T> = Box<dyn Iterator<Item = Result<T, TableError>> + 'r>;

pub struct TimedRow {
    pub number: u64,
    pub line: u64,
    pub time: Micros,
    /// `None` where the long form has no row for that sensor at this time.
    pub cells: Vec<Option<String>>,
}

pub struct Rows<'r> {
    /// One for a wide table, or one for each series of a long one.
    streams: Vec<Peekable<Stream<'r, TimedRow>>>,
    /// Rows of the file that were taken so far.
    pub taken: u64,
}

impl<'r> Rows<'r> {
    /// The rows for these of the recording's series. With `notes`, skipped rows are counted.
    pub fn new(recording: &'r Recording, series: &[usize], notes: bool) -> anyhow::Result<Self> {
        let columns = &recording.columns;
        let series = series.iter().map(|&index| &columns.series[index]);
        let mut streams: Vec<Stream<Row>> = Vec::new();
        let mut pass = if notes { Pass::Leading } else { Pass::Other };
        if let Some([names, values]) = columns.long {
            // A Home Assistant export has all of one sensor before the next, so each needs a pass.
            for series in series {
                let rows =
                    recording.rows(&[values, names], std::mem::replace(&mut pass, Pass::Other))?;
                streams.push(Box::new(rows.filter_map(|mut row| {
                    let name = row.as_mut().map(|row| row.cells.as_mut()?.pop());
                    let wanted = name.map_or(true, |name| name.as_ref() == Some(&series.name));
                    wanted.then_some(row)
                })));
            }
        } else {
            let wanted: Vec<usize> = series.map(|series| series.column).collect();
            streams.push(Box::new(recording.rows(&wanted, pass)?));
        }
        let streams = streams.into_iter().map(|rows| {
            let rows = if recording.newest_first {
                reversed(rows)?
            } else {
                rows
            };
            Ok(timed(rows, recording, notes).peekable())
        });
        Ok(Self {
            streams: streams.collect::<anyhow::Result<_>>()?,
            taken: 0,
        })
    }

    pub fn next(&mut self) -> Result<Option<TimedRow>, TableError> {
        let time_of = |row: &Result<TimedRow, _>| row.as_ref().map_or(Micros::MIN, |row| row.time);
        let times = self
            .streams
            .iter_mut()
            .filter_map(|s| s.peek().map(time_of));
        let Some(time) = times.min() else {
            return Ok(None);
        };
        let (mut cells, mut first) = (Vec::new(), None);
        for stream in &mut self.streams {
            match stream.next_if(|row| time_of(row) == time).transpose()? {
                Some(mut row) => {
                    self.taken += 1;
                    cells.append(&mut row.cells);
                    first.get_or_insert(row);
                }
                None => cells.push(None),
            }
        }
        Ok(first.map(|first| TimedRow { cells, ..first }))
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

fn timed<'r>(rows: Stream<'r, Row>, recording: &'r Recording, notes: bool) -> Stream<'r, TimedRow> {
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
        let cells = cells.into_iter().skip(times).map(Some).collect();
        Some(Ok(TimedRow {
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
