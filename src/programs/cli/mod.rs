//! The command line: one file per command.

mod add_on;
mod ask;
mod backtest;
mod check;
#[cfg(feature = "broker")]
mod demo;
mod generate;
mod health;
mod operate;
mod request;
mod run;
mod scan;
mod status;
mod supervisor;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Learns from MQTT sensor streams as they arrive, and publishes predictions
#[derive(Parser)]
#[command(name = "angd", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch angd learn, with its own broker and a simulated sensor
    #[cfg(feature = "broker")]
    Demo(demo::Args),
    /// Listen to a broker and print a starter config
    Scan(scan::Args),
    /// Check a config without connecting
    Check(check::Args),
    /// Run the daemon
    Run(run::Args),
    /// Show how each model of a running daemon is doing
    Status(status::Args),
    /// Exit with 0 if a running daemon is healthy, and with 1 if not
    Health(health::Args),
    /// Replay a recorded table, and score it beside the best simple guess
    Backtest(Box<backtest::Args>),
    /// Print what a model would predict under other inputs, and why; it changes nothing
    Ask(ask::Args),
    #[command(flatten)]
    Operate(operate::StateCommand),
    /// Run as a Home Assistant add-on
    #[command(hide = true)]
    AddOn(add_on::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Generate(generate::Args),
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        #[cfg(feature = "broker")]
        Command::Demo(args) => demo::run(args),
        Command::Scan(args) => scan::run(args),
        Command::Check(args) => check::run(args),
        Command::Run(args) => run::run(args),
        Command::Status(args) => status::run(args),
        Command::Health(args) => health::run(args),
        Command::Backtest(args) => backtest::run(*args),
        Command::Ask(args) => ask::run(args),
        Command::Operate(command) => operate::run(command),
        Command::AddOn(args) => add_on::run(args),
        Command::Generate(args) => generate::run(args, Cli::command()),
    };
    exit_status(result)
}

/// A runtime on the calling thread.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build()
}

/// Prints the error, if any. A `clap::Error` is a wrong command line, and exits with 2.
pub fn exit_status(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    match error.downcast::<clap::Error>() {
        Ok(usage) => usage.exit(),
        Err(error) => eprintln!("error: {error:#}"),
    }
    ExitCode::FAILURE
}
