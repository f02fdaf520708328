//! `angd backtest`: replays a recorded table, and prints the scores.

use std::io::Write;

use crate::backtest;
pub use crate::backtest::Args;

pub fn run(args: Args) -> anyhow::Result<()> {
    let report = backtest::run(&args, |warning| eprintln!("warning: {warning}"))?;
    Ok(std::io::stdout().write_all(report.as_bytes())?)
}
