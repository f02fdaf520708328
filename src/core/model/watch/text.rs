//! What was found, as an alarm's figures and its sentence.

use jiff::tz::TimeZone;

use super::habits::{Aspect, Habits};
use super::multi_scale::{Sign, Statistic};
use super::source_monitor::TroubleChange;
use crate::config::Source;
use crate::fault::printable;
use crate::model::alarm::{Alarm, AlarmReason, AlarmState};
use crate::time::{DAY, MINUTE, Micros, SECOND, spell, timestamp};

/// One source at one moment.
pub struct SourceMoment<'a> {
    pub source: &'a Source,
    pub zone: &'a TimeZone,
    pub habits: &'a Habits,
    /// Its latest reading.
    pub time: Micros,
    pub value: f64,
}

fn duration(micros: Micros) -> String {
    match micros {
        ..2_000_000 => spell(micros / 1000 * 1000),
        _ if micros < 10 * MINUTE => spell(micros / SECOND * SECOND),
        _ if micros < 2 * DAY => spell(micros / MINUTE * MINUTE),
        _ => format!("{} days", micros / DAY),
    }
}

impl SourceMoment<'_> {
    /// With the digits that the source's usual range leaves meaningful.
    fn number(&self, value: f64) -> String {
        let [low, _, high] = self.habits.value.readings.records();
        let digits = 2.0 + (value.abs() / (high - low)).log10().ceil().clamp(1.0, 8.0);
        let rounded = format!("{value:.*e}", digits.max(4.0) as usize - 1);
        match rounded.parse::<f64>() {
            Ok(plain) if plain == 0.0 || (1e-4..1e12).contains(&plain.abs()) => {
                (plain + 0.0).to_string()
            }
            _ => rounded,
        }
    }

    fn amount(&self, value: f64) -> String {
        match (&self.source.unit, self.source.counter) {
            (Some(unit), _) => format!("{} {unit}", self.number(value)),
            (None, true) => format!("{} an hour", self.number(value)),
            (None, false) => self.number(value),
        }
    }

    fn range(&self, [low, _, high]: [f64; 3]) -> String {
        match low == high {
            true => self.amount(high),
            false => format!("{} to {}", self.number(low), self.amount(high)),
        }
    }

    /// Such as "-8.2 °C at 14:05:00 on 26 Jan".
    fn reading(&self) -> String {
        let local = self.zone.to_datetime(timestamp(self.time));
        format!(
            "{} at {}",
            self.amount(self.value),
            local.strftime("%T on %-d %b")
        )
    }

    fn alarm(
        &self,
        time: Micros,
        reason: AlarmReason,
        expected: Option<f64>,
        text: String,
    ) -> Alarm {
        const MAX_NAME_CHARS: usize = 80;
        Alarm {
            state: AlarmState::On,
            id: 0,
            since: timestamp(time),
            time: timestamp(time),
            reason,
            field: self.source.name().to_owned(),
            observed: self.value,
            expected: expected.filter(|expected| expected.is_finite()),
            deviation: None,
            ended: None,
            text: format!(
                "{} {}.",
                printable(self.source.name(), MAX_NAME_CHARS),
                printable(&text, 300)
            ),
        }
    }

    /// `others` is what the other sources say that it should be.
    pub fn found(&self, aspect: Aspect, sign: Sign, others: f64) -> Alarm {
        let Sign {
            statistic,
            excess,
            value,
            normal,
            readings,
            since,
        } = sign;
        let (span, reading) = (duration(self.time - since), self.reading());
        let (way, side) = if excess.is_high {
            (AlarmReason::High, "above")
        } else {
            (AlarmReason::Low, "below")
        };
        let middle = self.habits.value.readings.records()[1];
        let lately = |what: String, usual: String| {
            format!("has {what} for {span}, where {usual}; it was {reading}")
        };
        let (reason, expected, text) = match (aspect, statistic) {
            (Aspect::Value, Statistic::Mean) if readings == 1 => (
                way,
                middle,
                format!("was {reading}, {side} its usual {}", self.range(normal)),
            ),
            (Aspect::Value, Statistic::Mean) => {
                let usual = format!("{} is usual", self.range(normal));
                (
                    way,
                    normal[1],
                    lately(format!("averaged {}", self.amount(value)), usual),
                )
            }
            (Aspect::Value, Statistic::Floor | Statistic::Ceiling) => {
                let (reason, past) = if excess.is_high {
                    (way, "below")
                } else {
                    (AlarmReason::Pattern, "above")
                };
                let usual = format!("it usually gets to {}", self.amount(normal[1]));
                (
                    reason,
                    normal[1],
                    lately(format!("not gone {past} {}", self.amount(value)), usual),
                )
            }
            (Aspect::Value, Statistic::Activity) => {
                let [own, usual] = [value, normal[1]].map(|root| self.amount(root * root));
                (
                    AlarmReason::Pattern,
                    middle,
                    lately(
                        format!("moved by {own} a reading"),
                        format!("{usual} is usual"),
                    ),
                )
            }
            (Aspect::Daily, _) => {
                let usual = self
                    .habits
                    .routine
                    .expected
                    .map_or(middle, |expected| expected.mean);
                let lasted = if readings > 1 {
                    format!(", and has been for {span}")
                } else {
                    String::new()
                };
                (
                    way,
                    usual,
                    format!(
                        "was {reading}, {side} the {} that is usual at that time{lasted}",
                        self.amount(usual)
                    ),
                )
            }
            (Aspect::Relation, _) => (
                AlarmReason::Relation,
                others,
                format!(
                    "was {reading}, where the other sources point to {}",
                    self.amount(others)
                ),
            ),
            (Aspect::Idle | Aspect::Stuck, _) => {
                let reason = if aspect == Aspect::Idle {
                    AlarmReason::Pattern
                } else {
                    AlarmReason::Stuck
                };
                let longest =
                    (self.time - since) as f64 * normal[2].max(1.0) / (value - 1.0).max(1.0);
                (
                    reason,
                    middle,
                    lately(
                        "not changed".to_owned(),
                        format!("it usually does within {}", duration(longest as Micros)),
                    ),
                )
            }
        };
        self.alarm(self.time, reason, Some(expected), text)
    }

    /// The alarm at `now` for a silent source whose usual interval is `every`.
    pub fn silent(&self, now: Micros, every: Micros) -> Alarm {
        let (span, every) = (duration(now - self.time), duration(every));
        let text = format!(
            "has given no value for {span}, where it usually does every {every}; the last was {}",
            self.reading()
        );
        self.alarm(now, AlarmReason::Silent, None, text)
    }

    /// The message that closes an alarm at `now`.
    pub fn ended(&self, alarm: &Alarm, now: Micros, how: TroubleChange) -> Alarm {
        let (lasted, reading) = (now - alarm.since.as_microsecond(), self.reading());
        let text = match how {
            TroubleChange::Accepted if alarm.reason == AlarmReason::Silent => format!(
                "is still silent, which after {} is accepted as the new normal; the last value was {reading}",
                duration(now - self.time)
            ),
            TroubleChange::Approved => {
                format!("is accepted as the new normal, by command; it was {reading}")
            }
            TroubleChange::Accepted => {
                format!(
                    "has been like this for so long that it is accepted as the new normal; it was {reading}"
                )
            }
            _ => format!(
                "is back to normal after {}; it was {reading}",
                duration(lasted)
            ),
        };
        Alarm {
            state: AlarmState::Off,
            id: alarm.id,
            since: alarm.since,
            ..self.alarm(now, alarm.reason, alarm.expected, text)
        }
    }
}
