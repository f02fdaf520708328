//! Finds an event that kills the process, so that a start can get past it.
//!
//! A panic costs only its message, but an abort or a lack of memory ends the process, and would end
//! each replay too. So a replay leaves a trace of the events that it is about to apply. Where one
//! died, the next takes the events one at a time. An event at which two replays in a row have died
//! is skipped from then on. Once would not do: that may have been anyone's `kill -9`.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::deliveries::print;
use crate::engine::{Event, EventKind};
use crate::store::Store;

const DEATHS_TO_SKIP: u32 = 2;
/// Far more than the journal can hold of such events, as each costs a start and brings a round.
const MOST_SKIPPED: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Trace {
    /// The events being applied, and how many replays before this one died at exactly those.
    applying: Option<(RangeInclusive<u64>, u32)>,
    /// The events that are skipped, oldest first, each with its checksum if it is a message.
    skipped: Vec<(u64, Option<u64>)>,
}

pub struct Suspects {
    /// Where the last replay died, and how many in a row have died there.
    deaths: Option<(RangeInclusive<u64>, u32)>,
    trace: Trace,
}

fn checksum(event: &Event) -> Option<u64> {
    match &event.kind {
        EventKind::Message { topic, payload, .. } => Some(print(0, topic, payload)),
        _ => None,
    }
}

impl Suspects {
    pub fn read(store: &dyn Store) -> Self {
        let mut trace: Trace = serde_json::from_str(&store.trace()).unwrap_or_default();
        let deaths = trace.applying.take();
        let deaths = deaths.map(|(events, before)| (events, before.saturating_add(1)));
        Self { deaths, trace }
    }

    /// Whether the event is to be applied alone.
    pub fn is_suspect(&self, event: u64) -> bool {
        (self.deaths.as_ref()).is_some_and(|(events, _)| events.contains(&event))
    }

    fn deaths_at(&self, events: RangeInclusive<u64>) -> u32 {
        let here = self.deaths.as_ref().filter(|(last, _)| *last == events);
        here.map_or(0, |(_, deaths)| *deaths)
    }

    pub fn is_skipped(&mut self, event: &Event) -> bool {
        let (number, skipped) = (event.number, &self.trace.skipped);
        if skipped.iter().any(|(known, _)| *known == number) {
            return true;
        }
        if self.deaths_at(number..=number) < DEATHS_TO_SKIP {
            return false;
        }
        let skipped = &mut self.trace.skipped;
        skipped.drain(..(skipped.len() + 1).saturating_sub(MOST_SKIPPED));
        skipped.push((number, checksum(event)));
        true
    }

    /// Whether this is a retained copy of a message that was skipped. A broker sends one at each start.
    pub fn has_killed(&self, event: &Event) -> bool {
        let mut checksums = self.trace.skipped.iter().filter_map(|(_, sum)| *sum);
        matches!(event.kind, EventKind::Message { retained: true, .. })
            && checksums.any(|known| Some(known) == checksum(event))
    }

    pub fn applying(&mut self, store: &mut dyn Store, events: RangeInclusive<u64>) {
        self.trace.applying = Some((events.clone(), self.deaths_at(events)));
        self.leave_trace(store);
    }

    /// The replay is over, and did not die.
    pub fn survived(&mut self, store: &mut dyn Store) {
        self.trace.applying = None;
        self.leave_trace(store);
    }

    fn leave_trace(&self, store: &mut dyn Store) {
        let worth_it = self.trace.applying.is_some() || !self.trace.skipped.is_empty();
        let line = serde_json::to_string(&self.trace).ok().filter(|_| worth_it);
        store.leave_trace(&line.unwrap_or_default());
    }
}
