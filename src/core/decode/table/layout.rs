//! How a table is laid out, judged by its start: its delimiter and its header.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Read;

use encoding_rs::Encoding;

use super::decimals::{self, Mark};
use super::fold::Fold;
use super::times::{in_cell, is_date};
use super::{TableError, tuning};
use crate::decode::{ParsedNumber, composed, number};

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

/// Excel's limit.
const MAX_COLUMNS: usize = 16_384;
/// The delimiter of a table with one column: a byte that UTF-8 never holds.
const NONE: u8 = 0xff;
/// Another such byte, for columns that are lined up by tabs or by two spaces or more.
const PADDING: u8 = 0xfe;

type TextCells = Vec<String>;

#[derive(Clone, Debug)]
pub struct TableLayout {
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
    /// The fewest cells that a row can have without a doubt about which column each is in.
    pub(super) least_cells: usize,
    pub(super) decimals: Vec<Mark>,
    /// If it has times across its columns. The names are then those of the rows that it is read as.
    pub(super) fold: Option<Fold>,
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
        let is_blank = |c| matches!(c, '\0' | '\x1a' | '\u{200b}' | '\u{feff}');
        let cell = cell.trim_matches(|c: char| c.is_whitespace() || is_blank(c));
        let quoted = cell.strip_prefix('=').unwrap_or(cell).strip_prefix('"');
        let inner = quoted.and_then(|quoted| quoted.strip_suffix('"'));
        inner.filter(|inner| !inner.contains('"')).unwrap_or(cell)
    }
    if delimiter == PADDING {
        let line = String::from_utf8_lossy(record.as_slice());
        let cells = line.split('\t').flat_map(|part| part.split("  ")).map(bare);
        let cells = cells.filter(|cell| !cell.is_empty());
        return cells.map(|cell| cell.to_owned().into()).collect();
    }
    let cells = record.iter().filter(|c| delimiter != b' ' || !c.is_empty());
    let mut texts = Vec::with_capacity(record.len());
    texts.extend(cells.map(|cell| match str::from_utf8(cell) {
        Ok(cell) => bare(cell).into(),
        Err(_) => bare(&String::from_utf8_lossy(cell)).to_owned().into(),
    }));
    texts
}

fn split(sample: &[u8], whole: bool, delimiter: u8) -> Vec<TextCells> {
    let records = reader(delimiter, sample).into_byte_records().flatten();
    let owned = |record| Vec::from_iter(cells(&record, delimiter).into_iter().map(Cow::into_owned));
    let mut rows: Vec<TextCells> = records.take(tuning::SAMPLE_ROWS).map(owned).collect();
    if !whole && rows.len() > 1 {
        rows.pop();
    }
    rows
}

pub(super) fn is_number(cell: &str) -> bool {
    matches!(number::read(cell, Some('.')), ParsedNumber::Value(_))
}

/// Whether a cell is a number or a time, which no header is.
fn is_value(cell: &str) -> bool {
    is_number(cell) || in_cell(cell).is_some()
}

fn values(row: &TextCells) -> usize {
    row.iter().filter(|cell| is_value(cell)).count()
}

fn filled(row: &TextCells) -> usize {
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
        && 100 * rest.iter().filter(|line| is_number(&line[0])).count()
            > tuning::ONE_COLUMN_PERCENT * rest.len()
    {
        return NONE;
    }
    let scores = [b'\t', b';', b'|', b',', b' '].map(|delimiter| {
        let rows = split(sample, whole, delimiter);
        let widths = rows.iter().filter(|row| filled(row) > 0).map(Vec::len);
        let (width, even) = commonest(widths);
        // Spaces also stand between words, so they count only between values.
        let with_values = rows.iter().filter(|row| values(row) > 1);
        let plausible = delimiter != b' ' || !prose && 2 * with_values.count() >= lines.len();
        (delimiter, if width > 1 && plausible { even } else { 0 })
    });
    let best = scores[..4].iter().map(|score| score.1).max().unwrap_or(0);
    let is_good = |even: usize| even > 0 && 100 * even >= tuning::GOOD_DELIMITER_PERCENT * best;
    let good = scores.into_iter().find(|&(_, even)| is_good(even));
    good.map_or(NONE, |(delimiter, _)| delimiter)
}

/// Whether a header spells a name, give or take letter case and spacing. Where the header had
/// bytes that are not UTF-8, the name's other letters have to do.
fn spells(header: &str, name: &str) -> bool {
    let damaged = header.contains(char::REPLACEMENT_CHARACTER);
    let essence = |text: &str| -> String {
        let kept = |c: &char| !c.is_whitespace() && (c.is_ascii() || !damaged);
        let text = composed(text);
        let text = text.trim_start_matches('#').chars().filter(kept);
        text.flat_map(char::to_lowercase).collect()
    };
    let essence_of_name = essence(name);
    !essence_of_name.is_empty() && essence(header) == essence_of_name
}

