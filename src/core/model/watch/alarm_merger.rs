//! Makes one alarm of all that is wrong with an instance's sources.
//!
//! The latest fault is the one shown. When that ends, an older one that goes on is shown again. Trouble
//! that begins along with another is the same fault, and is announced only if it outlasts that.

use std::collections::VecDeque;

use crate::model::alarm::{Alarm, AlarmReason, AlarmState, PastAlarm};

/// Two troubles that begin 24 rounds of readings apart, or more, are separate faults.
const APART: u32 = 24;
/// The alarms that are remembered.
pub const KEPT: usize = 50;

#[derive(Clone, Debug, Default)]
pub struct AlarmMerger {
    /// What is wrong with each source that is in trouble, oldest first. Until it is announced its id is 0.
    troubles: Vec<(usize, Alarm)>,
    /// The latest message, and the one that will close it.
    pub shown: Option<Alarm>,
    closing: Option<Alarm>,
    /// Rounds since a trouble was announced, or since the one that is shown ended.
    rounds: u32,
    pub count: u64,
    /// Oldest first.
    pub log: VecDeque<PastAlarm>,
}
crate::mirror!(AlarmMerger {
    troubles,
    shown,
    closing,
    rounds,
    count,
    log
});

impl AlarmMerger {
    pub fn is_clear(&self) -> bool {
        self.troubles.is_empty()
    }

    pub fn trouble(&self, source: usize) -> Option<&Alarm> {
        self.troubles
            .iter()
            .find(|(own, _)| *own == source)
            .map(|(_, alarm)| alarm)
    }

    pub fn count_round(&mut self) {
        self.rounds = self.rounds.saturating_add(1);
    }

    /// Takes what has been found, in place of anything earlier about that source.
    pub fn open(&mut self, source: usize, mut alarm: Alarm) {
        let shown = self
            .shown
            .as_ref()
            .filter(|shown| shown.state == AlarmState::On);
        let silenced =
            |shown: &Alarm| alarm.reason == AlarmReason::Silent && shown.reason != alarm.reason;
        let first = self
            .troubles
            .iter()
            .all(|(own, alarm)| *own == source || alarm.id == 0);
        let is_new =
            first && self.closing.is_none() || self.rounds >= APART || shown.is_some_and(silenced);
        self.strike(source, &alarm);
        if is_new {
            self.number(&mut alarm);
        }
        self.troubles.push((source, alarm));
    }

    fn number(&mut self, alarm: &mut Alarm) {
        (self.count, self.rounds) = (self.count + 1, 0);
        alarm.id = self.count;
        self.log.drain(..self.log.len().saturating_sub(KEPT - 1));
        self.log.push_back(PastAlarm {
            alarm: alarm.clone(),
            until: None,
        });
    }

    /// Takes a source's trouble off, as of a `later` message.
    fn strike(&mut self, source: usize, later: &Alarm) {
        for (_, alarm) in self.troubles.extract_if(.., |(own, _)| *own == source) {
            let entries = self
                .log
                .iter_mut()
                .filter(|entry| entry.alarm.id == alarm.id);
            entries.for_each(|entry| entry.until = Some(later.time));
        }
    }

    /// Takes the message that closes a source's trouble.
    pub fn close(&mut self, source: usize, closing: Alarm) {
        self.strike(source, &closing);
        if self
            .shown
            .as_ref()
            .is_some_and(|shown| shown.id == closing.id)
        {
            (self.closing, self.rounds) = (Some(closing), 0);
        }
    }

    /// The message to publish at `now`, if it is not the one before.
    pub fn change(&mut self, now: jiff::Timestamp) -> Option<Alarm> {
        let announced = self.troubles.iter().rposition(|(_, alarm)| alarm.id > 0);
        let next = match (announced, self.troubles.pop()) {
            (_, None) => self.closing.take()?,
            (announced, Some((source, mut alarm))) => {
                if announced.is_none() && (self.rounds >= APART || self.closing.is_none()) {
                    self.number(&mut alarm);
                }
                self.troubles.push((source, alarm));
                let (_, latest) = self.troubles.iter().rfind(|(_, alarm)| alarm.id > 0)?;
                self.shown
                    .as_ref()
                    .is_none_or(|shown| shown.id != latest.id)
                    .then_some(())?;
                self.closing = None;
                latest.clone()
            }
        };
        Some(self.shown.insert(Alarm { time: now, ..next }).clone())
    }

    /// After an edit: `place` says where each source has gone.
    pub fn rearrange(&mut self, place: impl Fn(usize) -> Option<usize>, now: jiff::Timestamp) {
        for (source, alarm) in self.troubles.clone() {
            if place(source).is_none() {
                let text = "That source is no longer watched.".to_owned();
                self.close(
                    source,
                    Alarm {
                        state: AlarmState::Off,
                        time: now,
                        text,
                        ..alarm
                    },
                );
            }
        }
        self.troubles
            .iter_mut()
            .for_each(|(source, _)| *source = place(*source).unwrap_or(0));
    }
}
