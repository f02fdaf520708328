//! When a part's snapshot is due, and the round that writes it a little at a time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::context::{NodeContext, on_thread, random_id};
use crate::cluster::{INTAKE, NodeTask, Snapshot, SnapshotWriter};
use crate::partition::{PartitionEngine, SnapshotCursor, catch_up, load};

/// A snapshot is due once a replay would take as long as loading it, but at least this long.
const LEAST_REPLAY: Duration = Duration::from_millis(100);
const LOADED_BYTES_A_SECOND: f64 = 50e6;
/// About what it takes to fetch a frame.
const FRAME_TIME: Duration = Duration::from_micros(100);
/// A node reads the journal once for all that it takes over, which is about this number of partitions.
const SHARING: u32 = 16;
/// So that the journal is trimmed however quiet it is.
const INTERVAL: Duration = Duration::from_secs(6 * 3600);
/// Between attempts at a snapshot that fails, and between trims.
const PAUSE: Duration = Duration::from_secs(1);

/// How long this thread has computed, which a pause does not add to.
pub fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

/// What a replay from a part's latest snapshot would take.
pub struct ReplayCost {
    replay: Duration,
    since: Instant,
}

impl ReplayCost {
    /// With the time that the part's replay has just taken.
    pub fn new(replay: Duration) -> Self {
        Self {
            replay,
            since: Instant::now(),
        }
    }

    /// Adds the processor time that was `worked`, and the cost of fetching `frames` with `bytes` in all.
    pub fn add(&mut self, worked: Duration, frames: usize, bytes: usize) {
        let reading = FRAME_TIME.mul_f64(frames as f64)
            + Duration::from_secs_f64(bytes as f64 / LOADED_BYTES_A_SECOND);
        self.replay += worked + reading / SHARING;
    }

    /// 1 or more if a snapshot is due.
    pub fn urgency(&self, node: &NodeContext, part: &PartitionEngine) -> f64 {
        let snapshot = node.roster().places[part.place].snapshot;
        if node.survey.borrow().wants(&snapshot, part.frame) {
            return f64::INFINITY;
        }
        let loading =
            (snapshot.bytes as f64 / LOADED_BYTES_A_SECOND).max(LEAST_REPLAY.as_secs_f64());
        let age = self.since.elapsed().div_duration_f64(INTERVAL);
        (self.replay.as_secs_f64() / loading).max(if self.replay.is_zero() { 0.0 } else { age })
    }
}

/// Dropping it gives it up. What it has written goes with the next that succeeds.
pub struct SnapshotRound {
    pub place: usize,
    cut: SnapshotCursor,
    /// The replay cost that it makes good.
    replay: Duration,
    /// An empty list ends the snapshot.
    items: Option<mpsc::Sender<Vec<Vec<u8>>>>,
    writer: AbortOnDropHandle<anyhow::Result<()>>,
}

pub enum Turn {
    /// The writer has room for more.
    Room(mpsc::OwnedPermit<Vec<Vec<u8>>>),
    Over(anyhow::Result<()>),
}

impl SnapshotRound {
    pub fn begin(
        node: &Arc<NodeContext>,
        part: &mut PartitionEngine,
        replay_cost: &ReplayCost,
    ) -> Self {
        let (cut, (items, taken)) = (part.cut(), mpsc::channel(1));
        let writer = tokio::spawn(write(node.clone(), part.place, cut.through, taken));
        Self {
            place: part.place,
            cut,
            replay: replay_cost.replay,
            items: Some(items),
            writer: AbortOnDropHandle::new(writer),
        }
    }

    /// It loses nothing if it is cancelled. Without a round it waits for ever.
    pub async fn turn(round: &mut Option<Self>) -> Turn {
        let Some(round) = round else {
            return std::future::pending().await;
        };
        if let Some(items) = round.items.clone()
            && let Ok(room) = items.reserve_owned().await
        {
            return Turn::Room(room);
        }
        let ended = (&mut round.writer).await;
        Turn::Over(ended.unwrap_or_else(|panic| Err(panic.into())))
    }

