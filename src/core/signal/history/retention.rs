//! What is kept, for how long, and how it follows an edit of the model.

use std::ops::Range;

use super::former::FormerTables;
use super::freezes::Freezes;
use super::lines::Lines;
use super::resample::{Column, Mean, resample};
use super::table::{BLOCK, Cell, Table};
use super::tuning::*;
use crate::time::{HOUR, Micros, end_of_step};

/// What a model learns from, one at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Granularity {
    /// A label with its inputs.
    Samples,
    /// Each reading of a forecast's target, or each round of a watch's sources.
    Readings,
    /// Steps of the clock, of this length.
    Steps(Micros),
    Lines,
}

impl Granularity {
    pub fn step(self) -> Option<Micros> {
        match self {
            Self::Steps(step) => Some(step),
            _ => None,
        }
    }

    /// The width of the parts that a step is also kept in, so that the step can be made shorter.
    pub fn part(self) -> Option<Micros> {
        let step = self.step()?;
        let is_wide_enough = |part: &Micros| step / part <= MAX_PARTS_PER_STEP;
        let fine = PART_WIDTHS.into_iter().find(is_wide_enough);
        let part = fine.or((step <= MAX_STEP_IN_HOURS).then_some(HOUR))?;
        (part < step && step % part == 0).then_some(part)
    }

    /// Whether its rows are too short to reach far back.
    fn needs_hours(self) -> bool {
        self == Self::Readings || self.step().is_some_and(|step| step < HOUR)
    }
}

/// The most rows, and the most hourly means, of a history whose rows have this width. They reach as far back just after
/// the oldest block has gone.
fn capacities(width: Micros) -> [usize; 2] {
    let reach = if width > 0 { LONG_REACH } else { SHORT_REACH };
    let rows_of = |width| ((reach / width) as usize).next_multiple_of(BLOCK) + BLOCK;
    let rows = if width >= HOUR { rows_of(width) } else { 0 };
    [rows.max(MAX_ROWS), rows_of(HOUR)]
}

/// Column 0 is the target's, and the inputs' follow.
#[derive(Clone, Debug)]
pub struct History {
    /// What the model has learned from.
    pub(super) rows: Table,
    pub(super) parts: Option<Table>,
    /// Hourly means, and that of the hour which is still open.
    pub(super) hours: Option<(Table, Mean)>,
    pub(super) lines: Lines,
    /// While the model retrains: the next row for it.
    pub(super) replay: Option<u64>,
    pub(super) former: FormerTables,
    /// What came while the model was frozen, in the same grain and columns.
    pub(super) frozen: Option<Box<Self>>,
    pub freezes: Freezes,
}
crate::mirror!(History {
    rows,
    parts,
    hours,
    lines,
    replay
} skip { former, frozen, freezes });

impl History {
    /// The most rows that a model retrains on.
    pub const ROWS: usize = MAX_ROWS;

    pub fn new(grain: Granularity) -> Self {
        Self {
            rows: Table::new(grain.step().unwrap_or(0)),
            parts: grain.part().map(Table::new),
            hours: grain
                .needs_hours()
                .then(|| (Table::new(HOUR), Mean::default())),
            lines: Lines::default(),
            replay: None,
            former: FormerTables::default(),
            frozen: None,
            freezes: Freezes::default(),
        }
    }

    /// The memory that a history grows to.
    pub fn full_bytes(grain: Granularity, columns: usize) -> usize {
        let parts = grain.part().map_or(0, |_| MAX_PART_ROWS);
        let [rows, hours] = capacities(grain.step().unwrap_or(0));
        let hours = usize::from(grain.needs_hours()) * hours;
        match grain {
            Granularity::Lines => MAX_LINE_BYTES,
            // The times of hours are evenly spaced, and take no room.
            Granularity::Readings => {
                Table::bytes(rows + hours, columns) - hours * size_of::<Micros>()
            }
            _ => Table::bytes(rows + parts + hours, columns),
        }
    }

