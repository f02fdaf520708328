//! The roster in its stream, which takes a new one only from a node that has seen the last.

use std::sync::Arc;

use anyhow::{Context, ensure};
use async_nats::jetstream::message::PublishMessage;

use angd_core::stored::cluster::Roster;
use angd_core::stored::{self, FORMAT};
use tokio::sync::watch;

use super::nats::{Nats, StreamKind};

const ROSTER: &str = "roster";
/// That of the first release with clusters. The roster's layout has not changed since.
const FIRST_FORMAT: u32 = 2;

/// With the latest roster that any of its clones has seen.
#[derive(Clone)]
pub struct RosterStore {
    nats: Nats,
    seen: watch::Sender<Seen>,
}

#[derive(Clone, PartialEq)]
struct Seen {
    revision: u64,
    format: u32,
    roster: Arc<Roster>,
}

impl Nats {
    async fn roster(&self) -> anyhow::Result<Option<Seen>> {
        let subject = self.subject(ROSTER);
        let Some(message) = self.latest(StreamKind::Roster, &subject).await? else {
            return Ok(None);
        };
        let parts = message.payload.split_first_chunk();
        let (format, rest) = parts.context("the roster is empty")?;
        let format = u32::from_le_bytes(*format);
        ensure!(
            (FIRST_FORMAT..=FORMAT).contains(&format),
            "the cluster's state is in format {format}, and this angd has {FORMAT}; upgrade it"
        );
        Ok(Some(Seen {
            revision: message.sequence,
            format,
            roster: Arc::new(stored::decode(rest).context("the roster cannot be read")?),
        }))
    }

    /// The entry up to which no snapshot needs the journal, by the latest roster.
    pub(super) async fn covered(&self) -> anyhow::Result<Option<u64>> {
        Ok(self.roster().await?.map(|seen| seen.roster.covered()))
    }

    /// Returns the new revision, or `None` if this one is not the latest.
    async fn replace_roster(&self, revision: u64, roster: &Roster) -> anyhow::Result<Option<u64>> {
        let bytes = [&FORMAT.to_le_bytes()[..], &stored::encode(roster)].concat();
        let message = PublishMessage::build()
            .payload(bytes.into())
            .expected_last_sequence(revision);
        self.store(self.subject(ROSTER), message).await
    }

    /// Makes this the first roster. Returns whether no other node was quicker.
    pub async fn found(&self, roster: &Roster) -> anyhow::Result<bool> {
        Ok(self.replace_roster(0, roster).await?.is_some())
    }
}

impl RosterStore {
    /// `None` if the cluster has not been founded.
    pub async fn open(nats: &Nats) -> anyhow::Result<Option<Self>> {
        let open = |seen| Self {
            nats: nats.clone(),
            seen: watch::Sender::new(seen),
        };
        Ok(nats.roster().await?.map(open))
    }

    pub fn roster(&self) -> Arc<Roster> {
        self.seen.borrow().roster.clone()
    }

    /// Whether the cluster is in this release's format, so that no node of an earlier one can be part of it.
    pub fn is_current(&self) -> bool {
        self.seen.borrow().format == FORMAT
    }

    /// It changes with the roster.
    pub fn watch(&self) -> watch::Receiver<impl Sized + use<>> {
        self.seen.subscribe()
    }

    pub async fn refresh(&self) -> anyhow::Result<Arc<Roster>> {
        let known = self.seen.borrow().revision;
        let latest = self.nats.roster().await?;
        self.see(known, latest.context("the roster has been deleted")?);
        Ok(self.roster())
    }

    /// Makes a change to the latest roster, and gives each partition a node. If another node is quicker,
    /// the change is made to that one's. Returns what it gave the last time.
    pub async fn amend<T>(&self, mut change: impl FnMut(&mut Roster) -> T) -> anyhow::Result<T> {
        loop {
            self.refresh().await?;
            let before = self.seen.borrow().clone();
            let mut roster = Roster::clone(&before.roster);
            let outcome = change(&mut roster);
            roster.balance();
            if roster == *before.roster || self.replace(before.revision, roster).await? {
                return Ok(outcome);
            }
        }
    }

    /// Brings the roster to this release's format, if `remove_dead` leaves no node in it. Returns whether it is
    /// in that format now. An earlier release can then neither read nor change it, and so gets no lease.
    pub async fn upgrade(&self, remove_dead: impl Fn(&mut Roster)) -> anyhow::Result<bool> {
        loop {
            self.refresh().await?;
            let before = self.seen.borrow().clone();
            if before.format == FORMAT {
                return Ok(true);
            }
            let mut roster = Roster::clone(&before.roster);
            remove_dead(&mut roster);
            if !roster.nodes.is_empty() {
                return Ok(false);
            }
            roster.balance();
            self.replace(before.revision, roster).await?;
        }
    }

    /// Returns whether the revision `known` was still the latest.
    async fn replace(&self, known: u64, roster: Roster) -> anyhow::Result<bool> {
        let Some(revision) = self.nats.replace_roster(known, &roster).await? else {
            return Ok(false);
        };
        let seen = Seen {
            revision,
            format: FORMAT,
            roster: roster.into(),
        };
        self.see(known, seen);
        Ok(true)
    }

    /// For an answer to what was asked at the revision `known`. One that is older than that holds too, since a
    /// power cut may have taken JetStream back.
    fn see(&self, known: u64, new: Seen) {
        self.seen.send_if_modified(|seen| {
            let is_news = (seen.revision == known || new.revision > seen.revision) && *seen != new;
            if is_news {
                *seen = new;
            }
            is_news
        });
    }
}
