//! State that no model of the config uses, and when it goes.
//!
//! Its age is how long angd has run since, by the clock that never jumps. A gateway's own clock may
//! start at 1970 or leap by years, and either would make all of it look old at once.

use std::collections::BTreeMap;
use std::io;

use angd_core::time::{DAY, HOUR, Micros, SECOND, timestamp};
use tracing::info;

use super::pending_changes::PendingChanges;
use crate::store::{Change, CheckpointGroup, Store};

pub const KEPT_FOR: Micros = 90 * DAY;
/// How often the ages are stored. A kill makes the state that much younger.
const COUNTING_INTERVAL: Micros = 6 * HOUR;
/// A line `MODEL MEANING SECONDS` for each.
const NOTE: &str = "unused";

pub struct Unused {
    ages: BTreeMap<CheckpointGroup, Micros>,
    /// The moment up to which the ages are counted.
    counted: Micros,
    /// What the store has.
    noted: String,
}

impl Unused {
    pub fn read(store: &dyn Store) -> io::Result<Self> {
        let noted = store.note(NOTE)?.unwrap_or_default();
        let entry = |line: &str| {
            let mut words = line.split(' ');
            let (model, meaning) = (words.next()?.into(), words.next()?.into());
            let seconds: u32 = words.next()?.parse().ok()?;
            Some((
                CheckpointGroup { model, meaning },
                Micros::from(seconds) * SECOND,
            ))
        };
        Ok(Self {
            ages: noted.lines().filter_map(entry).collect(),
            counted: 0,
            noted,
        })
    }

    /// Takes the groups that may have state, and those in use. Returns those that are newly unused.
    pub fn sort(
        &mut self,
        held: Vec<CheckpointGroup>,
        used: &[CheckpointGroup],
        now: Micros,
        pending: &mut PendingChanges,
    ) -> Vec<CheckpointGroup> {
        (self.ages).retain(|group, _| held.contains(group) && !used.contains(group));
        self.age(now);
        let mut new = Vec::new();
        for group in held {
            if !used.contains(&group) && !self.ages.contains_key(&group) {
                self.ages.insert(group.clone(), 0);
                new.push(group);
            }
        }
        self.write(pending);
        new
    }

    pub fn is_due(&self, now: Micros) -> bool {
        now >= self.counted + COUNTING_INTERVAL
    }

    /// Brings the ages up to `now`, and deletes what is too old.
    pub fn count(&mut self, now: Micros, pending: &mut PendingChanges) {
        self.age(now);
        for (group, _) in self.ages.extract_if(.., |_, age| *age >= KEPT_FOR) {
            let (CheckpointGroup { model, meaning }, days) = (&group, KEPT_FOR / DAY);
            info!("deleting the state {model}/{meaning}, which no config has used for {days} days");
            pending.push(Change::Remove(group));
        }
        self.write(pending);
    }

    fn age(&mut self, now: Micros) {
        let passed = now - std::mem::replace(&mut self.counted, now);
        self.ages.values_mut().for_each(|age| *age += passed);
    }

    fn write(&mut self, pending: &mut PendingChanges) {
        let line = |(CheckpointGroup { model, meaning }, age): (&CheckpointGroup, &Micros)| {
            format!("{model} {meaning} {}\n", age / SECOND)
        };
        let text: String = self.ages.iter().map(line).collect();
        if text != self.noted {
            pending.push(Change::Note(NOTE, text.clone()));
            self.noted = text;
        }
    }
}

/// For the log: how long state is kept that is unused from now on.
pub fn term() -> String {
    let end = timestamp(jiff::Timestamp::now().as_microsecond() + KEPT_FOR);
    let (date, days) = (end.strftime("%F"), KEPT_FOR / DAY);
    format!("until {date} ({days} days, not counting time when angd is stopped)")
}
