//! The older part of a timeline, at four bytes an entry.
//!
//! Times and values are each 16 bits of their block's span. The latest blocks have every entry, and the
//! earlier ones means over a few seconds.

use std::collections::VecDeque;

use super::entry::{Entry, thin};
use crate::stored::Mirror;
use crate::time::{Micros, SECOND};

/// The entries that are packed into one block.
pub const BLOCK: usize = 256;
/// The most blocks that keep every entry: a day and a half at 1 Hz.
const MAX_FINE_BLOCKS: usize = 512;
/// Older entries are merged into means over at most 12.5 seconds.
const COARSE_WIDTH: Micros = 25 * SECOND / 2;
/// The most blocks of such means, which cover the rest of `KEPT`.
const MAX_COARSE_BLOCKS: usize = 288;
/// The codes above the highest value's are those of words, and the last is for no value.
const TOP: u16 = u16::MAX - 257;
const NONE: u16 = u16::MAX;

/// A time and a value.
#[derive(Clone, Copy, Debug)]
struct Code(u16, u16);

impl Mirror for Code {
    type Stored = [u8; 4];

    fn store(&self) -> [u8; 4] {
        let ([a, b], [c, d]) = (self.0.to_le_bytes(), self.1.to_le_bytes());
        [a, b, c, d]
    }

    fn restore([a, b, c, d]: [u8; 4]) -> Option<Self> {
        Some(Self(u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d])))
    }
}

#[derive(Clone, Debug)]
struct Packed {
    start: Micros,
    end: Micros,
    /// What one step of a time and of a value stands for, and the lowest value.
    tick: Micros,
    step: f64,
    low: f64,
    /// Each holds until the next.
    cells: Vec<Code>,
}
crate::mirror!(Packed {
    start,
    end,
    tick,
    step,
    low,
    cells
});

impl Packed {
    /// There is at least one entry, and the next after them is at `end`.
    fn new(entries: &VecDeque<Entry>, end: Micros) -> Self {
        let values = || entries.iter().map(|entry| entry.value);
        let low = values().fold(f64::INFINITY, f64::min);
        let high = values().fold(f64::NEG_INFINITY, f64::max);
        let start = entries[0].time;
        // With a power of two, packing it again moves no time further.
        let tick = (((end - start) >> 16) as u64 + 1).next_power_of_two() as Micros;
        let step = (high - low) / f64::from(TOP);
        let mut cells = Vec::with_capacity(entries.len());
        for (index, entry) in entries.iter().enumerate() {
            let code = match entry.indicator {
                _ if entry.value.is_nan() => NONE,
                Some(word) => TOP + 1 + u16::from(word),
                None => ((entry.value - low) / step).round() as u16,
            };
            let ticks = |time: Micros| ((time - start) / tick) as u16;
            cells.push(Code(ticks(entry.time), code));
            let next = entries.get(index + 1).map_or(end, |next| next.time);
            if entry.until + 2 * tick < next && code != NONE {
                cells.push(Code(ticks(entry.until + tick), NONE));
            }
        }
        Self {
            start,
            end,
            tick,
            step,
            low,
            cells,
        }
    }

    fn time(&self, Code(ticks, _): Code) -> Micros {
        self.start + self.tick * Micros::from(ticks)
    }

    /// From the one that holds at `time`.
    fn since(&self, time: Micros) -> impl Iterator<Item = Entry> {
        let begun = self.cells.partition_point(|cell| self.time(*cell) <= time);
        self.cells[begun.saturating_sub(1)..]
            .iter()
            .map(|&cell @ Code(_, code)| Entry {
                time: self.time(cell),
                until: self.end,
                value: match code {
                    NONE => f64::NAN,
                    ..=TOP => self.low + self.step * f64::from(code),
                    _ => 0.0,
                },
                indicator: code
                    .checked_sub(TOP + 1)
                    .and_then(|word| u8::try_from(word).ok()),
            })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Archive {
    coarse: VecDeque<Packed>,
    fine: VecDeque<Packed>,
}
crate::mirror!(Archive { coarse, fine });

impl Archive {
    /// The most memory that the archive takes for `entries` entries.
    pub fn bytes(entries: usize) -> usize {
        let block = BLOCK * size_of::<Code>() + 2 * size_of::<Packed>();
        let most = MAX_FINE_BLOCKS + MAX_COARSE_BLOCKS;
        entries.div_ceil(BLOCK).min(most) * block
    }

    pub fn is_empty(&self) -> bool {
        self.fine.is_empty()
    }

    /// Takes entries that are later than all its own. The next after them is at `end`.
    pub fn push(&mut self, entries: VecDeque<Entry>, end: Micros) {
        self.fine.push_back(Packed::new(&entries, end));
        let is_full = self.fine.len() > MAX_FINE_BLOCKS;
        if let Some(oldest) = self.fine.pop_front_if(|_| is_full) {
            let open = self.coarse.pop_back_if(|last| last.cells.len() < BLOCK);
            let blocks = open.iter().chain([&oldest]);
            let entries = blocks.flat_map(|block| block.since(Micros::MIN)).collect();
            let means = thin(&entries, 0, |from, to| to - from < COARSE_WIDTH);
            let mut block = Packed::new(&means, oldest.end);
            block.cells.shrink_to_fit();
            self.coarse
                .drain(..self.coarse.len().saturating_sub(MAX_COARSE_BLOCKS - 1));
            self.coarse.push_back(block);
        }
    }

    pub fn forget_before(&mut self, time: Micros) {
        for blocks in [&mut self.coarse, &mut self.fine] {
            while blocks.pop_front_if(|first| first.end <= time).is_some() {}
        }
    }

    /// The entries from the one that holds at `time`. Each holds until the next.
    pub fn since(&self, time: Micros) -> impl Iterator<Item = Entry> {
        let lists = [&self.coarse, &self.fine].into_iter();
        let blocks = lists.flat_map(move |blocks| {
            blocks.range(blocks.partition_point(|block| block.end <= time)..)
        });
        blocks.flat_map(move |block| block.since(time))
    }
}
