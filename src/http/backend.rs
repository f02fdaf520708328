//! How the server asks the daemon.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::Health;
use crate::engine::Engine;
use crate::time::Micros;

/// A question that the engine's thread runs between events, with the time of the gateway's clock.
pub type Query = Box<dyn FnOnce(&Engine, Micros) + Send>;

/// The server's view of the daemon.
#[derive(Clone)]
pub struct Backend {
    pub queries: mpsc::Sender<Query>,
    pub health: Arc<dyn Fn() -> Health + Send + Sync>,
}

impl Backend {
    /// The engine's answer, or `None` if it gives none in time.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Engine, Micros) -> T + Send + 'static,
    ) -> Option<T> {
        /// Half of the time that Prometheus gives a scrape.
        const PATIENCE: Duration = Duration::from_secs(5);
        let (reply, answer) = oneshot::channel();
        let query: Query = Box::new(move |engine, now| {
            if !reply.is_closed() {
                let _ = reply.send(question(engine, now));
            }
        });
        let asked = async {
            self.queries.send(query).await.ok()?;
            answer.await.ok()
        };
        tokio::time::timeout(PATIENCE, asked).await.ok()?
    }
}
