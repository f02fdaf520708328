//! What was found, as an alarm's figures and its sentence.

use jiff::tz::TimeZone;

use super::habits::{Aspect, Habits};
use super::limit::Breach;
use super::loss::Loss;
use super::multi_scale::{Sign, Statistic};
use crate::config::{Source, total_unit};
use crate::fault::printable;
use crate::model::alarm::{Alarm, AlarmEnd, AlarmReason, AlarmState};
use crate::time::{DAY, HOUR, MINUTE, Micros, SECOND, timestamp};

pub const MAX_NAME_CHARS: usize = 80;
/// Where nothing was expected, the deviation is given as this.
const MAX_DEVIATION: f64 = 1000.0;

/// One source at one moment.
pub struct SourceMoment<'a> {
    pub source: &'a Source,
    pub zone: &'a TimeZone,
    pub habits: &'a Habits,
    /// Its latest reading.
    pub time: Micros,
    pub value: f64,
    /// What the monitors' figures are multiplied by, for a sum that members have joined or left.
    pub growth: f64,
}

/// Such as "16 hours", in the largest unit of which it has at least two.
fn duration(micros: Micros) -> String {
    let units = [
        (DAY, "days"),
        (HOUR, "hours"),
        (MINUTE, "minutes"),
        (SECOND, "seconds"),
    ];
    match units.into_iter().find(|(unit, _)| micros >= 2 * unit) {
        Some((unit, name)) => format!("{} {name}", (micros + unit / 2) / unit),
        None => "a second".to_owned(),
    }
}

