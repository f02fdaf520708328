//! A source's past troubles, which tell a habit from a fault.
//!
//! A weekly backup and a door that is left open both pass by themselves, and both come again. The backup comes at a
//! like time of day, with a like size and length.

use super::tuning::*;
use crate::time::{DAY, Micros};

#[derive(Clone, Copy, Debug)]
pub struct Episode {
    /// The local time of its first sign, and the time from that to its last.
    pub began: Micros,
    pub length: Micros,
    /// Whether its first sign was above the usual.
    pub is_high: bool,
    /// How far its values got from the middle of the usual ones.
    pub size: f64,
    /// The id of its alarm; 0 if it had none.
    pub alarm: u64,
    /// Whether a user has said that it was no fault.
    pub is_accepted: bool,
}
crate::mirror!(Episode {
    began,
    length,
    is_high,
    size,
    alarm,
    is_accepted
});

impl Episode {
    /// Whether `other` goes the same way, and not much further or longer.
    fn covers(&self, other: &Self) -> bool {
        self.is_high == other.is_high
            && other.size <= LIKE_SIZE_FACTOR * self.size
            && other.length as f64 <= LIKE_LENGTH_FACTOR * self.length as f64 + LIKE_LENGTH as f64
    }

    fn begins_like(&self, other: &Self) -> bool {
        let apart = other.began - self.began;
        let (nearly_a_day, time) = (DAY - LIKE_TIME, (apart + LIKE_TIME).rem_euclid(DAY));
        (nearly_a_day..=HABIT_MEMORY).contains(&apart) && time <= 2 * LIKE_TIME
    }
}

/// Oldest first.
#[derive(Clone, Debug, Default)]
pub struct Episodes {
    all: Vec<Episode>,
}
crate::mirror!(Episodes { all });

impl Episodes {
    pub const FULL_BYTES: usize = MAX_EPISODES * size_of::<Episode>();

    /// Those that were accepted are the last to be forgotten.
    pub fn add(&mut self, episode: Episode) {
        if self.all.len() >= MAX_EPISODES {
            let oldest = self.all.iter().position(|one| !one.is_accepted);
            self.all.remove(oldest.unwrap_or(0));
        }
        self.all.push(episode);
    }

    /// Returns whether that alarm was for one of them.
    pub fn accept(&mut self, alarm: u64) -> bool {
        let own = self.all.iter_mut().filter(|one| one.alarm == alarm);
        own.map(|one| one.is_accepted = true).count() > 0
    }

    pub fn is_accepted_like(&self, now: &Episode) -> bool {
        self.all
            .iter()
            .any(|one| one.is_accepted && one.covers(now))
    }

    /// Whether a trouble is, so far, the third of a kind.
    pub fn is_habit(&self, now: &Episode) -> bool {
        let on_time = || self.all.iter().filter(|one| one.begins_like(now));
        let has_twin = |one: &Episode| {
            on_time()
                .any(|other| other.began != one.began && one.covers(other) && other.covers(one))
        };
        on_time().any(|one| one.covers(now) && has_twin(one))
    }
}
