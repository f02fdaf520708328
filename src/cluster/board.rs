//! The roster in its stream, which takes a new one only from a node that has seen the last.

use std::sync::Arc;

use anyhow::{Context, ensure};
use async_nats::jetstream::message::PublishMessage;

use tokio::sync::watch;

use super::nats::{Nats, Shelf};
use crate::stored::cluster::Roster;
use crate::stored::{self, FORMAT};

const ROSTER: &str = "roster";

/// With the latest roster that any of its clones has seen.
#[derive(Clone)]
pub struct Board {
    nats: Nats,
    seen: watch::Sender<Seen>,
}

/// A roster, after its revision.
type Seen = (u64, Arc<Roster>);

impl Nats {
    async fn roster(&self) -> anyhow::Result<Option<Seen>> {
        let Some(message) = self.latest(Shelf::Roster, &self.subject(ROSTER)).await? else {
            return Ok(None);
        };
        let (format, rest) = message
            .payload
            .split_first_chunk()
            .context("the roster is empty")?;
        let format = u32::from_le_bytes(*format);
        ensure!(
            format == FORMAT,
            "the cluster's state is in format {format}, and this angd has {FORMAT}; upgrade it"
        );
        Ok(Some((
            message.sequence,
            Arc::new(stored::decode(rest).context("the roster cannot be read")?),
        )))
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

impl Board {
    /// `None` if the cluster has not been founded.
    pub async fn open(nats: &Nats) -> anyhow::Result<Option<Self>> {
        let open = |seen| Self {
            nats: nats.clone(),
            seen: watch::Sender::new(seen),
        };
        Ok(nats.roster().await?.map(open))
    }

    pub fn roster(&self) -> Arc<Roster> {
        self.seen.borrow().1.clone()
    }

    /// It changes with the roster.
    pub fn watch(&self) -> watch::Receiver<impl Sized + use<>> {
        self.seen.subscribe()
    }

    pub async fn refresh(&self) -> anyhow::Result<Arc<Roster>> {
        let known = self.seen.borrow().0;
        self.see(
            known,
            self.nats
                .roster()
                .await?
                .context("the roster has been deleted")?,
        );
        Ok(self.roster())
    }

    /// Makes a change to the latest roster, and gives each partition a node. If another node is quicker,
    /// the change is made to that one's. Returns what it gave the last time.
    pub async fn amend<T>(&self, mut change: impl FnMut(&mut Roster) -> T) -> anyhow::Result<T> {
        loop {
            self.refresh().await?;
            let (known, before) = self.seen.borrow().clone();
            let mut roster = Roster::clone(&before);
            let outcome = change(&mut roster);
            roster.balance();
            if roster == *before {
                return Ok(outcome);
            }
            if let Some(revision) = self.nats.replace_roster(known, &roster).await? {
                self.see(known, (revision, roster.into()));
                return Ok(outcome);
            }
        }
    }

    /// For an answer to what was asked at the revision `known`. One that is older than that holds too, since a
    /// power cut may have taken JetStream back.
    fn see(&self, known: u64, new: Seen) {
        self.seen.send_if_modified(|seen| {
            let is_news = (seen.0 == known || new.0 > seen.0) && *seen != new;
            if is_news {
                *seen = new;
            }
            is_news
        });
    }
}