/// With three significant digits.
fn rough(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

impl SourceMoment<'_> {
    /// With the digits that the source's usual range leaves meaningful, and all before the point.
    fn rounded(&self, value: f64) -> f64 {
        let [low, _, high] = self.habits.value.readings.records();
        let range = if high > low {
            high - low
        } else {
            value.abs() / 100.0
        };
        let digits = 2.0 + (value.abs() / range).log10().ceil().clamp(1.0, 6.0);
        let digits = digits.max(value.abs().log10().ceil().min(8.0)).max(3.0);
        format!("{value:.*e}", digits as usize - 1)
            .parse()
            .unwrap_or(value)
            + 0.0
    }

    fn number(&self, value: f64) -> String {
        match self.rounded(value) {
            plain if plain == 0.0 || (1e-4..1e12).contains(&plain.abs()) => plain.to_string(),
            far => format!("{far:e}"),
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

    /// Such as "-8.2 °C at 14:05 on 26 Jan". A gateway on UTC is seldom where its user is, so that zone is named.
    fn reading(&self) -> String {
        let local = self.zone.to_datetime(timestamp(self.time));
        let is_utc = self
            .zone
            .to_offset_info(timestamp(self.time))
            .abbreviation()
            == "UTC";
        let zone = if is_utc { " UTC" } else { "" };
        let (time, day) = (local.strftime("%R"), local.strftime("%-d %b"));
        format!("{} at {time}{zone} on {day}", self.amount(self.value))
    }

    fn alarm(
        &self,
        time: Micros,
        reason: AlarmReason,
        expected: Option<f64>,
        text: String,
    ) -> Alarm {
        Alarm {
            state: AlarmState::On,
            id: 0,
            since: timestamp(time),
            time: timestamp(time),
            reason,
            field: self.source.name().to_owned(),
            observed: self.value,
            expected: expected
                .filter(|expected| expected.is_finite())
                .map(|expected| self.rounded(expected)),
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
        let (span, reading, middle) = (
            duration(self.time - since),
            self.reading(),
            self.growth * self.habits.middle(),
        );
        let levels = normal.map(|level| self.growth * level);
        let (own, usual, range) = (
            self.amount(self.growth * value),
            self.amount(levels[1]),
            self.range(levels),
        );
        let way = if excess.is_high {
            AlarmReason::High
        } else {
            AlarmReason::Low
        };
        let (reason, expected, text) = match (aspect, statistic) {
            (Aspect::Value, Statistic::Mean) if readings == 1 => {
                (way, middle, format!("was {reading}. It is usually {range}"))
            }
            (Aspect::Value, Statistic::Mean) => (
                way,
                levels[1],
                format!("has averaged {own} for {span}. It is usually {range}"),
            ),
            (Aspect::Value, Statistic::Floor) => (
                way,
                levels[1],
                format!("has not gone below {own} for {span}. It usually gets down to {usual}"),
            ),
            (Aspect::Value, Statistic::Ceiling) | (Aspect::Peak, _) => (
                AlarmReason::Pattern,
                levels[1],
                format!("has not gone above {own} for {span}. It usually gets up to {usual}"),
            ),
            (Aspect::Value, Statistic::Activity) => {
                let how = if excess.is_high { "more" } else { "less" };
                (
                    AlarmReason::Pattern,
                    middle,
                    format!("has varied far {how} than usual for {span}. It was {reading}"),
                )
            }
            (Aspect::Daily, _) => {
                let usual = self
                    .habits
                    .routine
                    .expected
                    .map_or(middle, |expected| self.growth * expected.mean);
                (
                    way,
                    usual,
                    format!(
                        "was {reading}. About {} is usual at that time",
                        self.amount(usual)
                    ),
                )
            }
            (Aspect::Relation, _) => (
                AlarmReason::Relation,
                others,
                format!(
                    "was {reading}. The other sources point to {}",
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
                let (level, longest) = (self.amount(self.value), duration(longest as Micros));
                (
                    reason,
                    middle,
                    format!(
                        "has stayed at {level} for {span}. The longest pause so far was {longest}"
                    ),
                )
            }
        };
        self.alarm(self.time, reason, Some(expected), text)
    }

    pub fn past_limit(&self, breach: Breach) -> Alarm {
        let side = if breach.is_high { "above" } else { "below" };
        let (limit, reading) = (self.amount(breach.limit), self.reading());
        let text = match self.time - breach.since {
            0 => format!("was {reading}, {side} its limit of {limit}"),
            span => format!(
                "has been {side} its limit of {limit} for {}. It was {reading}",
                duration(span)
            ),
        };
        Alarm {
            expected: Some(breach.limit),
            ..self.alarm(self.time, AlarmReason::Limit, None, text)
        }
    }

    /// What a loss has added up to, if the source is a rate.
    fn total(&self, sum: f64) -> Option<String> {
        let unit = match self.source.unit.as_deref() {
            Some(unit) if unit.ends_with("/h") || unit.ends_with(['W', 'A']) => {
                format!(" {}", total_unit(unit))
            }
            None if self.source.counter => String::new(),
            _ => return None,
        };
        Some(format!("{}{unit}", rough(sum.abs())))
    }

    pub fn loss<'g>(&self, loss: Loss, given: impl Iterator<Item = &'g Source>) -> Alarm {
        /// More names would not fit on a phone.
        const MAX_NAMES: usize = 2;
        let (sums, span) = (loss.sums, duration(self.time - loss.since));
        let mut names = Vec::from_iter(given.map(Source::name));
        names.dedup();
        let given = if names.len() > MAX_NAMES {
            "its inputs".to_owned()
        } else {
            names.join(" and ")
        };
        let (reason, side) = if loss.is_high {
            (AlarmReason::High, "high")
        } else {
            (AlarmReason::Low, "low")
        };
        let [observed, expected] =
            [sums.observed, sums.expected].map(|sum| self.growth * sum / sums.hours);
        let deviation = sums.deviation().clamp(-MAX_DEVIATION, MAX_DEVIATION);
        // A share says nothing of a value that can be below zero, such as a temperature.
        let has_share = self.habits.value.readings.records()[0] >= 0.0 && deviation.abs() < 3.0;
        let share = match has_share {
            true => format!("{:.0}% ", 100.0 * deviation.abs()),
            false => String::new(),
        };
        let means = format!(
            "It averaged {}, not {}",
            self.amount(observed),
            self.amount(expected)
        );
        let total = self
            .total(self.growth * (sums.observed - sums.expected))
            .map(|total| format!(". That adds up to {total}"));
        let text = format!(
            "has been {share}too {side} for {span}, given {given}. {means}{}",
            total.unwrap_or_default()
        );
        Alarm {
            observed: self.rounded(observed),
            deviation: Some(if deviation.is_nan() {
                0.0
            } else {
                rough(deviation)
            }),
            ..self.alarm(self.time, reason, Some(expected), text)
        }
    }

    /// The alarm at `now` for a silent source whose usual interval is `every`.
    pub fn silent(&self, now: Micros, every: Micros, is_number: bool) -> Alarm {
        let span = duration(now - self.time);
        let last = match is_number {
            true => format!(". Its last value was {}", self.reading()),
            false => String::new(),
        };
        let every = duration(every).replace("a second", "second");
        let text = format!("has sent nothing for {span}. It usually does every {every}{last}");
        self.alarm(now, AlarmReason::Silent, None, text)
    }

    /// The message that closes an alarm at `now`.
    pub fn ended(&self, alarm: &Alarm, now: Micros, how: AlarmEnd) -> Alarm {
        let (lasted, reading) = (duration(now - alarm.since.as_microsecond()), self.reading());
        let text = match how {
            AlarmEnd::Accepted if alarm.reason == AlarmReason::Silent => {
                format!(
                    "is still silent, which is accepted as the new normal. Its last value was {reading}"
                )
            }
            _ if alarm.reason == AlarmReason::Silent => {
                format!("is reporting again, after {lasted}")
            }
            AlarmEnd::Accepted => {
                format!("is accepted as the new normal after {lasted}. It was {reading}")
            }
            _ => format!("is back to normal after {lasted}. It was {reading}"),
        };
        Alarm {
            state: AlarmState::Off,
            id: alarm.id,
            since: alarm.since,
            expected: alarm.expected,
            deviation: alarm.deviation,
            ended: Some(how),
            ..self.alarm(now, alarm.reason, None, text)
        }
    }
}
