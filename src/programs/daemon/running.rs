//! What a process does with a lone daemon or a node of a cluster, once that has started.

use tracing::{error, info};

use super::health_state::HealthState;
use crate::config::{Config, Mqtt};
use crate::http::{EditCall, Health};

/// Refuses a reload that changes a setting which is only read at the start.
pub(super) fn ensure_unchanged(settings: &[(&str, bool)]) -> anyhow::Result<()> {
    for (name, is_same) in settings {
        anyhow::ensure!(*is_same, "a change to {name} needs a restart");
    }
    Ok(())
}

#[expect(async_fn_in_trait, reason = "it is run on the thread that started it")]
pub trait Running: Sized {
    fn health_state(&self) -> &HealthState;

    fn health(&self) -> Health;

    /// The one that it runs.
    fn config(&self) -> &Config;

    /// How to reach its broker, also an embedded one.
    fn mqtt(&self) -> Mqtt {
        self.config().mqtt.clone()
    }

    /// After an error the old config holds.
    async fn apply(&mut self, config: Config) -> anyhow::Result<()>;

    /// Completes once it has been told to stop, or has failed.
    async fn stopping(&self);

    /// What the page next asks about the config file; `None` once it is `stopping`.
    async fn next_edit(&mut self) -> Option<EditCall> {
        self.stopping().await;
        None
    }

    /// Waits for the shutdown, and then until all is sent and stored.
    async fn wait(self) -> anyhow::Result<()>;

    /// Applies a config. If it is wrong the old one stays, and the status says why.
    async fn reload(&mut self, config: anyhow::Result<Config>) {
        let outcome = async { self.apply(config?).await }.await;
        let problem = outcome.err().map(|error| format!("{error:#}"));
        match &problem {
            None => info!("reloaded the config"),
            Some(problem) => error!("the new config is refused, and the old one stays: {problem}"),
        }
        self.health_state().health().config_problem = problem;
    }
}
