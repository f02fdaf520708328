//! `angd demo`: the broker, the daemon and a simulator in one process.

use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use angd_core::fault::printable;
use anyhow::{Context, Result, bail};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::config::{Config, Mqtt};
use crate::daemon::{Daemon, Running, logging};
use crate::mqtt::{Client, ClientEvent, ClientEvents, ClientOptions};
use crate::simulate::{Benchmark, ReplayPlan, replay, sensors};

const OWN_TOPIC: &str = "demo/mine";
const OWN_ANSWERS: &str = "angd/mine/prediction";
const ALARMS: &str = "angd/freezer/alarm";
/// Readings a second: slow enough to watch the error fall.
const RATE: f64 = 2_500.0;

#[derive(clap::Args)]
pub struct Args {
    /// Exit after the score
    #[arg(long)]
    once: bool,
}

pub fn run(args: Args) -> Result<()> {
    logging::init("warn");
    let state = tempfile::Builder::new().prefix("angd-demo-").tempdir();
    let state = state.context("cannot make a temporary folder for the demo's state")?;
    super::runtime()?.block_on(async {
        // Caught so that the temporary folder is removed.
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut hangup = signal(SignalKind::hangup())?;
        let shutdown = CancellationToken::new();
        let daemon = Daemon::start_disposable(config(state.path())?, shutdown.clone()).await?;
        let shown = tokio::select! {
            shown = show(&daemon, args.once) => shown,
            () = daemon.stopping() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
            _ = hangup.recv() => Ok(()),
        };
        shutdown.cancel();
        daemon.wait().await.and(shown)
    })
}

fn config(state: &Path) -> Result<Config> {
    let benchmarks: toml::Table = include_str!("../../../config/benchmarks.toml").parse()?;
    let text = format!(
        "state_dir = '.'\nmodel.mackey_glass = {}\n{}\n[model.mine]\ntopic = '{OWN_TOPIC}'\nhorizon = 1",
        benchmarks["model"]["mackey_glass"],
        sensors::MODELS,
    );
    let mut config = Config::parse(&text, &state.join("demo.toml"))?;
    for listen in [&mut config.broker.listen, &mut config.http.listen] {
        if TcpListener::bind(*listen).is_err() {
            listen.set_port(0);
        }
    }
    Ok(config)
}

async fn show(daemon: &Daemon, once: bool) -> Result<()> {
    let address = daemon.broker.context("the demo has no broker")?;
    let broker = Mqtt::from_url(&format!("mqtt://{address}")).map_err(anyhow::Error::msg)?;
    let options = ClientOptions::new(broker.clone(), "angd-demo", &[OWN_ANSWERS, ALARMS]);
    let (client, answers) = Client::connect(options).await?;
    say(&welcome(address, daemon.http))?;

    let benchmark = async {
        let plan = ReplayPlan {
            epochs: 1,
            seed: 0,
            rate: Some(RATE),
        };
        let benchmark = Benchmark::mackey_glass();
        say(&format!("\n{}", replay(&benchmark, broker, &plan).await?))?;
        if once {
            return Ok(());
        }
        say(
            "\nTwo simulated boilers, their log and a freezer keep running: see the page.\nThe freezer's door is left open for a while, which raises an alarm. Ctrl-C stops the demo.",
        )?;
        std::future::pending().await
    };
    tokio::select! {
        outcome = benchmark => outcome,
        outcome = print_own_answers(answers) => outcome,
        () = sensors::run(&client), if !once => Ok(()),
    }
}

fn welcome(broker: SocketAddr, page: Option<SocketAddr>) -> String {
    let page = page.map_or(String::new(), |page| {
        format!(", and its page is at http://{page}/")
    });
    format!(
        "angd has its own broker at mqtt://{broker}{page}

While it runs, publish a reading of your own with either line; its forecast appears here:
  mosquitto_pub -h {host} -p {port} -t {OWN_TOPIC} -m 21.5
  curl -sS -d 21.5 mqtt://{broker}/{OWN_TOPIC}

A simulated sensor now streams the chaotic Mackey-Glass series. angd predicts each value, then learns it.
",
        host = broker.ip(),
        port = broker.port(),
    )
}

async fn print_own_answers(mut events: ClientEvents) -> Result<()> {
    while let Some(event) = events.recv().await {
        let ClientEvent::Messages(messages) = event else {
            continue;
        };
        for message in messages {
            let payload = printable(&String::from_utf8_lossy(&message.payload), 400);
            say(&format!("{} {payload}", message.topic))?;
        }
    }
    bail!("the demo's client has stopped")
}

/// Unlike `println!`, a closed pipe is an error here, so the demo still cleans up.
fn say(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
