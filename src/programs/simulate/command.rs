//! The command line that the three simulators share.

use std::io::Write;

use anyhow::Result;
use clap::error::ErrorKind;

use super::{Benchmark, ReplayPlan, replay};
use crate::config::Mqtt;

#[derive(clap::Args)]
pub struct Args {
    /// The broker of a daemon that runs config/benchmarks.toml
    #[arg(long, default_value = "mqtt://localhost:1883")]
    url: String,
    /// How many times to send the training samples
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    epochs: u32,
    /// Decides the order of the samples, and the spiral's points
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Send at most this many readings a second [default: as fast as they are answered]
    #[arg(long, value_name = "N", value_parser = rate)]
    rate: Option<f64>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|&rate| rate >= 0.001);
    rate.ok_or("it must be a number, at least 0.001")
}

/// Replays the benchmark, and prints the result.
pub fn run(benchmark: &Benchmark, args: &Args) -> Result<()> {
    // Not a value parser, whose error would repeat the URL with its password.
    let broker = Mqtt::from_url(&args.url)
        .map_err(|why| clap::Error::raw(ErrorKind::InvalidValue, format!("--url: {why}\n")))?;
    let plan = ReplayPlan {
        epochs: args.epochs as usize,
        seed: args.seed,
        rate: args.rate,
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let report = runtime.block_on(replay(benchmark, broker, &plan))?;
    let text = if args.json {
        report.to_json().to_string()
    } else {
        report.to_string()
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
