//! Brings partitions back: each from its snapshot, and then all together through the journal.

use angd_core::engine::Output;
use anyhow::Context;
use futures_util::future::try_join_all;

use super::frames::FrameRecords;
use super::part::PartitionEngine;
use super::takeover::read_trace;
use crate::cluster::{INTAKE, Nats, Roster, Snapshot, SnapshotReader, SnapshotWriter};

/// The first of these places that are worth one pass through the journal, and fit in memory together.
pub fn within_a_load(roster: &Roster, places: impl IntoIterator<Item = usize>) -> Vec<usize> {
    const BYTES: u64 = 1 << 30;

    let mut bytes = 0;
    let fits = |place: &usize| {
        let before = bytes;
        bytes += roster.places[*place].snapshot.bytes;
        before < BYTES
    };
    places.into_iter().take_while(fits).collect()
}

impl PartitionEngine {
    /// In one go, for a part that takes no frames meanwhile.
    pub async fn write_snapshot(&mut self, nats: &Nats, id: u64) -> anyhow::Result<Snapshot> {
        let mut writer = SnapshotWriter::new(nats, self.place, id, self.frame);
        let mut cut = self.cut();
        while let Some(item) = self.next_item(&mut cut) {
            writer.push(&item).await?;
        }
        writer.finish().await
    }
}

/// It fails if a newer snapshot takes this one's place meanwhile.
pub async fn load(
    nats: &Nats,
    place: usize,
    snapshot: Snapshot,
) -> anyhow::Result<PartitionEngine> {
    let load = async {
        let mut items = SnapshotReader::new(nats, place, snapshot);
        let head = items.next().await?.context("it is empty")?;
        let mut part = PartitionEngine::from_head(place, &head, snapshot.through)?;
        while let Some(item) = items.next().await? {
            part.restore(&item)?;
        }
        anyhow::Ok(part)
    };
    load.await
        .with_context(|| format!("cannot load the snapshot of partition {place}"))
}

/// Replays the journal for each part up to its own frame. What that gives was published when it was new.
pub async fn catch_up(nats: &Nats, parts: &mut [(PartitionEngine, u64)]) -> anyhow::Result<()> {
    /// Frames that are applied at once.
    const RUN: usize = 32;

    let behind = || parts.iter().filter(|(part, through)| part.frame < *through);
    let (Some(after), Some(last)) = (
        behind().map(|(part, _)| part.frame).min(),
        behind().map(|(_, through)| *through).max(),
    ) else {
        return Ok(());
    };
    let wanted = behind().try_fold(0, |all, (part, _)| Some(all | part.wanted()?));
    // Only now, since an owner may have skipped an event after the snapshot was loaded.
    let partitions = parts.iter_mut().filter(|(part, _)| part.place != INTAKE);
    try_join_all(partitions.map(async |(part, _)| {
        part.crash_guard = read_trace(nats, part.place).await?;
        anyhow::Ok(())
    }))
    .await?;
    let (mut replay, mut frames, mut reached) = (nats.replay(after, last), Vec::new(), after);
    while reached < last {
        replay
            .take(&mut frames, RUN)
            .await
            .context("cannot replay the journal")?;
        let steps = FrameRecords::read_all(&mut frames, wanted)?;
        for (part, through) in &mut *parts {
            part.apply(&steps, *through, &mut Output::default())?;
        }
        reached = steps.last().map_or(reached, |steps| steps.frame);
    }
    Ok(())
}
