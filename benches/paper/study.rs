//! Which optimizers are run on a task, and with what settings.

use std::path::PathBuf;

use angd_math::{Method, Shape, Tuning};
use anyhow::Result;

use crate::task::{Scaled, Task};
use crate::train::{Pass, Run, Settings};

/// The daemon's default window, which is the length of its passes.
pub const WINDOW: Pass = Pass::Samples(8192);

/// The methods of the paper's columns. The last is SFO.
const COLUMNS: [Option<Method>; 5] = [
    Some(Method::Sgd),
    Some(Method::AngOnline),
    Some(Method::AngPaper),
    Some(Method::Adam),
    None,
];

pub struct Bench {
    pub saved: PathBuf,
    pub full: bool,
    pub sfo: bool,
}

/// One optimizer's runs, one for each seed.
pub struct Entry {
    pub label: String,
    /// The paper's column for it.
    pub column: Option<usize>,
    pub settings: Settings,
    pub runs: Vec<Run>,
}

impl Entry {
    /// The seed whose final training error is the median.
    pub fn typical(&self) -> usize {
        let mut seeds: Vec<usize> = (0..self.runs.len()).collect();
        seeds.sort_by(|&a, &b| self.runs[a].error().total_cmp(&self.runs[b].error()));
        seeds[seeds.len() / 2]
    }
}

impl Bench {
    pub fn entry(&self, label: &str, settings: Settings, data: &[Scaled]) -> Result<Entry> {
        eprintln!("  {label}");
        let run = |(seed, data)| Run::resume(&self.saved, &settings, data, seed);
        let runs = (1..).zip(data).map(run).collect::<Result<_>>()?;
        Ok(Entry {
            label: label.into(),
            column: None,
            settings,
            runs,
        })
    }

    /// The settings of one of the paper's columns.
    fn column(&self, task: &Task, index: usize) -> Settings {
        let (column, shape) = (&task.columns[index], task.shape());
        let online = COLUMNS[index] == Some(Method::AngOnline);
        let (rate, prior) = (column.rate, Some(1.0 / shape.parameters() as f64));
        Settings {
            tuning: COLUMNS[index].map(|method| Tuning {
                method,
                rate,
                prior,
                schedule: None,
            }),
            epsilon: task.epsilon.filter(|_| online),
            shape,
            batch: column.batch,
            pass: if online { Pass::Endless } else { Pass::Epoch },
            epochs: if self.full {
                column.epochs
            } else {
                column.quick
            } as f64,
        }
    }
}

/// One of angd's methods at its defaults.
pub fn defaults(method: Method, shape: Shape, batch: usize, pass: Pass, epochs: f64) -> Settings {
    let tuning = Some(Tuning {
        method,
        ..Tuning::default()
    });
    Settings {
        tuning,
        epsilon: None,
        shape,
        batch,
        pass,
        epochs,
    }
}

fn with_rate(settings: &Settings, rate: Option<f64>) -> Settings {
    Settings {
        tuning: settings.tuning.map(|tuning| Tuning { rate, ..tuning }),
        ..settings.clone()
    }
}

/// All the runs on one task.
pub struct Study {
    pub task: &'static Task,
    /// The data of each seed.
    pub data: Vec<Scaled>,
    pub entries: Vec<Entry>,
    /// Adam's rates, with the training error that each gave on the first seed.
    pub sweep: Vec<(f64, f64)>,
    /// Adam at the best of them, for the epochs of the race.
    pub rival: Entry,
}

pub const TUNED_ADAM: &str = "adam, tuned";
/// The daemon's network and batch size, each with the length of its passes.
pub const DEFAULT_LEARNERS: [(&str, usize); 2] =
    [("ang, defaults", 8192), ("ang, window 50,000", 50_000)];

impl Study {
    pub fn run(bench: &Bench, task: &'static Task, data: Vec<Scaled>) -> Result<Self> {
        eprintln!("{}", task.title);
        let mut entries = Vec::new();
        for (index, method) in COLUMNS.into_iter().enumerate() {
            if method.is_none() && !bench.sfo {
                continue;
            }
            let label = method.map_or("SFO", Method::name);
            let settings = bench.column(task, index);
            let entry = bench.entry(label, settings.clone(), &data)?;
            let diverged = entry.runs.iter().any(|run| run.end().is_none());
            entries.push(Entry {
                column: Some(index),
                ..entry
            });
            if let Some(rate) = task.columns[index].rate.filter(|_| diverged) {
                let calmer = with_rate(&settings, Some(rate / 10.0));
                entries.push(bench.entry(&format!("{label}, η/10"), calmer, &data)?);
            }
        }

        let adam = bench.column(task, 3);
        let racing = |rate| Settings {
            epochs: task.race.0 as f64,
            ..with_rate(&adam, rate)
        };
        let mut sweep = Vec::new();
        for &rate in task.sweep {
            let trial = bench.entry(&format!("adam at {rate}"), racing(Some(rate)), &data[..1])?;
            sweep.push((rate, trial.runs[0].error()));
        }
        let best = sweep
            .iter()
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|&(rate, _)| rate);
        let rival = bench.entry(TUNED_ADAM, racing(best), &data)?;
        entries.push(bench.entry(TUNED_ADAM, with_rate(&adam, best), &data)?);

        let epochs = task.own_epochs as f64 * if bench.full { 10.0 } else { 1.0 };
        let batch = task.proposed().batch;
        for method in [Method::Ang, Method::AngBlock, Method::Sng] {
            let settings = defaults(method, task.shape(), batch, WINDOW, epochs);
            entries.push(bench.entry(method.name(), settings, &data)?);
        }
        let skipping = Shape {
            skip: true,
            ..task.shape()
        };
        for (label, window) in DEFAULT_LEARNERS {
            let mut settings = defaults(
                Method::Ang,
                skipping.clone(),
                8,
                Pass::Samples(window),
                epochs,
            );
            if let Some(tuning) = settings.tuning.as_mut().filter(|_| skipping.outputs == 1) {
                // As the daemon has it for an estimate of a number.
                tuning.prior = Some(2e-5 * window as f64);
            }
            entries.push(bench.entry(label, settings, &data)?);
        }
        Ok(Self {
            task,
            data,
            entries,
            sweep,
            rival,
        })
    }

    pub fn entry(&self, label: &str) -> &Entry {
        let entry = self.entries.iter().find(|entry| entry.label == label);
        entry.expect("every study has this entry")
    }
}
