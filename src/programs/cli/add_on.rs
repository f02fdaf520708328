//! `angd add-on`: gets the broker from Home Assistant's Supervisor, writes a config if there is none yet,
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
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::{info, warn};

use super::supervisor;
use crate::config::{self, Config, HomeAssistant, Http, Mqtt, Secret};
use crate::daemon::logging;
use crate::mqtt::ClientOptions;
use crate::scan::starter::{self, SUPERVISOR_TOKEN as TOKEN, Site, URL};
use crate::scan::{Dashboard, listen};
use crate::{control, home_assistant, http};

const NOTHING: &str =
    "there is nothing to predict yet; set up the Energy dashboard, or connect a sensor by MQTT";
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
    /// For the Supervisor's backups: keep the running add-on's files fit to be copied, or let them go
    #[arg(long, value_name = "BOOL")]
    hold: Option<bool>,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(is_held) = args.hold {
        // Without a config that can be read, no daemon has started from it.
        let config = Config::inspect(&args.config).ok();
        let state_dir = config
            .map(|(config, _)| config.state_dir)
            .or(config::state_dir());
        return state_dir.map_or(Ok(()), |folder| control::hold(&folder, is_held));
    }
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
    let (mut told, mut doing) = (String::new(), None);
    loop {
        let has_config = args.config.try_exists()?;
        if has_config && !lacks_url(&args.config)? {
            return Ok(daemon);
        }
        let doing = match &doing {
            Some(doing) => doing,
            None => doing.insert(show_waiting_page(args).await),
        };
        let attempt = async {
            let (address, own) = (args.supervisor, token.to_owned());
            let url =
                tokio::task::spawn_blocking(move || supervisor::broker(address, &own)).await??;
            if !has_config {
                let dashboard = dashboard(args, token)
                    .await
                    .context("cannot read Home Assistant")?;
                if told != NOTHING {
                    let seconds = args.seconds;
                    doing.send_replace(format!("It has read the Energy dashboard, and listens to the broker for {seconds} s."));
                }
                create(&args.config, &scan(args, &url, &dashboard).await?)?;
            }
            anyhow::Ok(url)
        };
        match attempt.await.map_err(|error| format!("{error:#}")) {
            Ok(url) => {
                // Only in the environment, so that no file and no backup holds the password.
                daemon.env(URL, url.0);
                return Ok(daemon);
            }
            Err(why) => {
                doing.send_replace(format!("It keeps trying: {why}."));
                if why != told {
                    warn!("{why}; angd keeps trying");
                }
                told = why;
            }
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// Serves a page that shows the sentence which is sent. Its port is free again when the daemon starts.
async fn show_waiting_page(args: &Args) -> watch::Sender<String> {
    let (doing, shown) = watch::channel("It asks the Supervisor for the broker.".to_owned());
    let settings = Http {
        listen: args.listen,
        token: None,
        hosts: Vec::new(),
        proxy: Some(args.supervisor.ip()),
        takes_commands: false,
    };
    match TcpListener::bind(args.listen).await {
        Ok(listener) => drop(tokio::spawn(http::serve_waiting(listener, settings, shown))),
        Err(error) => warn!("cannot serve a page on {}: {error}", args.listen),
    }
    doing
}

async fn dashboard(args: &Args, token: &str) -> Result<Dashboard> {
    let settings = HomeAssistant {
        url: starter::home_assistant_url(args.supervisor).parse()?,
        token: Secret(token.to_owned()),
        ca_file: None,
        weather: None,
    };
    let (client, _) = home_assistant::Client::connect(&settings, |_| ()).await?;
    Dashboard::read(&client, jiff::Timestamp::now().as_microsecond()).await
}

/// A config with a broker of its own needs nothing from the Supervisor.
fn lacks_url(config: &Path) -> Result<bool> {
    let (_, unavailable) = Config::inspect(config)?;
    Ok((unavailable.iter()).any(|one| one.problem.message.starts_with("url_env")))
}

async fn scan(args: &Args, url: &Secret, dashboard: &Dashboard) -> Result<String> {
    let mqtt = Mqtt::from_url(&url.0).map_err(anyhow::Error::msg)?;
    let options = ClientOptions::new(mqtt, "angd-scan", &["#"]);
    let survey = listen(options.clone(), args.seconds).await?;
    let site = Site {
        url_from_environment: true,
        password_in_url: true,
        listen: Some(args.listen),
        supervisor: Some(args.supervisor),
    };
    let starter = starter::write(&survey, dashboard, &options, site);
    ensure!(starter.models > 0, NOTHING);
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
