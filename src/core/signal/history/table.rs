//! Rows of values with their times, in the order in which they came.
//!
//! Rows are not placed by their times, so a gap costs no room and a wrong clock erases nothing.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;

use super::times::RowTimes;
use crate::stored::{self, Mirror};
use crate::time::Micros;

/// Rows are allocated and dropped 64 at a time.
pub const BLOCK: usize = 64;
/// Origins are multiples of this. Most are then zero, and equal values stay equal.
const ORIGIN_STEP: f64 = 4096.0;
/// An origin over this many times a value would blur it, so the block goes without.
const MAX_ORIGIN_RATIO: f64 = 16.0;
const NO_INDICATOR: u8 = u8::MAX;

/// One source's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    /// NaN if it has none.
    pub value: f64,
    /// For a word, which of the instance's indicators it sets.
    pub indicator: Option<u8>,
}

impl Cell {
    pub const MISSING: Self = Self::number(f64::NAN);
    /// An input that had a value, which cannot be worked out for the dead time and the lag now in use.
    pub const UNFIT: Self = Self {
        value: f64::NAN,
        indicator: Some(NO_INDICATOR - 1),
    };

    pub fn is_unfit(self) -> bool {
        self.indicator == Self::UNFIT.indicator
    }

    pub const fn number(value: f64) -> Self {
        Self {
            value,
            indicator: None,
        }
    }

    pub fn known(self) -> Option<f64> {
        (!self.value.is_nan()).then_some(self.value)
    }
}

#[derive(Clone, Debug)]
struct Block {
    times: RowTimes,
    /// Values are `f32` offsets from these, so that 123,456,720 ± 3 keeps its detail.
    origins: Vec<f64>,
    offsets: Vec<f32>,
    /// Empty until the block has a word.
    indicators: Vec<u8>,
}

impl Mirror for Block {
    type Stored = stored::Block;

    fn store(&self) -> stored::Block {
        stored::Block {
            times: self.times.stored(),
            origins: self.origins.clone(),
            offsets: self.offsets.clone(),
            indicators: self.indicators.clone(),
        }
    }

    fn restore(stored: stored::Block) -> Option<Self> {
        let rows = stored.offsets.len().checked_div(stored.origins.len());
        Some(Self {
            times: RowTimes::from_stored(&stored.times, rows.unwrap_or(stored.times.len())),
            origins: stored.origins,
            offsets: stored.offsets,
            indicators: stored.indicators,
        })
    }
}

impl Block {
    fn new(columns: usize) -> Self {
        Self {
            times: RowTimes::default(),
            origins: vec![f64::NAN; columns],
            offsets: Vec::with_capacity(BLOCK * columns),
            indicators: Vec::new(),
        }
    }

    fn push(&mut self, time: Micros, cells: &[Cell]) {
        for (column, cell) in cells.iter().enumerate().take(self.origins.len()) {
            if cell.value.abs() < self.origins[column].abs() / MAX_ORIGIN_RATIO {
                let origin = std::mem::take(&mut self.origins[column]);
                let columns = self.origins.len();
                let offsets = self.offsets.iter_mut().skip(column).step_by(columns);
                offsets.for_each(|offset| *offset = (origin + f64::from(*offset)) as f32);
            }
        }
        let row = self.times.len();
        self.times.push(time);
        for column in 0..self.origins.len() {
            self.offsets.push(f32::NAN);
            self.set(row, column, *cells.get(column).unwrap_or(&Cell::MISSING));
        }
    }

    fn set(&mut self, row: usize, column: usize, cell: Cell) {
        let at = row * self.origins.len() + column;
        let Some(origin) = self.origins.get_mut(column) else {
            return;
        };
        if origin.is_nan() {
            *origin = (cell.value / ORIGIN_STEP).trunc() * ORIGIN_STEP;
        }
        self.offsets[at] = (cell.value - *origin) as f32;
        if cell.indicator.is_some() && self.indicators.len() <= at {
            self.indicators.resize(at + 1, NO_INDICATOR);
        }
        if let Some(indicator) = self.indicators.get_mut(at) {
            *indicator = cell.indicator.unwrap_or(NO_INDICATOR);
        }
    }

    fn cell(&self, row: usize, column: usize) -> Cell {
        let Some(origin) = self.origins.get(column) else {
            return Cell::MISSING;
        };
        let at = row * self.origins.len() + column;
        let indicator = self.indicators.get(at).copied();
        Cell {
            value: origin + f64::from(self.offsets[at]),
            indicator: indicator.filter(|indicator| *indicator != NO_INDICATOR),
        }
    }
}

/// Rows are numbered from the first that it ever had.
#[derive(Clone, Debug)]
pub struct Table {
    /// The time that a row stands for, up to its own; zero if each is a single reading.
    pub width: Micros,
    /// All but the last are full.
    blocks: VecDeque<Block>,
    dropped: u64,
}
crate::mirror!(Table {
    width,
    blocks,
    dropped
});

