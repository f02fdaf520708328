//! Keeps a node's lease, watches those of the others, and keeps the roster in line with both.
//!
//! A lease is a key that its node writes again and again. Each node times the others by its own clock, so
//! no two clocks need agree.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::try_join_all;

use angd_core::cluster::PARTITIONS;
use tokio::time::Instant;
use tracing::{info, warn};

use super::context::NodeContext;
use super::lease::Lease;
use crate::cluster::{INTAKE, NodeTask, Roster};
use crate::http::{Health, NodeHealth, wording};

/// How often the roster is read, and a lease is written.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(150);
const RENEW: Duration = Duration::from_millis(500);
/// How long a node may publish, from the start of the last successful renewal of its lease.
const LEASE: Duration = Duration::from_secs(4);
/// How long the other nodes must see a lease unchanged before they take over.
pub const DEAD_AFTER: Duration = Duration::from_secs(5);

/// How long a node may be without the broker before it leaves the work to nodes that have it.
const CUT_OFF_AFTER: Duration = Duration::from_secs(10);
/// A lease does not outlast a long stop of all nodes, so the roster is told this often what has been published.
const NOTE: Duration = Duration::from_secs(5);

pub struct Membership {
    node: Arc<NodeContext>,
    name: String,
    count: u64,
    renewed: Option<Instant>,
    /// Each node's latest lease, and since when it has been seen so without a break.
    seen: HashMap<u64, (Lease, Instant)>,
    checked: Instant,
    has_joined: bool,
    /// When it last had the broker, and last told the roster how far it has published.
    connected: Option<Instant>,
    noted: Instant,
}

impl Membership {
    pub fn new(node: Arc<NodeContext>, name: String) -> Self {
        Self {
            node,
            name,
            count: 0,
            renewed: None,
            seen: HashMap::new(),
            checked: Instant::now(),
            has_joined: false,
            connected: None,
            noted: Instant::now(),
        }
    }

    /// To be called every `CHECK_INTERVAL`.
    pub async fn check(&mut self) {
        let outcome = self.try_check().await;
        if outcome.is_err() {
            self.restart_timers();
        }
        let has_lease = self.node.has_lease();
        let error = outcome.err().filter(|_| !has_lease);
        let problem = error.map(|error| format!("{error:#}"));
        let refusal = self.node.survey.borrow().refusal.clone();
        let (appending, lost) = {
            let troubles = self.node.nats.troubles();
            (troubles.of(NodeTask::Append), troubles.lost.clone())
        };
        let problem = refusal.or(problem).or(appending);
        let roster = self.node.roster();
        let mut health = self.node.health_state.health();
        health.state_losses = Vec::from_iter(lost.map(|entries| {
            format!(
                "entries of the journal between {} and {} are gone, and no snapshot covered them, so their readings and commands are lost",
                entries.start(),
                entries.end()
            )
        }));
        let cluster = health.cluster.get_or_insert_default();
        match (&cluster.problem, &problem) {
            (None, Some(why)) => {
                warn!("cannot use JetStream: {why}; nothing is acknowledged until that ends")
            }
            (Some(_), None) => info!("node {} is part of the cluster", self.name),
            _ => {}
        }
        cluster.problem = problem;
        cluster.unserved = roster.places[..PARTITIONS]
            .iter()
            .filter(|place| !place.is_served)
            .count();
        cluster.nodes = self.nodes(&roster);
    }

    async fn try_check(&mut self) -> anyhow::Result<()> {
        let (node, began) = (self.node.clone(), Instant::now());
        let health = node.health_state.report(node.client.counts());
        // The others are to take over from a node whose engines are stuck.
        anyhow::ensure!(!health.engine_stuck, "its engines are stuck");
        if health.broker_problem.is_none() {
            self.connected = Some(began);
        }
        let renews = self.renewed.is_none_or(|renewed| began >= renewed + RENEW);
        if renews {
            self.lease(health).write(&node.nats, node.id).await?;
            self.watch_others().await?;
        }
        let mut dead = Vec::new();
        for (id, (lease, since)) in &self.seen {
            if *id != node.id && self.checked - *since > DEAD_AFTER {
                dead.push((*id, lease.clone()));
            }
        }
        let has_joined = self.has_joined;
        let is_cut_off = self.is_cut_off();
        let notes = began >= self.noted + NOTE;
        let amend = node.roster_store.amend(|roster| {
            node.news().is_first_up |= !has_joined && roster.nodes.is_empty();
            dead.iter()
                .for_each(|(id, lease)| roster.remove(*id, &lease.published));
            roster.enter(node.id, node.leaving.is_cancelled() || is_cut_off);
            roster.places[INTAKE]
                .owner
                .take_if(|owner| is_cut_off && *owner == node.id);
            if notes {
                roster.note(node.id, &node.news().published);
            }
        });
        amend.await?;
        if notes {
            self.noted = began;
        }
        if !std::mem::replace(&mut self.has_joined, true) {
            node.news().is_first_up &= node.roster().places[INTAKE].owner == Some(node.id);
        }
        if renews {
            self.renewed = Some(began);
            node.lease.send_replace(began + LEASE);
        }
        for (id, lease) in dead {
            let name = Some(lease.health.name)
                .filter(|name| !name.is_empty())
                .unwrap_or(format!("{id:x}"));
            warn!("node {name} has not renewed its lease, and the others take over");
            self.seen.remove(&id);
        }
        Ok(())
    }

