//! The journal: frames of bytes in one order, which one node appends and all read.
//!
//! A frame is one message, or several in a row. Each starts with its flags and its writer's id. A frame's
//! number is the place of its last message in the stream.
//!
//! Each append waits for the servers, and the next holds the readings that came meanwhile. So a message costs
//! less at a higher rate, and a slower disk adds latency before it limits the rate.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{bail, ensure};
use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::nats::{CHUNK_BYTES, Nats, StreamKind};
use super::troubles::NodeTask;

const FIRST: u8 = 1;
const LAST: u8 = 2;
const HEADER_BYTES: usize = 9;
const RETRY: Duration = Duration::from_millis(100);
/// After this time without a message, a reader asks whether it has missed something.
const QUIET: Duration = Duration::from_millis(500);
/// How often a reader checks that the journal still has the last message that it took, and for how long one
/// that is missing may be a leader's lag.
const CHECK: Duration = Duration::from_secs(1);
const MISSING: Duration = Duration::from_secs(10);
/// Messages that are fetched side by side, and frames that wait for their reader.
const AHEAD: usize = 32;

pub struct Frame {
    pub number: u64,
    /// `None` if JetStream has lost all since the frame before.
    pub bytes: Option<Bytes>,
}

#[derive(Debug, thiserror::Error)]
#[error("another node has written to the journal")]
pub struct Overtaken;

#[derive(Debug, thiserror::Error)]
#[error(
    "JetStream has lost the end of the journal, which this node has applied; it stops, and is right again once it is restarted"
)]
struct Rewound;

pub struct Appender {
    pub nats: Nats,
    pub writer: u64,
    /// The journal's last message, as far as this writer knows.
    pub head: u64,
}

impl Appender {
    /// Tries until JetStream has the frame, and returns its number.
    pub async fn append(&mut self, frame: &[u8]) -> Result<u64, Overtaken> {
        let count = frame.len().div_ceil(CHUNK_BYTES);
        for (index, chunk) in frame.chunks(CHUNK_BYTES).enumerate() {
            let flags = (u8::from(index == 0) * FIRST) | (u8::from(index + 1 == count) * LAST);
            let message = Bytes::from([&[flags], &self.writer.to_le_bytes()[..], chunk].concat());
            loop {
                match self.try_append(&message).await {
                    Ok(true) => break self.head += 1,
                    Ok(false) => return Err(Overtaken),
                    Err(error) => self.nats.troubles().note(NodeTask::Append, Some(&error)),
                }
                sleep(RETRY).await;
            }
        }
        self.nats.troubles().note(NodeTask::Append, None);
        Ok(self.head)
    }

    /// Returns whether the message now follows the head, by this attempt or by an earlier one.
    async fn try_append(&self, message: &Bytes) -> anyhow::Result<bool> {
        let next = PublishMessage::build()
            .payload(message.clone())
            .expected_last_sequence(self.head);
        let nats = &self.nats;
        if nats.store(nats.subject("journal"), next).await?.is_some() {
            return Ok(true);
        }
        let there = nats.message(StreamKind::Journal, self.head + 1).await?;
        Ok(there.is_some_and(|there| there.payload == *message))
    }
}

/// Dropping it ends the reading.
pub struct Frames {
    frames: mpsc::Receiver<Frame>,
    reader: AbortOnDropHandle<anyhow::Result<()>>,
}

impl Frames {
    /// Appends up to `most` frames that have come, or says why no more will. It loses nothing if it is
    /// cancelled.
    pub async fn take(&mut self, into: &mut Vec<Frame>, most: usize) -> anyhow::Result<()> {
        if self.frames.recv_many(into, most).await == 0 {
            (&mut self.reader).await??;
            bail!("the journal ends here");
        }
        Ok(())
    }
}

struct Reader {
    nats: Nats,
    /// The last message that was taken, and the start of a frame that it did not end.
    seen: u64,
    partial: Option<Vec<u8>>,
    /// That message's checksum, and when the journal was last seen to have it.
    checksum: Option<u32>,
    checked: Option<Instant>,
    missed: Option<Instant>,
    frames: mpsc::Sender<Frame>,
}

impl Nats {
    /// The places of the journal's messages.
    async fn extent(&self) -> anyhow::Result<RangeInclusive<u64>> {
        let info = self.stream(StreamKind::Journal).await?.get_info().await;
        let state = info.map_err(|error| self.explain(error))?.state;
        Ok(state.first_sequence.max(1)..=state.last_sequence)
    }

    /// The place of the journal's last message.
    pub async fn head(&self) -> anyhow::Result<u64> {
        Ok(*self.extent().await?.end())
    }

    /// Deletes the messages before this one.
    pub async fn trim(&self, before: u64) -> anyhow::Result<()> {
        /// Few enough not to hold up an append.
        const AT_ONCE: usize = 4;

        let old = stream::iter(*self.extent().await?.start()..before);
        old.map(|place| self.delete(StreamKind::Journal, place))
            .buffered(AT_ONCE)
            .try_collect()
            .await
    }

    /// All frames after this one, as they come. It keeps trying through any failure but a journal that has gone back.
    pub fn follow(&self, after: u64) -> Frames {
        self.read(after, Reader::follow)
    }

