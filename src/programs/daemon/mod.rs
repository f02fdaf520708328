//! Wires tasks, channels, signals and systemd.
//!
//! ```text
//! broker ─▶ client task ─▶ engine's thread: journal, apply, publish, acknowledge ─▶ socket
//!                          HTTP queries ─▶ ┘      └─▶ disk threads: syncs, checkpoints
//! ```

mod command_topics;
pub mod discovery;
mod editor;
mod health_state;
mod link;
pub mod logging;
#[cfg(feature = "cluster")]
mod node;
mod outlet;
mod page_commands;
mod rebirths;
mod report;
mod running;
pub mod service;
mod session;
mod web;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;

use angd_core::config::Feed;
use anyhow::{Context, anyhow};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{info, warn};

use crate::config::{Config, Mqtt};
use crate::control::Socket;
use crate::durable::{self, Durable};
use crate::feed::{Feeds, Host};
use crate::http::{Backend, EditCall, Health, Query, WeatherSource};
use crate::mqtt;
use crate::store::Disk;
pub use health_state::HealthState;
use link::Link;
pub use running::Running;
use web::Web;
use worker::{Acknowledge, EngineThread, Inputs, Reload};

const _: () = assert!(durable::REMEMBERED >= mqtt::RECEIVE_MAXIMUM as usize);

/// A running daemon. It stops when its shutdown token is cancelled, or when it is dropped.
pub struct Daemon {
    /// Where the embedded broker listens, if it runs.
    pub broker: Option<SocketAddr>,
    /// Where the page is served, if the port was free at the start.
    pub http: Option<SocketAddr>,
    config: Config,
    link: Link,
    feeds: Feeds,
    web: Web,
    /// What the engine's thread is to run between events.
    pub queries: mpsc::Sender<Query>,
    backend: Backend,
    /// What the page asks about the config file, for whoever knows where that is.
    edits: mpsc::Receiver<EditCall>,
    health_state: Arc<HealthState>,
    reloads: mpsc::Sender<Reload>,
    drained: CancellationToken,
    ended: oneshot::Receiver<anyhow::Result<()>>,
    shutdown: DropGuard,
}

impl Daemon {
    /// Recovers the state and starts to serve. It does not wait for an outside broker.
    /// `health_state` shows the recovery's progress.
    pub async fn start(
        config: Config,
        shutdown: CancellationToken,
        health_state: Arc<HealthState>,
    ) -> anyhow::Result<Self> {
        Self::launch(config, shutdown, health_state, Acknowledge::AfterSync).await
    }

    /// As `start`, with a state folder that will be thrown away, so that no sender waits for it.
    pub async fn start_disposable(
        config: Config,
        shutdown: CancellationToken,
    ) -> anyhow::Result<Self> {
        Self::launch(config, shutdown, Arc::default(), Acknowledge::AtOnce).await
    }

    async fn launch(
        config: Config,
        shutdown: CancellationToken,
        health_state: Arc<HealthState>,
        acknowledge: Acknowledge,
    ) -> anyhow::Result<Self> {
        let shutdown = shutdown.child_token();
        let synced = Arc::new(Notify::new());
        let (mut durable, socket) = open(&config, &health_state, &shutdown, synced.clone()).await?;
        let (link, events) = Link::start(&config, &mut durable).await?;
        health_state.health().broker = link.describe();

        let (queries, asked) = mpsc::channel(16);
        let (reloads, reloaded) = mpsc::channel(1);
        let (calls, called) = mpsc::channel(16);
        match socket {
            Ok(socket) => drop(tokio::spawn(socket.serve(calls.clone()))),
            Err(error) => warn!("cannot take commands until a restart: {error}"),
        }
        let (client, watched) = (link.client.clone(), health_state.clone());
        let (edit_calls, edits) = mpsc::channel(16);
        let backend = Backend {
            edits: Some(edit_calls),
            commands: Some(page_commands::lone(calls)),
            ..Backend::lone(queries.clone(), move || watched.report(client.counts()))
        };
        let (web, http) = Web::start(&config.http, &backend).await;

        let (feed_calls, fed) = mpsc::channel(16);
        let clock = health_state.clone();
        let feeds = Feeds::new(Host {
            calls: feed_calls,
            now: Arc::new(move || clock.now()),
            problems: health_state.feed_problems.clone(),
            reload: health_state.wants_reload.clone(),
        });
        let worker = EngineThread::new(durable, &link, &config, acknowledge, health_state.clone());
        let drained = CancellationToken::new();
        let inputs = Inputs {
            events,
            queries: asked,
            reloads: reloaded,
            calls: called,
            fed,
            synced,
            shutdown: shutdown.clone(),
            _working: drained.clone().drop_guard(),
        };
        let (done, ended) = oneshot::channel();
        let stop = shutdown.clone().drop_guard();
        std::thread::Builder::new()
            .name("engine".into())
            .spawn(move || {
                let _stop = stop;
                done.send(worker.run(inputs))
            })?;
        let mut daemon = Self {
            feeds,
            broker: link.embedded_address(),
            http,
            config,
            link,
            web,
            queries,
            backend,
            edits,
            health_state,
            reloads,
            drained,
            ended,
            shutdown: shutdown.drop_guard(),
        };
        daemon.start_feeds().await;
        Ok(daemon)
    }

