//! Tells the status and the log what the engine's thread has met.

use std::sync::Arc;

use tracing::{error, info, warn};

use crate::daemon::logging::Throttle;
use crate::daemon::vitals::Vitals;
use crate::durable::Durable;
use crate::engine::Notice;
use crate::time::{HOUR, Micros};

/// The status has room for only a few losses; the log has all.
const LOSSES_SHOWN: usize = 5;

pub struct Report {
    vitals: Arc<Vitals>,
    throttle: Throttle,
    ahead: bool,
    /// The uptime from which the log may say again that the disk is slow.
    next_complaint: Micros,
}

impl Report {
    pub fn new(vitals: Arc<Vitals>) -> Self {
        Self {
            vitals,
            throttle: Throttle::default(),
            ahead: false,
            next_complaint: 0,
        }
    }

    pub fn notices(&mut self, notices: &mut Vec<Notice>, uptime: Micros) {
        (notices.drain(..)).for_each(|notice| self.throttle.notice(notice, uptime));
    }

    pub fn broker(&mut self, problem: Option<String>) {
        let mut health = self.vitals.health();
        let changed = std::mem::replace(&mut health.broker_problem, problem.clone()) != problem;
        let broker = health.broker.clone();
        drop(health);
        if changed {
            self.throttle.broker(&broker, problem, self.vitals.uptime());
        }
    }

    pub fn state(&mut self, durable: &Durable) {
        let (problem, losses) = (durable.problem(), durable.losses());
        let mut shown: Vec<_> = losses.iter().take(LOSSES_SHOWN).cloned().collect();
        let more = losses.len() - shown.len();
        shown.extend((more > 0).then(|| format!("the log has {more} more of these")));
        let mut health = self.vitals.health();
        (health.state_losses, health.events_skipped) = (shown, durable.events_skipped());
        let before = std::mem::replace(&mut health.disk_problem, problem.clone());
        drop(health);
        match problem {
            Some(problem) if before.is_none() => {
                error!("{problem}; angd goes on, and keeps trying")
            }
            None if before.is_some() => info!("the state can be written again"),
            _ => {}
        }
    }

    /// Whether messages are acknowledged ahead of their sync.
    pub fn acknowledging(&mut self, ahead: bool, uptime: Micros) {
        if std::mem::replace(&mut self.ahead, ahead) == ahead {
            return;
        }
        self.vitals.health().acknowledging_ahead = ahead;
        if ahead && uptime >= self.next_complaint {
            self.next_complaint = uptime + HOUR;
            warn!(
                "the disk's syncs cannot keep up with the sender, so for now readings are \
                 acknowledged before they are synced; a power cut could lose the last 5 s"
            );
        }
    }
}
