//! An instance's own time. It follows the timestamps of the device that leads the instance, or
//! the gateway's clock if there are none, so recorded data can be replayed at any speed.

use crate::time::{DAY, MINUTE, Micros, SECOND};

/// Two clocks that are this close agree.
pub const TOLERANCE: Micros = 2 * MINUTE;
/// A clock that was never set counts from 1970, or from 1980 (GPS, FAT).
const UNSET_BEFORE: Micros = 4018 * DAY;
/// The gateway's clock may be slewed back by this much without having jumped.
const SLEW: Micros = 2 * SECOND;
/// A device's clock has been set back once this many readings in a row have gone on from there.
const CONFIRMATIONS: u32 = 3;

/// The time of a leading reading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamp {
    Current(Micros),
    /// Older than one already taken.
    Behind(Micros),
    /// The clock has been set back to here.
    Rewound(Micros),
    /// Far ahead: a gap in a recording, or a fault. The next reading tells which.
    Suspect(Micros),
}

/// Readings in a row that were behind.
#[derive(Clone, Copy, Debug)]
struct Lag {
    count: u32,
    latest: Micros,
    /// When the first of them arrived.
    since: Micros,
}

crate::mirror!(Lag {
    count,
    latest,
    since
});

#[derive(Clone, Debug, Default)]
pub struct Clock {
    latest: Option<Micros>,
    /// This clock less the gateway's.
    offset: Micros,
    /// Whether this clock outruns the gateway's. Then waiting says nothing about it.
    replaying: bool,
    /// A long interval among the recent ones.
    gap: Micros,
    lag: Option<Lag>,
    suspect: Option<Micros>,
}

crate::mirror!(Clock {
    latest,
    offset,
    replaying,
    gap,
    lag,
    suspect
});

/// Whether a device's timestamp shows that its clock was never set.
pub fn is_unset(device: Micros, arrival: Micros) -> bool {
    device < UNSET_BEFORE && device < arrival - 365 * DAY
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

    /// Whether a timestamp goes on from the suspect one before it.
    pub fn confirms(&self, device: Micros) -> bool {
        self.suspect
            .zip(self.latest)
            .is_some_and(|(suspect, latest)| device > latest + (suspect - latest) / 2)
    }

    /// Takes the suspect timestamp as true.
    pub fn accept_suspect(&mut self, arrival: Micros) {
        if let Some(time) = self.suspect.take() {
            self.advance(time, arrival);
        }
    }

    /// Moves the clock by a leading reading.
    pub fn lead(&mut self, device: Option<Micros>, arrival: Micros) -> Stamp {
        self.suspect = None;
        let Some(time) = device else {
            return self.follow_gateway(arrival);
        };
        let agrees = (time - arrival).abs() <= TOLERANCE;
        let Some(latest) = self.latest else {
            (self.latest, self.offset, self.replaying) = (Some(time), time - arrival, !agrees);
            return Stamp::Current(time);
        };
        if time < latest {
            return self.fall_behind(time, latest, arrival, agrees);
        }
        let leap = if self.gap > 0 {
            (16 * self.gap).max(10 * MINUTE)
        } else {
            2 * DAY
        };
        if !agrees && time - self.projected(arrival).max(latest) > leap {
            self.suspect = Some(time);
            return Stamp::Suspect(time);
        }
        self.advance(time, arrival);
        Stamp::Current(time)
    }

    fn advance(&mut self, time: Micros, arrival: Micros) {
        let latest = self.latest.replace(time).unwrap_or(time);
        self.lag = None;
        if time > latest {
            let waited = arrival - self.on_gateway(latest);
            self.replaying = time - latest > 2 * waited;
            self.offset = time - arrival;
            // One outage is not a habit, so it can at most double the gap.
            let interval = if self.gap > 0 {
                (time - latest).min(2 * self.gap)
            } else {
                time - latest
            };
            self.gap = interval.max(self.gap - self.gap / 16);
        }
    }

    fn follow_gateway(&mut self, arrival: Micros) -> Stamp {
        let time = self.projected(arrival);
        let latest = self.latest.unwrap_or(time);
        self.replaying = false;
        let rewound = time < latest - SLEW;
        let time = if rewound { time } else { time.max(latest) };
        self.latest = Some(time);
        if rewound {
            Stamp::Rewound(time)
        } else {
            Stamp::Current(time)
        }
    }

    fn fall_behind(
        &mut self,
        time: Micros,
        latest: Micros,
        arrival: Micros,
        agrees: bool,
    ) -> Stamp {
        let lag = match self.lag {
            Some(lag) if time > lag.latest => Lag {
                count: lag.count.saturating_add(1),
                latest: time,
                ..lag
            },
            _ => Lag {
                count: 1,
                latest: time,
                since: arrival,
            },
        };
        self.lag = Some(lag);
        let was_ahead = agrees && latest - time > 2 * TOLERANCE;
        // A backlog comes in a burst. A clock that was set back goes on at the usual pace.
        let persists = lag.count >= CONFIRMATIONS
            && (latest - time > DAY || arrival - lag.since > self.gap.max(SLEW));
        if !was_ahead && !persists {
            return Stamp::Behind(time);
        }
        *self = Self {
            latest: Some(time),
            offset: time - arrival,
            replaying: !agrees,
            gap: self.gap,
            lag: None,
            suspect: None,
        };
        Stamp::Rewound(time)
    }
}
