//! `angd backtest`, on tables that the tests make and on recorded ones.

mod alarms;
mod daemon;
mod devices;
mod files;
mod fleets;
mod plants;
mod reports;
mod scores;
mod shared;
mod verdicts;

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use angd_core::time::{HOUR, Micros, SECOND, timestamp};
use angd_math::random::Random;
use tempfile::TempDir;

/// 2024-03-01T00:00:00Z.
const START: Micros = 1_709_251_200 * SECOND;

type Row = HashMap<String, String>;

struct Run {
    status: Option<i32>,
    stdout: String,
    stderr: String,
    /// What `--out` wrote.
    out: String,
    folder: TempDir,
}

/// Runs in a folder of its own, with the table as `in.csv`. Options are split at spaces, and then
/// `~` stands for one.
fn attempt(table: impl AsRef<[u8]>, options: &str) -> Run {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("in.csv"), table).unwrap();
    let mut command = Command::new(crate::support::binary("angd"));
    command.current_dir(&folder).env("TZ", "UTC");
    command.args(["backtest", "in.csv"]);
    command.args(options.split(' ').map(|option| option.replace('~', " ")));
    if !options.contains("--out") {
        command.args(["--out", "out.csv"]);
    }
    let output = command.output().unwrap();
    Run {
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        out: fs::read_to_string(folder.path().join("out.csv")).unwrap_or_default(),
        folder,
    }
}

#[track_caller]
fn backtest(table: impl AsRef<[u8]>, options: &str) -> Run {
    let run = attempt(table, options);
    assert_eq!(run.status, Some(0), "{options}: {}", run.stderr);
    run
}

impl Run {
    fn rows(&self) -> Vec<Row> {
        let rows = csv::Reader::from_reader(self.out.as_bytes()).into_deserialize();
        rows.map(Result::unwrap).collect()
    }

    /// The count, error and baseline that are printed for the rows after the warm-up.
    fn printed(&self) -> [f64; 3] {
        let line = self.stdout.split("after the first 200 rows").nth(1);
        let mut figures = line.expect(&self.stdout).split_whitespace();
        [(); 3].map(|()| {
            figures
                .next()
                .unwrap()
                .trim_end_matches('%')
                .parse()
                .unwrap()
        })
    }
}

fn number(row: &Row, column: &str) -> Option<f64> {
    row.get(column)?.parse().ok()
}

fn root_mean_square(errors: &[f64]) -> f64 {
    (errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64).sqrt()
}

/// One hour of a greenhouse, which the sun warms.
#[derive(Clone, Copy)]
struct Hour {
    time: Micros,
    sun: f64,
    heat: f64,
}

fn greenhouse(hours: i64, seed: u64) -> Vec<Hour> {
    let mut random = Random::new(seed);
    let hour = |hour: i64| {
        let sun = (100.0 * random.uniform()).round() / 10.0;
        let day = (hour as f64 * std::f64::consts::TAU / 24.0).sin();
        let heat = (100.0 * (15.0 + 4.0 * day + sun + 0.2 * random.normal())).round() / 100.0;
        let time = START + hour * HOUR;
        Hour { time, sun, heat }
    };
    (0..hours).map(hour).collect()
}

fn table(hours: &[Hour]) -> String {
    let line = |hour: &Hour| format!("{},{},{}\n", timestamp(hour.time), hour.sun, hour.heat);
    "time,sun,heat\n".to_owned() + &hours.iter().map(line).collect::<String>()
}
