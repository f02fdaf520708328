//! A daemon that is one node of a cluster.
//!
//! ```text
//! broker ─▶ intake, on one node ─▶ journal in JetStream ─▶ each node's partitions ─▶ broker
//!                  └─▶ keeper: leases and the roster        └─▶ snapshots
//! ```

mod holdings;
mod intake;
mod keeper;
mod lease;
mod life;
mod loader;
mod memory;
mod owner;
mod post;
mod questions;
mod redeliveries;
mod rounds;
mod scribe;
mod upgrade;

use std::sync::{Arc, OnceLock};

use anyhow::Context;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::running::{Running, ensure_unchanged};
use super::vitals::Vitals;
use super::web::Web;
use crate::config::{Cluster, Config, Settings};
use crate::http::{Backend, ClusterHealth, Health};
use crate::mqtt::{Client, Options};
use crate::partition::{Plea, plead};
use life::Life;
use post::Post;
use questions::Questions;

pub struct Node {
    config: Config,
    settings: watch::Sender<Arc<Settings>>,
    post: Arc<OnceLock<Arc<Post>>>,
    web: Web,
    backend: Backend,
    vitals: Arc<Vitals>,
    leaving: CancellationToken,
    life: JoinHandle<anyhow::Result<()>>,
}

impl Node {
    /// It waits neither for NATS nor for the broker.
    pub async fn start(
        config: Config,
        cluster: Cluster,
        leaving: CancellationToken,
        vitals: Arc<Vitals>,
    ) -> anyhow::Result<Self> {
        let options = Options::new(config.mqtt.clone(), "", &[]);
        Client::check(&options)?;
        let (post, settings) = (
            Arc::new(OnceLock::new()),
            watch::Sender::new(config.settings.clone()),
        );
        let backend = backend(post.clone(), vitals.clone());
        vitals.health().broker = Client::describe(&options);
        let (web, address) = Web::start(&config.http, &backend).await;
        let port = address.unwrap_or(config.http.listen).port();
        let name = format!(
            "{}:{port}",
            rustix::system::uname().nodename().to_string_lossy()
        );
        info!(
            "angd {} is node {name}, with its state in {}",
            env!("CARGO_PKG_VERSION"),
            config.place()
        );
        vitals.health().cluster = Some(ClusterHealth {
            node: name.clone(),
            problem: Some("not connected yet".into()),
            ..ClusterHealth::default()
        });

        let life = Life {
            config: config.clone(),
            vitals: vitals.clone(),
            settings: settings.subscribe(),
            post: post.clone(),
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
            post,
            web,
            backend,
            vitals,
            leaving,
            life,
        })
    }
}

fn backend(post: Arc<OnceLock<Arc<Post>>>, vitals: Arc<Vitals>) -> Backend {
    let (asked, questions) = (post.clone(), Arc::new(Questions::default()));
    Backend {
        answer: Arc::new(move |question| {
            let (post, questions) = (asked.get().cloned(), questions.clone());
            Box::pin(async move { questions.put(&post?.nats, question).await })
        }),
        health: Arc::new(move || {
            let mut health = vitals.report(
                post.get()
                    .map(|post| post.client.counts())
                    .unwrap_or_default(),
            );
            let of_intake = || post.get()?.news().intake_problem.clone();
            health.broker_problem = health.broker_problem.or_else(of_intake);
            health
        }),
    }
}

impl Running for Node {
    fn vitals(&self) -> &Vitals {
        &self.vitals
    }

    fn health(&self) -> Health {
        (self.backend.health)()
    }

    async fn apply(&mut self, config: Config) -> anyhow::Result<()> {
        let (old, new) = (&self.config, &config);
        ensure_unchanged(&[
            ("[cluster]", old.cluster == new.cluster),
            ("[mqtt]", old.mqtt == new.mqtt),
            ("threads", old.threads == new.threads),
            ("home_assistant", old.home_assistant == new.home_assistant),
        ])?;
        let post = self
            .post
            .get()
            .context("this node has not reached its cluster yet")?;
        plead(&post.nats, &Plea::Settings(config.settings.to_toml())).await?;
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
