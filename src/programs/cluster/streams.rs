//! Makes a cluster's streams.

use std::time::Duration;

use anyhow::anyhow;
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::{CreateStreamError, CreateStreamErrorKind};
use async_nats::jetstream::stream::{Config, DiscardPolicy, Republish};
use serde_json::Value;

use super::nats::{Nats, StreamKind};

/// A node that has gone leaves its last lease for ten minutes.
pub(super) const LEASE_AGE: Duration = Duration::from_secs(600);
/// Far more than two rosters take.
pub(super) const ROSTER_BYTES: i64 = 256 << 10;
/// For an account that requires a size of each stream, and has no limit of its own.
const USUAL_BYTES: i64 = 1 << 30;

/// How many bytes the streams may hold on each server.
#[derive(Clone, Copy, Debug, PartialEq)]
struct StreamLimits {
    in_all: i64,
    for_one: i64,
}

impl StreamLimits {
    /// Unless the config has a size, half of what the account may store: it may have other streams.
    /// The typed form of this answer cannot be read from NATS 2.9.
    fn new(account: &Value, replicas: usize, configured: Option<u64>) -> Self {
        // A tier's limit counts a stream once, and a plain limit counts each replica.
        let (limits, copies) = match account["tiers"].get(format!("R{replicas}")) {
            Some(tier) => (&tier["limits"], 1),
            None => (&account["limits"], replicas as i64),
        };
        let limit = |name| limits[name].as_i64().filter(|bytes| *bytes > 0);
        let usual = limit("max_storage").map_or(USUAL_BYTES, |bytes| bytes / copies / 2);
        Self {
            in_all: configured.map_or(usual, |bytes| bytes as i64),
            for_one: limit("storage_max_stream_bytes").unwrap_or(i64::MAX),
        }
    }

    fn share(self, kind: StreamKind) -> i64 {
        let sixteenth = (self.in_all - ROSTER_BYTES).max(16) / 16;
        self.for_one.min(match kind {
            StreamKind::Journal => 4 * sixteenth,
            StreamKind::Snapshots => 10 * sixteenth,
            StreamKind::Roster => ROSTER_BYTES,
            StreamKind::Leases | StreamKind::Notes => sixteenth,
        })
    }
}

fn code(error: &CreateStreamError) -> Option<ErrorCode> {
    match error.kind() {
        CreateStreamErrorKind::JetStream(error) => Some(error.error_code()),
        _ => None,
    }
}

impl Nats {
    fn config(&self, kind: StreamKind, room: Option<StreamLimits>) -> Config {
        // At a limit, it refuses the new message and keeps the old ones.
        let usual = |subject| Config {
            name: self.name(kind),
            subjects: vec![subject],
            num_replicas: self.settings.replicas,
            discard: DiscardPolicy::New,
            max_bytes: room.map_or(-1, |room| room.share(kind)),
            ..Config::default()
        };
        let bucket = || Config {
            max_messages_per_subject: 1,
            ..usual(self.key(kind, ">"))
        };
        match kind {
            StreamKind::Journal => Config {
                republish: Some(Republish {
                    source: self.subject("journal"),
                    destination: self.subject("live"),
                    headers_only: false,
                }),
                ..usual(self.subject("journal"))
            },
            StreamKind::Snapshots => Config {
                allow_rollup: true,
                ..usual(self.subject("snapshot.>"))
            },
            StreamKind::Roster => Config {
                max_messages: 2,
                discard: DiscardPolicy::Old,
                ..usual(self.subject("roster"))
            },
            StreamKind::Leases => Config {
                max_age: LEASE_AGE,
                ..bucket()
            },
            StreamKind::Notes => bucket(),
        }
    }

    async fn room(&self) -> anyhow::Result<StreamLimits> {
        let account = self.jetstream.request("INFO", &()).await;
        let account: Value = account.map_err(|error| self.explain(error))?;
        let (replicas, configured) = (self.settings.replicas, self.settings.max_bytes);
        Ok(StreamLimits::new(&account, replicas, configured))
    }

    /// Makes the streams that are not there yet.
    pub async fn prepare(&self) -> anyhow::Result<()> {
        let room = match self.settings.max_bytes {
            Some(_) => Some(self.room().await?),
            None => None,
        };
        for kind in StreamKind::ALL {
            let make = |room| self.jetstream.get_or_create_stream(self.config(kind, room));
            let mut made = make(room).await.map(drop);
            if made.as_ref().err().and_then(code) == Some(ErrorCode::STREAM_MAX_BYTES_REQUIRED) {
                made = make(Some(self.room().await?)).await.map(drop);
            }
            made.map_err(|error| self.advise(kind, &error))?;
        }
        Ok(())
    }

    fn advise(&self, kind: StreamKind, error: &CreateStreamError) -> anyhow::Error {
        let lacks_room = match code(error) {
            // Servers that cannot be chosen are named with the reason.
            Some(ErrorCode::CLUSTER_NO_PEERS) => error.to_string().contains("insufficient storage"),
            Some(
                ErrorCode::STORAGE_RESOURCES_EXCEEDED
                | ErrorCode::INSUFFICIENT_RESOURCES
                | ErrorCode::ACCOUNT_RESOURCES_EXCEEDED,
            ) => true,
            _ => false,
        };
        let advice = match lacks_room {
            true => "its store has no room; give it more, or set a lower max_bytes under [cluster]"
                .to_owned(),
            false => format!(
                "JetStream must be on, and with replicas = {0} under [cluster], {0} servers must be up",
                self.settings.replicas
            ),
        };
        let name = self.name(kind);
        anyhow!("cannot make the stream {name} ({error}); {advice}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_streams_take_half_of_an_account_and_keep_to_its_limit_for_one_stream() {
        const GB: i64 = 1 << 30;
        let shares = |account: Value, configured| {
            StreamKind::ALL.map(|kind| StreamLimits::new(&account, 3, configured).share(kind))
        };
        let plain = json!({ "limits": { "max_storage": 12 * GB, "storage_max_stream_bytes": -1 } });
        let tiered = json!({ "limits": { "max_storage": 0 }, "tiers": { "R3": { "limits": { "max_storage": 12 * GB } } } });
        let unlimited = json!({ "limits": { "max_storage": -1 } });
        for (account, configured, in_all) in [
            (plain.clone(), None, 2 * GB),
            (tiered, None, 6 * GB),
            (unlimited, None, GB),
            (plain, Some(3 << 30), 3 * GB),
        ] {
            assert_eq!(shares(account, configured).iter().sum::<i64>(), in_all);
        }
        let capped = json!({ "limits": { "max_storage": -1, "storage_max_stream_bytes": GB / 8 } });
        assert_eq!(shares(capped, None).iter().max(), Some(&(GB / 8)));
    }
}
