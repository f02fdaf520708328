//! Trains the prior on generated streams alone, and writes the weights that are built into angd.
//!
//! ```sh
//! cargo run --release --example train-prior -- src/core/prior/weights.bin
//! ```

mod dice;
mod routine;
mod sample;
mod signals;
mod stream;
#[cfg(test)]
mod tests;
mod train;

use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;

#[derive(Parser)]
struct Args {
    /// Where to write the weights
    out: PathBuf,
    /// Each draws 2,048 new streams
    #[arg(long, default_value_t = 140, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[expect(clippy::disallowed_methods, reason = "the trainer is a program")]
fn main() -> anyhow::Result<()> {
    let Args { out, rounds, seed } = Args::parse();
    let prior = train::train(seed, rounds, train::STREAMS, |round, [error, interval]| {
        println!("round {round} of {rounds}: error {error:.4}, interval {interval:.4}");
    });
    std::fs::write(&out, prior.to_bytes())
        .with_context(|| format!("cannot write {}", out.display()))
}
