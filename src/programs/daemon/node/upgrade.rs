//! Takes over a cluster from an earlier release, once none of its nodes runs.
//!
//! Nodes of two formats never work together: the earlier ones could not read what the later ones write.

use angd_core::stored::FORMAT;
use anyhow::{bail, ensure};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};
use tracing::info;

use super::lease::Lease;
use super::membership::{CHECK_INTERVAL, DEAD_AFTER};
use crate::cluster::{Nats, RosterStore};

const WAITING: &str = "nodes of an earlier release still run; this one joins once all have stopped";

/// It fails, and changes nothing, while an earlier node renews its lease.
pub async fn upgrade(nats: &Nats, roster_store: &RosterStore) -> anyhow::Result<()> {
    let nodes = Vec::from_iter(roster_store.roster().nodes.iter().map(|node| node.id));
    let read = || try_join_all(nodes.iter().map(|node| Lease::of(nats, *node)));
    if roster_store.is_current() {
        return Ok(());
    }
    let (leases, since) = (read().await?, Instant::now());
    while !roster_store.roster().nodes.is_empty() && since.elapsed() <= DEAD_AFTER {
        sleep(CHECK_INTERVAL).await;
        let later = read().await?;
        roster_store.refresh().await?;
        if roster_store.is_current() {
            return Ok(());
        }
        if leases.iter().zip(later).any(|(a, b)| a.count != b.count) {
            bail!(WAITING);
        }
    }
    let upgraded = roster_store.upgrade(|roster| {
        for (node, lease) in nodes.iter().zip(&leases) {
            roster.remove(*node, &lease.published);
        }
    });
    ensure!(upgraded.await?, WAITING);
    info!("the cluster's state is now in format {FORMAT}, which no older angd reads");
    Ok(())
}
