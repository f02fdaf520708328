//! Themes in text: memory over a long stream, and quality and speed beside scikit-learn.
//! `benches/themes/run` installs the peer and runs this.

mod logs;
mod memory;
mod score;

use std::path::PathBuf;

use angd_core::config::Learning;
use anyhow::{Result, ensure};
use clap::Parser;
use rustix::time::{ClockId, clock_gettime};

const THEMES: usize = 10;
const BATCH: usize = 32;

#[derive(Parser)]
struct Args {
    /// Loghub's structured CSV files, with the columns Content and EventId
    logs: Vec<PathBuf>,
    /// A Python that has the packages in benches/themes/requirements.txt
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// `cargo bench` passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn learning(seed: u64) -> Learning {
    Learning {
        batch: BATCH,
        seed,
        ..Learning::default()
    }
}

fn cpu_seconds() -> f64 {
    let now = clock_gettime(ClockId::ThreadCPUTime);
    now.tv_sec as f64 + now.tv_nsec as f64 * 1e-9
}

fn main() -> Result<()> {
    let args = Args::parse();
    // First, while there is no freed memory for the model to hide in.
    let mut met = memory::stays_flat()?;
    for path in &args.logs {
        met &= logs::compare(path, &args.python)?;
    }
    ensure!(met, "a target was missed");
    Ok(())
}
