//! Follows the `seq` and `bdSeq` of one Sparkplug node, to tell whether any of its messages was missed.

use std::collections::VecDeque;

use crate::decode::sparkplug::{Metrics, Verb};
use crate::stored::journal::Continuity;

/// By how many messages one may be late or repeated. Mosquitto has 20 in flight.
const WINDOW: u8 = 32;

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Heard,
    /// Not heard since angd connected.
    Unheard,
    /// Its death was its latest message.
    Dead,
}
crate::mirror_choice!(Phase { 0 => Heard, 1 => Unheard, 2 => Dead });

#[derive(Default)]
pub struct Sequence {
    phase: Phase,
    /// The number of the event with the reconnect, the death or the gap that may yet be cleared up.
    doubted_since: u64,
    /// The `bdSeq` of its latest birth; `None` if a later one may have been missed.
    session: Option<u64>,
    /// The `bdSeq` of the session before, if its death is still to come.
    superseded: Option<u64>,
    seq: Option<u8>,
    /// The numbers that were skipped and may still come, oldest first.
    missing: Vec<u8>,
    /// The checksums of its latest messages.
    checksums: VecDeque<u32>,
    /// Whether only its devices' births have come since the node's own.
    is_newborn: bool,
    /// In milliseconds on its own clock: the time of its latest message, the time at which `seq` was last 0, and
    /// how long the 256 messages before that took.
    timestamp: Option<u64>,
    lap_start: Option<u64>,
    lap: Option<u64>,
}
crate::mirror!(Sequence {
    phase,
    doubted_since,
    session,
    superseded,
    seq,
    missing,
    checksums,
    is_newborn,
    timestamp,
    lap_start,
    lap
});

/// A message of the node, or of one of its devices.
pub struct NodeMessage<'m> {
    pub event: u64,
    pub verb: Verb,
    pub is_of_device: bool,
    pub retained: bool,
    /// `None` if its payload cannot be read.
    pub metrics: Option<&'m Metrics>,
    /// `None` if the message has no `seq`, or if not all of the node's messages are heard.
    pub seq: Option<u8>,
    /// The checksum of its topic and its payload.
    pub checksum: u32,
}

impl Sequence {
    pub fn is_unheard(&self) -> bool {
        self.phase == Phase::Unheard
    }

    pub fn reconnect(&mut self, event: u64) {
        match self.phase {
            Phase::Heard => self.doubted_since = event,
            Phase::Unheard => {}
            Phase::Dead => (self.session, self.seq) = (None, None),
        }
        (self.phase, self.superseded) = (Phase::Unheard, None);
        self.missing.clear();
    }

    pub fn follow(&mut self, arrival: &NodeMessage) -> Continuity {
        let session = || arrival.metrics.and_then(Metrics::session);
        let timestamp = arrival.metrics.and_then(|metrics| metrics.timestamp);
        // Without both a `seq` and a timestamp, two different messages may well be equal.
        let is_unique = arrival.seq.is_some() && timestamp.is_some() && !arrival.retained;
        if is_unique && self.checksums.contains(&arrival.checksum) {
            return Continuity::Obsolete;
        }
        let continuity = match (arrival.verb, arrival.is_of_device) {
            (Verb::Death, false) => return self.die(arrival.event, session()),
            (Verb::Birth, false) => self.begin(session(), arrival.seq, timestamp),
            (Verb::Birth, true) if arrival.retained => self.lose_track(self.phase != Phase::Heard),
            _ if arrival.retained => return Continuity::InOrder,
            _ if self.phase == Phase::Heard => self.advance(arrival, timestamp),
            _ => self.resume(arrival, timestamp),
        };
        // The specification retains nothing, but some nodes retain their births. The `seq` of those is long past.
        if arrival.retained {
            self.seq = None;
        }
        if is_unique {
            self.checksums.truncate(usize::from(WINDOW) - 1);
            self.checksums.push_front(arrival.checksum);
        }
        (self.phase, self.timestamp) = (Phase::Heard, timestamp.or(self.timestamp));
        self.is_newborn &= arrival.verb == Verb::Birth;
        continuity
    }

