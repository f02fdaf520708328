//! An instance's own time. It follows the timestamps of the device that leads the instance, or
//! the gateway's clock if there are none, so recorded data can be replayed at any speed.

use crate::time::{DAY, MINUTE, Micros, SECOND, YEAR};

/// Two clocks that are this close agree.
pub const TOLERANCE: Micros = 2 * MINUTE;
/// The messages of a burst are at most this far apart, and the network delays one by no more.
pub const BURST: Micros = SECOND;
/// A clock that was never set counts from 1970, or from 1980 (GPS, FAT).
const UNSET_BEFORE: Micros = 4018 * DAY;
/// The gateway's clock may be slewed back by 2 seconds without having jumped.
pub const SLEW: Micros = 2 * SECOND;
/// A device's clock counts as set back once 3 readings in a row have continued from the earlier time.
const CONFIRMATIONS: u32 = 3;
/// A recording counts as having moved by over a year once 24 readings in a row have continued from the new
/// time.
const FAR_CONFIRMATIONS: u32 = 24;
/// The most readings of a backlog between two current readings.
const MAX_BACKLOG: u32 = 256;
/// Timestamps that run over this many times as fast as the gateway's clock are a replay or a burst.
const REPLAY_SPEED: Micros = 2;
/// A timestamp leaps if it is ahead by this many long intervals, and by `MIN_LEAP`: more than a few lost readings.
const LEAP_GAPS: Micros = 16;
const MIN_LEAP: Micros = 10 * MINUTE;
/// A leap while no interval is known, which leaves room for daily readings.
const FIRST_LEAP: Micros = 2 * DAY;
/// The long interval grows by at most this factor at a reading, since one outage is not a habit.
const GAP_GROWTH: Micros = 2;
/// It fades over about this many readings.
const GAP_MEMORY: Micros = 16;
/// A clock was ahead if a right timestamp is this far behind it. Two sound clocks differ by less.
const WAS_AHEAD_BY: Micros = 2 * TOLERANCE;
/// Readings this far behind are a recording that has started again, even if they come in a burst.
const RESTART_BEHIND: Micros = DAY;

/// The time of a leading reading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClockReading {
    Current(Micros),
    /// Older than one already taken.
    Behind(Micros),
    /// The clock has been set back to here.
    Rewound(Micros),
    /// Far ahead: a gap in a recording, or a fault. The next reading tells which.
    Suspect(Micros),
}

/// Readings in a row that were behind, or over a year off.
#[derive(Clone, Copy, Debug)]
struct Lag {
    count: u32,
    latest: Micros,
    /// The time of the first of them, and when it arrived.
    first: Micros,
    since: Micros,
}

impl Lag {
    /// Counts one more such reading. One that is not later than the last starts the count again.
    fn extended(lag: Option<Self>, time: Micros, arrival: Micros) -> Self {
        match lag {
            Some(lag) if time > lag.latest => Self {
                count: lag.count.saturating_add(1),
                latest: time,
                ..lag
            },
            _ => Self {
                count: 1,
                latest: time,
                first: time,
                since: arrival,
            },
        }
    }

    /// Whether they have come about as slowly as their timestamps say, and not in a burst.
    fn is_paced(&self, arrival: Micros) -> bool {
        self.latest - self.first < REPLAY_SPEED * (arrival - self.since)
    }
}

crate::mirror!(Lag {
    count,
    latest,
    first,
    since
});

#[derive(Clone, Debug, Default)]
pub struct Clock {
    latest: Option<Micros>,
    /// This clock less the gateway's.
    offset: Micros,
    /// Whether this clock runs faster than the gateway's, as in a replayed recording. Time on the gateway
    /// then says nothing about it.
    replaying: bool,
    /// A long interval among the recent ones.
    gap: Micros,
    lag: Option<Lag>,
    /// The latest timestamp that leapt ahead, and whether it is the very last one. If the very next reading
    /// bears it out, it stays, as the time at which the clock landed.
    suspect: Option<(Micros, bool)>,
    /// Where the clock was before its latest leap, in either direction. After a leap ahead, readings
    /// from there on are a backlog.
    left_off: Option<Micros>,
}

crate::mirror!(Clock {
    latest,
    offset,
    replaying,
    gap,
    lag,
    suspect,
    left_off
});

/// Whether a device's timestamp shows that its clock was never set.
pub fn is_unset(device: Micros, arrival: Micros) -> bool {
    device < UNSET_BEFORE && device < arrival - YEAR
}

