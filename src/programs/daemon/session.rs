//! Turns what happens on the MQTT session into the journal's events: connections, subscriptions and ticks.
//!
//! A lone daemon has one session, and so has the intake of a cluster.

use std::sync::Arc;

use angd_core::engine::{EventKind, Notice};
use angd_core::time::{MILLISECOND, Micros, SECOND};

use super::health_state::HealthState;
use super::rebirths::Rebirths;
use super::report::Reporter;
use crate::durable::{Recorder, Subscriptions};
use crate::mqtt::{self, Client, ClientEvent, ClientOptions, Message};

/// Ticks that fall due closer together than this are sent as one.
const TICK_SPACING: Micros = 10 * MILLISECOND;
/// A tick moves the models' time on, so it waits this long for what a broker has queued.
const CATCH_UP: Micros = 2 * SECOND;

/// What is left for the caller to do about an event of the client.
pub enum Heard {
    /// To be recorded, and acknowledged once the journal is safe.
    Messages(Vec<Message>),
    PublisherWaits,
    Connected,
    /// Readings can arrive from now on, unless the broker has refused a subscription.
    Subscribed {
        is_first: bool,
        refusal: Option<String>,
    },
    Down(String),
    Nothing,
}

pub struct Session {
    health_state: Arc<HealthState>,
    client_id: String,
    /// The filters that the client has been told to subscribe to.
    wanted: Vec<String>,
    /// Whether the broker is an outside one, which keeps the session while angd is away.
    pub is_persistent: bool,
    rebirths: Rebirths,
    /// The uptime from which a tick may be sent; `None` while readings cannot arrive.
    ticks_from: Option<Micros>,
}

impl Session {
    pub fn new(
        options: &ClientOptions,
        health_state: Arc<HealthState>,
        journal: &mut impl Recorder,
    ) -> Self {
        let mut session = Self {
            health_state,
            client_id: options.client_id.clone(),
            wanted: Vec::new(),
            is_persistent: options.session != mqtt::Session::Clean,
            rebirths: Rebirths::default(),
            ticks_from: None,
        };
        session.want(options.filters.clone(), journal);
        session
    }

    pub fn is_listening(&self) -> bool {
        self.ticks_from.is_some()
    }

    /// To be called before the client is told to subscribe to these filters.
    pub fn want(&mut self, filters: Vec<String>, journal: &mut impl Recorder) {
        self.wanted = filters;
        if let Some(held) = journal.context().filters_of(&self.client_id) {
            self.record_filters(held, journal);
        }
    }

    /// The journal has every filter that the broker holds or may soon hold, so that a later run can
    /// unsubscribe those that it no longer wants.
    fn record_filters(&self, held: Vec<String>, journal: &mut impl Recorder) {
        let coming = self.wanted.iter().filter(|filter| !held.contains(filter));
        journal.set_subscriptions(Subscriptions {
            client_id: self.client_id.clone(),
            filters: held.iter().chain(coming).cloned().collect(),
        });
    }

    pub fn take(
        &mut self,
        event: ClientEvent,
        at: Micros,
        journal: &mut impl Recorder,
        report: &mut Reporter,
    ) -> Heard {
        match event {
            ClientEvent::Messages(messages) => Heard::Messages(messages),
            ClientEvent::PublisherWaits => Heard::PublisherWaits,
            ClientEvent::Connected { terms, lost, is_v5 } => {
                journal.record_event(at, EventKind::Connected);
                if self.is_persistent {
                    report.connected(terms, lost, is_v5);
                    if !terms.resumed {
                        journal.forget_deliveries();
                    }
                }
                Heard::Connected
            }
            ClientEvent::Subscribed { filters, refusal } => {
                if self.is_persistent {
                    self.record_filters(filters, journal);
                }
                let is_first = !self.is_listening();
                let wait = if self.is_persistent { CATCH_UP } else { 0 };
                self.ticks_from
                    .get_or_insert(self.health_state.uptime() + wait);
                Heard::Subscribed { is_first, refusal }
            }
            ClientEvent::Down(cause) => {
                self.ticks_from = None;
                report.other_daemon(None);
                Heard::Down(cause)
            }
            ClientEvent::OtherDaemon(id) => {
                report.other_daemon(id);
                Heard::Nothing
            }
        }
    }

    /// The uptime at which to send a tick that an engine wants after `wait`.
    pub fn tick_due(&self, wait: Micros) -> Option<Micros> {
        let wanted = self.health_state.uptime().saturating_add(wait);
        Some(self.ticks_from?.max(wanted))
    }

    /// Records a tick, unless it is too soon for one. Returns whether it has.
    pub fn tick(&mut self, at: Micros, journal: &mut impl Recorder) -> bool {
        let uptime = self.health_state.uptime();
        let is_due = self.ticks_from.is_some_and(|from| from <= uptime);
        if is_due {
            journal.record_event(at, EventKind::Tick);
            self.ticks_from = Some(uptime + TICK_SPACING);
        }
        is_due
    }

    /// Asks the Sparkplug nodes that the engine's notices name for their births.
    pub fn ask_for_births(&mut self, notices: &[Notice], client: &Client) {
        for notice in notices {
            if let Some(command) = self.rebirths.command(notice, self.health_state.uptime()) {
                client.publish(command);
            }
        }
    }
}
