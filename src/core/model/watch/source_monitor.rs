//! One source against its own habits: whether it is in trouble, and what is learned when that ends.

use super::episodes::{Episode, Episodes};
use super::habits::{Aspect, Habits, Stance, WatchedValue};
use super::multi_scale::Sign;
use super::trouble::Trouble;
use super::tuning::*;
use crate::time::{DAY, Micros};

/// Those from before a lasting trouble was accepted.
#[derive(Clone, Debug)]
pub struct FormerHabits {
    habits: Box<Habits>,
    /// When the source last broke them, and for how long it must keep to them before they hold again.
    broken: Micros,
    time_to_return: Micros,
}
crate::mirror!(FormerHabits {
    habits,
    broken,
    time_to_return
});

#[derive(Clone, Debug, Default)]
pub struct SourceMonitor {
    pub habits: Habits,
    pub trouble: Option<Trouble>,
    pub episodes: Episodes,
    former: Option<FormerHabits>,
    /// The time of its first reading, and how many it has had out of trouble.
    first: Option<Micros>,
    count: u64,
    /// How many normal readings ended the last trouble, and how many there have been since.
    hold: u32,
    calm: u32,
}
crate::mirror!(SourceMonitor {
    habits,
    trouble,
    episodes,
    former,
    first,
    count,
    hold,
    calm
});

impl SourceMonitor {
    pub fn full_bytes() -> usize {
        Habits::full_bytes() + Episodes::FULL_BYTES
    }

    /// For a trouble's twin, and for its former habits.
    pub fn extra_bytes(&self) -> usize {
        (usize::from(self.trouble.is_some()) + usize::from(self.former.is_some()))
            * Habits::full_bytes()
    }

    /// How long it has been learning, at `time`.
    fn age(&self, time: Micros) -> Micros {
        let until = self.trouble.as_ref().map_or(time, |trouble| trouble.since);
        until - self.first.unwrap_or(until)
    }

    /// Leaves a time of this length out of its own age and its trouble's.
    pub fn skip(&mut self, unknown: Micros) {
        let own = self
            .first
            .iter_mut()
            .chain(self.former.iter_mut().map(|former| &mut former.broken));
        let trouble = self
            .trouble
            .iter_mut()
            .flat_map(|trouble| [&mut trouble.since, &mut trouble.latest]);
        own.chain(trouble).for_each(|time| *time += unknown);
    }

    /// Its own, its trouble's twin, and its former ones.
    pub fn all_habits(&mut self) -> impl Iterator<Item = &mut Habits> {
        let twin = self.trouble.iter_mut().map(|trouble| &mut *trouble.twin);
        let former = self.former.iter_mut().map(|former| &mut *former.habits);
        [&mut self.habits].into_iter().chain(twin).chain(former)
    }

    /// Takes how far it is from what the other sources say, in its usual distance.
    pub fn relate(&mut self, time: Micros, distance: f64, mut stance: Stance) {
        stance.leniency *= 1.0 + FEW_READINGS_TO_RELATE / (1 + self.count) as f64;
        stance.learns &= self.trouble.is_none();
        self.habits.relate(time, distance, stance);
        if let Some(trouble) = &mut self.trouble {
            trouble.twin.relate(time, distance, stance.accepting(true));
        }
    }

    /// What is wrong with the latest reading. `blamed` says whether a broken relation is this source's fault.
    pub fn sign(&self, blamed: bool) -> Option<(Aspect, Sign)> {
        let was_normal = self
            .former
            .as_ref()
            .is_some_and(|former| former.habits.signs().next().is_none());
        let counts = |(aspect, _): &(Aspect, Sign)| match aspect {
            Aspect::Relation => blamed,
            _ => !was_normal,
        };
        self.habits.signs().find(counts)
    }

    /// Whether it is in a trouble that is neither accepted nor a habit.
    pub fn has_fault(&self) -> bool {
        self.trouble.as_ref().is_some_and(|trouble| {
            let is_usual = self.episodes.is_habit(&trouble.episode)
                || self.episodes.is_accepted_like(&trouble.episode);
            trouble.accepted.is_none() && !is_usual
        })
    }