    /// The same for one of hours that keeps no parts of them.
    pub fn hourly_bytes(columns: usize) -> usize {
        Table::bytes(capacities(HOUR)[0], columns) - capacities(HOUR)[0] * size_of::<Micros>()
    }

    /// The memory that it takes beyond that: for former inputs and steps, and for frozen readings.
    pub fn extra_bytes(&self, grain: Granularity, columns: usize) -> usize {
        let full = |columns| Self::full_bytes(grain, columns);
        let former = self.former.tables.iter();
        let former = former.map(|table| Table::bytes(table.rows().count(), table.columns()));
        let frozen = self.frozen.as_ref();
        let frozen = frozen.map(|frozen| full(columns) + frozen.extra_bytes(grain, columns));
        let inputs = Some(self.rows.columns()).filter(|all| *all > columns);
        let inputs = inputs.map(|all| full(all) - full(columns));
        former.chain(frozen).chain(inputs).sum()
    }

    fn tables(&self) -> impl Iterator<Item = &Table> {
        let hours = self.hours.as_ref().map(|(hours, _)| hours);
        [hours, Some(&self.rows), self.parts.as_ref()]
            .into_iter()
            .flatten()
    }

    /// Whether a history that was read from disk is whole, and has this grain.
    pub fn fits(&self, grain: Granularity) -> bool {
        let widths = |history: &Self| Vec::from_iter(history.tables().map(|table| table.width));
        self.tables()
            .chain(&self.former.tables)
            .all(Table::is_whole)
            && self.frozen.iter().all(|frozen| frozen.fits(grain))
            && widths(self) == widths(&Self::new(grain))
    }

    pub fn record(&mut self, time: Micros, cells: &[Cell]) {
        let [most_rows, most_hours] = capacities(self.rows.width);
        self.rows.push(time, cells, most_rows);
        self.expire_frozen();
        if let Some((hours, open)) = &mut self.hours {
            let end = end_of_step(time, HOUR);
            let before = std::mem::replace(&mut open.end, end);
            if before != end
                && let Some(means) = open.take()
            {
                hours.push(before, &means, most_hours);
            }
            open.add(cells.iter().copied());
        }
    }

    pub fn record_part(&mut self, end: Micros, cells: &[Cell]) {
        if let Some(parts) = &mut self.parts {
            parts.push(end, cells, MAX_PART_ROWS);
        }
    }

    pub fn record_line(&mut self, time: Micros, line: String) {
        self.lines.push(time, line);
        self.expire_frozen();
    }

    /// Frozen readings go once the history is full, and all of it is later than they are.
    fn expire_frozen(&mut self) {
        let time = |history: &Self, row: u64| match history.lines.rows().is_empty() {
            true => history.time(row),
            false => history.line(row).0,
        };
        let is_over = |frozen: &Self| {
            let first = self.rows().next().filter(|row| *row > 0);
            let last = frozen.rows().next_back();
            first.map(|row| time(self, row)) > last.map(|row| time(frozen, row))
        };
        if self.frozen.as_deref().is_some_and(is_over) {
            self.frozen = None;
        }
    }

    /// The numbers of the rows, or of the lines, that it holds.
    pub fn rows(&self) -> Range<u64> {
        Some(self.lines.rows())
            .filter(|lines| !lines.is_empty())
            .unwrap_or(self.rows.rows())
    }

    pub fn time(&self, row: u64) -> Micros {
        self.rows.time(row)
    }

    pub fn cell(&self, row: u64, column: usize) -> Cell {
        self.rows.cell(row, column)
    }

    /// Corrects a value in a row.
    pub fn set(&mut self, row: u64, column: usize, cell: Cell) {
        self.rows.set(row, column, cell);
    }

    /// The rows that have a label, each with its time and that label.
    pub fn labels(&self) -> impl DoubleEndedIterator<Item = (u64, Micros, f64)> {
        self.rows.labels()
    }

