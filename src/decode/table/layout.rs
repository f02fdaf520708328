//! How a table is laid out, judged by its start: delimiter, header, and decimal marks.

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::io::Read;

use encoding_rs::Encoding;

use super::TableError;
use crate::decode::stamp::Stamp;
use crate::decode::{Number, number};

/// What the user knows about a table.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// Names of columns, which tell the header from the titles above it.
    pub names: Vec<String>,
    /// UTF-8 by default. A byte order mark overrules it.
    pub encoding: Option<&'static Encoding>,
    /// `.` or `,`.
    pub decimal: Option<char>,
    /// A column holds running text, so spaces do not separate.
    pub prose: bool,
}

const SAMPLE_ROWS: usize = 500;
/// Excel's limit.
const MAX_COLUMNS: usize = 16_384;
/// The delimiter of a table with one column: a byte that UTF-8 never holds.
const NONE: u8 = 0xff;

type Cells = Vec<String>;

#[derive(Clone, Debug)]
pub struct Layout {
    /// Without a header, the columns' positions from 0.
    pub names: Vec<String>,
    pub has_header: bool,
    /// The first data row, to show in messages.
    pub example: Vec<String>,
    pub(super) delimiter: u8,
    /// The records above the first data row.
    pub(super) preamble: usize,
    /// Each row starts with a name that has no header, as R writes them.
    pub(super) row_names: bool,
    pub(super) decimals: Vec<Option<char>>,
    pub(super) carriage_returns: bool,
}

pub(super) fn reader<R: Read>(delimiter: u8, text: R) -> csv::Reader<R> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true);
    builder.delimiter(delimiter).from_reader(text)
}

/// A record's cells without their padding, or the `="…"` that makes Excel keep text as it is.
pub(super) fn cells(record: &csv::ByteRecord, delimiter: u8) -> Vec<Cow<'_, str>> {
    fn bare(cell: &str) -> &str {
        let cell =
            cell.trim_matches(|c: char| c.is_whitespace() || "\0\x1a\u{200b}\u{feff}".contains(c));
        let quoted = cell.strip_prefix('=').unwrap_or(cell).strip_prefix('"');
        let inner = quoted.and_then(|quoted| quoted.strip_suffix('"'));
        inner.filter(|inner| !inner.contains('"')).unwrap_or(cell)
    }
    let cells = record.iter().filter(|c| delimiter != b' ' || !c.is_empty());
    let cells = cells.map(|cell| match String::from_utf8_lossy(cell) {
        Cow::Borrowed(cell) => bare(cell).into(),
        Cow::Owned(cell) => bare(&cell).to_owned().into(),
    });
    cells.collect()
}

fn split(sample: &[u8], whole: bool, delimiter: u8) -> Vec<Cells> {
    let records = reader(delimiter, sample).into_byte_records().flatten();
    let owned = |record| {
        cells(&record, delimiter)
            .into_iter()
            .map(Cow::into_owned)
            .collect()
    };
    let mut rows: Vec<Cells> = records.take(SAMPLE_ROWS).map(owned).collect();
    if !whole && rows.len() > 1 {
        rows.pop();
    }
    rows
}

fn is_number(cell: &str) -> bool {
    matches!(number::read(cell, Some('.')), Number::Value(_))
}

/// Whether a cell is a number or a time, which no header is.
fn is_value(cell: &str) -> bool {
    is_number(cell) || Stamp::parse(cell).is_some()
}

fn filled(row: &Cells) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// The commonest of these counts, and how often it comes.
fn commonest(counts: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut tally = BTreeMap::new();
    counts.for_each(|count| *tally.entry(count).or_insert(0) += 1);
    let commonest = tally.into_iter().max_by_key(|&(_, times)| times);
    commonest.unwrap_or_default()
}

