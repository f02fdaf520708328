//! Loads the partitions that the roster gives a node, on a thread of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::context::NodeContext;
use super::lease::Lease;
use super::rounds::ReplayCost;
use crate::cluster::Key;
use crate::daemon::outlet::Notes;
use crate::partition::{PartitionEngine, catch_up, load};

pub struct Loaded {
    pub part: PartitionEngine,
    pub replay_cost: ReplayCost,
}

/// Brings each place as far as its predictions are known to be published, and no further: its owner may die.
/// Those that come with their part go on from there.
pub async fn load_all(
    node: Arc<NodeContext>,
    places: Vec<(usize, Option<Loaded>)>,
) -> anyhow::Result<Vec<Loaded>> {
    let roster = node.roster_store.refresh().await?;
    let (mut parts, mut earlier_costs) = (Vec::new(), Vec::new());
    for (place, known) in places {
        let snapshot = roster.places[place].snapshot;
        let (part, replay_cost) = match known {
            Some(Loaded { part, replay_cost }) => (part, Some(replay_cost)),
            // Another node may have joined meanwhile.
            None if !node.roster().places[place].concerns(node.id) => continue,
            None => (load(&node.nats, place, snapshot).await?, None),
        };
        parts.push((part, roster.places[place].published));
        earlier_costs.push(replay_cost);
    }
    // An owner's lease is more recent than the roster.
    for peer in roster.nodes.iter().filter(|peer| peer.id != node.id) {
        let published = BTreeMap::from_iter(Lease::of(&node.nats, peer.id).await?.published);
        for (part, through) in &mut parts {
            if roster.places[part.place].owner == Some(peer.id)
                && let Some(frame) = published.get(&part.place)
            {
                *through = (*through).max(*frame);
            }
        }
    }
    let began = Instant::now();
    catch_up(&node.nats, &mut parts).await?;
    let spent = began.elapsed() / parts.len().max(1) as u32;
    let loaded = |((part, _), cost): (_, Option<ReplayCost>)| Loaded {
        replay_cost: cost.unwrap_or(ReplayCost::new(spent)),
        part,
    };
    Ok(parts.into_iter().zip(earlier_costs).map(loaded).collect())
}

pub async fn notes(node: &NodeContext, place: usize) -> anyhow::Result<Notes> {
    let mut texts = Vec::new();
    for name in Notes::NAMES {
        let bytes = node.nats.get(Key::Note(place, name)).await?;
        texts.push(String::from_utf8_lossy(&bytes).into_owned());
    }
    Ok(Notes::new(texts))
}
