//! A time in which a source does not keep to its habits.
//!
//! Meanwhile the habits stand still, so that the fault is not learned. A twin of them learns on. That tells what
//! is new within the trouble, and takes their place if the trouble is accepted.

use super::episodes::Episode;
use super::habits::{Habits, Stance, WatchedValue};
use super::multi_scale::{MultiScaleDetector, Sign};
use super::tuning::*;
use crate::time::{DAY, Micros};

#[derive(Clone, Debug)]
pub struct Trouble {
    pub episode: Episode,
    /// The times of its first sign and its latest.
    pub since: Micros,
    pub latest: Micros,
    /// The value with which it last did anything new.
    told: f64,
    /// Whether its latest sign was a value that the judge withholds. Such a one is never normal.
    pub is_doubted: bool,
    /// Readings since it began, since its latest sign, and since it last did anything new.
    readings: u32,
    quiet: u32,
    settled: u32,
    /// How many normal readings end it.
    pub hold: u32,
    /// Its largest excess, in margins.
    pub peak: f64,
    /// How far it has lately been from its usual day.
    offset: f64,
    /// The size at which it was accepted. It is not shown then.
    pub accepted: Option<f64>,
    pub twin: Box<Habits>,
    /// The values that it has had since it last did anything new.
    own: MultiScaleDetector,
}
crate::mirror!(Trouble {
    episode,
    since,
    latest,
    told,
    is_doubted,
    readings,
    quiet,
    settled,
    hold,
    peak,
    offset,
    accepted,
    twin,
    own
});

impl Trouble {
    pub fn new(
        habits: &Habits,
        reading: WatchedValue,
        stance: Stance,
        sign: Sign,
        hold: u32,
    ) -> Self {
        let mut twin = Box::new(habits.clone());
        if reading.is_trusted {
            twin.take(reading, stance.accepting(true));
        }
        Self {
            episode: Episode {
                began: reading.local,
                length: 0,
                is_high: sign.excess.is_high,
                size: (reading.value - habits.middle()).abs(),
                alarm: 0,
                is_accepted: false,
            },
            since: reading.time,
            latest: reading.time,
            told: reading.value,
            is_doubted: !reading.is_trusted,
            readings: 0,
            quiet: 0,
            settled: 0,
            hold,
            peak: sign.excess.size,
            offset: 0.0,
            accepted: None,
            twin,
            own: MultiScaleDetector::default(),
        }
    }

    /// Takes a reading, and the `sign` that the habits have found in it.
    pub fn take(&mut self, habits: &Habits, reading: WatchedValue, sign: Option<Sign>) {
        self.readings = self.readings.saturating_add(1);
        self.quiet = (self.quiet + 1).min(MAX_HOLD_READINGS);
        if let Some(sign) = sign {
            let lull = std::mem::take(&mut self.quiet) - 1;
            let [_, long_hold] = HOLD_READINGS;
            let for_window = if sign.readings > 1 { long_hold } else { 0 };
            let holds = [
                for_window,
                LULLS * lull,
                (self.readings / 10).min(long_hold),
            ];
            self.hold = holds
                .into_iter()
                .fold(self.hold, u32::max)
                .min(MAX_HOLD_READINGS);
            (self.peak, self.latest) = (self.peak.max(sign.excess.size), reading.time);
            self.is_doubted = !reading.is_trusted;
            self.episode.length = self.latest - self.since;
            self.episode.size = self
                .episode
                .size
                .max((reading.value - habits.middle()).abs());
        }
        self.accepted
            .take_if(|size| self.episode.size > WORSE_FACTOR * *size);
        let offset = habits
            .offset(reading.value)
            .clamp(-MAX_OFFSET_SPREADS, MAX_OFFSET_SPREADS);
        self.offset += (offset - self.offset) / OFFSET_READINGS;
    }

    /// For how long a source must keep to its habits to show that this is over, after it was accepted.
    pub fn time_to_return(&self) -> Micros {
        let interval = (self.latest - self.since) / Micros::from(self.readings.max(1));
        (Micros::from(LULLS * self.hold) * interval).clamp(RETURNED_AFTER[0], RETURNED_AFTER[1])
    }

    pub fn is_over(&self, now: Micros) -> bool {
        // A level that has moved may show only at the day's peak, but it has not come back in between.
        let is_astray = self.peak < MILD_MARGINS && self.offset.abs() >= ASTRAY_SPREADS;
        let is_long = self.quiet >= HOLD_READINGS[0] && now - self.latest >= DAY;
        (self.quiet >= self.hold || is_long) && !is_astray
    }

    /// Gives the twin a reading. Returns whether that shows a new fault.
    pub fn finds_new(&mut self, habits: &Habits, reading: WatchedValue, stance: Stance) -> bool {
        let stance = stance.accepting(reading.is_trusted);
        self.twin.take(reading, stance);
        self.settled = self.settled.saturating_add(1);
        if self.settled > HOLD_READINGS[0] {
            self.own
                .take(reading.value, habits.terms_of_level(reading.time, stance));
        }
        let beyond = |detector: &MultiScaleDetector, size: f64| {
            let sign = detector
                .sign()
                .filter(|sign| sign.is_sudden() && sign.excess.size > size);
            sign.map(|sign| sign.excess.is_high)
        };
        let grave = beyond(&self.twin.value, BEYOND_ALL_MARGINS)
            .filter(|_| self.settled > SETTLED_READINGS);
        let side = grave.or(beyond(&self.own, BEYOND_OWN_MARGINS));
        // The twin learns nothing that is withheld, so a fault code would be new again and again.
        let is_told = !reading.is_trusted
            && (reading.value - self.told).abs() <= (reading.value - habits.middle()).abs() / 2.0;
        // A step back towards what is normal is nothing new.
        let is_new = side.is_some() && !is_told && side == beyond(&habits.value, 1.0);
        if is_new {
            (self.settled, self.told, self.accepted) = (0, reading.value, None);
            self.own = MultiScaleDetector::default();
        }
        is_new
    }
}
