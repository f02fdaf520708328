//! Decides which of a watch's messages are published: all, unless it is shelved.

use jiff::Timestamp;

use super::log::{self, Log};
use crate::model::alarm::Alarm;
use crate::model::alarm_message::{Acknowledgement, AlarmMessage};
use crate::stored::{self, Mirror};
use crate::time::Micros;

#[derive(Default)]
pub struct Announcer {
    pub log: Log,
    /// The latest message that was published.
    announced: Option<Box<AlarmMessage>>,
    /// A later one, on an alarm that is up, which waits for the shelving to end.
    withheld: Option<Box<AlarmMessage>>,
    /// On the gateway's clock.
    pub shelved_until: Option<Micros>,
}

impl Announcer {
    /// The log, and two messages with their texts.
    pub const FULL_BYTES: usize = log::MAX_BYTES + 2 * (size_of::<AlarmMessage>() + 300);

    pub fn announced(&self) -> Option<&AlarmMessage> {
        self.announced.as_deref()
    }

    /// The latest message, whether or not it was published.
    pub fn latest(&self) -> Option<&AlarmMessage> {
        self.withheld.as_deref().or(self.announced())
    }

    pub fn up(&self) -> Option<&AlarmMessage> {
        self.latest().filter(|message| message.is_on())
    }

    fn announce(&mut self, message: AlarmMessage) -> Option<AlarmMessage> {
        self.announced = Some(Box::new(message.clone()));
        Some(message)
    }

    /// Takes a message of the watch, and returns what is to be published for it.
    pub fn take(&mut self, alarm: Alarm) -> Option<AlarmMessage> {
        let message = AlarmMessage {
            acknowledged: self.log.add_alarm(&alarm),
            alarm,
        };
        self.withheld = None;
        if self.shelved_until.is_none() {
            return self.announce(message);
        }
        if message.is_on() {
            self.withheld = Some(Box::new(message));
            return None;
        }
        // An `on` from before the shelving must not be left standing, though another alarm has replaced it since.
        let standing = self.announced().filter(|standing| standing.is_on())?;
        let closing = AlarmMessage {
            alarm: Alarm {
                id: standing.id,
                since: standing.since,
                ..message.alarm
            },
            acknowledged: standing.acknowledged.clone(),
        };
        self.announce(closing)
    }

    /// Marks an alarm that is up. Returns its message, if that was published before.
    pub fn acknowledge(&mut self, id: u64, seen: Acknowledgement) -> Option<AlarmMessage> {
        self.log.acknowledge(id, &seen);
        let messages = self.announced.iter_mut().chain(&mut self.withheld);
        for message in messages.filter(|message| message.id == id) {
            message.acknowledged = Some(seen.clone());
        }
        self.announced().filter(|message| message.id == id).cloned()
    }

    /// Returns the alarm that is still up, as a message of this `time`.
    pub fn unshelve(&mut self, time: Timestamp) -> Option<AlarmMessage> {
        let up = self.up().cloned();
        (self.shelved_until, self.withheld) = (None, None);
        let mut message = up?;
        message.alarm.time = time;
        self.announce(message)
    }
}

impl Mirror for Announcer {
    type Stored = stored::AlarmLog;

    fn store(&self) -> Self::Stored {
        stored::AlarmLog {
            entries: self.log.entries(),
            announced: self.announced.store(),
            withheld: self.withheld.store(),
            shelved_until: self.shelved_until,
        }
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        Some(Self {
            log: Log::new(stored.entries),
            announced: Mirror::restore(stored.announced)?,
            withheld: Mirror::restore(stored.withheld)?,
            shelved_until: stored.shelved_until,
        })
    }
}
