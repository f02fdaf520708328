//! Counts the messages that did not get through, by reason, and logs them.

use std::time::{Duration, Instant};

use angd_core::fault::printable;

/// A reason is logged when it first comes, and then at most this often.
const LOG_GAP: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The outbox was full.
    Backlog,
    /// Past the largest packet that the broker takes.
    TooLarge,
    Refused,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Backlog => "backlog",
            Self::TooLarge => "too_large",
            Self::Refused => "refused",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Undelivered {
    pub cause: Cause,
    pub count: u64,
    /// What went wrong with a recent one, and what to do.
    pub example: String,
    pub latest: Instant,
    logged: Instant,
}

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub connections: u64,
    /// Messages sent, apart from retained ones.
    pub published: u64,
    /// One for each cause that has come.
    pub undelivered: Vec<Undelivered>,
}

impl Counts {
    pub(super) fn lose(&mut self, cause: Cause, count: u64, example: String) {
        let now = Instant::now();
        let known = self.undelivered.iter().position(|one| one.cause == cause);
        let index = known.unwrap_or_else(|| {
            self.undelivered.push(Undelivered {
                cause,
                count: 0,
                example: String::new(),
                latest: now,
                logged: now,
            });
            self.undelivered.len() - 1
        });
        let one = &mut self.undelivered[index];
        (one.count, one.example, one.latest) = (one.count + count, example, now);
        if known.is_none() || now - one.logged >= LOG_GAP {
            one.logged = now;
            let (count, example) = (one.count, &one.example);
            tracing::warn!("predictions are not delivered ({count} so far): {example}");
        }
    }
}

/// The example for [`Cause::Refused`].
pub(super) fn refused(topic: &str, reason: &str) -> String {
    let topic = printable(topic, 200);
    format!("the broker refuses messages on {topic} ({reason}); check its access rules and limits")
}
