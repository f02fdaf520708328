//! The latest samples, kept for replay.

use bincode::{Decode, Encode};

use super::tuning::{MIN_GROWTH_ROWS, RESERVE_ALL_ROWS};

/// A ring of rows, each a label and then its features. Values are stored as `f32` offsets from a
/// typical value of their column, so that 1013.25 ± 0.01 keeps its detail. NaN means missing.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Window {
    origin: Vec<f64>,
    offsets: Vec<f32>,
    /// The row that the next sample takes.
    next: usize,
}

impl Window {
    pub fn new(features: usize) -> Self {
        Self {
            origin: vec![f64::NAN; 1 + features],
            offsets: Vec::new(),
            next: 0,
        }
    }

    pub fn is_whole(&self, capacity: usize) -> bool {
        self.width() > 0
            && self.offsets.len().is_multiple_of(self.width())
            && self.len() <= capacity
            && self.next <= self.len()
            && self.next < capacity
    }

    pub fn width(&self) -> usize {
        self.origin.len()
    }

    pub fn len(&self) -> usize {
        self.offsets.len() / self.width()
    }

    /// Adds a sample in place of the oldest. Features that `x` lacks are zero.
    pub fn push(&mut self, y: f64, x: &[f64], capacity: usize) {
        let width = self.width();
        if self.next == self.len() {
            if self.offsets.len() == self.offsets.capacity() {
                let rows = match self.len() {
                    len @ ..RESERVE_ALL_ROWS => (len / 2).max(MIN_GROWTH_ROWS),
                    _ => capacity,
                };
                self.offsets
                    .reserve_exact(rows.min(capacity - self.len()) * width);
            }
            self.offsets.resize(self.offsets.len() + width, 0.0);
        }
        let values = std::iter::once(y)
            .chain(x.iter().copied())
            .chain(std::iter::repeat(0.0));
        let row = &mut self.offsets[self.next * width..][..width];
        for ((offset, origin), value) in row.iter_mut().zip(&mut self.origin).zip(values) {
            if origin.is_nan() {
                *origin = value;
            }
            *offset = (value - *origin) as f32;
        }
        self.next = (self.next + 1) % capacity;
    }

    /// The label, then the features.
    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        let offsets = &self.offsets[row * self.width()..][..self.width()];
        offsets
            .iter()
            .zip(&self.origin)
            .map(|(offset, origin)| origin + f64::from(*offset))
    }

    /// The rows of the latest `count` samples, oldest first.
    pub fn latest(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let (len, next) = (self.len(), self.next);
        (1..=count.min(len))
            .rev()
            .map(move |age| (next + len - age) % len)
    }

    /// At most `count` rows, evenly spaced.
    pub fn spaced(&self, count: usize) -> impl ExactSizeIterator<Item = usize> + use<> {
        (0..self.len()).step_by(self.len().div_ceil(count).max(1))
    }

    /// Takes the labels from the latest `count` samples, so that they are never replayed.
    pub fn retract(&mut self, count: usize) {
        let width = self.width();
        for row in self.latest(count) {
            self.offsets[row * width..][..width].fill(f32::NAN);
        }
    }

    /// Appends features that are zero in every sample so far.
    pub fn widen(&mut self, extra: usize) {
        let rows = self.offsets.chunks_exact(self.width());
        let widened =
            rows.flat_map(|row| row.iter().copied().chain(std::iter::repeat_n(0.0, extra)));
        self.offsets = widened.collect();
        self.origin.extend(std::iter::repeat_n(0.0, extra));
    }

    /// Measures a column's offsets from a new typical value.
    pub fn recentre(&mut self, column: usize, origin: f64) {
        let (shift, width) = (self.origin[column] - origin, self.width());
        for offset in self.offsets.iter_mut().skip(column).step_by(width) {
            *offset = (f64::from(*offset) + shift) as f32;
        }
        self.origin[column] = origin;
    }

    pub fn origin(&self, column: usize) -> f64 {
        self.origin[column]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_level_keeps_its_detail() {
        let mut window = Window::new(1);
        window.push(1_013_250.0, &[1.0], 4);
        window.push(1_013_250.01, &[2.0], 4);
        assert!((window.row(1).next().unwrap() - 1_013_250.01).abs() < 1e-8);
    }

    #[test]
    fn a_full_window_drops_its_oldest_and_grows_no_further() {
        let mut window = Window::new(1);
        for i in 0..100 {
            window.push(f64::from(i), &[0.0], 40);
        }
        let labels = window.latest(99).flat_map(|row| window.row(row).next());
        assert!(labels.eq((60..100).map(f64::from)));
        assert_eq!(window.offsets.capacity(), 80);
    }
}
