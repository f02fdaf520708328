//! A daemon that is one node of a cluster.
//!
//! ```text
//! broker ─▶ intake, on one node ─▶ journal in JetStream ─▶ each node's partitions ─▶ broker
//!                  └─▶ membership: leases and the roster        └─▶ snapshots
//! ```

mod context;
mod held_partitions;
mod intake;
mod journal_writer;
mod lease;
mod lifecycle;
mod loader;
mod membership;
mod memory;
mod owner;
mod questions;
mod redeliveries;
mod rounds;
mod upgrade;

use std::sync::{Arc, OnceLock};

use anyhow::Context;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::health_state::HealthState;
use super::page_commands;
use super::running::{Running, ensure_unchanged};
use super::web::Web;
use crate::config::{Cluster, Config};
use crate::http::{Backend, ClusterHealth, Health};
use crate::mqtt::{Client, ClientOptions};
use crate::partition::{IntakeRequest, ask_intake};
use angd_core::config::Settings;
use context::NodeContext;
use lifecycle::Lifecycle;
use questions::Questions;

pub struct Node {
    config: Config,
    settings: watch::Sender<Arc<Settings>>,
    node: Arc<OnceLock<Arc<NodeContext>>>,
    web: Web,
    backend: Backend,
    health_state: Arc<HealthState>,
    leaving: CancellationToken,
    life: JoinHandle<anyhow::Result<()>>,
}

impl Node {
    /// It waits neither for NATS nor for the broker.
    pub async fn start(
        config: Config,
        cluster: Cluster,
        leaving: CancellationToken,
        health_state: Arc<HealthState>,
    ) -> anyhow::Result<Self> {
        let options = ClientOptions::new(config.mqtt.clone(), "", &[]);
        Client::check(&options)?;
        let node = Arc::new(OnceLock::new());
        let settings = watch::Sender::new(config.settings.clone());
        let backend = backend(&config, node.clone(), health_state.clone());
        health_state.health().broker = Client::describe(&options);
        let (web, address) = Web::start(&config.http, &backend).await;
        let port = address.unwrap_or(config.http.listen).port();
        let host = rustix::system::uname();
        let name = format!("{}:{port}", host.nodename().to_string_lossy());
        info!(
            "angd {} is node {name}, with its state in {}",
            env!("CARGO_PKG_VERSION"),
            config.place()
        );
        health_state.health().cluster = Some(ClusterHealth {
            node: name.clone(),
            problem: Some("not connected yet".into()),
            ..ClusterHealth::default()
        });

        let life = Lifecycle {
            config: config.clone(),
            health_state: health_state.clone(),
            settings: settings.subscribe(),
            node: node.clone(),
            leaving: leaving.clone(),
            cluster,
            name,
        };
        let ended = leaving.clone().drop_guard();
        let life = tokio::spawn(async move {
            let _ended = ended;
            life.run().await
        });

        Ok(Self {
            config,
            settings,
            node,
            web,
            backend,
            health_state,
            leaving,
            life,
        })
    }
}

fn backend(
    config: &Config,
    node: Arc<OnceLock<Arc<NodeContext>>>,
    health_state: Arc<HealthState>,
) -> Backend {
    let (asked, questions) = (node.clone(), Arc::new(Questions::default()));
    Backend {
        commands: Some(page_commands::cluster(config.clone())),
        edits: None,
        answer: Arc::new(move |question| {
            let (node, questions) = (asked.get().cloned(), questions.clone());
            Box::pin(async move { questions.put(&node?.nats, question).await })
        }),
        health: Arc::new(move || {
            let counts = node.get().map(|node| node.client.counts());
            let mut health = health_state.report(counts.unwrap_or_default());
            let of_intake = || node.get()?.news().intake_problem.clone();
            health.broker_problem = health.broker_problem.or_else(of_intake);
            health
        }),
    }
}

impl Running for Node {
    fn health_state(&self) -> &HealthState {
        &self.health_state
    }

    fn health(&self) -> Health {
        (self.backend.health)()
    }

    fn config(&self) -> &Config {
        &self.config
    }

    async fn apply(&mut self, config: Config) -> anyhow::Result<()> {
        let (old, new) = (&self.config, &config);
        ensure_unchanged(&[
            ("[cluster]", old.cluster == new.cluster),
            ("[mqtt]", old.mqtt == new.mqtt),
            ("threads", old.threads == new.threads),
            ("home_assistant", old.home_assistant == new.home_assistant),
            (
                "mqtt under [control]",
                old.mqtt_commands == new.mqtt_commands,
            ),
        ])?;
        let node = self.node.get();
        let node = node.context("this node has not reached its cluster yet")?;
        let request = IntakeRequest::Settings(config.settings.to_toml());
        ask_intake(&node.nats, &request).await?;
        self.settings.send_replace(config.settings.clone());
        if config.http != self.config.http {
            self.web.restart(&config.http, &self.backend).await;
        }
        self.config = config;
        Ok(())
    }

    async fn stopping(&self) {
        self.leaving.cancelled().await;
    }

    async fn wait(mut self) -> anyhow::Result<()> {
        let outcome = self.life.await;
        self.web.stop().await;
        outcome.context("the node has failed")?
    }
}
