//! `angd add-on`: gets the broker from Home Assistant's Supervisor, scans if there is no config yet,
//! and then becomes `angd run`.

use std::fs::Permissions;
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use super::supervisor;
use crate::config::{Config, Mqtt, Secret};
use crate::daemon::logging;
use crate::mqtt::ClientOptions;
use crate::scan::listen;
use crate::scan::starter::{self, Site, URL};

const TOKEN: &str = "SUPERVISOR_TOKEN";
const RETRY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// The config file, which is written if there is none
    #[arg(long, value_name = "FILE", default_value = "/config/angd.toml")]
    config: PathBuf,
    /// The Supervisor's API. Its ingress comes from the same IP address
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "172.30.32.2:80")]
    supervisor: SocketAddr,
    /// Where a new config serves the page: the manifest's ingress_port
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "0.0.0.0:8099")]
    listen: SocketAddr,
    /// How long a scan listens
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

pub fn run(args: Args) -> Result<()> {
    logging::init("info");
    let token = std::env::var(TOKEN).ok().with_context(|| {
        format!("{TOKEN} is not set; outside Home Assistant, use angd scan and angd run")
    })?;
    let runtime = super::runtime()?;
    let daemon = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        tokio::select! {
            biased;
            _ = terminate.recv() => Ok(None),
            _ = interrupt.recv() => Ok(None),
            daemon = prepare(&args, &token) => daemon.map(Some),
        }
    });
    // A request that hangs is not waited for.
    runtime.shutdown_background();
    match daemon? {
        Some(mut daemon) => Err(daemon.exec()).context("cannot start the daemon"),
        None => Ok(()),
    }
}

/// The daemon's command, once there is a config and a broker. At boot the broker may well come later.
async fn prepare(args: &Args, token: &str) -> Result<Command> {
    let mut daemon = Command::new(std::env::current_exe()?);
    daemon.args(["run", "--config"]).arg(&args.config);
    let mut told = String::new();
    loop {
        let has_config = args.config.try_exists()?;
        if has_config && !lacks_url(&args.config)? {
            return Ok(daemon);
        }
        let attempt = async {
            let (address, token) = (args.supervisor, token.to_owned());
            let url =
                tokio::task::spawn_blocking(move || supervisor::broker(address, &token)).await??;
            if !has_config {
                create(&args.config, &scan(args, &url).await?)?;
            }
            anyhow::Ok(url)
        };
        match attempt.await.map_err(|error| format!("{error:#}")) {
            Ok(url) => {
                // Only in the environment, so that no file and no backup holds the password.
                daemon.env(URL, url.0);
                return Ok(daemon);
            }
            Err(why) if why == told => {}
            Err(why) => {
                warn!("{why}; angd keeps trying");
                told = why;
            }
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// A config with a broker of its own needs nothing from the Supervisor.
fn lacks_url(config: &Path) -> Result<bool> {
    let (_, unavailable) = Config::inspect(config)?;
    Ok((unavailable.iter()).any(|one| one.problem.message.starts_with("url_env")))
}

async fn scan(args: &Args, url: &Secret) -> Result<String> {
    let mqtt = Mqtt::from_url(&url.0).map_err(anyhow::Error::msg)?;
    let options = ClientOptions::new(mqtt, "angd-scan", &["#"]);
    let survey = listen(options.clone(), args.seconds).await?;
    let site = Site {
        url_from_environment: true,
        password_in_url: true,
        listen: Some(args.listen),
        supervisor: Some(args.supervisor.ip()),
    };
    let starter = starter::write(&survey, &options, site);
    ensure!(starter.models > 0, "heard nothing worth predicting yet");
    eprint!("{}", survey.report());
    Ok(starter.text)
}

/// Writes the file whole or not at all, and never over one that the user has made meanwhile.
fn create(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let whole = std::path::absolute(path)?;
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(whole.parent().unwrap_or(&whole))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)
            .map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot create the config {}", path.display()))?;
    info!("wrote {}, which is yours to edit", path.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_that_appeared_during_the_scan_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("angd.toml");
        create(&path, "first").unwrap();
        assert!(create(&path, "second").is_err());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "first");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
