//! `angd run`.

use std::path::PathBuf;

use crate::daemon::{logging, service};

#[derive(clap::Args)]
pub struct Args {
    /// The config file; SIGHUP reads it again
    #[arg(long, short, value_name = "FILE")]
    config: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    logging::init("info");
    // The engine, the disk and the embedded broker have threads of their own.
    let runtime = super::runtime()?;
    let outcome = runtime.block_on(service::run(&args.config, super::check::describe));
    // A name lookup that hangs is not waited for.
    runtime.shutdown_background();
    outcome
}
