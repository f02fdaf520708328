//! What is normal for one statistic: its extremes in each of the latest blocks of time.
//!
//! A value is abnormal when it beats the record by a margin. That is a share of the way from the middle
//! to the record, of how far the record stands out among the blocks' own, and of how far their means have
//! wandered. So it is narrow for a thermostat, and wide for a signal that drifts or has rare peaks.
//! The block that is still open does not count, or a slow slide would take the record along with it.

use crate::time::{DAY, Micros};

/// At 16 blocks, they are joined in pairs, until each covers `LONGEST`. That makes eight weeks.
const BLOCKS: usize = 16;
const LONGEST: Micros = 7 * DAY / 2;
/// Older blocks leave their extremes in seasons of this length. They count for the records until the same time next year is over.
const SEASON: Micros = 28 * DAY;
const SEASONS: usize = 13;
/// It judges once it has this many.
const ENOUGH: usize = 8;

#[derive(Clone, Copy)]
pub struct Margin {
    /// The shares of the way from the middle to the record, and of how far the record stands out.
    pub wide: f64,
    pub wary: f64,
    /// The share of how far the blocks' means have wandered.
    pub drift: f64,
    /// It is never less than this.
    pub least: f64,
}

impl Margin {
    pub const fn new(wide: f64, wary: f64) -> Self {
        const DRIFT: f64 = 0.2;
        Self {
            wide,
            wary,
            drift: DRIFT,
            least: 0.0,
        }
    }

    /// With a `least` size, and then widened by a `leniency`.
    pub fn scaled(self, least: f64, leniency: f64) -> Self {
        Self {
            wide: leniency * self.wide,
            wary: leniency * self.wary,
            drift: leniency * self.drift,
            least: leniency * least,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Excess {
    /// In margins beyond the record. It is negative for a value inside.
    pub size: f64,
    pub is_high: bool,
}

crate::mirror!(Excess { size, is_high });

/// The lowest value, the mean and the highest.
type BlockExtremes = [f64; 3];

#[derive(Clone, Debug, Default)]
pub struct Norm {
    blocks: Vec<BlockExtremes>,
    /// The open block has the sum in place of the mean.
    open: BlockExtremes,
    count: u32,
    since: Micros,
    /// How often the blocks have been joined.
    joined: u8,
    /// Of the closed blocks: the records with the middle between them, and the middling extremes.
    records: BlockExtremes,
    middling: [f64; 2],
    /// The range of their means.
    wander: f64,
    /// Each with its number and its extremes, oldest first.
    seasons: Vec<(u32, [f32; 2])>,
}
crate::mirror!(Norm {
    blocks,
    open,
    count,
    since,
    joined,
    records,
    middling,
    wander,
    seasons
});

impl Norm {
    pub const FULL_BYTES: usize = size_of::<Self>()
        + BLOCKS * size_of::<BlockExtremes>()
        + SEASONS * size_of::<(u32, [f32; 2])>();

    pub fn is_armed(&self) -> bool {
        self.blocks.len() >= ENOUGH
    }

    /// The lowest value that is normal, the middle, and the highest.
    pub fn records(&self) -> BlockExtremes {
        self.records
    }

    /// That of the middling block.
    pub fn usual_range(&self) -> f64 {
        self.middling[1] - self.middling[0]
    }

    /// At first, a block has `shortest` values.
    pub fn learn(&mut self, time: Micros, value: f64, shortest: u32) {
        if self.count == 0 {
            (self.open, self.since) = ([value, 0.0, value], time);
        }
        let [low, sum, high] = self.open;
        self.open = [low.min(value), sum + value, high.max(value)];
        self.count += 1;
        let is_long = time - self.since >= LONGEST;
        if self.count >= shortest << self.joined || is_long && self.count >= shortest {
            self.close(is_long);
        }
    }

    fn close(&mut self, is_long: bool) {
        /// With more, a block's count would overflow.
        const MOST_JOINED: u8 = 24;
        if self.blocks.len() >= BLOCKS && (is_long || self.joined >= MOST_JOINED) {
            let [low, _, high] = self.blocks.remove(0);
            self.remember(
                self.since - BLOCKS as Micros * LONGEST,
                [low as f32, high as f32],
            );
        }
        let [low, sum, high] = self.open;
        self.blocks
            .reserve_exact(BLOCKS.saturating_sub(self.blocks.len()));
        self.blocks
            .push([low, sum / f64::from(std::mem::take(&mut self.count)), high]);
        if self.blocks.len() >= BLOCKS && !is_long && self.joined < MOST_JOINED {
            let join =
                |[a, b]: &[BlockExtremes; 2]| [a[0].min(b[0]), (a[1] + b[1]) / 2.0, a[2].max(b[2])];
            self.blocks = self.blocks.as_chunks().0.iter().map(join).collect();
            self.joined += 1;
        }
        let [lows, means, highs] = [0, 1, 2].map(|part| {
            let mut values: Vec<f64> = self.blocks.iter().map(|block| block[part]).collect();
            values.sort_by(f64::total_cmp);
            values
        });
        let middle = lows.len() / 2;
        self.records = [lows[0], means[middle], highs[highs.len() - 1]];
        self.wander = means[means.len() - 1] - means[0];
        self.middling = [lows[middle], highs[highs.len() - 1 - middle]];
        for &(_, [low, high]) in &self.seasons {
            self.records[0] = self.records[0].min(low.into());
            self.records[2] = self.records[2].max(high.into());
        }
    }

    fn remember(&mut self, time: Micros, [low, high]: [f32; 2]) {
        let season = (time / SEASON) as u32;
        match self.seasons.last_mut().filter(|(own, _)| *own == season) {
            Some((_, own)) => *own = [own[0].min(low), own[1].max(high)],
            None => {
                self.seasons
                    .drain(..self.seasons.len().saturating_sub(SEASONS - 1));
                self.seasons.reserve_exact(1);
                self.seasons.push((season, [low, high]));
            }
        }
    }

    /// Makes all that it has been given normal at once.
    pub fn accept(&mut self) {
        if let Some(latest) = self.blocks.last_mut().filter(|_| self.count > 0) {
            for block in [latest, &mut self.records] {
                (block[0], block[2]) = (block[0].min(self.open[0]), block[2].max(self.open[2]));
            }
        }
    }

    /// Forgets the open block, which may have the beginning of a fault.
    pub fn retract(&mut self) {
        self.count = 0;
    }

    pub fn judge(&self, value: f64, margin: Margin) -> Option<Excess> {
        let [low, middle, high] = self.records;
        let is_high = value > middle;
        let (record, middling) = if is_high {
            (high, self.middling[1])
        } else {
            (low, self.middling[0])
        };
        let margin = margin.wide * (record - middle).abs()
            + margin.wary * (record - middling).abs()
            + margin.least
            + margin.drift * self.wander;
        let beyond = if is_high {
            value - record
        } else {
            record - value
        };
        self.is_armed().then(|| Excess {
            size: beyond / margin.max(f64::MIN_POSITIVE),
            is_high,
        })
    }
}
