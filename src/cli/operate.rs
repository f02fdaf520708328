//! The commands that work on a daemon's state, whether or not it runs.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use crate::backtest::inert;
use crate::config::{Cluster, Config, Pass};
use crate::control::{self, Line, Reply, Request};
use crate::daemon::logging;
use crate::engine::Word;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Forget what a model or an instance has learned
    Reset(Chosen),
    /// Give an instance's state to its device's new name
    Rename {
        #[command(flatten)]
        place: Place,
        /// The model's name
        model: String,
        /// The instance's key
        old: String,
        /// The key that its device has now
        new: String,
    },
    /// Stop learning, and go on predicting, scoring and raising alarms
    Freeze(Chosen),
    /// Learn again after a freeze
    Resume(Chosen),
    /// Take what an alarm is about as the new normal
    Accept(Chosen),
    /// Copy the whole state to a new folder
    Backup {
        #[command(flatten)]
        place: Place,
        /// A new or empty folder
        folder: PathBuf,
    },
    /// Print an instance's history as a table that backtest reads
    Export(Chosen),
}

#[derive(clap::Args)]
pub struct Chosen {
    #[command(flatten)]
    place: Place,
    /// The model's name
    model: String,
    /// Only this instance, or those that fit a pattern such as 'pump*' or 'north/+'
    key: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Place {
    /// The daemon's config file
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The daemon's state folder, such as /var/lib/angd
    #[arg(long, value_name = "FOLDER")]
    state_dir: Option<PathBuf>,
}

impl Place {
    fn config(&self) -> anyhow::Result<Option<Config>> {
        let Some(path) = &self.config else {
            return Ok(None);
        };
        // The secrets may be the service's alone, and only those of a cluster are needed.
        let (config, unavailable) = Config::inspect(path)?;
        let lacks = |cluster: &Cluster| cluster.pass.as_ref().is_some_and(Pass::is_unavailable);
        match unavailable
            .into_iter()
            .next_back()
            .filter(|_| config.cluster.as_ref().is_some_and(lacks))
        {
            Some(secret) => Err(secret.problem).context(path.display().to_string()),
            None => Ok(Some(config)),
        }
    }

    fn line(self) -> anyhow::Result<Line> {
        match self.config()? {
            Some(config) => Line::of(&config, None),
            None => Line::open(&self.state_dir.unwrap_or_default(), None),
        }
    }

    fn back_up(self, to: &Path) -> anyhow::Result<()> {
        abandon_backup_on_signals()?;
        match self.config()? {
            Some(config) => control::backup_of(&config, to),
            None => control::backup(&self.state_dir.unwrap_or_default(), to),
        }
    }
}

/// Ctrl-C, SIGTERM and a terminal that closes then leave nothing behind.
fn abandon_backup_on_signals() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    // Under `nohup` there is no terminal, and a hangup must stay ignored.
    let hangup = std::io::stderr().is_terminal().then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()];
    for kind in kinds.into_iter().chain(hangup) {
        let mut signal = runtime.block_on(async { signal(kind) })?;
        runtime.spawn(async move {
            signal.recv().await;
            // The status that a shell gives for a process which a signal has ended.
            control::abandon_backup(128 + kind.as_raw_value());
        });
    }
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(())
}

pub fn run(command: Command) -> anyhow::Result<()> {
    logging::init("warn");
    let tell = |word, Chosen { place, model, key }| (place, Request::Tell { word, model, key });
    let (place, request) = match command {
        Command::Backup { place, folder } => {
            place.back_up(&folder)?;
            println!("the backup is in {}", folder.display());
            return Ok(());
        }
        Command::Reset(Chosen { place, model, key }) => (place, Request::Reset { model, key }),
        Command::Export(Chosen { place, model, key }) => (place, Request::Export { model, key }),
        Command::Rename {
            place,
            model,
            old,
            new,
        } => (place, Request::Rename { model, old, new }),
        Command::Freeze(chosen) => tell(Word::Freeze, chosen),
        Command::Resume(chosen) => tell(Word::Resume, chosen),
        Command::Accept(chosen) => tell(Word::Accept, chosen),
    };
    let mut line = place.line()?;
    match line.ask(request)? {
        Reply::Table(rows) => {
            let mut table = csv::Writer::from_writer(std::io::stdout());
            rows.iter()
                .try_for_each(|row| table.write_record(row.iter().map(|cell| inert(cell))))?;
            table.flush()?;
        }
        Reply::Said(done) => println!("{done}"),
        Reply::Pinned(_) | Reply::Counts(_) => {}
    }
    line.close(false)
}