impl Clock {
    pub fn latest(&self) -> Option<Micros> {
        self.latest
    }

    pub fn is_replaying(&self) -> bool {
        self.replaying
    }

    /// What this clock would show at a time of the gateway's.
    pub fn projected(&self, gateway: Micros) -> Micros {
        gateway + self.offset
    }

    /// The gateway's time at which this clock will show `time`.
    pub fn on_gateway(&self, time: Micros) -> Micros {
        time - self.offset
    }

    /// The time for a reading that arrives without one, and does not lead.
    pub fn now(&self, gateway: Micros) -> Micros {
        self.latest
            .filter(|_| self.replaying)
            .unwrap_or(self.projected(gateway))
    }

    /// About when the next timestamp will be, which tells apart the hours that summer time repeats.
    pub fn expected(&self, gateway: Micros) -> Micros {
        self.now(gateway) + if self.replaying { self.gap } else { 0 }
    }

    pub fn gap(&self) -> Micros {
        self.gap
    }

    /// This clock less the gateway's, if it keeps the gateway's pace.
    pub fn offset(&self) -> Option<Micros> {
        (!self.replaying).then_some(self.offset)
    }

    /// Whether the latest timestamp leapt ahead, and the next has yet to bear it out.
    pub fn is_in_doubt(&self) -> bool {
        self.suspect
            .is_some_and(|(time, is_last)| is_last && Some(time) > self.latest)
    }

    fn leap(&self) -> Micros {
        if self.gap > 0 {
            (LEAP_GAPS * self.gap).max(MIN_LEAP)
        } else {
            FIRST_LEAP
        }
    }

    /// Counts a leading reading whose timestamp shows that the device's clock is not set.
    pub fn note_unset(&mut self, time: Micros, arrival: Micros) {
        self.lag = Some(Lag::extended(self.lag, time, arrival));
    }

    /// Whether a leading reading's timestamp is over a year from both this clock and the gateway's, and
    /// so not to be used. Only a recording, which comes in a burst, is followed that far.
    pub fn rejects(&mut self, time: Micros, arrival: Micros) -> bool {
        let is_far = |other: Micros| time.abs_diff(other) > YEAR.max(self.leap()) as u64;
        // A first timestamp may itself have been the wrong one.
        if self.gap == 0 || !self.latest.is_some_and(is_far) || !is_far(arrival) {
            return false;
        }
        let lag = Lag::extended(self.lag, time, arrival);
        if lag.count >= FAR_CONFIRMATIONS && !lag.is_paced(arrival) {
            return false;
        }
        self.lag = Some(lag);
        true
    }

    /// Whether a leading reading's timestamp is later because the device's clock has jumped, and not
    /// because time has passed. In a recording, a leap is a gap unless it ends at the present or
    /// where the clock was before it was set back, or readings with wrong timestamps came meanwhile.
    pub fn has_jumped(&self, time: Micros, arrival: Micros) -> bool {
        let Some(latest) = self.latest else {
            return false;
        };
        let ahead = time - self.projected(arrival).max(latest);
        let passes = |mark: Micros| latest < mark && mark <= time;
        if self.replaying {
            let ends_replay = passes(arrival - TOLERANCE) || self.left_off.is_some_and(passes);
            let was_heard = self.lag.is_some_and(|lag| lag.count >= CONFIRMATIONS);
            ahead > self.leap() && ends_replay || ahead > 0 && was_heard
        } else if self.offset.abs() <= TOLERANCE {
            ahead > TOLERANCE
        } else {
            ahead > self.leap()
        }
    }

    /// The gateway's clock has jumped `by` this much, and the device's has not. An offset that is not
    /// `recent` may be from before the gateway's clock went wrong, and is then right again.
    pub fn gateway_jumped(&mut self, by: Micros, recent: bool) {
        if recent || (self.offset - by).abs() < self.offset.abs() {
            self.offset -= by;
        }
    }

    /// If a timestamp goes on from a suspect one, takes that as true. Older readings may have come
    /// between the two, when a gateway sends its backlog between fresh ones.
    pub fn confirm(&mut self, device: Micros, arrival: Micros) -> bool {
        let Some(((suspect, is_last), latest)) = self.suspect.zip(self.latest) else {
            return false;
        };
        let confirmed = if is_last {
            device > latest + (suspect - latest) / 2
        } else {
            let reach = (suspect + self.leap()).min(arrival + TOLERANCE);
            latest < suspect && (suspect..=reach).contains(&device)
        };
        if confirmed {
            (self.suspect, self.left_off) = (is_last.then_some((suspect, false)), Some(latest));
            self.advance(suspect, arrival);
        }
        confirmed
    }

