//! An instance's history as the rows of a table.

use super::state::Instance;
use crate::config::{Angle, Source};
use crate::model::direction;
use crate::model::plan::Plan;
use crate::signal::History;
use crate::time::{Micros, timestamp};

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
