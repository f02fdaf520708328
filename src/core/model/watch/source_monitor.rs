//! One source, and whether it is in trouble.
//!
//! In trouble its habits stand still, so that the fault is not learned. A twin of them learns on. That
//! tells what is new within the trouble, and takes their place if the trouble is accepted.

use super::habits::{Aspect, Habits, Stance, WatchedValue};
use super::multi_scale::{MultiScaleDetector, Sign};
use crate::time::{DAY, Micros};

/// Trouble that has lasted for a week is the new normal. So is trouble that has come back `HABIT` times over
/// a week, with no pause longer than `PAUSE`.
pub const ACCEPTED_AFTER: Micros = 7 * DAY;
/// Trouble that is accepted by command takes the place of the habits once it has shown its day twice.
const APPROVED_AFTER: Micros = 2 * DAY;
const HABIT: u32 = 5;
const PAUSE: Micros = 3 * DAY;
/// A young watch has not seen all that is normal. Its margins are multiplied by
/// `1 + YOUNG * youth + FEW / readings`, where youth falls from 1 to 0 over `YOUTH`.
const YOUTH: Micros = 2 * DAY;
const YOUNG: f64 = 2.5;
const FEW: f64 = 50.0;
const FEW_TO_RELATE: f64 = 400.0;
/// In its first week, what passes without having gone beyond this many margins was only new to it.
const FIRST_WEEK: Micros = 7 * DAY;
const MILD: f64 = 10.0;
/// Trouble is over after this many normal readings: if it showed in single ones, and in a window.
const HOLD: [u32; 2] = [12, 48];
/// That grows with the trouble's length and with the lulls in it, so that it does not flap; but
/// not beyond this, or a day.
const LONGEST_HOLD: u32 = 288;
const LULLS: u32 = 4;
/// Mild trouble is not over while the value stays 2 spreads or more to one side of its usual day.
const ASTRAY: f64 = 2.0;
/// During trouble, a jump raises a new alarm if it is `BEYOND_ALL` margins beyond all earlier values, or
/// `BEYOND_OWN` beyond those since the last alarm; and if nothing was new for `SETTLED` readings.
const BEYOND_ALL: f64 = 1.5;
const BEYOND_OWN: f64 = 2.0;
const SETTLED: u32 = 24;

#[derive(Clone, Debug)]
pub struct Trouble {
    /// The times of its first sign and its latest.
    since: Micros,
    latest: Micros,
    /// The reading with which it last did anything new.
    told: (Micros, f64),
    /// Whether its latest sign was a value that the judge withholds. Such a one is never normal.
    is_doubted: bool,
    /// Readings since it began, since its latest sign, and since it last did anything new.
    readings: u32,
    quiet: u32,
    settled: u32,
    /// Its largest excess.
    peak: f64,
    /// How far it has lately been from its usual day.
    offset: f64,
    /// Whether it began on its first workday, or its first weekend.
    unseen: bool,
    /// When it was accepted by command. From then on it is not shown, and its twin goes on learning.
    approved: Option<Micros>,
    twin: Box<Habits>,
    /// The values that it has had since it last did anything new.
    own: MultiScaleDetector,
}
crate::mirror!(Trouble {
    since,
    latest,
    told,
    is_doubted,
    readings,
    quiet,
    settled,
    peak,
    offset,
    unseen,
    approved,
    twin,
    own
});

#[derive(Clone, Copy)]
pub enum TroubleChange {
    /// Trouble has begun, or there is something clearly new in it.
    Found(Aspect, Sign),
    Passed,
    Accepted,
    /// Accepted by command.
    Approved,
}

#[derive(Clone, Debug, Default)]
pub struct SourceMonitor {
    pub habits: Habits,
    pub trouble: Option<Trouble>,
    /// The time of its first reading, and how many it has had out of trouble.
    first: Option<Micros>,
    count: u64,
    /// How many normal readings end the trouble, and how many there have been since the last.
    hold: u32,
    calm: u32,
    /// Since when trouble has kept coming back, and when it last ended.
    recurring: [Micros; 2],
    /// How often it has come in that time.
    returns: u32,
}
crate::mirror!(SourceMonitor {
    habits,
    trouble,
    first,
    count,
    hold,
    calm,
    recurring,
    returns
});

impl SourceMonitor {
    /// How long it has been learning, at `time`.
    fn age(&self, time: Micros) -> Micros {
        let until = self.trouble.as_ref().map_or(time, |trouble| trouble.since);
        until - self.first.unwrap_or(until)
    }

