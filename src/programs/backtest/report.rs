//! The scores that a backtest prints.

use std::fmt::Write;

use angd_core::config::{Model, spell};
use angd_core::fault::printable;
use angd_core::model::{ANOMALY_THRESHOLD, Detail, Dropped, Point, Scoring, Tally};
use angd_core::signal::turn;
use angd_core::time::{Micros, timestamp};

use super::crossings::CrossingScore;
use super::pairing::{PairedValue, SettledPrediction, class_index};
use super::tables::Tables;
use super::tuning::{LEAST_CHANCE, WARM_UP};

#[derive(Clone, Default)]
struct Sums {
    tally: Tally,
    log_loss: f64,
}

impl Sums {
    fn add(&mut self, outcome: &PairedValue, model: &Model) {
        let task = &model.task;
        let scoring = Scoring {
            classes: task.classifies(),
            horizon: task.steps_ahead().unwrap_or(1) as u64,
            memory: None,
        };
        match outcome {
            PairedValue::Number(number) if let Some(actual) = number.actual => {
                let (value, bounds) = (number.predicted, number.bounds);
                // An angle is published from 0 to 360, and its label is counted on past those.
                let angle = model.target.angle;
                let turns = angle.map_or(0.0, |_| actual + turn(actual, value) - value);
                let point = Point { value, bounds }.map(|value| value + turns);
                self.tally.add(actual, (point, number.guesses), scoring);
            }
            PairedValue::Class(class, guesses) if let Some(actual) = &class.observed => {
                let index = |name| class_index(task, name).unwrap_or(0);
                let actual = index(actual);
                self.log_loss -= class.probabilities[actual].1.max(LEAST_CHANCE).ln();
                let point = Point::bare(index(&class.value) as f64);
                self.tally.add(actual as f64, (point, *guesses), scoring);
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
    crossings: Option<CrossingScore>,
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

/// Such as "1 row" or "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// What the tables skipped, and then what the engine dropped.
pub fn warnings(tables: &Tables, dropped: &[Dropped]) -> impl Iterator<Item = String> {
    let dropped = dropped.iter().map(|one| {
        let reason = one.reason.name().replace('_', " ");
        format!("{reason} ({}), such as: {}", one.count, one.example)
    });
    tables.warnings().into_iter().chain(dropped)
}

/// The target's name, and how far ahead it is predicted.
pub fn title(model: &Model) -> String {
    let named = if model.task.is_watch() { usize::MAX } else { 1 };
    let names = model.sources().take(named).map(|one| one.field.as_str());
    let mut names = printable(&Vec::from_iter(names).join(", "), 100);
    if model.target.counter {
        names += " per hour";
    }
    format!("{names}, {}", model.task.caption())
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
    if let Some(wanted) = model.backtest.filter(|one| one.predicts_from > Micros::MIN) {
        let after = timestamp(wanted.predicts_from);
        let _ = write!(
            text,
            "\nFor a seed, only the rows after {after:.0} are scored"
        );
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
            crossings: CrossingScore::new(model),
            anomalies: 0,
            sums: Default::default(),
            leads: vec![Sums::default(); leads],
            themes: vec![0; task.themes().unwrap_or(0)],
        }
    }

    pub fn add(&mut self, entry: &SettledPrediction) {
        let is_warm = entry.made_after > WARM_UP;
        if is_warm && let Some(sums) = self.leads.get_mut(entry.lead.wrapping_sub(1)) {
            sums.add(&entry.outcome, self.model);
        }
        if !is_at_horizon(entry, self.model) {
            return;
        }
        if let Some((crossings, PairedValue::Number(number))) =
            self.crossings.as_mut().zip(Some(&entry.outcome))
        {
            crossings.add(entry.time, number);
        }
        self.predictions += 1;
        self.anomalies += u64::from(entry.anomaly >= Some(ANOMALY_THRESHOLD));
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

    /// The scores after the warm-up, or of all rows if none came after it.
    fn final_tally(&self) -> &Tally {
        &self.sums[usize::from(self.sums[1].tally.count > 0)].tally
    }

    /// The scores in one line.
    pub fn summary(&self) -> String {
        let tally = self.final_tally();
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
                    let words = printable(&words.join(" "), 200);
                    let _ = writeln!(text, "{theme:5} {rows:7}  {words}");
                }
            }
            None if self.sums[0].tally.count == 0 => {
                text += "No prediction met a value to score it by.\n"
            }
            None => self.write_scores(&mut text),
        }
        text.extend(self.crossings.as_ref().map(CrossingScore::text));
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
            *text += &format!("{label:24}{count:>9}{error:>11}{baseline:>11}{last:>10}\n");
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
            let count = sums.tally.count.to_string();
            line([&label, &count, &error, &baseline, &last]);
        }
        let tally = self.final_tally();
        if let glitch @ 1.. = tally.left_out() {
            let _ = writeln!(
                text,
                "\nThe scores leave out {glitch} of the predictions, which one glitch spoiled."
            );
        }
        let _ = writeln!(text, "\n{}.", tally.score(classifies, 1).verdict());
    }
}
