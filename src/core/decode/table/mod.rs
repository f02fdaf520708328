//! Tables as people save them, read one row at a time.

mod decimals;
mod error;
mod fold;
mod layout;
#[cfg(test)]
mod tests;
mod times;
mod tuning;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{ParsedNumber, number};
use decimals::Mark;
pub use error::TableError;
pub use layout::{Hints, TableLayout};
pub use times::{RowClock, TimeSurvey};
use tuning::{MIN_SAMPLE_LINE_ENDS, SAMPLE_BYTES};
/// Without a bound, a quote that never closes would draw the whole file into memory.
const MAX_ROW_BYTES: u64 = 4 << 20;

/// Put after the file. It reads as a blank line, unless a quote is still open.
const END: &[u8] = b"\n\x1a";

#[derive(Clone, Debug, PartialEq, bincode::Encode, bincode::Decode)]
pub struct DataRow {
    /// Among the data rows, from 1.
    pub number: u64,
    pub line: u64,
    /// The cells that were asked for. `None` if any of them may be out of place: the row has more cells
    /// than the table has columns, or lacks one where only white space separates them.
    pub cells: Option<Vec<String>>,
}

pub struct TableReader<'r> {
    pub layout: TableLayout,
    reader: csv::Reader<io::Take<Box<dyn Read + 'r>>>,
    record: csv::ByteRecord,
    records: usize,
    rows: u64,
    /// With times across the columns: the latest of the file's rows, and how many of its cells have been given.
    folded: Option<(Vec<String>, usize)>,
}

fn decoded<R: Read>(bytes: R, hints: &Hints) -> impl Read + use<R> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(hints.encoding).bom_override(true);
    decoder.strip_bom(true).build(bytes)
}

impl<'r> TableReader<'r> {
    pub fn open(bytes: impl Read + 'r, hints: &Hints) -> Result<Self, TableError> {
        let mut text = decoded(bytes, hints);
        let mut sample = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        let mut whole = sample.len() < SAMPLE_BYTES as usize;
        let line_ends = sample.iter().filter(|byte| matches!(byte, b'\n' | b'\r'));
        if !whole && line_ends.count() < MIN_SAMPLE_LINE_ENDS {
            whole = text.by_ref().take(MAX_ROW_BYTES).read_to_end(&mut sample)?
                < MAX_ROW_BYTES as usize;
        }
        let layout = TableLayout::of(&sample, whole, hints)?;
        Ok(Self::of(io::Cursor::new(sample).chain(text), layout))
    }

    /// For a further pass over a table whose `layout` is known.
    pub fn reopen(bytes: impl Read + 'r, hints: &Hints, layout: TableLayout) -> Self {
        Self::of(decoded(bytes, hints), layout)
    }

    fn of(text: impl Read + 'r, layout: TableLayout) -> Self {
        let text: Box<dyn Read> = Box::new(text.chain(END));
        Self {
            reader: layout::reader(layout.delimiter, text.take(0)),
            layout,
            record: csv::ByteRecord::new(),
            records: 0,
            rows: 0,
            folded: None,
        }
    }

    /// The next data row, from the latest record.
    fn count_row(&mut self, cells: Option<Vec<String>>) -> DataRow {
        self.rows += 1;
        // The reader stops at the first byte of a line end, so it has counted a bare LF only.
        let line = self.reader.position().line() - u64::from(!self.layout.carriage_returns);
        DataRow {
            number: self.rows,
            line: line.max(self.records as u64),
            cells,
        }
    }

    /// The next data row's cells in these columns.
    pub fn row(&mut self, columns: &[usize]) -> Result<Option<DataRow>, TableError> {
        loop {
            if let Some((fold, (cells, slot))) = self.layout.fold.as_ref().zip(self.folded.as_mut())
                && let Some(cells) = fold.unfold(cells, *slot)
            {
                *slot += 1;
                let cells = columns.iter().map(|column| cells[*column].clone());
                return Ok(Some(self.count_row(Some(cells.collect()))));
            }
            let start = self.reader.position().line();
            self.reader.get_mut().set_limit(MAX_ROW_BYTES);
            let found = self.reader.read_byte_record(&mut self.record);
            let found = found.map_err(io::Error::from)?;
            let last_cell = self.record.iter().next_back().unwrap_or_default();
            if last_cell.ends_with(END) || self.reader.get_ref().limit() == 0 {
                return Err(TableError(format!(
                    "near line {start}, a quote is never closed or a row is over 4 MB; mend that row"
                )));
            }
            if !found {
                return Ok(None);
            }
            self.records += 1;
            let layout = &self.layout;
            let cells = layout::cells(&self.record, layout.delimiter);
            if self.records <= layout.preamble || !layout.is_data(&cells) {
                continue;
            }
            if layout.fold.is_some() {
                self.folded = Some((cells.into_iter().map(Into::into).collect(), 0));
                continue;
            }
            let cells = &cells[usize::from(layout.row_names).min(cells.len())..];
            let fits = (cells.iter().skip(layout.names.len())).all(|cell| cell.is_empty())
                && cells.len() >= layout.least_cells;
            let cell = |&column: &usize| cells.get(column).map_or(String::new(), |c| c.to_string());
            let cells = fits.then(|| columns.iter().map(cell).collect());
            return Ok(Some(self.count_row(cells)));
        }
    }
}

impl TableLayout {
    /// What a cell of this column means. It is an error if that depends on a decimal mark which
    /// the table does not show.
    pub fn number(&self, column: usize, cell: &str) -> Result<ParsedNumber, TableError> {
        let mark = match self.decimals[column] {
            Mark::Known(mark) => Some(mark),
            Mark::Doubtful if number::read(cell, Some('.')) != number::read(cell, Some(',')) => {
                return Err(ambiguous("dot", cell));
            }
            Mark::Doubtful | Mark::Unseen => None,
        };
        let number = number::read(cell, mark);
        if number != ParsedNumber::Invalid {
            return Ok(number);
        }
        let plain = without_formatting(cell);
        match number::read(&plain, mark) {
            ParsedNumber::Invalid if number::read(&plain, Some('.')) != ParsedNumber::Invalid => {
                Err(ambiguous("comma", cell))
            }
            number => Ok(number),
        }
    }
}

fn ambiguous(mark: &str, cell: &str) -> TableError {
    TableError(format!(
        "the {mark} in \"{cell}\" may mark decimals or thousands; give --decimal comma or --decimal point"
    ))
}

/// A cell with full-width digits narrowed, and an accountant's `(1.5)` or `1.5-` as `-1.5`.
fn without_formatting(cell: &str) -> String {
    const FULL_WIDTH: u32 = '０' as u32 - '0' as u32;
    let narrow = |c| match c {
        '！'..='～' => char::from((c as u32 - FULL_WIDTH) as u8),
        _ => c,
    };
    let cell: String = cell.chars().map(narrow).collect();
    let bracketed = cell.strip_prefix('(').and_then(|c| c.strip_suffix(')'));
    match bracketed.or(cell.strip_suffix('-')) {
        Some(size) if size.starts_with(|c: char| c.is_ascii_digit()) => format!("-{size}"),
        _ => cell,
    }
}
