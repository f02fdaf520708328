//! The commands that work on a daemon's state, whether or not it runs.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use angd_core::engine::{AlarmAction, InstanceCommand};
use angd_core::time::{Micros, read_duration};
use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::{Config, NatsCredential};
use crate::control::{self, CommandChannel, Reply, Request};
use crate::daemon::logging;

#[derive(clap::Subcommand)]
pub enum StateCommand {
    /// Forget what a model or an instance has learned
    Reset {
        #[command(flatten)]
        chosen: ChosenInstances,
        /// Only the instances that have been silent for this long, such as 90d
        #[arg(long, value_name = "DURATION", num_args = 0..=1, default_missing_value = "7d", value_parser = silence)]
        stale: Option<Micros>,
    },
    /// Give an instance's state to its device's new name
    Rename {
        #[command(flatten)]
        place: StateLocation,
        /// The model's name
        model: String,
        /// The instance's key
        old: String,
        /// The key that its device has now
        new: String,
    },
    /// Stop learning, and go on predicting, scoring and raising alarms
    Freeze(ChosenInstances),
    /// Learn again after a freeze
    Resume(ChosenInstances),
    /// Mark an alarm as seen; it stays on
    Ack(Answer),
    /// Announce no alarm for a time
    Shelve {
        #[command(flatten)]
        answer: Answer,
        /// For how long, such as 2h or 3d
        #[arg(long = "for", value_name = "DURATION", value_parser = control::shelving)]
        shelving: AlarmAction,
    },
    /// Announce alarms again, before a shelving is over
    Unshelve(Answer),
    /// Take what an alarm is about as the new normal
    Accept {
        #[command(flatten)]
        answer: Answer,
        /// An alarm that is already over, so that its like is not raised again
        #[arg(long, value_name = "ID")]
        alarm: Option<u64>,
    },
    /// Copy the whole state to a new folder
    Backup {
        #[command(flatten)]
        place: StateLocation,
        /// A new or empty folder
        folder: PathBuf,
    },
    /// Print an instance's history as a table that backtest reads
    Export {
        #[command(flatten)]
        chosen: ChosenInstances,
        /// Print the log of its alarms, and of the commands that answered them, instead
        #[arg(long)]
        alarms: bool,
        /// Print what was predicted for each hour beside what came, instead
        #[arg(long, conflicts_with = "alarms")]
        predictions: bool,
    },
}

#[derive(clap::Args)]
pub struct Answer {
    #[command(flatten)]
    chosen: ChosenInstances,
    /// A note for the log of alarms
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Who gives the command [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

impl Answer {
    fn request(self, action: AlarmAction) -> anyhow::Result<(StateLocation, Request)> {
        let ChosenInstances { place, model, key } = self.chosen;
        let by = self.by.unwrap_or_else(user_name);
        let command = control::alarm_command(action, &by, &self.note.unwrap_or_default())?;
        Ok((
            place,
            Request::Answer {
                command,
                model,
                key,
            },
        ))
    }
}

fn silence(text: &str) -> anyhow::Result<Micros> {
    read_duration(text)
        .filter(|duration| *duration > 0)
        .context("it must be a duration, such as 90d")
}

/// Under sudo, that of the person who ran it.
fn user_name() -> String {
    let names = ["SUDO_USER", "USER", "LOGNAME"].map(std::env::var);
    let name = names.into_iter().flatten().find(|name| !name.is_empty());
    name.unwrap_or_else(|| format!("user {}", rustix::process::getuid().as_raw()))
}

#[derive(clap::Args)]
pub struct ChosenInstances {
    #[command(flatten)]
    place: StateLocation,
    /// The model's name
    model: String,
    /// Only this instance, or those that fit a pattern such as 'pump*' or 'north/+'
    key: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct StateLocation {
    /// The daemon's config file
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The daemon's state folder, such as /var/lib/angd
    #[arg(long, value_name = "FOLDER")]
    state_dir: Option<PathBuf>,
}

impl StateLocation {
    fn config(&self) -> anyhow::Result<Option<Config>> {
        let Some(path) = &self.config else {
            return Ok(None);
        };
        // The secrets may be the service's alone, and only those of a cluster are needed.
        let (config, mut unavailable) = Config::inspect(path)?;
        let cluster = config.cluster.as_ref();
        let credential = cluster.and_then(|cluster| cluster.credential.as_ref());
        if credential.is_some_and(NatsCredential::is_unavailable)
            && let Some(secret) = unavailable.pop()
        {
            return Err(secret.problem).context(path.display().to_string());
        }
        Ok(Some(config))
    }

    pub(super) fn channel(self) -> anyhow::Result<CommandChannel> {
        match self.config()? {
            Some(config) => CommandChannel::of(&config, None),
            None => CommandChannel::open(&self.state_dir.unwrap_or_default(), None),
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

pub fn run(command: StateCommand) -> anyhow::Result<()> {
    logging::init("warn");
    let tell =
        |word, ChosenInstances { place, model, key }| (place, Request::Tell { word, model, key });
    let (place, request) = match command {
        StateCommand::Backup { place, folder } => {
            place.back_up(&folder)?;
            println!("the backup is in {}", folder.display());
            return Ok(());
        }
        StateCommand::Reset {
            chosen: ChosenInstances { place, model, key },
            stale,
        } => match stale {
            None => (place, Request::Reset { model, key }),
            Some(silence) => {
                let since = jiff::Timestamp::now().as_microsecond() - silence;
                (place, Request::ResetStale { model, key, since })
            }
        },
        StateCommand::Export {
            chosen: ChosenInstances { place, model, key },
            alarms,
            predictions,
        } => match alarms {
            true => (place, Request::ExportAlarms { model, key }),
            false if predictions => (place, Request::ExportPredictions { model, key }),
            false => (place, Request::Export { model, key }),
        },
        StateCommand::Rename {
            place,
            model,
            old,
            new,
        } => (place, Request::Rename { model, old, new }),
        StateCommand::Freeze(chosen) => tell(InstanceCommand::Freeze, chosen),
        StateCommand::Resume(chosen) => tell(InstanceCommand::Resume, chosen),
        StateCommand::Ack(answer) => answer.request(AlarmAction::Acknowledge { alarm: None })?,
        StateCommand::Shelve { answer, shelving } => answer.request(shelving)?,
        StateCommand::Unshelve(answer) => answer.request(AlarmAction::Unshelve)?,
        StateCommand::Accept { answer, alarm } => answer.request(AlarmAction::Accept { alarm })?,
    };
    let mut channel = place.channel()?;
    match channel.ask(request)? {
        Reply::Table(rows) => control::write_csv(&rows, std::io::stdout())?,
        Reply::Said(done) => println!("{done}"),
        Reply::Pinned(_) | Reply::Counts(_) | Reply::Json(_) => {}
    }
    channel.close(false)
}
