//! A text model's latest messages, each as its words.

use std::collections::VecDeque;
use std::ops::Range;

use super::tuning::MAX_LINE_BYTES;
use crate::time::Micros;

/// Lines are numbered from the first that it ever had.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    lines: VecDeque<(Micros, String)>,
    bytes: usize,
    dropped: u64,
}
crate::mirror!(Lines {
    lines,
    bytes,
    dropped
});

fn bytes(line: &str) -> usize {
    2 * size_of::<(Micros, String)>() + line.len()
}

impl Lines {
    /// Keeps all of these lines, however many they are.
    pub fn of<'a>(lines: impl Iterator<Item = (Micros, &'a str)>) -> Self {
        let lines: VecDeque<_> = lines.map(|(time, line)| (time, line.to_owned())).collect();
        Self {
            bytes: lines.iter().map(|(_, line)| bytes(line)).sum(),
            lines,
            dropped: 0,
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Micros, &str)> {
        self.rows().map(|row| self.get(row))
    }

    pub fn push(&mut self, time: Micros, line: String) {
        self.bytes = self.bytes.saturating_add(bytes(&line));
        self.lines.push_back((time, line));
        while let Some((_, oldest)) = self.lines.pop_front_if(|_| self.bytes > MAX_LINE_BYTES) {
            self.bytes -= bytes(&oldest).min(self.bytes);
            self.dropped += 1;
        }
    }

    pub fn rows(&self) -> Range<u64> {
        self.dropped..self.dropped.saturating_add(self.lines.len() as u64)
    }

    pub fn get(&self, row: u64) -> (Micros, &str) {
        let (time, line) = &self.lines[(row - self.dropped) as usize];
        (*time, line)
    }
}
