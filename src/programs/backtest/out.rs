//! The CSV file of `--out`.

use std::fs::File;
use std::path::Path;

use angd_core::config::Model;
use angd_core::model::direction;
use angd_core::time::timestamp;
use anyhow::Context;

use super::ledger::{PairedValue, SettledPrediction};

/// A CSV file that is being written.
pub struct Sheet<'p> {
    path: &'p Path,
    writer: csv::Writer<File>,
    has_header: bool,
    /// With `--by`, whose lines these are.
    pub instance: Option<String>,
}

impl<'p> Sheet<'p> {
    pub fn create(path: &'p Path) -> anyhow::Result<Self> {
        let writer = csv::Writer::from_path(path).with_context(|| failure(path))?;
        Ok(Self {
            path,
            writer,
            has_header: false,
            instance: None,
        })
    }

    pub fn line(&mut self, cells: impl Iterator<Item = String>) -> anyhow::Result<()> {
        let cells = self.instance.as_deref().map(inert).into_iter().chain(cells);
        (self.writer.write_record(cells)).with_context(|| failure(self.path))
    }

    /// Writes the header, unless one has been written.
    pub fn header(&mut self, names: impl Iterator<Item = String>) -> anyhow::Result<()> {
        if std::mem::replace(&mut self.has_header, true) {
            return Ok(());
        }
        let names = self
            .instance
            .iter()
            .map(|_| "instance".to_owned())
            .chain(names);
        (self.writer.write_record(names)).with_context(|| failure(self.path))
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.writer.flush().with_context(|| failure(self.path))
    }
}

pub struct Out<'s, 'p> {
    sheet: &'s mut Sheet<'p>,
    has_time: bool,
    has_row: bool,
    has_lead: bool,
    is_angle: bool,
}

/// Text that a spreadsheet will not run as a formula.
pub fn inert(text: &str) -> String {
    let is_formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    format!("{}{text}", if is_formula { "'" } else { "" })
}

fn cell(number: Option<f64>) -> String {
    number.map_or(String::new(), |n| zmij::Buffer::new().format(n).to_owned())
}

fn failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl<'s, 'p> Out<'s, 'p> {
    pub fn new(sheet: &'s mut Sheet<'p>, model: &Model, timed: bool) -> anyhow::Result<Self> {
        let out = Self {
            sheet,
            has_time: timed,
            has_row: model.task.clock_step().is_none(),
            has_lead: model.task.has_curve(),
            is_angle: model.target.angle.is_some(),
        };
        let names: &[&str] = match model.task.is_text() {
            true => &["theme", "anomaly", "words"],
            false => &["actual", "predicted", "lower", "upper", "anomaly"],
        };
        let mut names: Vec<String> = names.iter().map(|&name| name.to_owned()).collect();
        names.extend(
            model
                .task
                .classes()
                .iter()
                .map(|class| format!("p_{class}")),
        );
        out.sheet
            .header(out.cells(["time", "row", "lead"].map(String::from), names))?;
        Ok(out)
    }

    fn cells(&self, place: [String; 3], rest: Vec<String>) -> impl Iterator<Item = String> + use<> {
        let place = place
            .into_iter()
            .zip([self.has_time, self.has_row, self.has_lead]);
        place
            .filter_map(|(cell, shown)| shown.then_some(cell))
            .chain(rest)
    }

    pub fn write(&mut self, entry: &SettledPrediction) -> anyhow::Result<()> {
        let anomaly = cell(entry.anomaly);
        let cells = match &entry.outcome {
            &PairedValue::Number {
                actual,
                predicted,
                bounds,
                ..
            } => {
                let [lower, upper] = [0, 1].map(|side| cell(bounds.map(|bounds| bounds[side])));
                let actual = if self.is_angle {
                    actual.map(direction)
                } else {
                    actual
                };
                vec![cell(actual), cell(Some(predicted)), lower, upper, anomaly]
            }
            PairedValue::Class(class, _) => {
                let actual = inert(class.observed.as_deref().unwrap_or_default());
                let cells = [actual, inert(&class.value), cell(None), cell(None), anomaly];
                let probabilities = class.probabilities.iter().map(|&(_, p)| cell(Some(p)));
                cells.into_iter().chain(probabilities).collect()
            }
            PairedValue::Themes(themes) => {
                vec![
                    themes.theme.to_string(),
                    anomaly,
                    inert(&themes.words.join(" ")),
                ]
            }
        };
        let time = timestamp(entry.time).to_string();
        self.sheet
            .line(self.cells([time, entry.row.to_string(), entry.lead.to_string()], cells))
    }
}