    /// Whether it cannot reach the broker, and another node can.
    fn is_cut_off(&self) -> bool {
        let has_it = |peer: &u64| {
            let seen = self.seen.get(peer);
            *peer != self.node.id && seen.is_some_and(|(lease, _)| lease.reaches_broker)
        };
        self.connected
            .is_none_or(|connected| connected.elapsed() > CUT_OFF_AFTER)
            && self.node.roster().staying().iter().any(has_it)
    }

    /// Why work that the roster gives this node, and that no other will take, is not being done.
    fn halt(&self) -> Option<String> {
        let (node, roster) = (&self.node, self.node.roster());
        let mut own = roster.places[..PARTITIONS]
            .iter()
            .filter(|place| place.owner == Some(node.id));
        let is_intake = roster.places[INTAKE].owner == Some(node.id);
        let is_loading = own.clone().any(|place| !place.is_served);
        let is_serving = own.any(|place| place.is_served);
        let tasks = [
            (NodeTask::Append, is_intake, "cannot write the journal"),
            (NodeTask::OpenIntake, is_intake, "cannot take readings in"),
            (NodeTask::Load, is_loading, "cannot load its partitions"),
            (NodeTask::Follow, is_serving, "cannot read the journal"),
        ];
        let session = node.news().intake_problem.clone();
        let mut tasks = tasks.into_iter().filter(|(_, is_own, _)| *is_own);
        tasks
            .find_map(|(task, _, what)| Some(format!("{what}: {}", node.nats.troubles().of(task)?)))
            .or(session.map(|why| format!("cannot hold the MQTT session: {why}")))
    }

    fn lease(&mut self, health: Health) -> Lease {
        self.count += 1;
        let halt = self.halt();
        let snapshot_problem = self.node.nats.troubles().of(NodeTask::Snapshot);
        let (news, reaches_broker) = (self.node.news(), health.broker_problem.is_none());
        let health = NodeHealth {
            name: self.name.clone(),
            instances: self.node.instances.load(Relaxed),
            messages_received: health.messages_received,
            predictions_published: health.predictions_published,
            predictions_dropped: health.predictions_dropped,
            problems: wording::problems(&Health {
                cluster: None,
                ..health
            }),
            halt,
            snapshot_problem,
            ..NodeHealth::default()
        };
        Lease {
            count: self.count,
            published: news.published.clone(),
            reaches_broker,
            health,
        }
    }

    async fn watch_others(&mut self) -> anyhow::Result<()> {
        let (nats, roster) = (&self.node.nats, self.node.roster());
        let read = async |id: u64| anyhow::Ok((id, Lease::of(nats, id).await?));
        let began = Instant::now();
        let leases = try_join_all(roster.nodes.iter().map(|peer| read(peer.id))).await?;
        // What this node could not do meanwhile, the others may not have been able to do either.
        if began - std::mem::replace(&mut self.checked, began) > LEASE / 2 {
            self.restart_timers();
        }
        let before = std::mem::take(&mut self.seen);
        for (id, lease) in leases {
            let same = before.get(&id).filter(|(old, _)| old.count == lease.count);
            let since = same.map_or(Instant::now(), |(_, since)| *since);
            self.seen.insert(id, (lease, since));
        }
        Ok(())
    }

    fn restart_timers(&mut self) {
        self.seen
            .values_mut()
            .for_each(|(_, since)| *since = Instant::now());
    }

    fn nodes(&self, roster: &Roster) -> Vec<NodeHealth> {
        let nodes = roster.nodes.iter().filter_map(|peer| {
            let holds = |place: &usize| roster.places[*place].owner == Some(peer.id);
            Some(NodeHealth {
                partitions: (0..PARTITIONS).filter(holds).collect(),
                intake: holds(&INTAKE),
                leaving: peer.leaving,
                ..self.seen.get(&peer.id)?.0.health.clone()
            })
        });
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        nodes
    }

    /// Whether it holds no partition that another node is going to take.
    pub fn may_go(&self) -> bool {
        let roster = self.node.roster();
        let holds = roster.places[..PARTITIONS]
            .iter()
            .any(|place| place.owner == Some(self.node.id));
        !self.node.has_lease() || !holds || roster.staying().is_empty()
    }

    /// To be called once its engines have stopped. Returns whether it was the last node.
    pub async fn go(self) -> anyhow::Result<bool> {
        let (node, published) = (&self.node, self.node.news().published.clone());
        node.roster_store
            .amend(|roster| {
                roster.remove(node.id, &published);
                roster.nodes.is_empty()
            })
            .await
    }
}