    /// Returns whether the reading shows a new fault within a trouble.
    pub fn take(&mut self, reading: WatchedValue, mut stance: Stance, blamed: bool) -> bool {
        self.first.get_or_insert(reading.time);
        let youth = (1.0 - self.age(reading.time) as f64 / YOUTH as f64).max(0.0);
        stance.leniency *= 1.0 + YOUNG_FACTOR * youth + FEW_READINGS / (1 + self.count) as f64;
        self.follow_former(reading, stance);
        self.habits.routine.advance(reading.local);
        let learns = stance.learns && reading.is_trusted && self.trouble.is_none();
        // A place that has a working day may be another place on its first weekend.
        let is_new_day = self.habits.routine.is_new && self.habits.routine.has_rhythm;
        let accepts = learns && (stance.accepts || is_new_day);
        self.habits.take(
            reading,
            Stance {
                learns,
                accepts,
                ..stance
            },
        );
        let is_excused = accepts || stance.accepts && self.trouble.is_none();
        let sign = self
            .sign(blamed)
            .filter(|_| !is_excused)
            .map(|(_, sign)| sign);
        let Some(trouble) = &mut self.trouble else {
            self.count += u64::from(stance.learns);
            self.calm = self.calm.saturating_add(1);
            sign.inspect(|sign| self.begin(reading, stance, *sign));
            return false;
        };
        let is_new = trouble.finds_new(&self.habits, reading, stance);
        trouble.take(&self.habits, reading, sign);
        self.end_if_due(reading.time, stance.learns);
        is_new
    }

    /// Goes back to the former habits once the source has.
    fn follow_former(&mut self, reading: WatchedValue, stance: Stance) {
        let Some(FormerHabits { habits, broken, .. }) = &mut self.former else {
            return;
        };
        habits.take(reading, stance.accepting(false));
        if habits.signs().next().is_some() || self.trouble.is_some() {
            *broken = reading.time;
        }
        let has_returned =
            |former: &mut FormerHabits| reading.time - former.broken >= former.time_to_return;
        if let Some(former) = self.former.take_if(has_returned) {
            self.habits = *former.habits;
        }
    }

    fn begin(&mut self, reading: WatchedValue, stance: Stance, sign: Sign) {
        // Trouble that is back within `LULLS` times the last hold was not over.
        let hold = match self.calm < LULLS * self.hold {
            true => (2 * (self.hold + self.calm)).min(MAX_HOLD_READINGS),
            false => HOLD_READINGS[0],
        };
        self.trouble = Some(Trouble::new(&self.habits, reading, stance, sign, hold));
        self.habits.retract();
    }

    /// Ends a trouble that is over, or that is accepted and has been learned.
    fn end_if_due(&mut self, now: Micros, learns: bool) {
        let age = self.age(now);
        let is_learned = |trouble: &Trouble| {
            trouble.accepted.is_some()
                && !trouble.is_doubted
                && now - trouble.since >= LEARNED_AFTER
        };
        let Some(trouble) = self
            .trouble
            .take_if(|trouble| trouble.is_over(now) || is_learned(trouble))
        else {
            return;
        };
        (self.hold, self.calm) = (trouble.hold, 0);
        // On its first day, it cannot tell which of two states is the normal one.
        let harmless = match age {
            ..DAY => f64::INFINITY,
            DAY..FIRST_WEEK => MILD_MARGINS,
            _ => SLIGHT_MARGINS,
        };
        self.episodes.add(Episode {
            is_accepted: trouble.accepted.is_some() && trouble.episode.length <= MAX_EVENT,
            ..trouble.episode
        });
        if !trouble.is_over(now) {
            self.former = Some(FormerHabits {
                broken: now,
                time_to_return: trouble.time_to_return(),
                habits: Box::new(std::mem::replace(&mut self.habits, *trouble.twin)),
            });
        } else if learns && trouble.peak < harmless {
            self.habits = *trouble.twin;
        }
    }
}
