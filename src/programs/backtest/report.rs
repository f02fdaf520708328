//! The scores that a backtest prints.

use std::fmt::Write;

use angd_core::config::{Model, spell};
use angd_core::fault::printable;
use angd_core::model::{ANOMALY_THRESHOLD, Detail, Dropped, Tallies};
use angd_core::time::{Micros, timestamp};
use serde_json::{Value, json};

use super::crossings::CrossingScore;
use super::pairing::{PairedValue, SettledPrediction};
use super::scores::{ScoreLine, Sums};
use super::tables::Tables;
use super::totals::TotalScore;
use super::tuning::WARM_UP;

pub struct BacktestReport<'m> {
    model: &'m Model,
    predictions: u64,
    anomalies: u64,
    /// Over all rows, and after the warm-up; both at the full horizon.
    sums: [Sums; 2],
    /// For a curve: at each lead, in the warm-up and after it; and its totals after it.
    leads: [Vec<Sums>; 2],
    totals: Option<TotalScore<'m>>,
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

/// What every report in JSON starts with.
pub fn json_heading(model: &Model, tables: &Tables) -> Value {
    let span = tables.span.get().filter(|_| tables.are_timed());
    json!({
        "title": title(model),
        "kind": model.task.name(),
        "rows": tables.row_count(),
        "from": span.map(|[first, _]| timestamp(first)),
        "to": span.map(|[_, last]| timestamp(last)),
    })
}

