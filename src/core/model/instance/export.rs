//! An instance's history, or its past predictions, as the rows of a table.

use super::state::Instance;
use crate::config::{Angle, Source};
use crate::model::direction;
use crate::model::lookback::{labels_since, mean};
use crate::model::plan::Plan;
use crate::model::prediction_log::LoggedPrediction;
use crate::signal::History;
use crate::time::{HOUR, Micros, timestamp};

impl Instance {
    /// A header, and then the rows, oldest first. Those that came while it was frozen are among them.
    pub fn export(&self, plan: &Plan) -> Vec<Vec<String>> {
        let (history, model) = (&*self.sensors.history.seen(), &plan.model);
        let has_column = |(_, source): &(usize, &Source)| source.angle != Some(Angle::Cosine);
        let columns: Vec<_> = model.sources().enumerate().filter(has_column).collect();
        let names = columns.iter().map(|(_, source)| {
            let namesakes = columns.iter().filter(|other| other.1.field == source.field);
            source.heading(namesakes.count() == 1 && source.field != "time") + source.heading_end()
        });
        let line = |time: Micros, cells: Vec<String>| {
            let mut line = vec![timestamp(time).to_string()];
            line.extend(cells);
            line.resize(1 + columns.len(), String::new());
            line
        };
        let mut rows = vec![Vec::from_iter(["time".to_owned()].into_iter().chain(names))];
        // A watch that read its hourly means back would take them for readings.
        if plan.classes().is_empty() && !model.task.is_watch() {
            let hours = history.earlier_hours();
            rows.extend(hours.map(|(time, mean)| line(time, vec![spell(&model.target, mean)])));
        }
        for row in history.rows() {
            rows.push(if model.task.is_text() {
                let (time, words) = history.line(row);
                line(time, vec![words.to_owned()])
            } else {
                let cell = |&(at, _): &_| self.cell(plan, history, row, at).unwrap_or_default();
                line(history.time(row), columns.iter().map(cell).collect())
            });
        }
        if let Some(gate) = model.gate() {
            // What it was not to learn is not in the history.
            rows[0].push(gate.heading(true) + Source::CONVERTED);
            rows[1..].iter_mut().for_each(|row| row.push("1".into()));
        }
        rows
    }

    /// A header, and then a row for each hour or longer step and each lead, oldest first. `None` for a model that
    /// predicts neither numbers nor classes.
    pub fn export_predictions(&self, plan: &Plan) -> Option<Vec<Vec<String>>> {
        let (model, logs, classes) = (&plan.model, &self.sensors.prediction_logs, plan.classes());
        if model.task.is_watch() || model.task.is_text() {
            return None;
        }
        let mut entries = logs.at_horizon.0.entries(Micros::MIN);
        entries.extend(logs.day_before.0.entries(Micros::MIN));
        entries.sort_by_key(|entry| (entry.end, entry.shape.lead));
        let labels = labels_since(&self.sensors.history.seen(), Micros::MIN);
        let has_lead = model.task.clock_step().is_some();
        let has_other = entries.iter().any(|entry| entry.shape.has_other);
        let shown = [
            true,
            has_lead,
            true,
            true,
            classes.is_empty(),
            classes.is_empty(),
            has_other,
        ];
        let line = |cells: [String; 7]| {
            let kept = cells
                .into_iter()
                .zip(shown)
                .filter(|(_, is_shown)| *is_shown);
            kept.map(|(cell, _)| cell).collect()
        };
        let cell = |value: Option<f64>| match value {
            Some(index) if let Some(class) = classes.get(index as usize) => class.clone(),
            Some(number) => zmij::Buffer::new().format(number).to_owned(),
            None => String::new(),
        };
        let row = |entry: &LoggedPrediction| {
            let [from, to] = [entry.end.saturating_sub(entry.shape.width), entry.end]
                .map(|edge| labels.partition_point(|(time, _)| *time <= edge));
            let mut came = labels[from..to].iter().map(|(_, label)| *label);
            let (actual, point) = match model.target.angle {
                _ if !classes.is_empty() => (came.next_back(), entry.point),
                Some(_) => (mean(came).map(direction), entry.point.on_circle()),
                None => (mean(came), entry.point),
            };
            let [lower, upper] = [0, 1].map(|side| cell(point.bounds.map(|both| both[side])));
            line([
                timestamp(entry.end).to_string(),
                (entry.shape.lead as f64 / HOUR as f64).to_string(),
                cell(actual),
                cell(Some(point.value)),
                lower,
                upper,
                cell(entry.other),
            ])
        };
        let header = [
            "time",
            "hours_ahead",
            "actual",
            "predicted",
            "lower",
            "upper",
            "other_forecast",
        ];
        let header = line(header.map(String::from));
        Some(
            [header]
                .into_iter()
                .chain(entries.iter().map(row))
                .collect(),
        )
    }

    fn cell(&self, plan: &Plan, history: &History, row: u64, column: usize) -> Option<String> {
        let (source, cell) = (plan.source(column), history.cell(row, column));
        if let Some(indicator) = cell.indicator {
            let mut words = self.sensors.series[column].words.iter();
            return Some(words.find(|word| word.1 == indicator)?.0.clone());
        }
        let mut value = cell.known()?;
        if column == 0 && !plan.classes().is_empty() {
            return plan.classes().get(value as usize).cloned();
        }
        if source.angle == Some(Angle::Sine) {
            let cosine = history.cell(row, column + 1).known()?;
            value = value.atan2(cosine).to_degrees();
        }
        Some(spell(source, value))
    }
}

fn spell(source: &Source, value: f64) -> String {
    let value = source.angle.map_or(value, |_| direction(value));
    zmij::Buffer::new().format(value).to_owned()
}