/// The row with most of the names, or else the first that is as full as the rows usually are.
fn top_row(rows: &[TextCells], names: &[String]) -> Option<(usize, bool)> {
    let names: Vec<&String> = names.iter().filter(|name| !is_number(name)).collect();
    let hits = |row: &TextCells| {
        let spelled = |name: &&&String| row.iter().any(|cell| spells(cell, name));
        names.iter().filter(spelled).count()
    };
    let has_values = |row: &TextCells| 2 * values(row) > filled(row);
    let mut runs = rows.windows(tuning::VALUE_RUN_ROWS);
    let first_values = runs.position(|run| run.iter().all(has_values));
    let best = |is_candidate: &dyn Fn(usize) -> bool| {
        let candidates = (0..rows.len()).filter(|&at| is_candidate(at));
        let ranks = candidates.map(|at| (hits(&rows[at]), filled(&rows[at]), Reverse(at)));
        let (hits, _, Reverse(at)) = ranks.max()?;
        (hits > 0).then_some(at)
    };
    // A logger's own header may have rows of numbers, above the names.
    let above = best(&|at| first_values.is_none_or(|first| at < first));
    if let Some(at) = above.or_else(|| best(&|at| values(&rows[at]) == 0)) {
        return Some((at, true));
    }
    let (usual, _) = commonest(rows.iter().map(filled).filter(|&count| count > 0));
    let least = (usual - usual * tuning::UNNAMED_PERCENT / 100).max(1);
    let at = rows.iter().position(|row| filled(row) >= least)?;
    Some((at, values(&rows[at]) == 0))
}

fn fail<T>(message: &str) -> Result<T, TableError> {
    Err(TableError(message.to_owned()))
}

impl TableLayout {
    /// `whole` says that the sample is all of the table.
    pub(super) fn of(sample: &[u8], whole: bool, hints: &Hints) -> Result<Self, TableError> {
        let start = sample.iter().take(tuning::TEXT_PROBE_BYTES);
        if start.filter(|&&byte| byte < b'\t').count() > tuning::MAX_CONTROL_BYTES {
            return fail(
                "this is not UTF-8 text; save it as CSV, unpack it, or give its --encoding",
            );
        }
        let delimiter = delimiter(sample, whole, hints.prose);
        let (layout, named) = Self::with(delimiter, sample, whole, hints)?;
        // Two tabs may enclose an empty cell, so they are padding only if that puts more values under names.
        let may_be_padded = sample.contains(&b'\t') || sample.windows(2).any(|two| two == b"  ");
        let padded = may_be_padded.then(|| Self::with(PADDING, sample, whole, hints));
        Ok(match padded {
            Some(Ok((padded, more))) if padded.has_header && more > named => padded,
            _ => layout,
        })
    }

    /// The layout under this delimiter, and how many numbers and times then stand under a name.
    fn with(
        delimiter: u8,
        sample: &[u8],
        whole: bool,
        hints: &Hints,
    ) -> Result<(Self, usize), TableError> {
        let mut rows = split(sample, whole, delimiter);
        let fold = find_fold(&rows);
        let folded_top = fold.as_ref().map(|(top, _)| (*top, true));
        let Some((top, has_header)) = folded_top.or_else(|| top_row(&rows, &hints.names)) else {
            return fail("the table is empty");
        };
        let mut preamble = top + usize::from(has_header);
        match &fold {
            Some((_, fold)) => {
                let below = rows.split_off(preamble);
                rows[top] = fold.names(&rows[top]);
                let unfolded = below
                    .iter()
                    .flat_map(|row| (0..).map_while(|slot| fold.unfold(row, slot)));
                rows.extend(unfolded.take(tuning::UNFOLDED_ROWS));
            }
            None => preamble += remarks(&rows[preamble..], has_header),
        }
        let width = rows[if has_header { top } else { preamble }].len();
        if width > MAX_COLUMNS {
            return fail(&format!("the table has more than {MAX_COLUMNS} columns"));
        }
        let data: Vec<&TextCells> = rows[preamble..].iter().filter(|r| filled(r) > 0).collect();
        let row_names = has_header
            && data.iter().all(|row| row.len() == width + 1)
            && data.iter().any(|row| !row[width].is_empty());
        let first = usize::from(row_names);
        let columns: Vec<Vec<&String>> = (0..width)
            .map(|at| data.iter().filter_map(|row| row.get(first + at)).collect())
            .collect();
        let (usual, _) = commonest(data.iter().map(|row| row.len() - first));
        // An index in the first column often has no name.
        let is_named = |at: usize| at == 0 || !has_header || !rows[top][at].is_empty();
        let named = (data.iter())
            .filter(|row| delimiter != PADDING || row.len() - first >= usual)
            .flat_map(|row| row[first..].iter().take(width).enumerate())
            .filter(|(at, cell)| is_named(*at) && is_value(cell))
            .count();
        let layout = Self {
            names: match has_header {
                true => rows[top].clone(),
                false => (0..width).map(|position| position.to_string()).collect(),
            },
            has_header,
            example: data.first().map_or(Vec::new(), |row| row[first..].to_vec()),
            delimiter,
            preamble,
            row_names,
            least_cells: match delimiter {
                b' ' | PADDING => usual.min(width),
                _ => 0,
            },
            decimals: decimals::marks(&columns, delimiter, hints.decimal),
            fold: fold.map(|(_, fold)| fold),
            carriage_returns: sample.contains(&b'\r'),
        };
        Ok((layout, named))
    }

