//! `angd backtest` on a file, beside Vowpal Wabbit's own driver on the same rows in its format.
//! Each writes every prediction to a file.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::Bench;
use crate::plant::COLUMNS;
use crate::process::{self, Process};
use crate::report::{Targets, median};

/// The seconds and the peak MB of a program that is to write about `rows` lines to `out`.
fn time(bench: &Bench, command: &mut Command, out: &Path, rows: usize) -> Result<(f64, f64)> {
    /// angd predicts nothing before its first batch.
    const UNANSWERED: usize = 16;
    let (mut times, mut peaks) = (Vec::new(), Vec::new());
    for _ in 0..bench.size(3, 1) {
        let start = Instant::now();
        peaks.push(Process::spawn(command)?.finish()? / 1e6);
        times.push(start.elapsed().as_secs_f64());
        let lines = fs::read_to_string(out)?.lines().count();
        ensure!(
            lines + UNANSWERED >= rows,
            "{command:?} left out predictions"
        );
        fs::remove_file(out)?;
    }
    Ok((median(&times), median(&peaks)))
}

pub fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let folder = process::folder()?;
    let (input, out) = (folder.path().join("in"), folder.path().join("out"));
    let rows = |count| bench.plant.rows.iter().cycle().take(count);
    let backtest = |count| {
        let line = |[at, v, ap, rh, ep]: &[f64; 5]| format!("{at},{v},{ap},{rh},{ep}\n");
        let lines: String = rows(count).map(line).collect();
        fs::write(&input, format!("{}\n{lines}", COLUMNS.join(",")))?;
        let mut command = process::angd();
        command.arg("backtest").arg(&input).arg("--out").arg(&out);
        command.args(["--target", "EP", "--inputs", "AT,V,AP,RH"]);
        time(bench, &mut command, &out, count)
    };
    let wabbit = |count, options: &[&str]| {
        let line = |[at, v, ap, rh, ep]: &[f64; 5]| format!("{ep} | a:{at} v:{v} p:{ap} h:{rh}\n");
        fs::write(&input, rows(count).map(line).collect::<String>())?;
        let mut command = Command::new(&bench.python);
        command
            .args(["-m", "vowpalwabbit", "--quiet"])
            .args(options);
        command
            .arg("--data")
            .arg(&input)
            .arg("--predictions")
            .arg(&out);
        time(bench, &mut command, &out, count)
    };

    let many = bench.size(1_000_000, 200_000);
    println!("| Program | Rows | Seconds | Rows a second | Peak memory, MB |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    let (small, large) = (backtest(many / 10)?, backtest(many)?);
    for (count, (seconds, peak)) in [(many / 10, small), (many, large)] {
        let rate = count as f64 / seconds;
        println!("| angd backtest | {count} | {seconds:.2} | {rate:.0} | {peak:.1} |");
    }
    for (name, options) in [
        ("linear", &[][..]),
        ("network", &["--nn", "12", "--inpass"]),
    ] {
        // The Python package's driver is the binary's, but Python has to start first.
        let seconds = wabbit(many, options)?.0 - wabbit(1, options)?.0;
        let rate = many as f64 / seconds;
        println!("| Vowpal Wabbit, {name} | {many} | {seconds:.2} | {rate:.0} | |");
        if options.is_empty() {
            let name = "Rows a second, times Vowpal Wabbit's linear model";
            targets.at_least(name, seconds / large.0, 1.0);
        }
    }
    targets.at_most(
        "Ten times the rows, times the time",
        large.0 / small.0,
        11.0,
    );
    targets.at_most(
        "Ten times the rows, times the memory",
        large.1 / small.1,
        1.05,
    );
    Ok(())
}