    async fn start_feeds(&mut self) {
        self.feeds.follow(&self.config).await;
        let mut sources = self
            .config
            .settings
            .models
            .iter()
            .flat_map(|model| model.sources());
        let reads_weather = sources.any(|source| source.feed == Some(Feed::Weather));
        self.health_state.health().weather = reads_weather.then_some(match self.config.weather {
            Some(_) => WeatherSource::OpenMeteo,
            None => WeatherSource::HomeAssistant,
        });
    }
}

impl Running for Daemon {
    fn health_state(&self) -> &HealthState {
        &self.health_state
    }

    fn health(&self) -> Health {
        (self.backend.health)()
    }

    async fn apply(&mut self, config: Config) -> anyhow::Result<()> {
        let (old, new) = (&self.config, &config);
        let embedded = old.mqtt.address.is_none();
        running::ensure_unchanged(&[
            ("state_dir", old.state_dir == new.state_dir),
            ("[cluster]", new.cluster.is_none()),
            ("threads", old.threads == new.threads),
            ("prefix", old.settings.prefix == new.settings.prefix),
            ("client_id", old.mqtt.client_id == new.mqtt.client_id),
            (
                "the choice of broker",
                embedded == new.mqtt.address.is_none(),
            ),
            ("[broker]", !embedded || old.broker == new.broker),
        ])?;
        let plan = self.link.plan(&config)?;
        let (done, applied) = oneshot::channel();
        let reload = Reload {
            settings: config.settings.clone(),
            home_assistant: config.home_assistant,
            mqtt_commands: config.mqtt_commands,
            filters: plan.options.filters.clone(),
            done,
        };
        self.reloads
            .send(reload)
            .await
            .map_err(|_| anyhow!("the daemon is stopping"))?;
        applied.await.context("the daemon is stopping")??;
        self.link.follow(plan).await;
        self.health_state.health().broker = self.link.describe();
        if config.http != self.config.http {
            self.http = self.web.restart(&config.http, &self.backend).await;
        }
        self.config = config;
        self.start_feeds().await;
        Ok(())
    }

    async fn stopping(&self) {
        self.shutdown.token().cancelled().await;
    }

    async fn next_edit(&mut self) -> Option<EditCall> {
        let stopping = self.shutdown.token();
        stopping.run_until_cancelled(self.edits.recv()).await?
    }

    fn config(&self) -> &Config {
        &self.config
    }

    fn mqtt(&self) -> Mqtt {
        self.link.options().mqtt.clone()
    }

    async fn wait(mut self) -> anyhow::Result<()> {
        drop(self.feeds);
        self.drained.cancelled().await;
        tokio::join!(self.web.stop(), self.link.close());
        self.ended.await.context("the engine's thread has failed")?
    }
}

async fn open(
    config: &Config,
    health_state: &Arc<HealthState>,
    shutdown: &CancellationToken,
    synced: Arc<Notify>,
) -> anyhow::Result<(Durable, std::io::Result<Socket>)> {
    let (health_state, shutdown) = (health_state.clone(), shutdown.clone());
    let progress = Arc::new(move || {
        health_state.beat();
        !shutdown.is_cancelled()
    });
    let Config {
        state_dir,
        settings,
        threads,
        ..
    } = config.clone();
    let open = move || {
        let disk = Disk::open(&state_dir, move || synced.notify_one())?;
        let socket = Socket::bind(&state_dir);
        let durable = Durable::open(disk, Some(settings), threads, progress)?;
        anyhow::Ok((durable, socket))
    };
    let (durable, socket) = tokio::task::spawn_blocking(open).await??;
    let models = durable.engine().models(health_state::system_clock());
    let instances: usize = models.iter().map(|model| model.instance_count).sum();
    info!(
        "angd {} has its state in {} (models: {}, instances: {})",
        env!("CARGO_PKG_VERSION"),
        config.state_dir.display(),
        models.len(),
        instances
    );
    Ok((durable, socket))
}
