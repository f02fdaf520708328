//! A replay's progress on standard error: a bar on a terminal, and the running score anywhere.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::benchmark::{Measure, RunningMean};

/// The error falls fastest at first, so lines come at 25, 50, 100, … samples, and then evenly.
const FIRST_LINE: usize = 25;
const EVEN_LINES: usize = 5;

pub struct ReplayProgress {
    bar: ProgressBar,
    measure: Measure,
    training: usize,
    /// The score since the last line, of predictions made before their labels were learned.
    recent: RunningMean,
    next_line: usize,
}

impl ReplayProgress {
    pub fn new(measure: Measure, training: usize, total: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len}, {eta} left");
        let bar = ProgressBar::new(total as u64)
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        eprintln!("{:>9}  {} since the line above", "samples", measure.name());
        Self {
            bar,
            measure,
            training,
            recent: RunningMean::default(),
            next_line: FIRST_LINE,
        }
    }

    /// Takes the score of one reading, counted from 1.
    pub fn answered(&mut self, reading: usize, score: f64) {
        self.bar.set_position(reading as u64);
        if reading > self.training {
            return;
        }
        self.recent.add(score);
        // The first answers follow a silent warm-up, which may pass several lines' worth.
        let due = reading >= self.next_line && self.recent.count >= FIRST_LINE / 2;
        if due || reading == self.training {
            let score = self.measure.show(std::mem::take(&mut self.recent).value());
            self.bar.suspend(|| eprintln!("{reading:>9}  {score}"));
        }
        if reading >= self.next_line {
            let even = self.training.div_ceil(EVEN_LINES);
            self.next_line = (2 * self.next_line).min((reading / even + 1) * even);
        }
    }
}
