//! What the daemon knows of itself, kept where a stuck engine cannot hide it.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::http::{Health, Undelivered};
use crate::mqtt::Counts;
use crate::time::{Micros, SECOND};

/// The engine's thread goes round at least once a second, and a run takes far less than this.
const STUCK_AFTER: Micros = 20 * SECOND;

pub struct Vitals {
    started: Instant,
    /// The uptime at which the engine's thread last made progress.
    beat: AtomicI64,
    pub messages_received: AtomicU64,
    health: Mutex<Health>,
}

impl Default for Vitals {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            beat: 0.into(),
            messages_received: 0.into(),
            health: Mutex::new(Health {
                broker_problem: Some("not connected yet".into()),
                ..Health::default()
            }),
        }
    }
}

/// The gateway's clock, which may jump.
pub fn wall_clock() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

impl Vitals {
    pub fn uptime(&self) -> Micros {
        self.started.elapsed().as_micros() as Micros
    }

    /// Notes progress, and returns the uptime.
    pub fn beat(&self) -> Micros {
        let uptime = self.uptime();
        self.beat.store(uptime, Relaxed);
        uptime
    }

    pub fn last_beat(&self) -> Micros {
        self.beat.load(Relaxed)
    }

    /// The broker's address and the problems, to be changed.
    pub fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn report(&self, counts: Counts) -> Health {
        let undelivered = counts.undelivered.iter().map(|one| Undelivered {
            reason: one.cause.name().into(),
            count: one.count,
            example: one.example.clone(),
            seconds_ago: one.latest.elapsed().as_secs(),
        });
        Health {
            engine_stuck: self.uptime() - self.last_beat() > STUCK_AFTER,
            uptime_seconds: (self.uptime() / SECOND) as u64,
            messages_received: self.messages_received.load(Relaxed),
            predictions_published: counts.published,
            predictions_dropped: counts.undelivered.iter().map(|one| one.count).sum(),
            undelivered: undelivered.collect(),
            reconnects: counts.connections.saturating_sub(1),
            ..self.health().clone()
        }
    }
}
