//! What the tasks of one node share.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use angd_core::config::Settings;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::{Nats, NodeTask, Roster, RosterStore, StreamSurvey};
use crate::config::Config;
use crate::daemon::health_state::HealthState;
use crate::mqtt::Client;

pub struct NodeContext {
    /// New at each start.
    pub id: u64,
    pub nats: Nats,
    pub roster_store: RosterStore,
    /// The latest of the streams.
    pub survey: watch::Sender<StreamSurvey>,
    /// As it was at the start.
    pub config: Config,
    /// The client id of the intake's MQTT session.
    pub client_id: String,
    /// For what its partitions publish.
    pub client: Client,
    pub health_state: Arc<HealthState>,
    /// This node's settings; the cluster's may differ.
    pub settings: watch::Receiver<Arc<Settings>>,
    /// Until when no other node takes what the roster gives this one.
    pub lease: watch::Sender<Instant>,
    /// It is cancelled when the node is to hand over and stop.
    pub leaving: CancellationToken,
    pub instances: AtomicUsize,
    pub news: Mutex<News>,
}

/// What its tasks have to say to the other nodes, and to each other.
#[derive(Default)]
pub struct News {
    /// Each partition that it serves, with the frame up to which it has published.
    pub published: Vec<(usize, u64)>,
    pub intake_problem: Option<String>,
    /// Whether it found the cluster stopped, so that its own settings are to hold.
    pub is_first_up: bool,
}

impl NodeContext {
    pub fn news(&self) -> MutexGuard<'_, News> {
        self.news.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn roster(&self) -> Arc<Roster> {
        self.roster_store.roster()
    }

    /// Notes for the status whether a task works.
    pub fn note<T>(&self, task: NodeTask, outcome: &anyhow::Result<T>) {
        self.nats.troubles().note(task, outcome.as_ref().err());
    }

    /// The roster is to be looked at after this, since it is read before a lease is renewed.
    pub fn has_lease(&self) -> bool {
        Instant::now() < *self.lease.borrow()
    }

    pub fn owns(&self, place: usize) -> bool {
        self.has_lease() && self.roster().places[place].owner == Some(self.id)
    }

    /// Completes once `owns` is as wanted.
    pub async fn until_owning(&self, place: usize, wanted: bool) {
        let (mut lease, mut roster) = (self.lease.subscribe(), self.roster_store.watch());
        while self.owns(place) != wanted {
            let end = *lease.borrow_and_update();
            tokio::select! {
                _ = lease.changed() => {}
                _ = roster.changed() => {}
                () = tokio::time::sleep_until(end), if !wanted => {}
            }
        }
    }
}

/// Runs work that computes for long on a thread of its own.
pub fn on_thread<T: Send + 'static>(
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> tokio::task::JoinHandle<T> {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || runtime.block_on(work()))
}

pub fn random_id() -> u64 {
    angd_core::topic::fingerprint(&crate::mqtt::random_hex::<16>())
}
