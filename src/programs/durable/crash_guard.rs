//! Finds an event that kills the process, so that a start, or a takeover in a cluster, can get past it. Pure.
//!
//! A panic costs only its message, but an abort or a lack of memory ends the process, and would end
//! each replay too. So a replay leaves a trace of the events that it is about to apply. Where one
//! died, the next takes the events one at a time. An event at which two replays in a row have died
//! is skipped from then on. Once would not do: that may have been anyone's `kill -9`.

use std::ops::RangeInclusive;

use angd_core::engine::{Event, EventKind};
use angd_core::fault::printable;
use angd_core::time::timestamp;
use serde::{Deserialize, Serialize};

use super::deliveries::print;

const DEATHS_TO_SKIP: u32 = 2;
/// Far more than the journal can hold of such events, as each costs a start and brings a round.
const MOST_SKIPPED: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
struct ReplayTrace {
    /// The events being applied, and how many replays before this one died at exactly those.
    applying: Option<(RangeInclusive<u64>, u32)>,
    /// The events that are skipped, oldest first, each with its checksum if it is a message.
    skipped: Vec<(u64, Option<u64>)>,
}

#[derive(Default)]
pub struct CrashGuard {
    /// Where the last replay died, and how many in a row have died there.
    deaths: Option<(RangeInclusive<u64>, u32)>,
    trace: ReplayTrace,
}

/// `None` unless it is a message.
pub fn checksum(event: &Event) -> Option<u64> {
    match &event.kind {
        EventKind::Message { topic, payload, .. } => Some(print(0, topic, payload)),
        _ => None,
    }
}

impl CrashGuard {
    /// From the `trace` that the last process left.
    pub fn read(trace: &str) -> Self {
        let mut trace: ReplayTrace = serde_json::from_str(trace).unwrap_or_default();
        let deaths = trace.applying.take();
        let deaths = deaths.map(|(events, before)| (events, before.saturating_add(1)));
        Self { deaths, trace }
    }

    /// Whether the last process died while it applied events.
    pub fn has_deaths(&self) -> bool {
        self.deaths.is_some()
    }

    /// Whether the event is to be applied alone.
    pub fn is_suspect(&self, event: u64) -> bool {
        (self.deaths.as_ref()).is_some_and(|(events, _)| events.contains(&event))
    }

    fn deaths_at(&self, events: RangeInclusive<u64>) -> u32 {
        let here = self.deaths.as_ref().filter(|(last, _)| *last == events);
        here.map_or(0, |(_, deaths)| *deaths)
    }

    pub fn is_skipped(&self, event: &Event) -> bool {
        (self.trace.skipped.iter()).any(|(number, _)| *number == event.number)
    }

    /// Makes the event a skipped one, if enough processes have died at it. Returns whether it did so now.
    pub fn start_skipping(&mut self, event: &Event) -> bool {
        let number = event.number;
        if self.is_skipped(event) || self.deaths_at(number..=number) < DEATHS_TO_SKIP {
            return false;
        }
        let skipped = &mut self.trace.skipped;
        skipped.drain(..(skipped.len() + 1).saturating_sub(MOST_SKIPPED));
        skipped.push((number, checksum(event)));
        true
    }

    /// Whether this is a later, retained copy of a message that was skipped. A broker sends one at each start.
    pub fn has_killed(&self, event: &Event) -> bool {
        let mut earlier = (self.trace.skipped.iter()).filter(|(number, _)| *number < event.number);
        matches!(event.kind, EventKind::Message { retained: true, .. })
            && earlier.any(|(_, sum)| *sum == checksum(event))
    }

    /// Returns the trace to store before these events are applied.
    pub fn applying(&mut self, events: RangeInclusive<u64>) -> String {
        self.trace.applying = Some((events.clone(), self.deaths_at(events)));
        self.trace()
    }

    /// Returns the trace to store once they have been applied.
    pub fn survived(&mut self) -> String {
        self.trace.applying = None;
        self.trace()
    }

    /// Empty if there is nothing to remember.
    pub fn trace(&self) -> String {
        let worth_it = self.trace.applying.is_some() || !self.trace.skipped.is_empty();
        let line = serde_json::to_string(&self.trace).ok().filter(|_| worth_it);
        line.unwrap_or_default()
    }
}

/// For the log: what a skipped event was, and when.
pub fn describe(event: &Event) -> String {
    let what = match &event.kind {
        EventKind::Message { topic, payload, .. } => {
            let (bytes, topic) = (payload.len(), printable(topic, 200));
            format!("a message of {bytes} bytes on {topic}")
        }
        EventKind::Slice { model, .. } => format!("retraining of \"{}\"", printable(model, 100)),
        EventKind::Command(order) => format!("a command for \"{}\"", printable(&order.model, 100)),
        EventKind::Tick => "a tick of the clock".into(),
        EventKind::ClockSet { .. } => "a jump of the clock".into(),
        EventKind::Connected => "a connection".into(),
    };
    format!("{what}, from {}", timestamp(event.at))
}