    /// Takes its turn, and returns itself unless it is over.
    pub fn go(
        mut self,
        turn: Turn,
        part: &mut PartitionEngine,
        replay_cost: &mut ReplayCost,
    ) -> anyhow::Result<Option<Self>> {
        match turn {
            Turn::Room(room) => Ok(self.step(part, room).then_some(self)),
            Turn::Over(outcome) => {
                outcome.context("cannot write a snapshot")?;
                *replay_cost = ReplayCost::new(replay_cost.replay.saturating_sub(self.replay));
                Ok(None)
            }
        }
    }

    /// Hands over some more of the part. Returns whether the round can go on.
    fn step(&mut self, part: &mut PartitionEngine, room: mpsc::OwnedPermit<Vec<Vec<u8>>>) -> bool {
        /// About a millisecond's worth.
        const STEP_BYTES: usize = 512 << 10;

        if part.is_outdated(&self.cut) {
            return false;
        }
        let (mut items, mut bytes) = (Vec::new(), 0);
        while bytes < STEP_BYTES
            && let Some(item) = part.next_item(&mut self.cut)
        {
            bytes += item.len();
            items.push(item);
        }
        self.items.take_if(|_| items.is_empty());
        room.send(items);
        true
    }
}

async fn write(
    node: Arc<NodeContext>,
    place: usize,
    through: u64,
    taken: mpsc::Receiver<Vec<Vec<u8>>>,
) -> anyhow::Result<()> {
    let outcome = try_write(&node, place, through, taken).await;
    node.note(NodeTask::Snapshot, &outcome);
    if outcome.is_err() {
        tokio::time::sleep(PAUSE).await;
    }
    outcome
}

async fn try_write(
    node: &NodeContext,
    place: usize,
    through: u64,
    mut taken: mpsc::Receiver<Vec<Vec<u8>>>,
) -> anyhow::Result<()> {
    let mut writer = SnapshotWriter::new(&node.nats, place, random_id(), through);
    loop {
        match taken.recv().await {
            None => return Ok(()),
            Some(items) if items.is_empty() => break,
            Some(items) => {
                for item in items {
                    writer.push(&item).await?;
                }
            }
        }
    }
    commit(node, place, writer.finish().await?).await
}

async fn commit(node: &NodeContext, place: usize, snapshot: Snapshot) -> anyhow::Result<()> {
    let is_committed = node
        .roster_store
        .amend(|roster| roster.commit(place, node.id, snapshot))
        .await?;
    // Otherwise another node has the place now, or a later snapshot has come first.
    if is_committed {
        node.nats.keep_only(place, &snapshot).await?;
    }
    Ok(())
}

/// An intake that waits for room in the journal cannot write the snapshot that would make room, since its
/// router is ahead of the journal. This writes one from a second router, as far as the partitions have theirs.
async fn make_room(node: &NodeContext) -> anyhow::Result<()> {
    let roster = node.roster();
    let throughs = roster.places[..INTAKE]
        .iter()
        .map(|place| place.snapshot.through);
    let (through, old) = (throughs.min().unwrap_or(0), roster.places[INTAKE].snapshot);
    let is_waiting = node.nats.troubles().of(NodeTask::Append).is_some();
    if !(is_waiting && old.through < through && node.survey.borrow().wants(&old, through)) {
        return Ok(());
    }
    let mut parts = [(load(&node.nats, INTAKE, old).await?, through)];
    catch_up(&node.nats, &mut parts).await?;
    let [(mut router, _)] = parts;
    let snapshot = router.write_snapshot(&node.nats, random_id()).await?;
    commit(node, INTAKE, snapshot).await
}

/// Keeps deleting what no snapshot needs of the journal.
pub async fn trim(node: Arc<NodeContext>) {
    let mut trimmed = 0;
    loop {
        let shared = node.clone();
        if let Ok(Err(error)) = on_thread(async move || make_room(&shared).await).await {
            node.nats.troubles().note(NodeTask::Snapshot, Some(&error));
        }
        let covered = node.roster().covered();
        if covered > trimmed && node.nats.trim(covered).await.is_ok() {
            trimmed = covered;
        }
        tokio::time::sleep(PAUSE).await;
    }
}
