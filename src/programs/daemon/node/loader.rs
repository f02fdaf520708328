//! Loads the partitions that the roster gives a node, on a thread of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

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
pub async fn bring_up(
    node: Arc<NodeContext>,
    places: Vec<(usize, Option<Loaded>)>,
) -> anyhow::Result<Vec<Loaded>> {
    let (roster, mut parts, mut earlier) =
        (node.roster_store.refresh().await?, Vec::new(), Vec::new());
    for (place, known) in places {
        let (part, replay_cost) = match known {
            Some(Loaded { part, replay_cost }) => (part, Some(replay_cost)),
            // Another node may have joined meanwhile.
            None if !node.roster_store.roster().places[place].concerns(node.id) => {
                continue;
            }
            None => (
                load(&node.nats, place, roster.places[place].snapshot).await?,
                None,
            ),
        };
        parts.push((part, roster.places[place].published));
        earlier.push(replay_cost);
    }
    let mut published = HashMap::new();
    for peer in roster.nodes.iter().filter(|peer| peer.id != node.id) {
        let lease = Lease::of(&node.nats, peer.id).await?;
        published.extend(
            lease
                .published
                .into_iter()
                .filter(|(place, _)| roster.places[*place].owner == Some(peer.id)),
        );
    }
    for (part, through) in &mut parts {
        *through = published
            .get(&part.place)
            .map_or(*through, |frame| (*through).max(*frame));
    }
    let began = Instant::now();
    catch_up(&node.nats, &mut parts).await?;
    let spent = began
        .elapsed()
        .checked_div(parts.len() as u32)
        .unwrap_or(Duration::ZERO);
    let loaded = parts
        .into_iter()
        .zip(earlier)
        .map(|((part, _), replay_cost)| Loaded {
            replay_cost: replay_cost.unwrap_or(ReplayCost::new(spent)),
            part,
        });
    Ok(loaded.collect())
}

pub async fn notes(node: &NodeContext, place: usize) -> anyhow::Result<Notes> {
    let mut texts = Vec::new();
    for name in Notes::NAMES {
        let bytes = node.nats.get(Key::Note(place, name)).await?;
        texts.push(String::from_utf8_lossy(&bytes).into_owned());
    }
    Ok(Notes::new(texts))
}
