//! What the daemon knows of itself, kept where a stuck engine cannot hide it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use angd_core::engine::{EventKind, GatewayClock};
use angd_core::time::{Micros, SECOND, spell, timestamp};
use tokio::sync::{Notify, watch};
use tracing::{info, warn};

use crate::durable::Recorder;
use crate::http::{Health, UndeliveredStatus};
use crate::mqtt::Counts;

/// The engine's thread goes round at least once a second, and a run takes far less than this.
const STUCK_AFTER: Micros = 20 * SECOND;

pub struct HealthState {
    started: Instant,
    /// The uptime at which the engine's thread last made progress.
    beat: AtomicI64,
    messages_received: AtomicU64,
    health: Mutex<Health>,
    clock: Mutex<GatewayClock>,
    pub feed_problems: watch::Sender<BTreeMap<String, String>>,
    /// Notified when the config file has come to mean something else.
    pub wants_reload: Arc<Notify>,
}

impl Default for HealthState {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            feed_problems: watch::Sender::default(),
            wants_reload: Arc::default(),
            beat: 0.into(),
            messages_received: 0.into(),
            clock: Mutex::new(GatewayClock::new(system_clock(), 0)),
            health: Mutex::new(Health {
                broker_problem: Some("not connected yet".into()),
                ..Health::default()
            }),
        }
    }
}

/// It may be wrong, and may jump. Events have the time of `HealthState::now`.
pub fn system_clock() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

impl HealthState {
    pub fn uptime(&self) -> Micros {
        self.started.elapsed().as_micros() as Micros
    }

    fn clock(&self) -> MutexGuard<'_, GatewayClock> {
        self.clock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The gateway's time.
    pub fn now(&self) -> Micros {
        self.clock().read(system_clock(), self.uptime())
    }

    /// The time for a journal's next events. If the system clock has jumped, that is recorded first.
    pub fn stamp(&self, journal: &mut impl Recorder) -> Micros {
        let mut clock = self.clock();
        let (now, jump) = (clock.read(system_clock(), self.uptime()), clock.take_jump());
        drop(clock);
        if let Some(by) = jump {
            let way = if by > 0 { "ahead" } else { "back" };
            info!(
                "the system clock was set {way} by {}",
                spell(by.abs() / SECOND * SECOND)
            );
            journal.record_event(now, EventKind::ClockSet { by });
        }
        now
    }

    /// Takes over a journal, whose last event had this time.
    pub fn resume(&self, last_event: Micros) {
        let system = system_clock();
        if self.clock().resume(last_event, system, self.uptime()) {
            let (system, last_event) = (timestamp(system), timestamp(last_event));
            warn!(
                "the system clock says {system:.0}, but the journal ends at {last_event:.0}; going on from there until the clock is set"
            );
        }
    }

    /// Notes progress, and returns the uptime.
    pub fn beat(&self) -> Micros {
        let uptime = self.uptime();
        self.beat.store(uptime, Relaxed);
        uptime
    }

    pub fn count_messages(&self, count: u64) {
        self.messages_received.fetch_add(count, Relaxed);
    }

    pub fn last_beat(&self) -> Micros {
        self.beat.load(Relaxed)
    }

    /// The broker's address and the problems, to be changed.
    pub fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn report(&self, counts: Counts) -> Health {
        let undelivered = counts.undelivered.iter().map(|one| UndeliveredStatus {
            reason: one.cause.name().into(),
            count: one.count,
            example: one.example.clone(),
            seconds_ago: one.latest.elapsed().as_secs(),
        });
        Health {
            feed_problems: self.feed_problems.borrow().values().cloned().collect(),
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
