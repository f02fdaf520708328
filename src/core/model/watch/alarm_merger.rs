//! Makes one alarm of all that is wrong with an instance's sources.
//!
//! Trouble that begins along with another is the same fault, and its alarm lasts until all of it is over. The latest
//! fault is the one shown. When that ends, an older one that goes on is shown again.

use super::text::MAX_NAME_CHARS;
use super::tuning::{MAX_APART_ROUNDS, MIN_APART_ROUNDS};
use crate::fault::printable;
use crate::model::alarm::{Alarm, AlarmEnd, AlarmReason, AlarmState};
use crate::time::DAY;

#[derive(Clone, Debug, Default)]
pub struct AlarmMerger {
    /// What is wrong with each source that is in trouble, oldest first, under the id of its fault. A source that
    /// is silent keeps what was wrong with it before.
    troubles: Vec<(usize, Alarm)>,
    /// The latest message, and the one that will close it.
    pub shown: Option<Alarm>,
    closing: Option<Alarm>,
    /// Rounds since the latest fault began.
    rounds: u32,
    pub count: u64,
    /// The closing messages of alarms that were not shown when they ended.
    pub replaced: Vec<Alarm>,
}
crate::mirror!(AlarmMerger { troubles, shown, closing, rounds, count } skip { replaced });

fn is_silence(alarm: &Alarm) -> bool {
    alarm.reason == AlarmReason::Silent
}

impl AlarmMerger {
    pub fn is_clear(&self) -> bool {
        self.troubles.is_empty()
    }

    fn place(&self, source: usize, silence: bool) -> Option<usize> {
        let mut troubles = self.troubles.iter();
        troubles.position(|(own, alarm)| *own == source && is_silence(alarm) == silence)
    }

    /// What is wrong with a source's values.
    pub fn trouble(&self, source: usize) -> Option<&Alarm> {
        Some(&self.troubles[self.place(source, false)?].1)
    }

    pub fn silence(&self, source: usize) -> Option<&Alarm> {
        Some(&self.troubles[self.place(source, true)?].1)
    }

    /// Takes off the source's trouble that an alarm replaces or ends.
    fn remove(&mut self, source: usize, alarm: &Alarm) {
        self.place(source, is_silence(alarm))
            .inspect(|place| _ = self.troubles.remove(*place));
    }

    pub fn count_round(&mut self) {
        self.rounds = self.rounds.saturating_add(1);
    }

    /// The first trouble of the latest fault.
    fn latest(&self) -> Option<&Alarm> {
        let alarms = self.troubles.iter().rev().map(|(_, alarm)| alarm);
        alarms.max_by_key(|alarm| alarm.id)
    }

    /// Takes what has been found, in place of anything earlier about that source. Returns its id.
    pub fn open(&mut self, source: usize, mut alarm: Alarm, is_new_fault: bool) -> u64 {
        let is_same_fault = |latest: &&Alarm| {
            let is_old = self.rounds >= MAX_APART_ROUNDS
                || self.rounds >= MIN_APART_ROUNDS
                    && alarm.since.as_microsecond() - latest.since.as_microsecond() >= DAY;
            // A second limit gets an alarm of its own, or it would be published as already acknowledged.
            let are_limits = [&alarm, latest].map(|one| one.reason) == [AlarmReason::Limit; 2];
            !is_new_fault && !is_old && !are_limits && is_silence(&alarm) == is_silence(latest)
        };
        match self.latest().filter(is_same_fault) {
            Some(latest) => (alarm.id, alarm.since) = (latest.id, latest.since),
            None => {
                (self.count, self.rounds) = (self.count + 1, 0);
                alarm.id = self.count;
            }
        }
        self.remove(source, &alarm);
        // A broken limit is what the fault is best told by.
        let place = if alarm.reason == AlarmReason::Limit {
            0
        } else {
            self.troubles.len()
        };
        self.troubles.insert(place, (source, alarm));
        self.troubles[place].1.id
    }

    /// Takes newer figures of a source's trouble.
    pub fn update(&mut self, source: usize, newer: Alarm) {
        if let Some(place) = self.place(source, false) {
            let alarm = &mut self.troubles[place].1;
            *alarm = Alarm {
                id: alarm.id,
                since: alarm.since,
                ..newer
            };
        }
    }

    /// Takes the message that closes a source's trouble.
    pub fn close(&mut self, source: usize, closing: Alarm) {
        self.remove(source, &closing);
        if self
            .shown
            .as_ref()
            .is_some_and(|shown| shown.id == closing.id)
        {
            self.closing = Some(closing);
        } else if self
            .troubles
            .iter()
            .all(|(_, other)| other.id != closing.id)
        {
            self.replaced.push(closing);
        }
    }

    /// The message to publish at `now`, if it is not the one before.
    pub fn change(&mut self, now: jiff::Timestamp) -> Option<Alarm> {
        let is_shown = |alarm: &Alarm| {
            let shown = self.shown.as_ref();
            shown.is_some_and(|shown| (shown.id, &shown.text) == (alarm.id, &alarm.text))
        };
        let next = match self.latest() {
            Some(latest) if is_shown(latest) => return None,
            Some(latest) => latest.clone(),
            None => self.closing.take()?,
        };
        self.closing = None;
        Some(self.shown.insert(Alarm { time: now, ..next }).clone())
    }

    /// After an edit: `place` says where each source has gone.
    pub fn rearrange(
        &mut self,
        now: jiff::Timestamp,
        place: impl Fn(usize, &Alarm) -> Option<usize>,
    ) {
        for (source, alarm) in self.troubles.clone() {
            if place(source, &alarm).is_none() {
                let closing = Alarm {
                    state: AlarmState::Off,
                    time: now,
                    ended: Some(AlarmEnd::Removed),
                    text: format!(
                        "{} is no longer watched in this way.",
                        printable(&alarm.field, MAX_NAME_CHARS)
                    ),
                    ..alarm
                };
                self.close(source, closing);
            }
        }
        for (source, alarm) in &mut self.troubles {
            *source = place(*source, alarm).unwrap_or(0);
        }
    }
}