    /// Leaves a time of this length out of its own age and its trouble's.
    pub fn skip(&mut self, unknown: Micros) {
        let own = self.first.iter_mut().chain(&mut self.recurring);
        let trouble = self.trouble.iter_mut().flat_map(|trouble| {
            let times = [&mut trouble.since, &mut trouble.latest, &mut trouble.told.0];
            times.into_iter().chain(&mut trouble.approved)
        });
        own.chain(trouble).for_each(|time| *time += unknown);
    }

    /// How its habits and their twin take a reading.
    fn stances(&self, leniency: f64, is_frozen: bool) -> [Stance; 2] {
        let own = Stance {
            leniency,
            learns: self.trouble.is_none() && !is_frozen,
            accepts: false,
        };
        [
            own,
            Stance {
                leniency,
                learns: true,
                accepts: true,
            },
        ]
    }

    /// Takes how far it is from what the other sources say, in its usual distance.
    pub fn relate(&mut self, time: Micros, distance: f64, leniency: f64, is_frozen: bool) {
        let [own, twin] = self.stances(
            leniency * (1.0 + FEW_TO_RELATE / (1 + self.count) as f64),
            is_frozen,
        );
        self.habits.relate(time, distance, own);
        if let Some(trouble) = &mut self.trouble {
            trouble.twin.relate(time, distance, twin);
        }
    }

    /// What is wrong now. `blamed` says whether a broken relation is this source's fault.
    pub fn found(&self, blamed: bool) -> Option<(Aspect, Sign)> {
        let is_approved = self
            .trouble
            .as_ref()
            .is_some_and(|trouble| trouble.approved.is_some());
        self.sign(blamed).filter(|_| !is_approved)
    }

    fn sign(&self, blamed: bool) -> Option<(Aspect, Sign)> {
        self.habits
            .signs()
            .find(|(aspect, _)| blamed || *aspect != Aspect::Relation)
    }

    pub fn take(
        &mut self,
        reading: WatchedValue,
        leniency: f64,
        blamed: bool,
        is_frozen: bool,
    ) -> Option<TroubleChange> {
        self.first.get_or_insert(reading.time);
        let youth = (1.0 - self.age(reading.time) as f64 / YOUTH as f64).max(0.0);
        let [mut own, twin] = self.stances(
            leniency * (1.0 + YOUNG * youth + FEW / (1 + self.count) as f64),
            is_frozen,
        );
        self.habits.routine.advance(reading.local);
        // A place that has a working day may be another place on its first weekend.
        let routine = &self.habits.routine;
        own.accepts = routine.is_new && routine.has_rhythm && own.learns && reading.is_trusted;
        own.learns &= reading.is_trusted;
        self.habits.take(reading, own);
        let found = self.sign(blamed).filter(|_| !own.accepts);
        if self.trouble.is_some() {
            return self.go_on(reading, twin, found.map(|(_, sign)| sign), is_frozen);
        }
        self.count += u64::from(!is_frozen);
        self.calm = self.calm.saturating_add(1);
        let (aspect, sign) = found?;
        self.begin(reading, twin, sign);
        Some(TroubleChange::Found(aspect, sign))
    }

    /// Takes its trouble as normal.
    pub fn accept(&mut self, now: Micros) {
        if let Some(trouble) = &mut self.trouble {
            trouble.approved = Some(now);
        }
    }

    fn begin(&mut self, reading: WatchedValue, stance: Stance, sign: Sign) {
        let mut twin = Box::new(self.habits.clone());
        if reading.is_trusted {
            twin.take(reading, stance);
        }
        self.habits.retract();
        if reading.time - self.recurring[1] > PAUSE {
            (self.recurring[0], self.returns) = (reading.time, 0);
        }
        self.returns = self.returns.saturating_add(1);
        // Trouble that is back within `LULLS` times the last hold was not over.
        let is_back = self.calm < LULLS * self.hold;
        self.hold = if is_back {
            (2 * (self.hold + self.calm)).min(LONGEST_HOLD)
        } else {
            HOLD[0]
        };
        self.trouble = Some(Trouble {
            since: reading.time,
            latest: reading.time,
            told: (reading.time, reading.value),
            is_doubted: !reading.is_trusted,
            readings: 0,
            quiet: 0,
            settled: 0,
            peak: sign.excess.size,
            offset: 0.0,
            unseen: self.habits.routine.is_new,
            approved: None,
            twin,
            own: MultiScaleDetector::default(),
        });
    }

