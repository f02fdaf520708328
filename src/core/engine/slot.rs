//! One instance in the engine, and the jobs that it is given.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::pending_inputs::PendingMessage;
use super::run::Run;
use super::types::{EventKind, Identity, Notice, NoticeKind};
use crate::config::feed::unaddressed;
use crate::decode::{self, ReadingPositions};
use crate::fault::{Fault, Reason};
use crate::model::{Effects, Instance, Plan, RoutedMessage, SharedMessage};
use crate::stored::journal::{AlarmCommand, InstanceCommand};
use crate::time::Micros;

pub struct Slot {
    /// The number of its model.
    pub model: usize,
    pub identity: Arc<Identity>,
    /// The settings that the instance fits.
    pub plan: Arc<Plan>,
    /// After an edit: the new settings, which the instance takes up with its next job. Waiting for a job
    /// spreads a fleet's work, and lets a replay pass older settings without touching a newer checkpoint.
    pub next: Option<Arc<Plan>>,
    pub instance: Instance,
    pub last_event: u64,
    /// Events up to this one were in the checkpoint that it came from.
    pub restored_through: u64,
    pub changed: bool,
    /// What the instance needs, as the engine last recorded it.
    pub needs: InstanceNeeds,
}

/// What an instance wants of the engine.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct InstanceNeeds {
    pub tick: Option<Micros>,
    pub slice: bool,
    /// Memory, beyond what every instance of its model is counted at.
    pub extra_bytes: u64,
}

pub enum Job {
    Message {
        route: usize,
        /// With the `instance` setting: the readings that are for this instance, and their share of all in
        /// the message.
        own: Option<Box<(ReadingPositions, f64)>>,
        /// The payload to use in place of the event's, if its aliases had to be resolved.
        payload: Option<bytes::Bytes>,
        shared: Option<Arc<SharedMessage>>,
    },
    /// The sender behind a route is gone.
    Death {
        route: usize,
    },
    /// The values of a route may have changed unheard.
    Doubt {
        route: usize,
    },
    /// These fields of a route have turned out not to have changed.
    Confirm {
        route: usize,
        fields: Arc<[String]>,
    },
    /// An input that came before the instance existed.
    Earlier {
        route: usize,
        message: Arc<PendingMessage>,
    },
    Tick,
    ClockSet(Micros),
    Slice,
    Tell(InstanceCommand),
    Answer(Box<AlarmCommand>),
}

impl Slot {
    pub fn notice(&self, kind: NoticeKind) -> Notice {
        Notice {
            event: self.last_event,
            model: self.identity.model.clone(),
            key: self.identity.key.clone(),
            kind,
        }
    }

    pub fn current_needs(&self) -> InstanceNeeds {
        InstanceNeeds {
            tick: self.instance.due(&self.plan),
            slice: self.next.is_some() || self.instance.is_retraining(),
            extra_bytes: self.instance.extra_bytes(&self.plan) as u64,
        }
    }

    /// Does a job, and returns what the instance wants next. A panic costs only this job, and a
    /// replay meets it in the same place.
    pub fn guarded(
        &mut self,
        job: &Job,
        run: &Run,
        event: usize,
        effects: &mut Effects,
    ) -> InstanceNeeds {
        let work = AssertUnwindSafe(|| {
            self.work(job, run, event, effects);
            self.current_needs()
        });
        catch_unwind(work).unwrap_or_else(|panic| {
            let why = (panic.downcast_ref::<&str>().copied())
                .or(panic.downcast_ref::<String>().map(String::as_str));
            let detail = format!("the model failed: {}", why.unwrap_or("no reason given"));
            let mut fault = Fault::new(Reason::Panic, detail);
            if let EventKind::Message { topic, .. } = &run.events[event].kind {
                fault = fault.on(topic);
            }
            let _ = catch_unwind(AssertUnwindSafe(|| {
                self.instance.recover(&self.plan, &fault)
            }));
            *effects = Effects {
                faults: vec![fault],
                ..Effects::default()
            };
            // A tick that failed would fail again at once.
            InstanceNeeds {
                tick: None,
                slice: self.instance.is_retraining(),
                ..self.needs
            }
        })
    }

    fn work(&mut self, job: &Job, run: &Run, event: usize, effects: &mut Effects) {
        if let Some(next) = self.next.take() {
            // Should this panic, what is left fits the new plan.
            let mut instance = std::mem::replace(&mut self.instance, Instance::new(&next));
            let old = std::mem::replace(&mut self.plan, next);
            instance.adapt(&old, &self.plan, effects);
            self.instance = instance;
        }
        self.instance.listen_since(run.listening);
        let (plan, at) = (&*self.plan, run.events[event].at);
        match (job, &run.events[event].kind) {
            (Job::Earlier { route, message }, _) => {
                let decoded = decode::parse(&message.payload, plan.routes[*route].format);
                let message = RoutedMessage {
                    topic: &message.topic,
                    checksum: crc32fast::hash(&message.payload),
                    records: decoded.as_deref(),
                    places: None,
                    shared: None,
                    retained: true,
                    arrival: message.arrival,
                    share: 1.0,
                    route: *route,
                };
                self.instance.take(plan, &message, effects);
            }
            (
                Job::Message {
                    route,
                    own,
                    payload,
                    shared,
                },
                EventKind::Message {
                    topic, retained, ..
                },
            ) => {
                let format = plan.routes[*route].format;
                let resolved = payload
                    .as_ref()
                    .map(|payload| decode::parse(payload, format));
                let message = RoutedMessage {
                    topic: unaddressed(topic),
                    checksum: run.checksum(event),
                    records: resolved
                        .as_ref()
                        .map_or_else(|| run.records(event, format), Result::as_deref),
                    places: own.as_ref().map(|own| &own.0[..]),
                    shared: shared.as_deref(),
                    retained: *retained,
                    arrival: at,
                    share: own.as_ref().map_or(1.0, |own| own.1),
                    route: *route,
                };
                self.instance.take(plan, &message, effects);
            }
            (Job::Death { route }, _) => self.instance.lose(plan, *route, at, effects),
            (Job::Doubt { route }, _) => self.instance.doubt(plan, *route, at),
            (Job::Confirm { route, fields }, _) => self.instance.confirm(plan, *route, fields),
            (Job::Tell(word), _) => self.instance.obey(plan, *word, at, effects),
            (Job::Answer(command), _) => {
                let outcome = self.instance.answer_alarm(plan, command, at, effects);
                effects.refusal = outcome.err();
            }
            (Job::ClockSet(by), _) => self.instance.gateway_jumped(plan, *by, at, effects),
            (Job::Slice, _) => self.instance.slice(plan),
            _ => self.instance.tick(plan, at, effects),
        }
        self.instance.announce(at, effects);
    }
}
