//! The daemon as a process: signals, and systemd's notifications.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use angd_core::fault::printable;
use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::editor::{Describe, Editor};
use super::{Daemon, HealthState, Running};
use crate::config::Config;
use crate::durable::Interrupted;

/// How much more time systemd is asked for, each time that a start or a reload has made progress.
const EXTENSION_MICROS: u32 = 60_000_000;

/// Runs the config at `path` until SIGTERM or SIGINT, and reads it again on SIGHUP. `describe` says what
/// a model that is edited on the page will do.
pub async fn run(path: &Path, describe: Describe) -> anyhow::Result<()> {
    let hangup = signal(SignalKind::hangup())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // A limit on file size is then a failing write, like a full disk, and not the end.
    let _file_too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
    let shutdown = CancellationToken::new();
    let stop = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => stop.cancel(),
            _ = interrupt.recv() => stop.cancel(),
        }
    });

    let config = Config::load(path)?;
    let health_state = Arc::<HealthState>::default();
    tokio::spawn(watchdog(health_state.clone()));
    notify(&[NotifyState::Status("loading the state")]);
    #[cfg(feature = "cluster")]
    if let Some(cluster) = config.cluster.clone() {
        let node =
            super::node::Node::start(config, cluster, shutdown, health_state.clone()).await?;
        return serve(node, path, describe, &health_state, hangup).await;
    }
    let starting = Daemon::start(config, shutdown, health_state.clone());
    match extending_timeout(&health_state, starting).await {
        Err(error) if error.is::<Interrupted>() => Ok(()),
        started => serve(started?, path, describe, &health_state, hangup).await,
    }
}

async fn serve(
    mut daemon: impl Running,
    path: &Path,
    describe: Describe,
    health_state: &HealthState,
    mut hangup: Signal,
) -> anyhow::Result<()> {
    let mut editor = Editor::new(path, describe);
    let mut shown = status(&daemon);
    notify(&[NotifyState::Ready, NotifyState::Status(&shown)]);
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    loop {
        tokio::select! {
            call = daemon.next_edit() => match call {
                Some(call) => editor.answer(call, &mut daemon).await,
                None => break,
            },
            _ = hangup.recv() => {
                notify(&[NotifyState::Reloading, NotifyState::monotonic_usec_now()?]);
                extending_timeout(health_state, daemon.reload(Config::load(path))).await;
                notify(&[NotifyState::Ready]);
            }
            () = health_state.wants_reload.notified() => daemon.reload(Config::load(path)).await,
            _ = seconds.tick() => {}
        }
        let status = status(&daemon);
        if status != shown {
            notify(&[NotifyState::Status(&status)]);
            shown = status;
        }
    }
    notify(&[
        NotifyState::Stopping,
        NotifyState::Status("storing the state"),
    ]);
    daemon.wait().await
}

/// Without systemd this does nothing, and the daemon is no worse for a lost notification.
fn notify(states: &[NotifyState]) {
    let _ = sd_notify::notify(states);
}

fn status(daemon: &impl Running) -> String {
    let health = daemon.health();
    let broker = health.broker_problem.unwrap_or("connected".into());
    let mut parts = vec![format!("broker {}: {broker}", health.broker)];
    let jetstream = health.cluster.and_then(|cluster| cluster.problem);
    parts.extend(jetstream.map(|why| format!("JetStream: {why}")));
    parts.extend(health.disk_problem);
    parts.extend(health.feed_problems.into_iter().next());
    parts.extend(health.state_losses.into_iter().next());
    if let Some(why) = health.config_problem {
        parts.push(format!("reload refused: {why}"));
    }
    printable(&parts.join("; "), 500)
}

/// Sends `state` at the end of each period in which the engine's thread made progress.
async fn on_progress(health_state: &HealthState, period: Duration, state: NotifyState<'_>) -> ! {
    let mut seen = health_state.last_beat();
    loop {
        tokio::time::sleep(period).await;
        if std::mem::replace(&mut seen, health_state.last_beat()) != seen {
            notify(std::slice::from_ref(&state));
        }
    }
}

async fn watchdog(health_state: Arc<HealthState>) {
    if let Some(timeout) = sd_notify::watchdog_enabled() {
        on_progress(&health_state, timeout / 4, NotifyState::Watchdog).await;
    }
}

/// Keeps systemd from timing out on `work` for as long as it makes progress.
async fn extending_timeout<T>(health_state: &HealthState, work: impl Future<Output = T>) -> T {
    let extend = NotifyState::ExtendTimeoutUsec(EXTENSION_MICROS);
    tokio::select! {
        biased;
        never = on_progress(health_state, Duration::from_millis(500), extend) => never,
        outcome = work => outcome,
    }
}
