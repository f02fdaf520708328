//! Open-Meteo's weather for one place: what is known, and when to ask again.
//!
//! The free service allows 600 calls a minute and 10,000 a day, where a long answer counts as several. angd makes
//! about 25 a day, and 17 once for a year of the past.

use angd_core::time::{DAY, HOUR, MINUTE, Micros, end_of_step};

use super::Hours;
use super::open_meteo::{self, PAST_DAYS, Wanted};
use crate::config::Weather;

const REFRESH: Micros = HOUR;
/// The most days that it forecasts.
const MAX_DAYS: Micros = 16;
/// The past comes in pieces of this length, and is kept for a little longer than any model asks for.
const PIECE: Micros = 100 * DAY;
const KEPT: Micros = 410 * DAY;

/// When a kind of request may be made again.
#[derive(Default)]
struct Schedule {
    /// The times of the latest request and of the next.
    last: Micros,
    next: Micros,
    failures: u32,
    problem: Option<String>,
}

pub struct OpenMeteo {
    settings: Weather,
    place: [f64; 2],
    hours: Hours,
    /// The days that the latest forecast was asked for.
    days: Micros,
    /// From this time on, all hours have been asked for.
    known_from: Micros,
    /// For forecasts, and for the past.
    schedules: [Schedule; 2],
}

impl OpenMeteo {
    pub fn new(settings: Weather, place: [f64; 2]) -> Self {
        Self {
            settings,
            place,
            hours: Hours::new(),
            days: 0,
            known_from: Micros::MAX,
            schedules: Default::default(),
        }
    }

    pub fn is_for(&self, settings: &Weather, place: [f64; 2]) -> bool {
        (&self.settings, self.place) == (settings, place)
    }

    /// Why the latest request for a forecast has failed, and the same for the past.
    pub fn problems(&self) -> [Option<&str>; 2] {
        self.schedules
            .each_ref()
            .map(|schedule| schedule.problem.as_deref())
    }

    /// Makes a request if one is due, and returns whether it has been answered.
    async fn fetch(&mut self, wanted: Wanted, now: Micros) -> bool {
        let is_past = matches!(wanted, Wanted::Past(_));
        let schedule = &mut self.schedules[usize::from(is_past)];
        // Before the last request, the clock has been set back.
        if (schedule.last..schedule.next).contains(&now) {
            return false;
        }
        // Noted first, in case this future is dropped.
        (schedule.last, schedule.next) = (now, now + MINUTE);
        let (settings, place) = (self.settings.clone(), self.place);
        let answer =
            tokio::task::spawn_blocking(move || open_meteo::fetch(&settings, place, wanted));
        match answer.await {
            Ok(Ok(hours)) => {
                (schedule.failures, schedule.problem) = (0, None);
                schedule.next = if is_past { now } else { now + REFRESH };
                for (time, values) in hours.range(now - KEPT..now + (MAX_DAYS + 1) * DAY) {
                    let known = self.hours.entry(*time).or_insert(*values);
                    let pairs = known
                        .iter_mut()
                        .zip(values)
                        .filter(|(_, new)| !new.is_nan());
                    pairs.for_each(|(known, new)| *known = *new);
                }
                self.hours = self.hours.split_off(&(now - KEPT));
                return true;
            }
            Ok(Err(failure)) => {
                let pause = match failure.is_lasting {
                    true if is_past => DAY,
                    true => REFRESH,
                    false => REFRESH.min(MINUTE << schedule.failures.min(6)),
                };
                (schedule.next, schedule.problem) = (now + pause, Some(failure.why));
                schedule.failures += 1;
                // Both kinds count towards one limit.
                if let Some(period) = failure.limit {
                    for schedule in &mut self.schedules {
                        (schedule.last, schedule.next) =
                            (now, schedule.next.max(end_of_step(now + 1, period)));
                    }
                }
            }
            Err(_) => {}
        }
        false
    }

    /// The hours of a span, as far as the service has given them.
    pub async fn hours(&mut self, [from, to]: [Micros; 2], now: Micros) -> Hours {
        let today = now.div_euclid(DAY) * DAY;
        let days = ((to - today) / DAY + 1).clamp(1, MAX_DAYS);
        if days > self.days && self.schedules[0].problem.is_none() {
            self.schedules[0].next = now;
        }
        // A day more, so that a horizon is still covered just before the next request.
        let days = (days + 1).min(MAX_DAYS).max(self.days);
        if self.fetch(Wanted::Forecast(days), now).await {
            self.days = days;
            self.known_from = self.known_from.min(today - PAST_DAYS * DAY);
        }
        while self.known_from > from.max(now - KEPT) && self.known_from < Micros::MAX {
            let start = (self.known_from - PIECE).max(from.div_euclid(DAY) * DAY);
            if !self
                .fetch(Wanted::Past([start, self.known_from - DAY]), now)
                .await
            {
                break;
            }
            self.known_from = start;
        }
        self.hours
            .range(from..=to)
            .map(|(time, values)| (*time, *values))
            .collect()
    }
}
