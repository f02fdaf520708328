//! A node from its first connection to its leave.

use std::sync::Arc;
use std::time::Duration;

use angd_core::config::Settings;
use anyhow::{Context, bail};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::context::{NodeContext, on_thread, random_id};
use super::intake;
use super::membership::{CHECK_INTERVAL, Membership};
use super::owner::Owner;
use super::upgrade::upgrade;
use crate::cluster::{Nats, RosterStore, StreamSurvey};
use crate::config::{Cluster, Config};
use crate::daemon::discovery::BIRTH;
use crate::daemon::health_state::HealthState;
use crate::daemon::link::new_client_id;
use crate::daemon::report::Reporter;
use crate::mqtt::{self, Client, ClientOptions, Publish};
use crate::partition::InitialState;
use crate::store::Disk;

/// How long a stop waits for other nodes to load its partitions: well inside systemd's timeout of 90 s.
const STOP_PATIENCE: Duration = Duration::from_secs(60);
/// How often the streams are checked.
const SURVEY: Duration = Duration::from_secs(1);

/// While JetStream does not answer, the last survey holds.
async fn keep_surveying(node: Arc<NodeContext>) {
    loop {
        let last = node.survey.borrow().clone();
        if let Ok(survey) = node.nats.survey(&last).await
            && survey != last
        {
            node.survey.send_replace(survey);
        }
        sleep(SURVEY).await;
    }
}

pub struct Lifecycle {
    pub config: Config,
    pub cluster: Cluster,
    pub name: String,
    pub health_state: Arc<HealthState>,
    pub settings: watch::Receiver<Arc<Settings>>,
    /// It is set once the node has reached its cluster.
    pub node: Arc<std::sync::OnceLock<Arc<NodeContext>>>,
    pub leaving: CancellationToken,
}

impl Lifecycle {
    pub async fn run(self) -> anyhow::Result<()> {
        let Some(reached) = self.leaving.run_until_cancelled(self.reach()).await else {
            return Ok(());
        };
        let (nats, roster_store) = reached?;
        let client_id = self.config.mqtt.client_id.clone();
        let client_id = client_id.unwrap_or(roster_store.roster().client_id.clone());
        let births = Vec::from_iter(self.config.home_assistant.then_some(BIRTH));
        let options = ClientOptions {
            checks: Some(self.config.settings.prefix.to_string()),
            ..ClientOptions::new(self.config.mqtt.clone(), &client_id, &births)
        };
        let (sender, events) = mqtt::events();
        let node = Arc::new(NodeContext {
            id: random_id(),
            client: Client::start(options, sender),
            lease: watch::Sender::new(Instant::now()),
            survey: watch::Sender::default(),
            instances: 0.into(),
            news: Default::default(),
            config: self.config,
            health_state: self.health_state,
            settings: self.settings,
            leaving: self.leaving,
            nats,
            roster_store,
            client_id,
        });
        let _ = self.node.set(node.clone());
        let _surveying = AbortOnDropHandle::new(tokio::spawn(keep_surveying(node.clone())));
        let _hearing =
            AbortOnDropHandle::new(tokio::spawn(node.nats.clone().hear_of_full_servers()));

        let stop = CancellationToken::new();
        let mut membership = Membership::new(node.clone(), self.name);
        let (owner, stopped, for_intake) = (Owner::new(node.clone())?, stop.clone(), node.clone());
        let owner = on_thread(async move || owner.run(events, stopped).await);
        let mut intake = on_thread(async move || intake::keep(for_intake).await);
        while !(node.leaving.is_cancelled() || owner.is_finished() || intake.is_finished()) {
            membership.check().await;
            node.leaving
                .run_until_cancelled(sleep(CHECK_INTERVAL))
                .await;
        }
        node.leaving.cancel();
        let hand_over = async {
            loop {
                membership.check().await;
                if owner.is_finished() || intake.is_finished() && membership.may_go() {
                    return;
                }
                sleep(CHECK_INTERVAL / 3).await;
            }
        };
        let _ = tokio::time::timeout(STOP_PATIENCE, hand_over).await;
        stop.cancel();
        let outcome = owner.await.context("the engines' thread has failed");
        let of_intake = tokio::time::timeout(CHECK_INTERVAL, &mut intake)
            .await
            .unwrap_or(Ok(()));
        let left = membership.go().await;
        if left.as_ref().is_ok_and(|is_last| *is_last) {
            let status = angd_core::topic::status(&node.config.settings.prefix);
            node.client
                .publish(Publish::at_least_once(status, "offline").retained());
        }
        node.client.close().await;
        match left {
            Ok(_) => info!("this node has left the cluster"),
            Err(error) => {
                warn!("stopped without telling the cluster, which will notice by itself: {error:#}")
            }
        }
        of_intake.context("the intake's thread has failed")?;
        outcome?
    }

    /// Keeps trying, and says why it has to. It fails only for a state folder that cannot be used.
    async fn reach(&self) -> anyhow::Result<(Nats, RosterStore)> {
        let (mut nats, mut has_moved, mut report) =
            (None, false, Reporter::new(self.health_state.clone()));
        loop {
            let outcome = match self.open(&mut nats).await {
                Ok((nats, Some(roster_store))) => {
                    self.mention_folder(has_moved);
                    return Ok((nats, roster_store));
                }
                Ok((nats, None)) => self
                    .found(nats)
                    .await?
                    .map(|has_created| has_moved = has_created),
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                report.warn(&format!(
                    "cannot use JetStream: {error:#}; angd keeps trying"
                ));
                let problem = Some(format!("{error:#}"));
                (self.health_state.health().cluster.get_or_insert_default()).problem = problem;
                self.health_state.beat();
                sleep(Duration::from_secs(1)).await;
            }
        }
    }

    async fn open(&self, known: &mut Option<Nats>) -> anyhow::Result<(Nats, Option<RosterStore>)> {
        let nats = match known {
            Some(nats) => nats,
            None => known.insert(Nats::connect(&self.cluster).await?),
        };
        nats.prepare().await?;
        if let Some(refusal) = nats.survey(&StreamSurvey::default()).await?.refusal {
            bail!(refusal);
        }
        let roster_store = RosterStore::open(nats).await?;
        if let Some(roster_store) = &roster_store {
            upgrade(nats, roster_store).await?;
        }
        Ok((nats.clone(), roster_store))
    }

    /// The inner error is one of NATS.
    async fn found(&self, nats: Nats) -> anyhow::Result<anyhow::Result<bool>> {
        let config = self.config.clone();
        let mut work = on_thread(async move || {
            let state = match Disk::exists(&config.state_dir) {
                true => {
                    InitialState::from_folder(&config.state_dir, config.settings, config.threads)?
                }
                false => InitialState::fresh(config.settings),
            };
            let client_id = state.client_id.clone().unwrap_or_else(new_client_id);
            Ok(state.found(&nats, random_id(), client_id).await)
        });
        loop {
            self.health_state.beat();
            if let Ok(outcome) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
                return outcome?;
            }
        }
    }

    fn mention_folder(&self, has_created: bool) {
        let folder = self.config.state_dir.display();
        match (has_created, Disk::exists(&self.config.state_dir)) {
            (true, true) => {
                info!("the cluster starts from the state in {folder}, which is no longer used")
            }
            (true, false) => info!("the cluster is new, and starts with no state"),
            (false, true) => {
                warn!("the cluster has a state already, so that in {folder} is not used")
            }
            (false, false) => {}
        }
    }
}
