//! The connection to NATS, and a cluster's streams.
//!
//! Two things that JetStream offers are left alone, because NATS 2.9.10 gets them wrong. A server that restarts
//! takes any purge in its log for one of the whole stream. And of two writes that expect the same revision of a
//! key, both may succeed; only what is expected of a whole stream is checked in order.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{anyhow, bail};
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{
    Config, LastRawMessageErrorKind, RawMessageError, Republish, Stream,
};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, jetstream};

use serde_json::{Value, json};

use crate::config::{Cluster, Pass};
use crate::tls;

/// The most that one message holds. NATS allows 1 MB, and reading one back makes it a third longer.
pub(super) const CHUNK_BYTES: usize = 256 << 10;
/// How long an answer of JetStream may take.
const PATIENCE: Duration = Duration::from_secs(2);
/// Messages that wait for a slow reader. It fetches those that it misses.
const WAITING: usize = 1024;

#[derive(Clone)]
pub struct Nats {
    pub(super) client: Client,
    jetstream: jetstream::Context,
    settings: Arc<Cluster>,
    trouble: Arc<Mutex<Option<String>>>,
}

#[derive(Clone, Copy)]
pub(super) enum Shelf {
    Journal,
    Snapshots,
    Roster,
    Leases,
    Notes,
}

impl Nats {
    /// Once it has succeeded, it connects again by itself.
    pub async fn connect(settings: &Cluster) -> anyhow::Result<Self> {
        let mut options = match &settings.pass {
            None => ConnectOptions::new(),
            Some(Pass::Login(login)) => {
                ConnectOptions::with_user_and_password(login.user.clone(), login.password.0.clone())
            }
            Some(Pass::Token(token)) => ConnectOptions::with_token(token.0.clone()),
            Some(Pass::Creds(text)) => {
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
            trouble: Arc::default(),
        })
    }

    pub(super) fn subject(&self, rest: impl std::fmt::Display) -> String {
        format!("{}.{rest}", self.settings.name)
    }

    /// That of a key in a bucket.
    pub(super) fn key(&self, bucket: Shelf, key: &str) -> String {
        format!("$KV.{}.{key}", self.name(bucket).trim_start_matches("KV_"))
    }

    fn name(&self, shelf: Shelf) -> String {
        let name = &self.settings.name;
        match shelf {
            Shelf::Journal => format!("{name}_journal"),
            Shelf::Snapshots => format!("{name}_snapshots"),
            Shelf::Roster => format!("{name}_roster"),
            Shelf::Leases => format!("KV_{name}_leases"),
            Shelf::Notes => format!("KV_{name}_notes"),
        }
    }

    fn config(&self, shelf: Shelf) -> Config {
        /// A node that has gone leaves its last lease for so long.
        const LEASE_AGE: Duration = Duration::from_secs(600);

        let usual = |subject| Config {
            name: self.name(shelf),
            subjects: vec![subject],
            num_replicas: self.settings.replicas,
            ..Config::default()
        };
        let bucket = || Config {
            max_messages_per_subject: 1,
            ..usual(self.key(shelf, ">"))
        };
        match shelf {
            Shelf::Journal => Config {
                republish: Some(Republish {
                    source: self.subject("journal"),
                    destination: self.subject("live"),
                    headers_only: false,
                }),
                ..usual(self.subject("journal"))
            },
            Shelf::Snapshots => Config {
                allow_rollup: true,
                ..usual(self.subject("snapshot.>"))
            },
            Shelf::Roster => Config {
                max_messages: 2,
                ..usual(self.subject("roster"))
            },
            Shelf::Leases => Config {
                max_age: LEASE_AGE,
                ..bucket()
            },
            Shelf::Notes => bucket(),
        }
    }

    /// Makes the streams that are not there yet.
    pub async fn prepare(&self) -> anyhow::Result<()> {
        for shelf in [
            Shelf::Journal,
            Shelf::Snapshots,
            Shelf::Roster,
            Shelf::Leases,
            Shelf::Notes,
        ] {
            let config = self.config(shelf);
            let (name, replicas) = (config.name.clone(), config.num_replicas);
            if let Err(error) = self.jetstream.get_or_create_stream(config).await {
                bail!(
                    "cannot make the stream {name} ({error}); JetStream must be on, and with replicas = {replicas} \
                     under [cluster], so many servers must be up"
                );
            }
        }
        Ok(())
    }

    pub(super) async fn stream(&self, shelf: Shelf) -> anyhow::Result<Stream<()>> {
        Ok(self.jetstream.get_stream_no_info(self.name(shelf)).await?)
    }

    /// Says why JetStream gave no proper answer.
    pub(super) fn explain(&self, error: impl std::fmt::Display) -> anyhow::Error {
        match self.client.connection_state() {
            async_nats::connection::State::Connected => {
                anyhow!("it has no majority of its servers, or is choosing a leader ({error})")
            }
            _ => anyhow!("no NATS server can be reached"),
        }
    }

    /// Returns the message's place in its stream once a majority has it, or `None` if it expected another
    /// before it. After an error it may yet be there.
    pub(super) async fn store(
        &self,
        subject: String,
        message: PublishMessage,
    ) -> anyhow::Result<Option<u64>> {
        let stored = async { self.jetstream.send_publish(subject, message).await?.await };
        match tokio::time::timeout(PATIENCE, stored).await {
            Ok(Ok(ack)) => Ok(Some(ack.sequence)),
            Ok(Err(error)) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(None),
            Ok(Err(error)) if error.kind() == PublishErrorKind::Other => {
                bail!("it refused a write: {error}")
            }
            Ok(Err(error)) if error.kind() == PublishErrorKind::StreamNotFound => {
                Err(self.explain("no leader"))
            }
            Ok(Err(error)) => Err(self.explain(error)),
            Err(_) => Err(self.explain("no answer")),
        }
    }

    fn if_there(
        &self,
        outcome: Result<StreamMessage, RawMessageError>,
    ) -> anyhow::Result<Option<StreamMessage>> {
        match outcome {
            Ok(message) => Ok(Some(message)),
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(self.explain(error)),
        }
    }

    /// From the stream's leader, as are all reads.
    pub(super) async fn message(
        &self,
        shelf: Shelf,
        place: u64,
    ) -> anyhow::Result<Option<StreamMessage>> {
        self.if_there(self.stream(shelf).await?.get_raw_message(place).await)
    }

    pub(super) async fn latest(
        &self,
        shelf: Shelf,
        subject: &str,
    ) -> anyhow::Result<Option<StreamMessage>> {
        self.if_there(
            self.stream(shelf)
                .await?
                .get_last_raw_message_by_subject(subject)
                .await,
        )
    }

    /// The first on these subjects from a place on.
    pub(super) async fn first(
        &self,
        shelf: Shelf,
        subjects: &str,
        from: u64,
    ) -> anyhow::Result<Option<StreamMessage>> {
        self.if_there(
            self.stream(shelf)
                .await?
                .get_first_raw_message_by_subject(subjects, from)
                .await,
        )
    }

    /// One that is gone already is no error.
    pub(super) async fn delete(&self, shelf: Shelf, place: u64) -> anyhow::Result<()> {
        let (subject, request) = (
            format!("STREAM.MSG.DELETE.{}", self.name(shelf)),
            json!({ "seq": place, "no_erase": true }),
        );
        let answer = self
            .jetstream
            .request::<_, _, Value>(subject, &request)
            .await;
        answer.map(drop).map_err(|error| self.explain(error))
    }

    /// Why the journal cannot be written now.
    pub fn trouble(&self) -> MutexGuard<'_, Option<String>> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
