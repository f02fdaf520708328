//! angd beside its peers and beside the limits, in one run. It needs Linux.
//! `benches/speed/run` installs the Python peers and runs this; docs/speed.md has the method.

mod broker;
mod calls;
mod cluster;
mod contender;
mod curves;
mod echo;
mod file;
mod fleet;
mod kernel;
mod latency;
mod load;
mod memory;
mod plant;
mod process;
mod report;
mod rig;
mod site;
mod threads;
#[path = "../update/work.rs"]
mod work;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use plant::Plant;
use report::Targets;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// Messages a second through Mosquitto, beside an echo and two Python learners
    Broker,
    /// From reading to prediction at 1,000 messages a second, beside an echo
    Latency,
    /// The cost of each kind of model, and its slowest message
    Models,
    /// The update beside OpenBLAS
    Kernel,
    /// Two threads beside one, and 10,000 instances beside 1,000, in process
    Threads,
    /// The daemon with 1,000 and with 10,000 instances
    Fleet,
    /// The daemon with 500, 5,000 and 50,000 curves
    Curves,
    /// What 1,000 curves write in a day
    Wear,
    /// Three nodes and three NATS servers beside a lone daemon
    Cluster,
    /// The daemon's memory, and each instance's
    Memory,
    /// `angd backtest` beside Vowpal Wabbit, and on ten times the rows
    File,
    /// All that users call, on a small and a large generated input
    Calls,
}

#[derive(Parser)]
struct Args {
    /// The power plant table, with the columns AT, V, AP, RH and EP
    data: PathBuf,
    /// The parts to run [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// Brief runs and small fleets. A missed target is then shown, but is no failure
    #[arg(long)]
    short: bool,
    /// A Python that has the packages in benches/speed/requirements.txt
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Where OpenBLAS is installed with its headers, such as a conda environment
    #[arg(long, default_value = "/usr")]
    openblas: PathBuf,
    /// An earlier release of angd, to compare seeding with
    #[arg(long)]
    earlier: Option<PathBuf>,
    /// `cargo bench` passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// What every part is given.
struct Bench {
    plant: Plant,
    data: PathBuf,
    python: PathBuf,
    openblas: PathBuf,
    earlier: Option<PathBuf>,
    short: bool,
}

impl Bench {
    fn size<T>(&self, full: T, short: T) -> T {
        if self.short { short } else { full }
    }
}

fn main() -> Result<()> {
    // What needs a process of its own is this program, started again.
    let words: Vec<String> = std::env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["echo", port, delay] => return echo::serve(port.parse()?, delay == "nodelay"),
        ["grow", data, case] => return memory::grow(&Plant::read(data.as_ref())?, case.parse()?),
        _ => {}
    }
    let args = Args::parse();
    let bench = Bench {
        plant: Plant::read(&args.data)?,
        data: args.data,
        python: args.python,
        openblas: args.openblas,
        earlier: args.earlier,
        short: args.short,
    };
    let mut targets = Targets::default();
    let parts = match args.only.is_empty() {
        true => Part::value_variants(),
        false => &args.only,
    };
    for part in parts {
        println!("\n## {part:?}\n");
        let run = match part {
            Part::Broker => broker::run,
            Part::Latency => latency::through_broker,
            Part::Models => latency::in_process,
            Part::Kernel => kernel::run,
            Part::Threads => threads::run,
            Part::Fleet => fleet::run,
            Part::Curves => curves::run,
            Part::Wear => curves::wear,
            Part::Cluster => cluster::run,
            Part::Memory => memory::run,
            Part::File => file::run,
            Part::Calls => calls::run,
        };
        run(&bench, &mut targets)?;
    }
    ensure!(targets.print() || bench.short, "a target was missed");
    Ok(())
}
