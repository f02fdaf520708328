//! The connection to NATS, and the reads and writes of a cluster's streams.
//!
//! Two things that JetStream offers are left alone, because NATS 2.9.10 gets them wrong. A server that restarts
//! takes any purge in its log for one of the whole stream. And of two writes that expect the same revision of a
//! key, both may succeed; only what is expected of a whole stream is checked in order.

use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use async_nats::connection::State;
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{LastRawMessageErrorKind, RawMessageError, Stream};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, jetstream};

use futures_util::StreamExt;
use serde_json::{Value, json};

use super::troubles::Troubles;
use crate::config::{Cluster, NatsCredential};
use crate::tls;

/// The most that one message holds. NATS allows 1 MB, and reading one back makes it a third longer.
pub(super) const CHUNK_BYTES: usize = 256 << 10;
/// How long an answer of JetStream may take.
const PATIENCE: Duration = Duration::from_secs(2);
/// Messages that wait for a slow reader. It fetches those that it misses.
const WAITING: usize = 1024;
const SERVER_FULL: &str =
    "the store of a NATS server is full; give it more disk, or raise its max_file_store";

/// The outcome of a read: `None` if the stream has no such message.
type Lookup = anyhow::Result<Option<StreamMessage>>;

#[derive(Clone)]
pub struct Nats {
    pub(super) client: Client,
    pub(super) jetstream: jetstream::Context,
    pub(super) settings: Arc<Cluster>,
    troubles: Arc<Mutex<Troubles>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum StreamKind {
    Journal,
    Snapshots,
    Roster,
    Leases,
    Notes,
}

impl StreamKind {
    pub const ALL: [Self; 5] = [
        Self::Journal,
        Self::Snapshots,
        Self::Roster,
        Self::Leases,
        Self::Notes,
    ];
}

impl Nats {
    /// Once it has succeeded, it connects again by itself.
    pub async fn connect(settings: &Cluster) -> anyhow::Result<Self> {
        let mut options = match &settings.credential {
            None => ConnectOptions::new(),
            Some(NatsCredential::Login(login)) => {
                ConnectOptions::with_user_and_password(login.user.clone(), login.password.0.clone())
            }
            Some(NatsCredential::Token(token)) => ConnectOptions::with_token(token.0.clone()),
            Some(NatsCredential::Creds(text)) => {
                let options = ConnectOptions::with_credentials(&text.0);
                options.map_err(|_| {
                    anyhow!(
                        "creds under [cluster] are not those of a NATS user, with a JWT and a seed"
                    )
                })?
            }
        };
        options = options
            .name("angd")
            .subscription_capacity(WAITING)
            .connection_timeout(PATIENCE)
            .ping_interval(Duration::from_secs(1))
            .reconnect_delay_callback(|attempts| {
                Duration::from_millis(50 * attempts.min(20) as u64)
            });
        if settings.tls {
            let config = tls::client(settings.ca_file.as_deref(), settings.certificate.as_ref())?;
            options = options.require_tls(true).tls_client_config(config);
        }
        // For a server that asks for TLS by itself. This fails only if it has been done before.
        let _ = tls::provider().install_default();
        let client = options.connect(&settings.urls[..]).await.map_err(|error| match error.kind() {
            ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                anyhow!("NATS refused the login; check the user and password, token or creds under [cluster]")
            }
            _ => anyhow!("cannot connect to NATS at {}: {error}", settings.urls.join(", ")),
        })?;
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(PATIENCE);
        Ok(Self {
            client,
            jetstream,
            settings: settings.clone().into(),
            troubles: Arc::default(),
        })
    }

    pub(super) fn subject(&self, rest: impl std::fmt::Display) -> String {
        format!("{}.{rest}", self.settings.name)
    }

    /// That of a key in a bucket.
    pub(super) fn key(&self, bucket: StreamKind, key: &str) -> String {
        format!("$KV.{}.{key}", self.name(bucket).trim_start_matches("KV_"))
    }

    pub(super) fn name(&self, kind: StreamKind) -> String {
        let name = &self.settings.name;
        match kind {
            StreamKind::Journal => format!("{name}_journal"),
            StreamKind::Snapshots => format!("{name}_snapshots"),
            StreamKind::Roster => format!("{name}_roster"),
            StreamKind::Leases => format!("KV_{name}_leases"),
            StreamKind::Notes => format!("KV_{name}_notes"),
        }
    }

    pub(super) async fn stream(&self, kind: StreamKind) -> anyhow::Result<Stream<()>> {
        Ok(self.jetstream.get_stream_no_info(self.name(kind)).await?)
    }

