//! The CSV file of `--out`.

use std::fs::File;
use std::path::Path;

use angd_core::config::Model;
use angd_core::model::Crossing;
use angd_core::time::timestamp;
use anyhow::Context;

use super::pairing::{PairedValue, SettledPrediction};

/// A CSV file that is being written.
pub struct CsvFile<'p> {
    path: &'p Path,
    writer: csv::Writer<File>,
    has_header: bool,
    /// With `--by`, whose lines these are.
    pub instance: Option<String>,
}

impl<'p> CsvFile<'p> {
    pub fn create(path: &'p Path) -> anyhow::Result<Self> {
        let mut builder = csv::WriterBuilder::new();
        let writer = builder.buffer_capacity(64 << 10).from_path(path);
        let writer = writer.with_context(|| failure(path))?;
        Ok(Self {
            path,
            writer,
            has_header: false,
            instance: None,
        })
    }

    pub fn line(&mut self, cells: Vec<String>) -> anyhow::Result<()> {
        let instance = self.instance.as_deref().map(escape_formula);
        let cells = instance.into_iter().chain(cells);
        (self.writer.write_record(cells)).with_context(|| failure(self.path))
    }

    /// Writes the header, unless one has been written.
    pub fn header(&mut self, names: Vec<String>) -> anyhow::Result<()> {
        if std::mem::replace(&mut self.has_header, true) {
            return Ok(());
        }
        let instance = self.instance.iter().map(|_| "instance".to_owned());
        let names = instance.chain(names);
        (self.writer.write_record(names)).with_context(|| failure(self.path))
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.writer.flush().with_context(|| failure(self.path))
    }
}

pub struct Out<'s, 'p> {
    file: &'s mut CsvFile<'p>,
    model: &'s Model,
    timed: bool,
}

/// Text that a spreadsheet will not run as a formula.
pub fn escape_formula(text: &str) -> String {
    let is_formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    format!("{}{text}", if is_formula { "'" } else { "" })
}

fn cell(number: Option<f64>) -> String {
    number.map_or(String::new(), |n| zmij::Buffer::new().format(n).to_owned())
}

pub fn failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl<'s, 'p> Out<'s, 'p> {
    pub fn new(file: &'s mut CsvFile<'p>, model: &'s Model, timed: bool) -> anyhow::Result<Self> {
        let out = Self { file, model, timed };
        let names: &[&str] = match model.task.is_text() {
            true => &["theme", "anomaly", "words"],
            false => &["actual", "predicted", "lower", "upper", "anomaly"],
        };
        let mut header = out.place([&"time", &"row", &"lead"]);
        header.extend(names.iter().map(|&name| name.to_owned()));
        header.extend(model.task.classes().iter().map(|name| format!("p_{name}")));
        let crossing =
            ["probability", "time", "earliest", "latest"].map(|part| format!("crossing_{part}"));
        header.extend(model.threshold.iter().flat_map(|_| crossing.clone()));
        out.file.header(header)?;
        Ok(out)
    }

    /// Of the cells for the time, the row and the lead, those that this model's lines have.
    fn place(&self, cells: [&dyn ToString; 3]) -> Vec<String> {
        /// Most lines fit, so that one allocates once.
        const USUAL_CELLS: usize = 8;
        let task = &self.model.task;
        let shown = [self.timed, task.clock_step().is_none(), task.has_curve()];
        let kept = cells.into_iter().zip(shown).filter(|(_, shown)| *shown);
        let mut line = Vec::with_capacity(USUAL_CELLS);
        line.extend(kept.map(|(cell, _)| cell.to_string()));
        line
    }

    pub fn write(&mut self, entry: &SettledPrediction) -> anyhow::Result<()> {
        let mut cells = self.place([&timestamp(entry.time), &entry.row, &entry.lead]);
        let anomaly = cell(entry.anomaly);
        match &entry.outcome {
            PairedValue::Number(number) => {
                let [lower, upper] = [0, 1].map(|side| cell(number.bounds.map(|both| both[side])));
                let actual = cell(number.shown_actual(self.model));
                cells.extend([actual, cell(Some(number.predicted)), lower, upper, anomaly]);
                if self.model.threshold.is_some() {
                    let Crossing {
                        probability,
                        time,
                        earliest,
                        latest,
                    } = number.crossing.unwrap_or_default();
                    cells.push(cell(probability));
                    cells.extend([time, earliest, latest].map(|time| {
                        time.map_or(String::new(), |time| timestamp(time).to_string())
                    }));
                }
            }
            PairedValue::Class(class, _) => {
                let actual = escape_formula(class.observed.as_deref().unwrap_or_default());
                let predicted = escape_formula(&class.value);
                cells.extend([actual, predicted, cell(None), cell(None), anomaly]);
                cells.extend(class.probabilities.iter().map(|&(_, p)| cell(Some(p))));
            }
            PairedValue::Themes(themes) => {
                let words = escape_formula(&themes.words.join(" "));
                cells.extend([themes.theme.to_string(), anomaly, words]);
            }
        }
        self.file.line(cells)
    }
}