/// The line that the verdict is on: a whole curve's, or that after the warm-up, or that of all rows.
fn final_line(lines: &[ScoreLine]) -> Option<&ScoreLine> {
    let find = |scope| lines.iter().find(|line| line.scope == scope);
    ["whole_curve", "after_warm_up", "all_rows"]
        .into_iter()
        .find_map(find)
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
            leads: [(); 2].map(|()| vec![Sums::default(); leads]),
            totals: TotalScore::new(model),
            themes: vec![0; task.themes().unwrap_or(0)],
        }
    }

    pub fn add(&mut self, entry: &SettledPrediction) {
        let is_warm = entry.made_after > WARM_UP;
        if let Some(sums) = self.leads[usize::from(is_warm)].get_mut(entry.lead.wrapping_sub(1)) {
            sums.add(&entry.outcome, self.model);
        }
        if let (true, Some(totals), PairedValue::Number(number)) =
            (is_warm, &mut self.totals, &entry.outcome)
        {
            totals.add(entry.time, entry.lead, number);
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

    /// All that was scored. The first two lines are at the horizon.
    fn lines(&self) -> Vec<ScoreLine> {
        let (model, [all, warm]) = (self.model, &self.sums);
        let (step, steps) = (
            model.task.clock_step(),
            model.task.steps_ahead().unwrap_or(0),
        );
        let at = |sums: &Sums, scope, label, lead: usize| {
            let ahead = step.map(|step| step * lead as Micros);
            Some(ScoreLine {
                ahead,
                ..sums.line(model, scope, label)?
            })
        };
        let mut lines = vec![
            at(all, "all_rows", "all rows".to_owned(), steps),
            at(
                warm,
                "after_warm_up",
                format!("after the first {WARM_UP} rows"),
                steps,
            ),
        ];
        for (lead, sums) in (1..).zip(&self.leads[1]) {
            let label = format!("  {} ahead", spell(step.unwrap_or(0) * lead as Micros));
            lines.push(at(sums, "lead", label, lead));
        }
        let whole = |leads: &Vec<Sums>| {
            let sums = Sums::from(Tallies::merged(leads.iter().map(|sums| &sums.tallies)));
            sums.line(model, "whole_curve", "the whole curve".to_owned())
        };
        lines.push(self.leads.iter().rev().find_map(whole));
        if let Some(totals) = &self.totals {
            lines.push(Sums::from(totals.tallies.clone()).line(model, "total", totals.name()));
        }
        lines.into_iter().flatten().collect()
    }

    /// The scores in one line.
    pub fn summary(&self) -> String {
        let classifies = self.model.task.classifies();
        let Some(score) = final_line(&self.lines()).map(|line| line.score) else {
            return format!("{} predictions", self.predictions);
        };
        let [error, baseline] =
            [score.error, score.baseline].map(if classifies { percent } else { figure });
        let what = if classifies { "wrong" } else { "RMSE" };
        format!("{what} {error}, baseline {baseline}. {}", score.verdict())
    }

    pub fn json(&self, tables: &Tables, detail: Option<&Detail>) -> Value {
        let (mut json, lines) = (json_heading(self.model, tables), self.lines());
        json["predictions"] = self.predictions.into();
        json["anomalies"] = self.anomalies.into();
        json["score"] = final_line(&lines).map(ScoreLine::json).into();
        json["scores"] = lines.iter().map(ScoreLine::json).collect();
        json["crossings"] = self.crossings.as_ref().map(CrossingScore::json).into();
        json["other_forecast"] = json!(detail.and_then(|detail| detail.status.other_forecast));
        json["dynamics"] = json!(detail.map(|detail| &detail.status.dynamics));
        let themes = detail
            .and_then(|detail| detail.themes.as_ref())
            .map(|themes| {
                let theme = |(rows, words)| json!({ "rows": rows, "words": words });
                Vec::from_iter(self.themes.iter().zip(&themes.words).map(theme))
            });
        json["themes"] = themes.into();
        json
    }

    pub fn text(&self, tables: &Tables, detail: Option<Detail>) -> String {
        let mut text = heading(self.model, tables);
        let _ = writeln!(
            text,
            "\n{} predictions; {} with an anomaly score of {ANOMALY_THRESHOLD} or more\n",
            self.predictions, self.anomalies
        );
        if let Some((_, other)) = self.model.other_forecast() {
            let name = printable(other.name(), 100);
            let _ = match final_line(&self.lines()).is_some_and(|line| line.simple.is_some()) {
                true => writeln!(
                    text,
                    "It is scored against the other forecast, \"{name}\", wherever that has a value."
                ),
                false => writeln!(
                    text,
                    "The other forecast, \"{name}\", has no value where the verdict is given."
                ),
            };
            let status = detail
                .as_ref()
                .and_then(|detail| detail.status.other_forecast);
            text.extend(
                status
                    .and_then(|status| status.unit_warning())
                    .map(|why| why + ".\n"),
            );
            text += "\n";
        }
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
            None if self.lines().is_empty() => {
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
        let (lines, leads) = (self.lines(), self.leads[1].len());
        let is_shown = |one: &&ScoreLine| match one.ahead.zip(task.clock_step()) {
            Some((ahead, step)) if one.scope == "lead" => {
                let lead = (ahead / step) as usize;
                lead < leads && (lead == 1 || lead.is_multiple_of(leads.div_ceil(LEAD_LINES)))
            }
            _ => true,
        };
        for one in lines.iter().filter(is_shown) {
            let errors = [one.score.error, one.score.baseline];
            let [error, baseline] = errors.map(if classifies { percent } else { figure });
            let coverage = || one.score.coverage.map_or("-".to_owned(), percent);
            let last = one.log_loss.map_or_else(coverage, figure);
            line([
                &one.label,
                &one.scored.to_string(),
                &error,
                &baseline,
                &last,
            ]);
        }
        let at_horizon = self.sums.iter().rfind(|sums| sums.tallies.count() > 0);
        if let Some(glitch @ 1..) = at_horizon.map(|sums| sums.tallies.left_out()) {
            let _ = writeln!(
                text,
                "\nThe scores leave out {glitch} of the predictions, which one glitch spoiled."
            );
        }
        *text += "\n";
        if let Some(total) = lines.iter().find(|one| one.scope == "total") {
            let _ = writeln!(text, "{} (for {}).", total.score.verdict(), total.label);
        }
        let verdicts = final_line(&lines).map(|one| [one.simple, Some(one.score)]);
        for score in verdicts.into_iter().flatten().flatten() {
            let _ = writeln!(text, "{}.", score.verdict());
        }
    }
}