    /// From now on it shows the gateway's time, since the device's has stopped.
    pub fn join_gateway(&mut self) {
        self.offset = 0;
    }

    /// Moves it to a time that was worked out for a reading, at the gateway's pace still.
    pub fn place(&mut self, time: Micros) {
        self.latest = self.latest.max(Some(time));
    }

    /// Moves the clock by a leading reading.
    pub fn lead(&mut self, device: Option<Micros>, arrival: Micros) -> ClockReading {
        self.suspect = self.suspect.map(|(time, _)| (time, false));
        let Some(time) = device else {
            return self.follow_gateway(arrival);
        };
        let agrees = (time - arrival).abs() <= TOLERANCE;
        let Some(latest) = self.latest else {
            (self.latest, self.offset, self.replaying) = (Some(time), time - arrival, !agrees);
            return ClockReading::Current(time);
        };
        if time < latest {
            return self.fall_behind(time, latest, arrival, agrees);
        }
        if time - self.projected(arrival).max(latest) > self.leap() && !agrees {
            self.suspect = Some((time, true));
            return ClockReading::Suspect(time);
        }
        if time - latest > self.leap() {
            self.left_off = Some(latest);
        }
        self.advance(time, arrival);
        ClockReading::Current(time)
    }

    fn advance(&mut self, time: Micros, arrival: Micros) {
        let latest = self.latest.replace(time).unwrap_or(time);
        self.lag = None;
        if time > latest {
            let waited = arrival - self.on_gateway(latest);
            self.replaying = time - latest > REPLAY_SPEED * waited;
            self.offset = time - arrival;
            let interval = if self.gap > 0 {
                (time - latest).min(GAP_GROWTH * self.gap)
            } else {
                time - latest
            };
            self.gap = interval.max(self.gap - self.gap / GAP_MEMORY);
        }
    }

    fn follow_gateway(&mut self, arrival: Micros) -> ClockReading {
        let time = self.projected(arrival);
        let latest = self.latest.unwrap_or(time);
        self.replaying = false;
        if time < latest - SLEW {
            self.latest = Some(time);
            return ClockReading::Rewound(time);
        }
        self.latest = Some(time.max(latest));
        ClockReading::Current(time.max(latest))
    }

    fn fall_behind(
        &mut self,
        time: Micros,
        latest: Micros,
        arrival: Micros,
        agrees: bool,
    ) -> ClockReading {
        let lag = Lag::extended(self.lag, time, arrival);
        self.lag = Some(lag);
        // No backlog leads up to a time that has yet to come.
        let is_after_leap = self.left_off.is_some_and(|left_off| time >= left_off);
        let leapt_into_future = is_after_leap && (time..latest).contains(&(arrival + TOLERANCE));
        let was_ahead = (agrees || leapt_into_future) && latest - time > WAS_AHEAD_BY;
        // A backlog comes in a burst. A clock that was set back goes on at the usual pace.
        let has_lasted = arrival - lag.since > self.gap.max(SLEW);
        let paced = has_lasted && lag.is_paced(arrival);
        // A recording that starts again comes in a burst too, but not from where the clock left off.
        // A backlog comes between the fresh readings. A clock that was wrong goes on from where it left off.
        let is_back = is_after_leap
            && (self.suspect.zip(self.left_off)).is_some_and(|((landed, _), left_off)| {
                landed <= latest && lag.first - left_off <= latest - landed + self.leap()
            });
        let fills_gap = is_after_leap && (lag.count < MAX_BACKLOG || !self.replaying);
        let restarted = !fills_gap && (latest - time > RESTART_BEHIND || has_lasted);
        let persists = lag.count >= CONFIRMATIONS
            && latest - time > TOLERANCE
            && (paced || restarted || is_back);
        if !was_ahead && !persists {
            return ClockReading::Behind(time);
        }
        *self = Self {
            latest: Some(time),
            offset: time - arrival,
            replaying: !agrees,
            gap: self.gap,
            lag: None,
            suspect: None,
            left_off: Some(latest),
        };
        ClockReading::Rewound(time)
    }
}
