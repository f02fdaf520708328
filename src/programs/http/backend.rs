//! How the HTTP server gets its data: it sends a question to the engine's thread, and awaits the
//! answer.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use angd_core::engine::Engine;
use angd_core::time::Micros;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};

use super::Health;
use super::question::{EngineAnswer, Question};

/// What the engine's thread runs between events, with the time of the gateway's clock.
pub type Query = Box<dyn FnOnce(&Engine, Micros) + Send>;

/// Who has asked the page for a change.
#[derive(Clone)]
pub struct Sender {
    /// As the proxy or else the request names them.
    pub name: Option<String>,
    pub address: IpAddr,
}

impl std::fmt::Display for Sender {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(f, "\"{name}\" on the page, from {}", self.address),
            None => write!(f, "someone on the page, from {}", self.address),
        }
    }
}

/// A command for one instance, as it came.
pub struct PageCommand {
    pub model: String,
    pub key: String,
    pub json: Bytes,
    pub sender: Sender,
}

/// What the page asks about the config's models.
#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum EditRequest {
    /// The table of a model, if one is named, and the file's version.
    Read {
        model: Option<String>,
    },
    /// The sensors that are heard.
    Listen {
        #[serde(default)]
        search: String,
    },
    Check(ModelEdit),
    Apply(ModelEdit),
    /// Adds `[weather]`, for the place that Home Assistant has.
    UseOpenMeteo,
}

/// Without a `model` it adds one, and without a `table` it removes one.
#[derive(Deserialize)]
pub struct ModelEdit {
    pub version: String,
    pub model: Option<String>,
    pub table: Option<String>,
}

/// The error of an edit that was made of another version of the file.
#[derive(Debug, thiserror::Error)]
#[error("the config file has changed since this form was opened, so nothing was saved")]
pub struct Outdated;

pub struct EditCall {
    pub request: EditRequest,
    pub sender: Sender,
    pub reply: oneshot::Sender<anyhow::Result<serde_json::Value>>,
}

/// Carries out a command, and gives what was done, or the CSV that was asked for.
pub type CommandSink =
    Arc<dyn Fn(PageCommand) -> BoxFuture<'static, anyhow::Result<String>> + Send + Sync>;

/// The server's view of the daemon.
#[derive(Clone)]
pub struct Backend {
    pub answer: Arc<dyn Fn(Question) -> BoxFuture<'static, Option<EngineAnswer>> + Send + Sync>,
    pub health: Arc<dyn Fn() -> Health + Send + Sync>,
    /// The server drops these two unless its settings allow commands.
    pub commands: Option<CommandSink>,
    pub edits: Option<mpsc::Sender<EditCall>>,
}

impl Backend {
    /// For a daemon with one engine, whose thread takes the `queries`.
    pub fn lone(
        queries: mpsc::Sender<Query>,
        health: impl Fn() -> Health + Send + Sync + 'static,
    ) -> Self {
        let answer = move |question: Question| -> BoxFuture<_> {
            let (queries, (reply, answer)) = (queries.clone(), oneshot::channel());
            let query: Query = Box::new(move |engine, now| {
                if !reply.is_closed() {
                    let _ = reply.send(question.put_to(engine, now));
                }
            });
            Box::pin(async move {
                queries.send(query).await.ok()?;
                answer.await.ok()
            })
        };
        Self {
            answer: Arc::new(answer),
            health: Arc::new(health),
            commands: None,
            edits: None,
        }
    }

    /// `None` if there is no answer in time.
    pub(super) async fn ask(&self, question: Question) -> Option<EngineAnswer> {
        /// Half of the time that Prometheus gives a scrape.
        const PATIENCE: Duration = Duration::from_secs(5);

        tokio::time::timeout(PATIENCE, (self.answer)(question))
            .await
            .ok()?
    }
}