    /// The frames after one message and up to another. It gives up at the first failure.
    pub fn replay(&self, after: u64, through: u64) -> Frames {
        self.read(after, async move |mut reader: Reader| {
            reader.fetch(through).await?;
            // A frame that its writer never finished is an empty one.
            let end = Frame {
                number: through,
                bytes: Some(Bytes::new()),
            };
            Ok(reader.frames.send(end).await?)
        })
    }

    fn read<F>(&self, seen: u64, work: impl FnOnce(Reader) -> F) -> Frames
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let (sender, frames) = mpsc::channel(AHEAD);
        let reader = Reader {
            nats: self.clone(),
            seen,
            partial: None,
            checksum: None,
            checked: None,
            missed: None,
            frames: sender,
        };
        Frames {
            frames,
            reader: AbortOnDropHandle::new(tokio::spawn(work(reader))),
        }
    }
}

impl Reader {
    /// The stream's leader sends on each message as it is stored. Those that are missed are fetched.
    async fn follow(mut self) -> anyhow::Result<()> {
        let subject = self.nats.subject("live");
        let mut live = self.nats.client.subscribe(subject).await?;
        let mut heard = None;
        loop {
            let outcome = self.catch_up(heard).await;
            let error = outcome.as_ref().err();
            self.nats.troubles().note(NodeTask::Follow, error);
            match outcome {
                Err(error) if error.is::<Rewound>() => return Err(error),
                Err(_) => sleep(RETRY).await,
                Ok(()) => {}
            }
            heard = timeout(QUIET, live.next()).await.ok().flatten();
        }
    }

    /// A power cut of all servers can take the journal back, and other messages then get the same places.
    async fn check(&mut self) -> anyhow::Result<()> {
        if self.seen == 0 || self.checked.is_some_and(|at| at.elapsed() < CHECK) {
            return Ok(());
        }
        let (began, missed) = (Instant::now(), self.missed.take());
        match self.nats.message(StreamKind::Journal, self.seen).await? {
            Some(there) => {
                let checksum = crc32fast::hash(&there.payload);
                ensure!(*self.checksum.get_or_insert(checksum) == checksum, Rewound);
            }
            None if self.nats.head().await? < self.seen => {
                let since = self.missed.insert(missed.unwrap_or(began));
                ensure!(since.elapsed() < MISSING, Rewound);
                bail!("the journal's leader is behind");
            }
            // It has been deleted. Whether any that are needed have gone with it shows when they are fetched.
            None => {}
        }
        self.checked = Some(began);
        Ok(())
    }

    async fn catch_up(&mut self, heard: Option<async_nats::Message>) -> anyhow::Result<()> {
        self.check().await?;
        let place = |message: &async_nats::Message| {
            let sequence = message.headers.as_ref()?.get_last("Nats-Sequence")?;
            sequence.as_str().parse::<u64>().ok()
        };
        match heard.and_then(|message| Some((place(&message)?, message.payload))) {
            Some((place, _)) if place <= self.seen => Ok(()),
            Some((place, payload)) => {
                self.fetch(place - 1).await?;
                self.take(payload).await
            }
            None => self.fetch(self.nats.head().await?).await,
        }
    }

    async fn fetch(&mut self, through: u64) -> anyhow::Result<()> {
        let nats = self.nats.clone();
        let get = |place| nats.message(StreamKind::Journal, place);
        while self.seen < through {
            let mut messages = stream::iter(self.seen + 1..=through)
                .map(get)
                .buffered(AHEAD);
            while let Some(Some(message)) = messages.try_next().await? {
                self.take(message.payload).await?;
            }
            drop(messages);
            if self.seen < through {
                self.skip(through).await?;
            }
        }
        Ok(())
    }

    /// Goes past the next messages, which are missing, if nothing can make up for them.
    async fn skip(&mut self, through: u64) -> anyhow::Result<()> {
        let (nats, first) = (&self.nats, self.seen + 1);
        // A stream that has come further and lacks them will never have them.
        let head = nats.head().await?;
        let next = nats
            .first(StreamKind::Journal, &nats.subject("journal"), first)
            .await?;
        let last = through.min(next.map_or(head, |next| next.sequence - 1));
        ensure!(first <= last, "the journal does not have entry {first} yet");
        // Asked last, since a snapshot is in the roster before the journal is trimmed behind it.
        ensure!(
            nats.covered().await?.is_some_and(|covered| covered < first),
            "the journal has been trimmed"
        );
        warn!(
            "entries {first} to {last} of the journal are gone, and no snapshot covers them; angd goes on without their readings and commands"
        );
        nats.troubles().lose(first..=last);
        (self.seen, self.checksum, self.partial) = (last, None, None);
        self.send(None).await
    }

    async fn send(&self, bytes: Option<Bytes>) -> anyhow::Result<()> {
        let number = self.seen;
        Ok(self.frames.send(Frame { number, bytes }).await?)
    }

    async fn take(&mut self, message: Bytes) -> anyhow::Result<()> {
        self.check().await?;
        (self.seen, self.checksum) = (self.seen + 1, Some(crc32fast::hash(&message)));
        let flags = message.first().copied().unwrap_or_default();
        if flags & FIRST != 0 {
            self.partial = Some(Vec::new());
        }
        // The rest of a frame whose start is gone is of no use.
        if let Some(partial) = &mut self.partial {
            partial.extend(message.get(HEADER_BYTES..).unwrap_or_default());
        }
        if flags & LAST != 0 {
            let bytes = self.partial.take().map(Bytes::from);
            self.send(bytes).await?;
        }
        Ok(())
    }
}
