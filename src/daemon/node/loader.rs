//! Loads the partitions that the roster gives a node, on a thread of its own.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::post::Post;
use super::rounds::Arrears;
use crate::daemon::outlet::Notes;
use crate::partition::{Part, catch_up, load};

pub struct Loaded {
    pub part: Part,
    pub arrears: Arrears,
}

/// Brings each place to where its owner stopped publishing, or if that is still going on, to the present.
/// Those that come with their part go on from there.
pub async fn bring_up(
    post: Arc<Post>,
    places: Vec<(usize, Option<Loaded>)>,
) -> anyhow::Result<Vec<Loaded>> {
    let (roster, mut parts, mut earlier) = (post.bucket.refresh().await?, Vec::new(), Vec::new());
    for (place, known) in places {
        let (part, arrears) = match known {
            Some(Loaded { part, arrears }) => (part, Some(arrears)),
            // Another node may have joined meanwhile.
            None if !post.bucket.roster().places[place].concerns(post.id) => continue,
            None => (
                load(&post.nats, place, roster.places[place].snapshot).await?,
                None,
            ),
        };
        parts.push((part, roster.places[place].published));
        earlier.push(arrears);
    }
    let head = post.nats.head().await?;
    for (part, through) in &mut parts {
        if roster.places[part.place].owner != Some(post.id) {
            *through = head;
        }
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
            arrears: arrears
                .unwrap_or_else(|| Arrears::new(&part, &roster.places[part.place].snapshot, spent)),
            part,
        });
    Ok(loaded.collect())
}

pub fn note_key(place: usize, name: &str) -> String {
    format!("note.{place}.{name}")
}

pub async fn notes(post: &Post, place: usize) -> anyhow::Result<Notes> {
    let mut texts = Vec::new();
    for name in Notes::NAMES {
        let bytes = post
            .nats
            .get(&note_key(place, name))
            .await?
            .unwrap_or_default();
        texts.push(String::from_utf8_lossy(&bytes).into_owned());
    }
    Ok(Notes::new(texts))
}
