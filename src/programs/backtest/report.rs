//! The scores that a backtest prints.

use std::fmt::Write;

use angd_core::config::{Model, spell};
use angd_core::fault::printable;
use angd_core::model::{ANOMALY_THRESHOLD, Detail, Dropped, Point, Scoring, Tally};
use angd_core::signal::turn;
use angd_core::time::{Micros, timestamp};

use super::ledger::{PairedValue, SettledPrediction};
use super::tables::Tables;

/// The rows that the second score leaves out, in which any learner is still guessing.
const WARM_UP: u64 = 200;

#[derive(Clone, Default)]
struct Sums {
    tally: Tally,
    log_loss: f64,
}

impl Sums {
    fn add(&mut self, outcome: &PairedValue, model: &Model) {
        let task = &model.task;
        /// One sure mistake must not make the loss infinite.
        const LEAST_CHANCE: f64 = 1e-6;
        let scoring = Scoring {
            classes: task.classifies(),
            horizon: task.steps_ahead().unwrap_or(1) as u64,
            memory: None,
        };
        match outcome {
            &PairedValue::Number {
                actual: Some(actual),
                predicted: value,
                bounds,
                guesses,
            } => {
                // An angle is published from 0 to 360, and its label is counted on past those.
                let turns = model
                    .target
                    .angle
                    .map_or(0.0, |_| actual + turn(actual, value) - value);
                let point = Point { value, bounds }.map(|value| value + turns);
                self.tally.add(actual, (point, guesses), scoring);
            }
            PairedValue::Class(class, guesses) if let Some(actual) = &class.observed => {
                let index = |name: &String| {
                    task.classes()
                        .iter()
                        .position(|known| known == name)
                        .unwrap_or(0)
                };
                self.log_loss -= class.probabilities[index(actual)].1.max(LEAST_CHANCE).ln();
                self.tally.add(
                    index(actual) as f64,
                    (Point::bare(index(&class.value) as f64), *guesses),
                    scoring,
                );
            }
            _ => {}
        }
    }
}

pub struct BacktestReport<'m> {
    model: &'m Model,
    predictions: u64,
    anomalies: u64,
    /// Over all rows, and after the warm-up; both at the full horizon.
    sums: [Sums; 2],
    /// For a curve, at each lead after the warm-up.
    leads: Vec<Sums>,
    /// How many rows each theme led.
    themes: Vec<u64>,
}

