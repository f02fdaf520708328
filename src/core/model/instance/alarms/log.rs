//! A year of one watch's alarms and commands, in a fixed amount of memory.
//!
//! It changes seldom, so it is kept encoded, at half the size, and is decoded for each use.

use bincode::config::standard;

use crate::model::alarm::{Alarm, PastAlarm};
use crate::model::alarm_message::{Acknowledgement, AlarmMessage};
use crate::stored::{self, LogEntry, LoggedAlarm, LoggedCommand, Mirror};
use crate::time::{DAY, Micros};

/// Room for about 80 alarms with their texts, or 230 without.
pub const MAX_BYTES: usize = 15_000;
const KEPT_FOR: Micros = 366 * DAY;

#[derive(Default)]
pub struct Log {
    encoded: Box<[u8]>,
}

fn encode(value: &impl bincode::Encode) -> Vec<u8> {
    bincode::encode_to_vec(value, standard()).expect("writing to memory cannot fail")
}

fn alarms(entries: &mut [LogEntry]) -> impl DoubleEndedIterator<Item = &mut LoggedAlarm> {
    entries.iter_mut().filter_map(|entry| match entry {
        LogEntry::Alarm(alarm) => Some(alarm),
        LogEntry::Command(_) => None,
    })
}

/// Whether an entry is over a year older than the `newest`. Alarms and commands are on different clocks.
fn is_expired(entry: &LogEntry, newest: &LogEntry) -> bool {
    match (entry, newest) {
        (LogEntry::Alarm(old), LogEntry::Alarm(new)) => {
            (old.until).is_some_and(|until| new.message.alarm.time - until > KEPT_FOR)
        }
        (LogEntry::Command(old), LogEntry::Command(new)) => new.time - old.time > KEPT_FOR,
        _ => false,
    }
}

/// The oldest alarms lose their texts, and then the oldest entries go. The latest alarm that is up stays whole.
fn make_fit(entries: &mut Vec<LogEntry>) {
    let mut excess = encode(entries).len().saturating_sub(MAX_BYTES);
    let is_up = |entry: &LogEntry| matches!(entry, LogEntry::Alarm(alarm) if alarm.until.is_none());
    let spared = entries.iter().rposition(is_up);
    for (place, entry) in entries.iter_mut().enumerate() {
        if let LogEntry::Alarm(alarm) = entry
            && excess > 0
            && Some(place) != spared
        {
            excess = excess.saturating_sub(std::mem::take(&mut alarm.message.alarm.text).len());
        }
    }
    let mut places = 0..;
    entries.retain(|entry| {
        let stays = places.next() == spared || excess == 0;
        if !stays {
            excess = excess.saturating_sub(encode(entry).len());
        }
        stays
    });
}

impl Log {
    pub fn new(mut entries: Vec<LogEntry>) -> Self {
        make_fit(&mut entries);
        Self {
            encoded: encode(&entries).into(),
        }
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<LogEntry> {
        let decoded = bincode::decode_from_slice(&self.encoded, standard());
        decoded.map_or(Vec::new(), |(entries, _)| entries)
    }

    fn edit<T>(&mut self, change: impl FnOnce(&mut Vec<LogEntry>) -> T) -> T {
        let mut entries = self.entries();
        let outcome = change(&mut entries);
        *self = Self::new(entries);
        outcome
    }

    fn append(entries: &mut Vec<LogEntry>, newest: LogEntry) {
        entries.retain(|entry| !is_expired(entry, &newest));
        entries.push(newest);
    }

    /// Takes a message of the watch, and returns who has acknowledged its alarm.
    pub fn add_alarm(&mut self, alarm: &Alarm) -> Option<Acknowledgement> {
        self.edit(|entries| {
            let message = AlarmMessage::from(alarm.clone()).store();
            let is_over = |other: &LoggedAlarm| !alarm.is_on() || other.message.alarm.id > alarm.id;
            // A watch that has started afresh uses the same ids again.
            let is_same = |other: &&mut LoggedAlarm| {
                other.message.alarm.id == alarm.id
                    && (other.until.is_none() || other.message.alarm.since == message.alarm.since)
            };
            let known = alarms(entries).rfind(is_same).map(|known| {
                known.until = None;
                (known.message.alarm.deviation, known.message.alarm.ended) =
                    (message.alarm.deviation, None);
                if alarm.is_on() {
                    let time = known.message.alarm.time;
                    known.message.alarm = stored::Alarm {
                        time,
                        ..alarm.store()
                    };
                }
                known.message.acknowledged.clone()
            });
            let (time, ended) = (message.alarm.time, message.alarm.ended);
            if known.is_none() {
                let until = None;
                Self::append(entries, LogEntry::Alarm(LoggedAlarm { message, until }));
            }
            for other in alarms(entries).filter(|other| other.until.is_none() && is_over(other)) {
                (other.until, other.message.alarm.ended) = (Some(time), ended);
            }
            Mirror::restore(known??)
        })
    }

    pub fn end_replaced(&mut self, closing: &Alarm) {
        self.edit(|entries| {
            if let Some(own) = alarms(entries).rfind(|own| own.message.alarm.id == closing.id) {
                (own.until, own.message.alarm.ended) =
                    (Some(closing.time.store()), closing.ended.store());
            }
        });
    }

    pub fn add_command(&mut self, command: LoggedCommand) {
        self.edit(|entries| Self::append(entries, LogEntry::Command(command)));
    }

    pub fn acknowledge(&mut self, id: u64, seen: &Acknowledgement) {
        self.edit(|entries| {
            if let Some(alarm) = alarms(entries).rfind(|alarm| alarm.message.alarm.id == id) {
                alarm.message.acknowledged = Some(seen.store());
            }
        });
    }

    /// Latest first.
    pub fn past_alarms(&self) -> Vec<PastAlarm> {
        let past = |entry| match entry {
            LogEntry::Alarm(LoggedAlarm { message, until }) => Some(PastAlarm {
                alarm: AlarmMessage::restore(message)?.alarm,
                until: Mirror::restore(until)?,
            }),
            LogEntry::Command(_) => None,
        };
        self.entries().into_iter().rev().filter_map(past).collect()
    }
}