    /// Those labels that can be learned with the first `columns`: none of their cells is unfit.
    pub fn samples(&self, columns: usize) -> impl DoubleEndedIterator<Item = (u64, Micros, f64)> {
        self.labels()
            .filter(move |(row, ..)| !(1..columns).any(|column| self.cell(*row, column).is_unfit()))
    }

    pub fn line(&self, row: u64) -> (Micros, &str) {
        self.lines.get(row)
    }

    /// The time of the latest row.
    pub fn latest(&self) -> Option<Micros> {
        self.rows.latest()
    }

    /// The rows up to `end`, in the order of their times.
    pub fn rows_by_time(&self, end: Micros) -> Vec<u64> {
        self.rows.rows_by_time(end)
    }

    /// All that it has up to `end`, in the order of time: the hourly means from before the first row, then the rows.
    pub fn by_time(&self, end: Micros) -> impl Iterator<Item = (&Table, Vec<u64>)> {
        let rows = self.rows_by_time(end);
        let first = rows.first().map_or(end, |row| self.time(*row));
        let hours = self
            .hours
            .iter()
            .map(move |(hours, _)| (hours, hours.rows_by_time(first)));
        hours.chain([(&self.rows, rows)])
    }

    /// The target's hourly means from before the first row, each with the end of its hour.
    pub fn earlier_hours(&self) -> impl Iterator<Item = (Micros, f64)> {
        let first = self.rows.earliest().unwrap_or(Micros::MAX);
        let hours = self.hours.iter().flat_map(|(hours, _)| hours.labels());
        hours.map_while(move |(_, end, mean)| (end <= first).then_some((end, mean)))
    }

    pub fn has_values(&self, column: usize) -> bool {
        let has_values = |table: &Table| {
            let mut cells = table.rows().map(|row| table.cell(row, column));
            cells.any(|cell| cell.known().is_some() || cell.is_unfit())
        };
        self.tables().chain(&self.former.tables).any(has_values)
            || self.frozen.iter().any(|frozen| frozen.has_values(column))
    }

    /// Makes the latest `ROWS` rows, or all lines, ones that are still to be learned.
    pub fn start_replay(&mut self) {
        let first = self.rows.rows().end.saturating_sub(Self::ROWS as u64);
        self.replay = Some(first.max(self.rows().start)).filter(|_| !self.rows().is_empty());
    }

    /// Leaves the rows from the next one on to a replay.
    pub fn defer(&mut self) {
        self.replay = self.replay.or(Some(self.rows().end));
    }

    /// Takes the values from a source that `unreal` picks. Returns whether a row had one.
    pub fn discard(&mut self, column: usize, unreal: impl Fn(f64) -> bool) -> bool {
        let found = self.rows.discard(column, &unreal);
        for table in self.parts.iter_mut().chain(&mut self.former.tables) {
            table.discard(column, &unreal);
        }
        if let Some((hours, open)) = self.hours.as_mut().filter(|_| found) {
            hours.discard(column, &unreal);
            open.discard(column);
        }
        found
    }

    fn tables_mut(&mut self) -> impl Iterator<Item = &mut Table> {
        let hours = self.hours.as_mut().map(|(hours, _)| hours);
        [hours, Some(&mut self.rows), self.parts.as_mut()]
            .into_iter()
            .flatten()
    }

    /// Takes a source's values from the rows that its readings between two times may have gone to.
    /// Returns whether a row had one.
    pub fn erase(&mut self, column: usize, [from, to]: [Micros; 2]) -> bool {
        if let Some(frozen) = &mut self.frozen {
            frozen.erase(column, [from, to]);
        }
        let mut found = false;
        for table in self.tables_mut() {
            // A reading may stand for the step on either side of it.
            let times = from - table.width * LATE_QUARTERS / 4..=to.saturating_add(table.width);
            for row in table.rows() {
                if times.contains(&table.time(row)) && table.cell(row, column).known().is_some() {
                    table.set(row, column, Cell::MISSING);
                    found = true;
                }
            }
        }
        if let Some((_, open)) = &mut self.hours
            && open.end - HOUR <= to
        {
            open.discard(column);
        }
        found
    }