/// Four significant digits.
pub fn figure(number: f64) -> String {
    match number.abs() {
        0.0 => "0".to_owned(),
        size @ 1e-3..1e7 => format!("{number:.*}", (3.0 - size.log10().floor()) as usize),
        _ => format!("{number:.3e}"),
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub fn warning(dropped: Dropped) -> String {
    let (count, reason) = (dropped.count, dropped.reason.name().replace('_', " "));
    format!("{reason} ({count}), such as: {}", dropped.example)
}

/// The target's name, and how far ahead it is predicted.
pub fn title(model: &Model) -> String {
    let rate = if model.target.counter {
        " per hour"
    } else {
        ""
    };
    let named = if model.task.is_watch() { usize::MAX } else { 1 };
    let names: Vec<&str> = model
        .sources()
        .take(named)
        .map(|source| source.field.as_str())
        .collect();
    format!(
        "{}{rate}, {}",
        printable(&names.join(", "), 100),
        model.task.caption()
    )
}

/// The title, and a line on the table.
pub fn heading(model: &Model, tables: &Tables) -> String {
    let mut text = format!("{}\n{} rows", title(model), tables.row_count());
    if let Some(span) = tables.span.get().filter(|_| tables.are_timed()) {
        let [first, last] = span.map(timestamp);
        let _ = write!(text, " from {first:.0} to {last:.0}");
    }
    if let Some(zone) = tables.all.iter().find_map(|table| table.local_zone()) {
        let name = zone.iana_name().unwrap_or("local time");
        let _ = write!(text, ", its times taken as {name}");
    }
    if tables.all.iter().any(|table| table.newest_first) {
        text += ", read from the bottom up";
    }
    text
}

/// Whether an entry is at the model's full horizon, and not at an earlier step of its curve.
pub fn is_at_horizon(entry: &SettledPrediction, model: &Model) -> bool {
    entry.lead >= model.task.steps_ahead().unwrap_or(0)
}

impl<'m> BacktestReport<'m> {
    pub fn new(model: &'m Model) -> Self {
        let task = &model.task;
        let leads = task.steps_ahead().filter(|_| task.has_curve()).unwrap_or(0);
        Self {
            model,
            predictions: 0,
            anomalies: 0,
            sums: Default::default(),
            leads: vec![Sums::default(); leads],
            themes: vec![0; task.themes().unwrap_or(0)],
        }
    }

    pub fn add(&mut self, entry: &SettledPrediction) {
        let is_warm = entry.made_after > WARM_UP;
        if let Some(sums) = self
            .leads
            .get_mut(entry.lead.wrapping_sub(1))
            .filter(|_| is_warm)
        {
            sums.add(&entry.outcome, self.model);
        }
        if !is_at_horizon(entry, self.model) {
            return;
        }
        self.predictions += 1;
        self.anomalies += u64::from(
            entry
                .anomaly
                .is_some_and(|score| score >= ANOMALY_THRESHOLD),
        );
        for sums in &mut self.sums[..1 + usize::from(is_warm)] {
            sums.add(&entry.outcome, self.model);
        }
        if let PairedValue::Themes(themes) = &entry.outcome {
            self.themes[themes.theme] += 1;
        }
    }

    pub fn has_predictions(&self) -> bool {
        self.predictions > 0
    }

    /// The scores in one line.
    pub fn summary(&self) -> String {
        let tally = &self.sums[usize::from(self.sums[1].tally.count > 0)].tally;
        let classifies = self.model.task.classifies();
        if tally.count == 0 {
            return format!("{} predictions", self.predictions);
        }
        let score = tally.score(classifies, 1);
        let [error, baseline] =
            [score.error, score.baseline].map(if classifies { percent } else { figure });
        let what = if classifies { "wrong" } else { "RMSE" };
        format!("{what} {error}, baseline {baseline}. {}", score.verdict())
    }

    pub fn text(&self, tables: &Tables, detail: Option<Detail>) -> String {
        let mut text = heading(self.model, tables);
        let _ = writeln!(
            text,
            "\n{} predictions; {} with an anomaly score of {ANOMALY_THRESHOLD} or more\n",
            self.predictions, self.anomalies
        );
        let (dynamics, themes) = detail
            .map(|detail| (detail.status.dynamics, detail.themes))
            .unzip();
        match themes.flatten() {
            Some(themes) => {
                text += "theme    rows  words\n";
                for (theme, (rows, words)) in self.themes.iter().zip(themes.words).enumerate() {
                    let _ = writeln!(
                        text,
                        "{theme:5} {rows:7}  {}",
                        printable(&words.join(" "), 200)
                    );
                }
            }
            None if self.sums[0].tally.count == 0 => {
                text += "No prediction met a value to score it by.\n"
            }
            None => self.write_scores(&mut text),
        }
        for following in dynamics.into_iter().flatten() {
            let _ = writeln!(text, "{}.", printable(&following.sentence(), 400));
        }
        text
    }

    fn write_scores(&self, text: &mut String) {
        /// About how many lines the report gives to the steps of a curve.
        const LEAD_LINES: usize = 6;
        let task = &self.model.task;
        let classifies = task.classifies();
        let mut line = |[label, count, error, baseline, last]: [&str; 5]| {
            let _ = writeln!(
                text,
                "{label:24}{count:>9}{error:>11}{baseline:>11}{last:>10}"
            );
        };
        line(match classifies {
            true => ["", "scored", "wrong", "baseline", "log loss"],
            false => ["", "scored", "RMSE", "baseline", "coverage"],
        });
        let mut lines = vec![
            ("all rows".to_owned(), &self.sums[0]),
            (format!("after the first {WARM_UP} rows"), &self.sums[1]),
        ];
        if let Some(step) = task.clock_step() {
            let stride = self.leads.len().div_ceil(LEAD_LINES);
            let leads = (1..self.leads.len()).filter(|&lead| lead == 1 || lead % stride == 0);
            let label = |lead| format!("  {} ahead", spell(step * lead as Micros));
            lines.extend(leads.map(|lead| (label(lead), &self.leads[lead - 1])));
        }
        for (label, sums) in lines.into_iter().filter(|(_, sums)| sums.tally.count > 0) {
            let score = sums.tally.score(classifies, 1);
            let errors = [score.error, score.baseline];
            let [error, baseline] = errors.map(if classifies { percent } else { figure });
            let last = match classifies {
                true => figure(sums.log_loss / sums.tally.count as f64),
                false => score.coverage.map_or("-".to_owned(), percent),
            };
            line([
                &label,
                &sums.tally.count.to_string(),
                &error,
                &baseline,
                &last,
            ]);
        }
        let tally = &self.sums[usize::from(self.sums[1].tally.count > 0)].tally;
        if let glitch @ 1.. = tally.left_out() {
            let _ = writeln!(
                text,
                "\nThe scores leave out {glitch} of the predictions, which one glitch spoiled."
            );
        }
        let _ = writeln!(text, "\n{}.", tally.score(classifies, 1).verdict());
    }
}