    /// What is wrong with a row whose cells cannot be matched to the columns.
    pub fn misfit(&self) -> &'static str {
        match self.least_cells {
            0 => "more cells than the header",
            _ => "more cells than the header or fewer than the other rows",
        }
    }

    /// Whether a record below the header is a row of data: not blank, not the header again (as in
    /// files that were joined), and not a comment or a sum where the rows have a number or a time.
    pub(super) fn is_data(&self, cells: &[Cow<str>]) -> bool {
        const SUMS: &str =
            "total totals sum average avg mean min minimum max maximum summe gesamt totale totaal";
        let Some(first) = cells.iter().find(|cell| !cell.is_empty()) else {
            return false;
        };
        let is_remark = first.starts_with("# ")
            || first.starts_with(char::is_alphabetic)
                && number::listed(SUMS, first.trim_end_matches(':'));
        let is_header = self.has_header && cells.iter().eq(self.names.iter());
        !(is_header
            || is_remark && cells[0] == *first && self.example.first().is_some_and(|c| is_value(c)))
    }

    /// The columns with this name, or else at this position.
    pub fn find(&self, name: &str) -> Vec<usize> {
        let ways: [&dyn Fn(usize) -> bool; 3] = [
            &|column| self.names[column] == name,
            &|column| spells(&self.names[column], name),
            &|column| name.parse() == Ok(column),
        ];
        let all =
            |way: &dyn Fn(usize) -> bool| (0..self.names.len()).filter(|&at| way(at)).collect();
        let found = ways
            .into_iter()
            .map(all)
            .find(|found: &Vec<usize>| !found.is_empty());
        found.unwrap_or_default()
    }

    /// If it has times across its columns: the columns that it is read as having for the time and the value, and
    /// for the sensor's name if there is one.
    pub fn unfolded(&self) -> Option<(usize, usize, Option<usize>)> {
        let (fold, width) = (self.fold.as_ref()?, self.names.len());
        Some((width - 2, width - 1, fold.sensors()))
    }

    /// The first column whose example is a date.
    pub fn date_column(&self) -> Option<&str> {
        let column = self.example.iter().position(|cell| is_date(cell))?;
        self.names.get(column).map(String::as_str)
    }
}

/// A header of times, above any row of values.
fn find_fold(rows: &[TextCells]) -> Option<(usize, Fold)> {
    let places = (0..rows.len()).filter(|&at| filled(&rows[at]) > 0);
    let places: Vec<usize> = places.take(tuning::MAX_TITLE_ROWS).collect();
    let widest = places.iter().map(|&at| filled(&rows[at])).max()?;
    let mut places = places.into_iter();
    let top = places.find(|&at| 2 * filled(&rows[at]) > widest)?;
    let next = places.next().map(|at| &rows[at]);
    Some((top, Fold::of(&rows[top], next)?))
}

/// How many of the first rows are still the header: units, or a logger's notes on itself. Such a row has
/// only words, or none of the number or the date that the rows below have first.
fn remarks(rows: &[TextCells], has_header: bool) -> usize {
    let is_word = |cell: &str| {
        cell == "-" || !is_value(cell) && number::read(cell, Some('.')) == ParsedNumber::Invalid
    };
    let later = rows[rows.len() / 2..].iter().filter(|row| filled(row) > 0);
    let later: Vec<&TextCells> = later.collect();
    let usually = |column: usize, test: &dyn Fn(&str) -> bool| {
        let cells = later.iter().filter_map(|row| row.get(column));
        100 * cells.filter(|cell| test(cell)).count() > tuning::USUAL_PERCENT * later.len()
    };
    let width = later.first().map_or(0, |row| row.len());
    let dated = (0..width.min(tuning::MAX_DATE_COLUMNS)).find(|column| usually(*column, &is_date));
    let is_remark = |row: &TextCells| {
        let is_misfit = |column: usize| {
            row.get(column).is_some_and(|cell| is_word(cell)) && usually(column, &is_value)
        };
        let is_undated = dated.is_some_and(|column| {
            row.get(column)
                .is_none_or(|cell| !cell.is_empty() && !is_date(cell))
        });
        let is_units = has_header && values(row) == 0 && (0..row.len()).any(is_misfit);
        filled(row) == 0 || is_undated || is_units || width > 1 && is_misfit(0)
    };
    let most = tuning::MAX_REMARK_ROWS.min(rows.len().saturating_sub(1));
    rows[..most].iter().take_while(|row| is_remark(row)).count()
}