impl Table {
    pub fn new(width: Micros) -> Self {
        Self {
            width,
            blocks: VecDeque::new(),
            dropped: 0,
        }
    }

    pub fn bytes(rows: usize, columns: usize) -> usize {
        let block = size_of::<Block>() + columns * size_of::<f64>();
        rows * (size_of::<Micros>() + columns * size_of::<f32>()) + rows / BLOCK * block
    }

    pub fn is_whole(&self) -> bool {
        let whole = |(index, block): (usize, &Block)| {
            let is_last = index + 1 == self.blocks.len();
            let least = if is_last { 1 } else { BLOCK };
            (least..=BLOCK).contains(&block.times.len())
                && block.offsets.len() == block.times.len() * block.origins.len()
        };
        self.width >= 0 && self.dropped < 1 << 60 && self.blocks.iter().enumerate().all(whole)
    }

    /// Appends a row. At `capacity` rows, the oldest block goes first.
    pub fn push(&mut self, time: Micros, cells: &[Cell], capacity: usize) {
        let is_full = |block: &Block| block.times.len() == BLOCK;
        if self.blocks.back().is_none_or(is_full) {
            if self.blocks.len() >= capacity / BLOCK {
                self.blocks.pop_front();
                self.dropped += BLOCK as u64;
            }
            self.blocks.push_back(Block::new(cells.len()));
        }
        if let Some(block) = self.blocks.back_mut() {
            block.push(time, cells);
        }
    }

    /// Takes the values from a column's cells that `unreal` picks. Returns whether there was one.
    pub fn discard(&mut self, column: usize, unreal: impl Fn(f64) -> bool) -> bool {
        let mut found = false;
        for block in &mut self.blocks {
            let picked = |row: &usize| block.cell(*row, column).known().is_some_and(&unreal);
            for row in (0..block.times.len()).filter(picked).collect::<Vec<_>>() {
                block.offsets[row * block.origins.len() + column] = f32::NAN;
                found = true;
            }
        }
        found
    }

    pub fn rows(&self) -> Range<u64> {
        let full = self.blocks.len().saturating_sub(1) * BLOCK;
        let held = full + self.blocks.back().map_or(0, |last| last.times.len());
        self.dropped..self.dropped + held as u64
    }

    /// The time of the first row.
    pub fn earliest(&self) -> Option<Micros> {
        self.rows().next().map(|row| self.time(row))
    }

    /// The time of the last row.
    pub fn latest(&self) -> Option<Micros> {
        self.rows().next_back().map(|row| self.time(row))
    }

    /// The rows that have a value in the first column, each with its time and that value.
    pub fn labels(&self) -> impl DoubleEndedIterator<Item = (u64, Micros, f64)> {
        self.rows()
            .filter_map(|row| Some((row, self.time(row), self.cell(row, 0).known()?)))
    }

    /// The rows up to `end`, in the order of their times. Of several for one time, which a wrong clock
    /// leaves, it takes the one from the longest run of steps without a break.
    pub fn rows_by_time(&self, end: Micros) -> Vec<u64> {
        let timed = Vec::from_iter(self.rows().map(|row| (self.time(row), row)));
        let mut rows = Vec::new();
        for run in timed.chunk_by(|a, b| a.0 + self.width == b.0) {
            rows.extend(
                run.iter()
                    .map(|&(time, row)| (time, Reverse(run.len()), row)),
            );
        }
        rows.retain(|(time, ..)| *time <= end);
        rows.sort();
        rows.dedup_by_key(|(time, ..)| *time);
        rows.into_iter().map(|(.., row)| row).collect()
    }

    /// The most that a row has. Later rows lack those of inputs that have left the config.
    pub fn columns(&self) -> usize {
        self.blocks.front().map_or(0, |block| block.origins.len())
    }

    pub fn cells(&self, row: u64, columns: usize) -> Vec<Cell> {
        (0..columns).map(|column| self.cell(row, column)).collect()
    }

    fn locate(&self, row: u64) -> (&Block, usize) {
        let index = (row - self.dropped) as usize;
        (&self.blocks[index / BLOCK], index % BLOCK)
    }

    pub fn set(&mut self, row: u64, column: usize, cell: Cell) {
        let index = (row - self.dropped) as usize;
        self.blocks[index / BLOCK].set(index % BLOCK, column, cell);
    }

    pub fn time(&self, row: u64) -> Micros {
        let (block, row) = self.locate(row);
        block.times.at(row)
    }

    pub fn cell(&self, row: u64, column: usize) -> Cell {
        let (block, row) = self.locate(row);
        block.cell(row, column)
    }
}
