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
            let namesakes = columns
                .iter()
                .filter(|(_, other)| other.field == source.field);
            source.heading(namesakes.count() == 1 && source.field != "time") + source.heading_end()
        });
        let line = |time: Micros, cells: &mut dyn Iterator<Item = String>| -> Vec<String> {
            let cells = cells
                .chain(std::iter::repeat(String::new()))
                .take(columns.len());
            [timestamp(time).to_string()]
                .into_iter()
                .chain(cells)
                .collect()
        };
        let mut rows: Vec<Vec<String>> =
            vec![["time".to_owned()].into_iter().chain(names).collect()];
        for (time, mean) in history
            .earlier_hours()
            .filter(|_| plan.classes().is_empty())
        {
            rows.push(line(time, &mut [spell(&model.target, mean)].into_iter()));
        }
        for row in history.rows() {
            rows.push(if model.task.is_text() {
                let (time, words) = history.line(row);
                line(time, &mut [words.to_owned()].into_iter())
            } else {
                let cell = |(column, _): &(usize, _)| {
                    self.cell(plan, history, row, *column).unwrap_or_default()
                };
                line(history.time(row), &mut columns.iter().map(cell))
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
            return words
                .find(|word| word.1 == indicator)
                .map(|word| word.0.clone());
        }
        let mut value = cell.known()?;
        if column == 0 && !plan.classes().is_empty() {
            return plan.classes().get(value as usize).cloned();
        }
        if source.angle == Some(Angle::Sine) {
            value = value
                .atan2(history.cell(row, column + 1).known()?)
                .to_degrees();
        }
        Some(spell(source, value))
    }
}

fn spell(source: &Source, value: f64) -> String {
    let value = if source.angle.is_some() {
        direction(value)
    } else {
        value
    };
    zmij::Buffer::new().format(value).to_owned()
}
