//! One shuffled sweep of the window.

use angd_math::random::mix;
use bincode::{Decode, Encode};

use super::tuning::ROWS_PER_CLIPPED;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Pass {
    rows: u64,
    done: u64,
    key: u64,
    /// Fresh samples with a value that the scales clip.
    clipped: u64,
}

impl Pass {
    pub fn new(rows: usize, key: u64) -> Self {
        Self {
            rows: rows as u64,
            key,
            ..Self::default()
        }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn is_over(&self) -> bool {
        self.done >= self.rows
    }

    pub fn end(&mut self) {
        self.done = self.rows;
    }

    /// Without replay, fresh samples make up the pass.
    pub fn count(&mut self, samples: usize) {
        self.done += samples as u64;
    }

    /// Counts a fresh sample that the scales clip, and ends early if such samples keep coming.
    pub fn count_clipped(&mut self) {
        self.clipped += 1;
        if self.clipped > self.rows / ROWS_PER_CLIPPED {
            self.end();
        }
    }

    /// The next row of a keyed permutation, which needs no memory: a Feistel network over the
    /// next even power of two, walked until it lands inside the window.
    pub fn next(&mut self) -> Option<usize> {
        if self.is_over() {
            return None;
        }
        let half = self.rows.next_power_of_two().ilog2().div_ceil(2).max(1);
        let mask = (1 << half) - 1;
        let mut row = self.done;
        self.done += 1;
        loop {
            let (mut left, mut right) = (row >> half, row & mask);
            for round in 0..3 {
                (left, right) = (right, left ^ (mix(self.key ^ (round << 32) ^ right) & mask));
            }
            row = left << half | right;
            if row < self.rows {
                return Some(row as usize);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_visits_every_row_once_in_a_shuffled_order() {
        for rows in [1, 2, 7, 64, 1000, 8192] {
            let mut pass = Pass::new(rows, 5);
            let mut order: Vec<usize> = std::iter::from_fn(|| pass.next()).collect();
            assert!(rows < 7 || !order.is_sorted());
            order.sort_unstable();
            assert_eq!(order, (0..rows).collect::<Vec<_>>());
        }
    }
}
