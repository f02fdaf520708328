//! Checks the streams, which an operator can edit at any time: whether they keep all that is written to
//! them, and which snapshots are needed now.

use angd_core::stored::cluster::Snapshot;
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{
    Config, DiscardPolicy, Info, PersistenceMode, RetentionPolicy, StorageType,
};

use super::nats::{Nats, StreamKind};
use super::streams::{LEASE_AGE, ROSTER_BYTES};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamSurvey {
    /// Why no reading may be trusted to these streams.
    pub refusal: Option<String>,
    /// Every snapshot should cover the journal up to this entry.
    journal_due: u64,
    /// A snapshot that begins up to this place in its stream may no longer be whole.
    doubtful_through: u64,
}

impl StreamSurvey {
    /// Whether a partition that has come to this frame should replace its snapshot now.
    pub fn wants(&self, snapshot: &Snapshot, frame: u64) -> bool {
        (snapshot.through < self.journal_due && self.journal_due <= frame)
            || (snapshot.first <= self.doubtful_through && self.refusal.is_none())
    }
}

/// The settings with which NATS would drop messages that are still needed, by their names in its API.
fn harmful(kind: StreamKind, config: &Config) -> Vec<&'static str> {
    let drops_old = config.discard == DiscardPolicy::Old;
    let needs_all = matches!(kind, StreamKind::Journal | StreamKind::Snapshots);
    // Of the rosters only the last is needed, and a lease only for a while.
    let (is_roster, is_leases) = (kind == StreamKind::Roster, kind == StreamKind::Leases);
    let settings = [
        (
            "max_msgs with discard old",
            drops_old && config.max_messages > 0 && !is_roster,
        ),
        (
            "max_bytes with discard old",
            drops_old && config.max_bytes > 0 && !(is_roster && config.max_bytes >= ROSTER_BYTES),
        ),
        (
            "max_age",
            !(config.max_age.is_zero() || is_leases && config.max_age >= LEASE_AGE),
        ),
        (
            "max_msgs_per_subject",
            config.max_messages_per_subject > 0 && needs_all,
        ),
        (
            "a retention other than limits",
            config.retention != RetentionPolicy::Limits,
        ),
        (
            "storage in memory",
            config.storage == StorageType::Memory && (needs_all || is_roster),
        ),
        (
            "persist_mode async",
            config.persist_mode == Some(PersistenceMode::Async),
        ),
    ];
    let set = settings.into_iter().filter(|(_, is_set)| *is_set);
    set.map(|(name, _)| name).collect()
}

/// The entry up to which snapshots must cover the journal, for it to have room and to lack nothing.
fn journal_due(Info { config, state, .. }: &Info) -> u64 {
    let is_half_used = |used: u64, limit: i64| limit > 0 && used > limit as u64 / 2;
    if is_half_used(state.bytes, config.max_bytes)
        || is_half_used(state.messages, config.max_messages)
    {
        return state.first_sequence.midpoint(state.last_sequence);
    }
    state.first_sequence.saturating_sub(1)
}

impl Nats {
    /// `None` if there is no such stream.
    async fn info(&self, kind: StreamKind) -> anyhow::Result<Option<Info>> {
        let subject = format!("STREAM.INFO.{}", self.name(kind));
        let answer = self.jetstream.request(subject, &()).await;
        match answer.map_err(|error| self.explain(error))? {
            Response::Ok(info) => Ok(Some(info)),
            Response::Err { error } if error.kind() == ErrorCode::STREAM_NOT_FOUND => Ok(None),
            Response::Err { error } => Err(self.explain(error)),
        }
    }

    /// The survey that follows `last`.
    pub async fn survey(&self, last: &StreamSurvey) -> anyhow::Result<StreamSurvey> {
        let (mut survey, mut refusals) = (last.clone(), Vec::new());
        for kind in StreamKind::ALL {
            let name = self.name(kind);
            let Some(info) = self.info(kind).await? else {
                refusals.push(format!("the stream {name} has been deleted"));
                continue;
            };
            let (harmful, state) = (harmful(kind, &info.config), &info.state);
            if !harmful.is_empty() {
                refusals.push(format!(
                    "the stream {name} has {}, so NATS would drop what angd still needs; remove that",
                    harmful.join(" and ")
                ));
            }
            match (kind, harmful.is_empty()) {
                (StreamKind::Journal, true) => survey.journal_due = journal_due(&info),
                (StreamKind::Journal, false) => {
                    survey.journal_due = state.last_sequence;
                    let covered = self.covered().await?;
                    if covered.is_some_and(|covered| covered + 1 < state.first_sequence) {
                        refusals.push("entries that no snapshot covers are gone already".into());
                    }
                }
                (StreamKind::Snapshots, true) => {
                    let gone = state.first_sequence.saturating_sub(1);
                    survey.doubtful_through = survey.doubtful_through.max(gone);
                }
                (StreamKind::Snapshots, false) => survey.doubtful_through = state.last_sequence,
                _ => {}
            }
        }
        survey.refusal = (!refusals.is_empty()).then(|| refusals.join("; "));
        Ok(survey)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_limit_is_harmful_only_where_it_drops_what_is_needed() {
        let refused = |edit: fn(&mut Config)| {
            let mut config = Config::default();
            edit(&mut config);
            StreamKind::ALL.map(|kind| u8::from(!harmful(kind, &config).is_empty()))
        };
        // The journal, the snapshots, the roster, the leases and the notes.
        assert_eq!(refused(|_| ()), [0; 5]);
        assert_eq!(refused(|c| c.max_messages = 1000), [1, 1, 0, 1, 1]);
        assert_eq!(refused(|c| c.max_bytes = 1 << 30), [1, 1, 0, 1, 1]);
        assert_eq!(refused(|c| c.max_bytes = 1000), [1; 5]);
        assert_eq!(refused(|c| c.max_age = LEASE_AGE), [1, 1, 1, 0, 1]);
        assert_eq!(refused(|c| c.max_age = Duration::from_secs(1)), [1; 5]);
        assert_eq!(refused(|c| c.max_messages_per_subject = 1), [1, 1, 0, 0, 0]);
        assert_eq!(refused(|c| c.retention = RetentionPolicy::Interest), [1; 5]);
        assert_eq!(
            refused(|c| c.storage = StorageType::Memory),
            [1, 1, 1, 0, 0]
        );
        assert_eq!(
            refused(|c| (c.discard, c.max_messages, c.max_bytes) = (DiscardPolicy::New, 9, 9)),
            [0; 5]
        );
    }
}