    /// Says why JetStream gave no proper answer.
    pub(super) fn explain(&self, error: impl std::fmt::Display) -> anyhow::Error {
        match self.client.connection_state() {
            State::Connected if self.troubles().server_full.is_some() => anyhow!(SERVER_FULL),
            State::Connected => {
                anyhow!(
                    "it has no majority of servers that are up and have disk space, or is choosing a leader ({error})"
                )
            }
            _ => anyhow!("no NATS server can be reached"),
        }
    }

    /// Keeps taking note when another node has met a full server, since only that node is told.
    pub async fn hear_of_full_servers(self) -> anyhow::Result<()> {
        let mut news = self.client.subscribe(self.subject("full")).await?;
        while news.next().await.is_some() {
            self.troubles().server_full = Some(Instant::now());
        }
        Ok(())
    }

    /// Says why JetStream has refused a write.
    async fn explain_refusal(&self, subject: &str, error: &PublishError) -> anyhow::Error {
        let answer = error.source().and_then(|source| source.downcast_ref());
        match answer.map(jetstream::Error::error_code) {
            Some(ErrorCode::INSUFFICIENT_RESOURCES | ErrorCode::STORAGE_RESOURCES_EXCEEDED) => {
                self.troubles().server_full = Some(Instant::now());
                let tell_others = self.client.publish(self.subject("full"), "".into());
                let _ = tokio::time::timeout(PATIENCE, tell_others).await;
                anyhow!(SERVER_FULL)
            }
            Some(ErrorCode::ACCOUNT_RESOURCES_EXCEEDED) => {
                anyhow!("the store of the NATS account is full; raise the account's limit")
            }
            // Its code is that of any failure to store, and only its words tell a limit from the others.
            Some(ErrorCode::STREAM_STORE_FAILED) if error.to_string().contains("exceeded") => {
                anyhow!("the stream that holds {subject} is full; raise its limit ({error})")
            }
            _ => anyhow!("it refused a write: {error}"),
        }
    }

    /// Returns the message's place in its stream once a majority has it, or `None` if it expected another
    /// before it. After an error it may yet be there.
    pub(super) async fn store(
        &self,
        subject: String,
        message: PublishMessage,
    ) -> anyhow::Result<Option<u64>> {
        let sent = self.jetstream.send_publish(subject.clone(), message);
        let stored = async { sent.await?.await };
        match tokio::time::timeout(PATIENCE, stored).await {
            Ok(Ok(ack)) => {
                self.troubles().stored();
                Ok(Some(ack.sequence))
            }
            Ok(Err(error)) => match error.kind() {
                PublishErrorKind::WrongLastSequence => Ok(None),
                PublishErrorKind::Other => Err(self.explain_refusal(&subject, &error).await),
                PublishErrorKind::StreamNotFound => Err(self.explain("no leader")),
                _ => Err(self.explain(error)),
            },
            Err(_) => Err(self.explain("no answer")),
        }
    }

    fn if_there(&self, outcome: Result<StreamMessage, RawMessageError>) -> Lookup {
        match outcome {
            Ok(message) => Ok(Some(message)),
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(self.explain(error)),
        }
    }

    /// From the stream's leader, as are all reads.
    pub(super) async fn message(&self, kind: StreamKind, place: u64) -> Lookup {
        self.if_there(self.stream(kind).await?.get_raw_message(place).await)
    }

    pub(super) async fn latest(&self, kind: StreamKind, subject: &str) -> Lookup {
        let stream = self.stream(kind).await?;
        self.if_there(stream.get_last_raw_message_by_subject(subject).await)
    }

    /// The first on these subjects from a place on.
    pub(super) async fn first(&self, kind: StreamKind, subjects: &str, from: u64) -> Lookup {
        let stream = self.stream(kind).await?;
        let first = stream.get_first_raw_message_by_subject(subjects, from);
        self.if_there(first.await)
    }

    /// One that is gone already is no error.
    pub(super) async fn delete(&self, kind: StreamKind, place: u64) -> anyhow::Result<()> {
        let subject = format!("STREAM.MSG.DELETE.{}", self.name(kind));
        let request = json!({ "seq": place, "no_erase": true });
        let answer: Result<Value, _> = self.jetstream.request(subject, &request).await;
        answer.map(drop).map_err(|error| self.explain(error))
    }

    pub fn troubles(&self) -> MutexGuard<'_, Troubles> {
        self.troubles.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