/// The delimiter that gives most rows the same width. A comma comes late in the order of choice,
/// because decimal commas give rows of equal width too.
fn delimiter(sample: &[u8], whole: bool, prose: bool) -> u8 {
    if let [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] = sample {
        return *delimiter;
    }
    let mut lines = split(sample, whole, NONE);
    lines.retain(|line| filled(line) > 0);
    if let [header, rest @ ..] = &lines[..]
        && !header[0].contains([',', ';', '\t', '|'])
        && 10 * rest.iter().filter(|line| is_number(&line[0])).count() > 9 * rest.len()
    {
        return NONE;
    }
    let scores = [b'\t', b';', b'|', b',', b' '].map(|delimiter| {
        let rows = split(sample, whole, delimiter);
        let widths = rows.iter().filter(|row| filled(row) > 0).map(Vec::len);
        let (width, even) = commonest(widths);
        // Spaces also stand between words, so they count only between values.
        let values = |row: &&Cells| row.iter().filter(|cell| is_value(cell)).count() > 1;
        let plausible =
            delimiter != b' ' || !prose && 2 * rows.iter().filter(values).count() >= lines.len();
        (delimiter, if width > 1 && plausible { even } else { 0 })
    });
    let best = scores[..4].iter().map(|score| score.1).max().unwrap_or(0);
    let mut good = scores
        .into_iter()
        .filter(|&(_, even)| even > 0 && 10 * even >= 9 * best);
    good.next().map_or(NONE, |(delimiter, _)| delimiter)
}

/// Whether a header spells a name, give or take letter case and spacing. Where the header had
/// bytes that are not UTF-8, the name's other letters have to do.
fn spells(header: &str, name: &str) -> bool {
    let damaged = header.contains(char::REPLACEMENT_CHARACTER);
    let essence = |text: &str| -> String {
        let kept = |c: &char| !c.is_whitespace() && (c.is_ascii() || !damaged);
        let text = text.trim_start_matches('#').chars().filter(kept);
        text.flat_map(char::to_lowercase).collect()
    };
    let essence_of_name = essence(name);
    !essence_of_name.is_empty() && essence(header) == essence_of_name
}

/// The row with most of the names, or else the first that is as full as the rows usually are.
fn top_row(rows: &[Cells], names: &[String]) -> Option<(usize, bool)> {
    let names: Vec<&String> = names.iter().filter(|name| !is_number(name)).collect();
    let hits = |row: &Cells| {
        let spelled = |name: &&&String| row.iter().any(|cell| spells(cell, name));
        names.iter().filter(spelled).count()
    };
    let is_wordy =
        |row: &Cells| 2 * row.iter().filter(|cell| is_value(cell)).count() <= filled(row);
    let first_values = rows
        .windows(3)
        .position(|three| three.iter().all(|row| !is_wordy(row)));
    let ranks = rows[..first_values.unwrap_or(rows.len())]
        .iter()
        .enumerate();
    let ranks = ranks.map(|(at, row)| (hits(row), filled(row), Reverse(at)));
    if let Some((1.., _, Reverse(at))) = ranks.max() {
        return Some((at, true));
    }
    let (usual, _) = commonest(rows.iter().map(filled).filter(|&count| count > 0));
    let at = rows
        .iter()
        .position(|row| filled(row) >= usual - usual / 4 && filled(row) > 0)?;
    Some((at, !rows[at].iter().any(|cell| is_value(cell))))
}

/// How many more cells surely have a decimal comma than surely have a decimal point.
fn comma_lead<'c>(cells: impl Iterator<Item = &'c String>) -> isize {
    let vote = |cell: &String| {
        let [point, comma] = ['.', ','].map(|mark| number::read(cell, Some(mark)));
        match cell.rfind(['.', ',']).map(|at| cell.as_bytes()[at]) {
            _ if point != comma || !matches!(point, Number::Value(_)) => 0,
            Some(b',') => 1,
            Some(_) => -1,
            None => 0,
        }
    };
    cells.map(vote).sum()
}

/// For a column whose dots may all be either: whether they mark thousands. Many cells with three
/// decimals would not stand beside cells with none, nor beside dates such as 31.12.2026.
fn has_dotted_thousands<'c>(cells: impl Iterator<Item = &'c String>, dotted_dates: bool) -> bool {
    let (dotted, whole): (Vec<_>, Vec<_>) = cells
        .filter(|cell| is_number(cell))
        .partition(|cell| cell.contains('.'));
    dotted.len() >= 8
        && (dotted_dates || !whole.is_empty())
        && whole
            .iter()
            .all(|cell| cell.trim_start_matches('-').len() <= 3)
}

