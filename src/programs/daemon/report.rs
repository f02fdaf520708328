//! Tells the status and the log what the engine's thread has met.

use std::sync::Arc;

use angd_core::engine::Notice;
use angd_core::time::{HOUR, Micros, SECOND, spell};
use tracing::{error, info, warn};

use crate::daemon::health_state::HealthState;
use crate::daemon::logging::Throttle;
use crate::durable::Durable;
use crate::mqtt::{BrokerTerms, SESSION_EXPIRY_SECONDS};

/// The status has room for only a few losses; the log has all.
const LOSSES_SHOWN: usize = 5;

pub struct Reporter {
    health_state: Arc<HealthState>,
    throttle: Throttle,
    ahead: bool,
    /// What was last logged of the broker's terms.
    terms: String,
    /// The uptime from which the log may say again that the disk is slow.
    next_complaint: Micros,
}

impl Reporter {
    pub fn new(health_state: Arc<HealthState>) -> Self {
        Self {
            health_state,
            throttle: Throttle::default(),
            ahead: false,
            terms: String::new(),
            next_complaint: 0,
        }
    }

    pub fn notices(&mut self, notices: &mut Vec<Notice>, uptime: Micros) {
        (notices.drain(..)).for_each(|notice| self.throttle.notice(notice, uptime));
    }

    pub fn warn(&mut self, text: &str) {
        self.throttle.warn(text, self.health_state.uptime());
    }

    pub fn broker(&mut self, problem: Option<String>) {
        let mut health = self.health_state.health();
        let changed = std::mem::replace(&mut health.broker_problem, problem.clone()) != problem;
        let broker = health.broker.clone();
        drop(health);
        if changed {
            self.throttle
                .broker(&broker, problem, self.health_state.uptime());
        }
    }

    /// Logs what an outside broker has granted, when that is news.
    pub fn connected(&mut self, terms: BrokerTerms, lost: bool, is_v5: bool) {
        if lost {
            let why = "the broker no longer had angd's session, so readings that were sent meanwhile are lost; \
                it may have restarted without persistence, or the session has expired";
            self.warn(why);
        }
        let mut text = match terms.session_expiry.unwrap_or(SESSION_EXPIRY_SECONDS) {
            _ if !terms.acknowledges() => {
                "the broker has only QoS 0, so it keeps no readings while angd is away".to_owned()
            }
            _ if !is_v5 => {
                "the broker speaks MQTT 3.1.1, and does not say how long it keeps angd's session"
                    .to_owned()
            }
            0 => "the broker keeps no session, and so no readings while angd is away".to_owned(),
            seconds @ 172_800.. => format!(
                "the broker keeps angd's session for {} days",
                seconds / 86_400
            ),
            seconds => format!(
                "the broker keeps angd's session for {}",
                spell(Micros::from(seconds) * SECOND)
            ),
        };
        if terms.refuses_retain {
            text += "; it retains nothing, so a later subscriber misses the status and alarms";
        }
        if text != self.terms {
            info!("{text}");
            self.terms = text;
        }
    }

    pub fn other_daemon(&mut self, id: Option<String>) {
        if let Some(id) = &id {
            let why = format!(
                "another angd, with the client id \"{id}\", publishes under the same prefix; stop one, or give it another prefix under [mqtt]"
            );
            self.warn(&why);
        }
        self.health_state.health().rival = id;
    }

    pub fn state(&mut self, durable: &Durable) {
        let (problem, losses) = (durable.problem(), durable.losses());
        let mut shown: Vec<_> = losses.iter().take(LOSSES_SHOWN).cloned().collect();
        let more = losses.len() - shown.len();
        shown.extend((more > 0).then(|| format!("the log has {more} more of these")));
        let mut health = self.health_state.health();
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
        self.health_state.health().acknowledging_ahead = ahead;
        if ahead && uptime >= self.next_complaint {
            self.next_complaint = uptime + HOUR;
            warn!(
                "the disk's syncs cannot keep up with the sender, so for now readings are \
                 acknowledged before they are synced; a power cut could lose the last 5 s"
            );
        }
    }
}