    /// Adds to a meter's rates an `increase` that was read at `time`. A row that is a single reading gets
    /// its `rate`. Returns whether there was a row for it.
    pub fn add_use(&mut self, column: usize, time: Micros, increase: f64, rate: f64) -> bool {
        if let Some(frozen) = &mut self.frozen {
            frozen.add_use(column, time, increase, rate);
        }
        let mut found = false;
        for table in self.tables_mut() {
            let width = table.width;
            let has_time = |row: &u64| (time..time + width.max(1)).contains(&table.time(*row));
            let Some(row) = table.rows().rfind(has_time) else {
                continue;
            };
            if let Some(known) = table.cell(row, column).known() {
                let with_use = || known + increase * HOUR as f64 / width as f64;
                let value = if width > 0 { with_use() } else { rate };
                table.set(row, column, Cell::number(value));
                found = true;
            }
        }
        found
    }

    /// Multiplies the target's values from `before` a time.
    pub fn scale_labels(&mut self, before: Micros, factor: f64) {
        if let Some(frozen) = &mut self.frozen {
            frozen.scale_labels(before, factor);
        }
        for table in self.tables_mut() {
            for (row, _, label) in
                Vec::from_iter(table.labels().filter(|(_, time, _)| *time < before))
            {
                table.set(row, 0, Cell::number(factor * label));
            }
        }
    }

    pub fn stop_replay(&mut self) {
        self.replay = None;
    }

    /// Whether the history is being replayed. Meanwhile new samples only go into the history, where the
    /// replay will reach them.
    pub fn is_replaying(&self) -> bool {
        self.replay.is_some()
    }

    pub fn next_replayed(&mut self) -> Option<u64> {
        let rows = self.rows();
        let row = Some(self.replay.take()?.max(rows.start)).filter(|row| *row < rows.end)?;
        self.replay = Some(row + 1).filter(|next| *next < rows.end);
        Some(row)
    }

    /// Takes another grain and other columns. Each of those is given as the column that it was
    /// before, if any, and the time between its source's reports, if that is regular.
    pub fn rearrange(&mut self, grain: Granularity, columns: &[(Option<usize>, Option<Micros>)]) {
        if let Some(frozen) = &mut self.frozen {
            frozen.rearrange(grain, columns);
        }
        let column = |&(from, interval)| Column { from, interval };
        let columns: Vec<Column> = columns.iter().map(column).collect();
        let table = |(width, capacity): (Micros, usize)| {
            let mut tables = vec![&self.rows];
            if width > 0 {
                let is_known =
                    self.former.has(width) || self.tables().any(|own| own.width == width);
                tables = match is_known {
                    true => Vec::new(),
                    false => self.former.finer_than(width),
                };
                // Parts are only for a step that the rows are too long for.
                let finer = self.tables().filter(|table| table.width <= width);
                tables.extend(
                    finer.filter(|table| table.width >= self.rows.width || self.rows.width > width),
                );
            }
            let table = resample(&tables, &columns, width, capacity);
            self.former.before(table, &columns, capacity)
        };
        let [most_rows, most_hours] = capacities(grain.step().unwrap_or(0));
        let rows = (grain.step().unwrap_or(0), most_rows);
        let parts = grain.part().map(|part| (part, MAX_PART_ROWS));
        let hours = grain.needs_hours().then_some((HOUR, most_hours));
        let holds = |old: &Table| {
            let mut new = [Some(rows), parts, hours].into_iter().flatten();
            new.any(|(width, capacity)| width == old.width && old.rows().count() <= capacity)
        };
        *self = Self {
            rows: table(rows),
            parts: parts.map(table),
            hours: hours.map(|hours| (table(hours), Mean::default())),
            former: self
                .former
                .with(self.tables(), &columns, capacities(HOUR)[0], holds),
            replay: None,
            lines: std::mem::take(&mut self.lines),
            frozen: self.frozen.take(),
            freezes: std::mem::take(&mut self.freezes),
        };
    }
}
