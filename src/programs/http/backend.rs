//! How the HTTP server gets its data: it sends a question to the engine's thread, and awaits the
//! answer.

use std::sync::Arc;
use std::time::Duration;

use angd_core::engine::Engine;
use angd_core::time::Micros;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::Health;
use super::question::{EngineAnswer, Question};

/// What the engine's thread runs between events, with the time of the gateway's clock.
pub type Query = Box<dyn FnOnce(&Engine, Micros) + Send>;

/// A command for the watch of one instance, as it came.
pub struct PageCommand {
    pub model: String,
    pub key: String,
    pub json: Bytes,
}

/// Carries out a command, and says what was done.
pub type CommandSink =
    Arc<dyn Fn(PageCommand) -> BoxFuture<'static, anyhow::Result<String>> + Send + Sync>;

/// The server's view of the daemon.
#[derive(Clone)]
pub struct Backend {
    pub answer: Arc<dyn Fn(Question) -> BoxFuture<'static, Option<EngineAnswer>> + Send + Sync>,
    pub health: Arc<dyn Fn() -> Health + Send + Sync>,
    /// The server drops it unless its settings allow commands.
    pub commands: Option<CommandSink>,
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
