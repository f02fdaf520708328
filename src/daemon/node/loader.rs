//! Loads the partitions that the roster gives a node, on a thread of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::lease::Lease;
use super::post::Post;
use super::rounds::Arrears;
use crate::cluster::Key;
use crate::daemon::outlet::Notes;
use crate::partition::{Part, catch_up, load};

pub struct Loaded {
    pub part: Part,
    pub arrears: Arrears,
}

/// Brings each place as far as its predictions are known to be published, and no further: its owner may die.
/// Those that come with their part go on from there.
pub async fn bring_up(
    post: Arc<Post>,
    places: Vec<(usize, Option<Loaded>)>,
) -> anyhow::Result<Vec<Loaded>> {
    let (roster, mut parts, mut earlier) = (post.board.refresh().await?, Vec::new(), Vec::new());
    for (place, known) in places {
        let (part, arrears) = match known {
            Some(Loaded { part, arrears }) => (part, Some(arrears)),
            // Another node may have joined meanwhile.
            None if !post.board.roster().places[place].concerns(post.id) => continue,
            None => (
                load(&post.nats, place, roster.places[place].snapshot).await?,
                None,
            ),
        };
        parts.push((part, roster.places[place].published));
        earlier.push(arrears);
    }
    let mut published = HashMap::new();
    for node in roster.nodes.iter().filter(|node| node.id != post.id) {
        let lease = Lease::of(&post.nats, node.id).await?;
        published.extend(
            lease
                .published
                .into_iter()
                .filter(|(place, _)| roster.places[*place].owner == Some(node.id)),
        );
    }
    for (part, through) in &mut parts {
        *through = published
            .get(&part.place)
            .map_or(*through, |frame| (*through).max(*frame));
    }
    let began = Instant::now();
    catch_up(&post.nats, &mut parts).await?;
    let spent = began
        .elapsed()
        .checked_div(parts.len() as u32)
        .unwrap_or(Duration::ZERO);
    let loaded = parts
        .into_iter()
        .zip(earlier)
        .map(|((part, _), arrears)| Loaded {
            arrears: arrears.unwrap_or(Arrears::new(spent)),
            part,
        });
    Ok(loaded.collect())
}

pub async fn notes(post: &Post, place: usize) -> anyhow::Result<Notes> {
    let mut texts = Vec::new();
    for name in Notes::NAMES {
        let bytes = post.nats.get(Key::Note(place, name)).await?;
        texts.push(String::from_utf8_lossy(&bytes).into_owned());
    }
    Ok(Notes::new(texts))
}