    fn go_on(
        &mut self,
        reading: WatchedValue,
        stance: Stance,
        sign: Option<Sign>,
        is_frozen: bool,
    ) -> Option<TroubleChange> {
        let age = self.age(reading.time);
        let trouble = self.trouble.as_mut()?;
        trouble.readings = trouble.readings.saturating_add(1);
        let news = trouble.news(reading, stance, &self.habits);
        trouble.quiet = (trouble.quiet + 1).min(LONGEST_HOLD);
        if let Some(sign) = sign {
            let lull = std::mem::take(&mut trouble.quiet) - 1;
            let holds = [
                if sign.readings > 1 { HOLD[1] } else { 0 },
                LULLS * lull,
                (trouble.readings / 10).min(HOLD[1]),
            ];
            self.hold = holds
                .into_iter()
                .fold(self.hold, u32::max)
                .min(LONGEST_HOLD);
            (trouble.peak, trouble.latest) = (trouble.peak.max(sign.excess.size), reading.time);
            trouble.is_doubted = !reading.is_trusted;
        }
        // On its first day, it cannot tell which of two states is the normal one.
        let patience = if age < DAY { DAY } else { ACCEPTED_AFTER };
        // A level that has moved may show only at the day's peak, but it has not come back in between.
        let offset = self
            .habits
            .offset(reading.value)
            .clamp(-2.0 * ASTRAY, 2.0 * ASTRAY);
        trouble.offset += (offset - trouble.offset) / f64::from(HOLD[0]);
        let is_astray = trouble.peak < MILD && trouble.offset.abs() >= ASTRAY;
        let is_long = trouble.quiet >= HOLD[0] && reading.time - trouble.latest >= DAY;
        let is_over = (trouble.quiet >= self.hold || is_long) && !is_astray;
        let is_habit = self.returns >= HABIT && reading.time - self.recurring[0] >= ACCEPTED_AFTER;
        let has_lasted = reading.time - trouble.told.0 >= patience || is_over && is_habit;
        trouble.approved = trouble.approved.filter(|_| news.is_none());
        let is_learned = |since: Micros| {
            is_over || reading.time - since >= APPROVED_AFTER && !trouble.is_doubted
        };
        let (change, is_normal) = if trouble.approved.is_some_and(is_learned) {
            (TroubleChange::Approved, true)
        } else if has_lasted && !trouble.is_doubted && !is_frozen {
            (TroubleChange::Accepted, true)
        } else if is_over {
            (
                TroubleChange::Passed,
                !is_frozen
                    && (age < DAY || age < FIRST_WEEK && (trouble.unseen || trouble.peak < MILD)),
            )
        } else {
            return news.map(|sign| TroubleChange::Found(Aspect::Value, sign));
        };
        if let Some(trouble) = self.trouble.take().filter(|_| is_normal) {
            self.habits = *trouble.twin;
        }
        // What comes back after it was accepted has not been learned whole yet.
        let may_recur = is_over && (!is_normal || matches!(change, TroubleChange::Accepted));
        (self.calm, self.recurring[1]) = (0, if may_recur { reading.time } else { 0 });
        Some(change)
    }
}

impl Trouble {
    /// Gives the twin a reading. Returns what is clearly new about that.
    fn news(&mut self, reading: WatchedValue, stance: Stance, habits: &Habits) -> Option<Sign> {
        let stance = Stance {
            learns: reading.is_trusted,
            accepts: reading.is_trusted,
            ..stance
        };
        self.twin.take(reading, stance);
        self.settled = self.settled.saturating_add(1);
        if self.settled > HOLD[0] {
            self.own
                .take(reading.value, habits.terms_of_level(reading.time, stance));
        }
        let beyond = |detector: &MultiScaleDetector, size: f64| {
            detector
                .sign()
                .filter(|sign| sign.is_sudden() && sign.excess.size > size)
        };
        let grave = beyond(&self.twin.value, BEYOND_ALL).filter(|_| self.settled > SETTLED);
        // The twin learns nothing that is withheld, so a fault code would be news again and again.
        let is_told = (reading.value - self.told.1).abs()
            <= (reading.value - habits.value.readings.records()[1]).abs() / 2.0;
        let news = grave
            .or(beyond(&self.own, BEYOND_OWN))
            .filter(|_| reading.is_trusted || !is_told)?;
        // A step back towards what is normal is no news.
        let found = beyond(&habits.value, 1.0)
            .filter(|found| found.excess.is_high == news.excess.is_high)?;
        self.settled = 0;
        self.own = MultiScaleDetector::default();
        self.told = (reading.time, reading.value);
        Some(found)
    }
}