impl Layout {
    /// `whole` says that the sample is all of the table.
    pub(super) fn of(sample: &[u8], whole: bool, hints: &Hints) -> Result<Self, TableError> {
        let fail = |message: &str| Err(TableError(message.to_owned()));
        let controls = sample.iter().take(100).filter(|&&byte| byte < b'\t');
        if controls.count() > 2 {
            return fail(
                "this is not UTF-8 text; save it as CSV, unpack it, or give its --encoding",
            );
        }
        let delimiter = delimiter(sample, whole, hints.prose);
        let rows = split(sample, whole, delimiter);
        let Some((top, has_header)) = top_row(&rows, &hints.names) else {
            return fail("the table is empty");
        };
        let mut preamble = top + usize::from(has_header);
        if let [units, next, ..] = &rows[preamble..]
            && has_header
            && is_units(units, next)
        {
            preamble += 1;
        }
        let width = rows[top].len();
        if width > MAX_COLUMNS {
            return fail(&format!("the table has more than {MAX_COLUMNS} columns"));
        }
        let data: Vec<&Cells> = rows[preamble..].iter().filter(|r| filled(r) > 0).collect();
        let row_names = has_header
            && data.iter().all(|row| row.len() == width + 1)
            && data.iter().any(|row| !row[width].is_empty());
        let first = usize::from(row_names);
        let column = |column: usize| data.iter().filter_map(move |row| row.get(first + column));
        let leads: Vec<isize> = (0..width).map(|at| comma_lead(column(at))).collect();
        let mark = |lead: isize| match lead.cmp(&0) {
            Ordering::Greater => Some(','),
            Ordering::Less => Some('.'),
            Ordering::Equal => None,
        };
        let overall = mark(leads.iter().sum());
        let is_dotted_date = |cell: &String| {
            cell.get(2..3) == Some(".") && cell.get(5..6) == Some(".") && is_value(cell)
        };
        let dotted_dates = data
            .first()
            .is_some_and(|row| row.iter().any(is_dotted_date));
        let decimals = leads.iter().enumerate().map(|(at, &lead)| {
            // Semicolons are chosen to leave the comma for decimals.
            let has_comma = column(at).any(|cell| cell.contains(','));
            let implied =
                delimiter == b';' && (has_comma || has_dotted_thousands(column(at), dotted_dates));
            (hints.decimal.or(mark(lead)).or(overall)).or(implied.then_some(','))
        });
        Ok(Self {
            names: match has_header {
                true => rows[top].clone(),
                false => (0..width).map(|position| position.to_string()).collect(),
            },
            has_header,
            example: data.first().map_or(Vec::new(), |row| row[first..].to_vec()),
            delimiter,
            preamble,
            row_names,
            decimals: decimals.collect(),
            carriage_returns: sample.contains(&b'\r'),
        })
    }

    /// Whether a record below the header is a row of data: not blank, not the header again (as in
    /// files that were joined), and not a comment or a sum where the rows have a number or a time.
    pub(super) fn is_data(&self, cells: &[Cow<str>]) -> bool {
        const SUMS: &str = "total totals sum average mean summe gesamt totale totaal";
        let Some(first) = cells.iter().find(|cell| !cell.is_empty()) else {
            return false;
        };
        let is_remark =
            first.starts_with("# ") || number::listed(SUMS, first.trim_end_matches(':'));
        let is_header = self.has_header && cells.iter().eq(self.names.iter());
        !(is_header
            || is_remark && cells[0] == *first && self.example.first().is_some_and(|c| is_value(c)))
    }

    /// The columns with this name, or else at this position.
    pub fn find(&self, name: &str) -> Vec<usize> {
        let all = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let columns = 0..self.names.len();
            columns
                .filter(|&column| test(&self.names[column]))
                .collect()
        };
        let position = name
            .parse()
            .ok()
            .filter(|&at: &usize| at < self.names.len());
        let ways = [
            all(&|header| header == name),
            all(&|header| spells(header, name)),
            Vec::from_iter(position),
        ];
        ways.into_iter()
            .find(|way| !way.is_empty())
            .unwrap_or_default()
    }

    /// The first column whose example is a date.
    pub fn date_column(&self) -> Option<&str> {
        let is_date = |cell: &str| matches!(Stamp::parse(cell), Some(Stamp::Civil { .. }));
        let mut columns = self.names.iter().zip(&self.example);
        columns
            .find(|(_, cell)| is_date(cell))
            .map(|(name, _)| &**name)
    }
}

/// Whether a row is a second line of the header, with words where the next row has values.
fn is_units(row: &Cells, next: &Cells) -> bool {
    let is_word = |cell: &str| cell == "-" || number::read(cell, Some('.')) == Number::Invalid;
    let mut pairs = row.iter().zip(next);
    !row.iter().any(|cell| is_value(cell))
        && pairs.any(|(unit, cell)| is_word(unit) && is_value(cell))
}