    /// Takes the node's birth. What held in another session, or before a reconnect, holds no longer.
    fn begin(
        &mut self,
        session: Option<u64>,
        seq: Option<u8>,
        timestamp: Option<u64>,
    ) -> Continuity {
        let replaced = self.session.filter(|_| self.session != session);
        let awaited = replaced
            .filter(|_| self.phase != Phase::Dead)
            .or(self.superseded);
        self.superseded = awaited.filter(|old| session.is_some_and(|new| new != *old));
        let continuity = self.lose_track(replaced.is_some() || self.phase != Phase::Heard);
        (self.session, self.seq, self.lap_start) = (session, seq, timestamp);
        self.is_newborn = true;
        self.checksums.clear();
        continuity
    }

    /// Stops waiting for late messages.
    fn lose_track(&mut self, is_gap: bool) -> Continuity {
        self.missing.clear();
        if !is_gap {
            return Continuity::InOrder;
        }
        (self.session, self.lap_start) = (None, None);
        Continuity::Gap
    }

    /// A broker may publish a node's last will after the birth of its next session, so a death counts only with
    /// the `bdSeq` of the latest birth, or with the next: a node that says farewell itself may already use that.
    fn die(&mut self, event: u64, session: Option<u64>) -> Continuity {
        if let Some(died) = session {
            let is_other = |born: u64| died != born && died as u8 != (born as u8).wrapping_add(1);
            // A birth may have been missed while angd was away.
            let born = self.session.filter(|_| !self.is_unheard());
            if self.superseded.take_if(|old| *old == died).is_some() || born.is_some_and(is_other) {
                return Continuity::Obsolete;
            }
        }
        match self.phase {
            Phase::Heard => self.doubted_since = event,
            Phase::Unheard => self.seq = None,
            Phase::Dead => {}
        }
        self.phase = Phase::Dead;
        self.missing.clear();
        self.checksums.clear();
        Continuity::InOrder
    }

    /// Takes a message of a node that has been heard since angd connected.
    fn advance(&mut self, arrival: &NodeMessage, timestamp: Option<u64>) -> Continuity {
        // A message that cannot be read has used up a `seq` all the same.
        let next = self.seq.map(|last| last.wrapping_add(1));
        let Some(seq) = arrival.seq.or(next.filter(|_| arrival.metrics.is_none())) else {
            return Continuity::InOrder;
        };
        if let Some(index) = self.missing.iter().position(|missing| *missing == seq) {
            self.missing.remove(index);
            return match self.missing.is_empty() {
                true => Continuity::Filled {
                    since: self.doubted_since,
                },
                false => Continuity::InOrder,
            };
        }
        let step = self
            .seq
            .replace(seq)
            .map_or(1, |last| seq.wrapping_sub(last));
        if self
            .missing
            .first()
            .is_some_and(|oldest| seq.wrapping_sub(*oldest) > WINDOW)
        {
            self.missing.clear();
        }
        if (seq, step) == (0, 1) {
            let lap = timestamp.zip(self.lap_start);
            self.lap = lap
                .and_then(|(end, start)| end.checked_sub(start))
                .or(self.lap);
            self.lap_start = timestamp;
        }
        // Some nodes never increase their `seq`.
        if step <= 1 {
            return Continuity::InOrder;
        }
        if step > WINDOW {
            return self.lose_track(true);
        }
        if self.missing.is_empty() {
            self.doubted_since = arrival.event;
        }
        self.missing
            .extend((1..step).rev().map(|back| seq.wrapping_sub(back)));
        (self.session, self.lap_start) = (None, None);
        Continuity::Gap
    }

    /// The first message after a reconnect, or after a death that may be that of an earlier session with the same
    /// `bdSeq`. The next `seq` shows that nothing was missed, unless another birth or a whole lap would give it too.
    fn resume(&mut self, arrival: &NodeMessage, timestamp: Option<u64>) -> Continuity {
        let is_next =
            self.seq.is_some() && arrival.seq == self.seq.map(|last| last.wrapping_add(1));
        let pause = timestamp
            .zip(self.timestamp)
            .map(|(now, last)| now.abs_diff(last));
        let has_time_to_lap = pause
            .zip(self.lap)
            .is_some_and(|(pause, lap)| pause > lap / 2);
        let is_ambiguous = self.is_unheard() && (self.is_newborn || has_time_to_lap);
        self.seq = arrival.seq;
        match is_next && !is_ambiguous {
            true => Continuity::Confirmed {
                since: self.doubted_since,
            },
            false => self.lose_track(true),
        }
    }
}
