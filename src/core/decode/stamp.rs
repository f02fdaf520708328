//! Timestamps in the spellings of devices and spreadsheets.

use jiff::civil::{DateTime, Time};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::time::{DAY, Micros, SECOND};

/// How to read a date such as 03/04/2026.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    /// Of a date with two digits in each part.
    YearFirst,
}

/// A timestamp as it is written, before a time zone and the order of day and month are applied.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stamp {
    Epoch(Micros),
    Civil(Civil),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Civil {
    date: Date,
    time: Time,
    /// `24:00` is the start of the next day.
    next_day: bool,
    pub offset: Option<Offset>,
    /// Whether it is summer time, if it says.
    summer: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
struct Date {
    year: i16,
    day: i8,
    month: i8,
    /// Day and month may be the other way round.
    either_way: bool,
    /// Day and year may be the other way round.
    short: bool,
}

fn full_year(two_digits: i16) -> i16 {
    two_digits + if two_digits < 70 { 2000 } else { 1900 }
}

/// Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size. Each
/// is right from 1973 to the year 5138.
pub(super) fn epoch(text: &str) -> Option<Micros> {
    let number: f64 = text.parse().ok()?;
    let micros = match number.abs() {
        ..1e11 => number * 1e6,
        ..1e14 => number * 1e3,
        ..1e17 => number,
        // Nanoseconds have more digits than a float.
        ..1e20 => text
            .parse()
            .map_or(number / 1e3, |n: i64| (n / 1000) as f64),
        _ => return None,
    };
    Some(micros.round() as Micros)
}

impl Stamp {
    pub fn parse(text: &str) -> Option<Self> {
        /// Longer than JavaScript's `Date.toString()`.
        const MAX_BYTES: usize = 100;
        if text.len() > MAX_BYTES {
            return None;
        }
        // 20260301 or 20260301101500. As counts from 1970 these would be far from today.
        let packed = matches!(text.len(), 8 | 12 | 14) && text.starts_with("20");
        let civil = || StampCursor(text).civil().map(Self::Civil);
        let meter = || Self::of_meter(text).filter(Self::exists);
        let Some(moment) = epoch(text) else {
            return meter().or_else(civil);
        };
        let date = packed.then(civil).flatten().filter(Self::exists);
        Some(date.or_else(meter).unwrap_or(Self::Epoch(moment)))
    }

    /// A smart meter's `YYMMDDhhmmss`, perhaps with S for summer time or W for winter. As milliseconds,
    /// it would be before 1992.
    fn of_meter(text: &str) -> Option<Self> {
        let (digits, season) = text.split_at_checked(12)?;
        let summer = match season {
            "" => None,
            "S" | "W" => Some(season == "S"),
            _ => return None,
        };
        let is_meters = digits.bytes().all(|byte| byte.is_ascii_digit())
            && ("10".."70").contains(&&digits[..2]);
        let civil = is_meters.then(|| StampCursor(&format!("20{digits}")).civil())??;
        Some(Self::Civil(Civil { summer, ..civil }))
    }

    /// The same day at another time, or the next day if that is no later.
    pub fn until(self, end: &str) -> Option<Self> {
        let Self::Civil(start) = self else {
            return None;
        };
        let mut cursor = StampCursor(end);
        let (time, _) = cursor.time()?;
        let civil = Civil {
            time,
            next_day: time <= start.time,
            summer: None,
            ..start
        };
        (cursor.0.is_empty() && end.contains(':')).then_some(Self::Civil(civil))
    }

    /// Whether it is written as a date, and not as a count from 1970.
    pub fn is_date(&self) -> bool {
        matches!(self, Self::Civil(_))
    }

    /// Whether there is such a date, with the day first.
    pub fn exists(&self) -> bool {
        self.moments(DateOrder::DayFirst, &TimeZone::UTC).is_some()
    }

    /// Whether its first two digits may be the year.
    pub fn may_start_with_year(&self) -> bool {
        matches!(self, Self::Civil(Civil { date, .. }) if date.short)
    }

    /// Whether the order of day and month matters.
    pub fn needs_order(&self) -> bool {
        matches!(self, Self::Civil(Civil { date, .. }) if date.either_way && date.day != date.month)
    }

    /// The earlier and the later moment that this may be, which differ in the hour that summer
    /// time repeats. `None` if there is no such date.
    pub fn moments(&self, order: DateOrder, zone: &TimeZone) -> Option<[Micros; 2]> {
        let civil @ Civil { date, .. } = match *self {
            Self::Epoch(moment) => return Some([moment; 2]),
            Self::Civil(civil) => civil,
        };
        let (year, month, day) = match order {
            DateOrder::MonthFirst if date.either_way => (date.year, date.day, date.month),
            DateOrder::YearFirst if date.short => (
                full_year(date.day.into()),
                date.month,
                (date.year % 100) as i8,
            ),
            _ => (date.year, date.month, date.day),
        };
        let date = jiff::civil::Date::new(year, month, day).ok()?;
        let local = DateTime::from_parts(date, civil.time);
        let offsets = match civil.offset {
            Some(offset) => [offset; 2],
            None => match zone.to_ambiguous_timestamp(local).offset() {
                AmbiguousOffset::Unambiguous { offset } => [offset; 2],
                AmbiguousOffset::Gap { before, .. } => [before; 2],
                AmbiguousOffset::Fold { before, after } => match civil.summer {
                    Some(true) => [before; 2],
                    Some(false) => [after; 2],
                    None => [before, after],
                },
            },
        };
        let as_utc = Offset::UTC.to_timestamp(local).ok()?.as_microsecond();
        let as_utc = as_utc + Micros::from(civil.next_day) * DAY;
        Some(offsets.map(|offset| as_utc - Micros::from(offset.seconds()) * SECOND))
    }
}

/// The text that is still to be read.
struct StampCursor<'a>(&'a str);

impl<'a> StampCursor<'a> {
    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.0.trim_start_matches(wanted);
        let taken = &self.0[..self.0.len() - rest.len()];
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_digit())
    }

    /// Takes the first of these words that the text starts with, in any letter case.
    fn take(&mut self, words: &[&str]) -> Option<usize> {
        let starts = |word: &&str| {
            let start = self.0.get(..word.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let index = words.iter().position(starts)?;
        self.0 = &self.0[words[index].len()..];
        Some(index)
    }

    fn spaces(&mut self) {
        self.take_while(char::is_whitespace);
    }

    fn civil(mut self) -> Option<Civil> {
        if (self.take(&["mon", "tue", "wed", "thu", "fri", "sat", "sun"])).is_some() {
            self.take_while(|c| c.is_ascii_alphabetic());
            self.take_while(|c| c == ',' || c == ' ');
        }
        let date = self.date()?;
        self.take_while(|c| c.is_whitespace() || ",.-_Tt日г".contains(c));
        let (time, next_day) = match self.0 {
            "" | "Z" => (Time::midnight(), false),
            _ => self.time()?,
        };
        let offset = self.offset()?;
        // After an offset, a zone's name in brackets adds nothing.
        let done = self.0.is_empty() || offset.is_some() && self.0.starts_with(['[', '(']);
        done.then_some(Civil {
            date,
            time,
            next_day,
            offset,
            summer: None,
        })
    }

    fn date(&mut self) -> Option<Date> {
        const MONTHS: [&str; 12] = [
            "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
        ];
        let whole = self.0;
        let (mut parts, mut named) = ([""; 3], None);
        if whole.len() >= 8 && whole.as_bytes()[..8].iter().all(u8::is_ascii_digit) {
            parts = [&whole[..4], &whole[4..6], &whole[6..8]];
            self.0 = &whole[8..];
        } else {
            for (index, part) in parts.iter_mut().enumerate() {
                if index > 0 {
                    self.take_while(|c| "-/._, 年月".contains(c));
                }
                *part = self.digits();
                if part.is_empty() {
                    named = Some(self.take(&MONTHS)? as i8 + 1);
                    self.take_while(|c| c.is_ascii_alphabetic());
                }
            }
        }
        let (year, day, month, either_way) = match parts {
            [year, month, day] if year.len() == 4 => (year, day, month, false),
            ["", day, year] | [day, "", year] => (year, day, "", false),
            // No country writes the month first with dots.
            [day, month, year] => (year, day, month, !whole[day.len()..].starts_with('.')),
        };
        let year = match (year.len(), year.parse::<i16>().ok()?) {
            (4, year) => year,
            (2, year) => full_year(year),
            _ => return None,
        };
        Some(Date {
            year,
            day: day.parse().ok()?,
            month: month.parse().ok().or(named)?,
            either_way,
            short: parts.iter().all(|part| part.len() == 2),
        })
    }

    /// Whether it is the afternoon, if the text says.
    fn half_of_day(&mut self) -> Option<bool> {
        const WORDS: [&str; 16] = [
            "am", "pm", "a.m.", "p.m.", "a. m.", "p. m.", "上午", "下午", "午前", "午後", "오전",
            "오후", "πμ", "μμ", "π.μ.", "μ.μ.",
        ];
        let word = self.take(&WORDS);
        self.spaces();
        word.map(|index| index % 2 == 1)
    }

    /// How many digits follow a dash here, unless a colon after them shows an offset.
    fn digits_after_dash(&self) -> Option<usize> {
        let mut rest = StampCursor(self.0.strip_prefix('-')?);
        let count = rest.digits().len();
        (!rest.0.starts_with(':')).then_some(count)
    }

    fn time(&mut self) -> Option<(Time, bool)> {
        let afternoon = self.half_of_day();
        let mut parts = [self.digits(), "0", "0"];
        // In the name of a file, dashes stand for colons. Otherwise a dash begins the offset.
        let is_dashed = parts[0].len() <= 2 && matches!(self.digits_after_dash(), Some(1 | 2));
        if let packed @ (4 | 6) = parts[0].len() {
            let digits = parts[0];
            for (index, part) in parts.iter_mut().enumerate().take(packed / 2) {
                *part = &digits[2 * index..][..2];
            }
        } else {
            for part in &mut parts[1..] {
                if self.take(&[":", ".", "_"]).is_some() || is_dashed && self.take(&["-"]).is_some()
                {
                    *part = self.digits();
                }
            }
        }
        let mut nanosecond = 0;
        let is_fraction = is_dashed && matches!(self.digits_after_dash(), Some(3 | 6 | 9));
        if self.take(&[".", ",", ":", "_"]).is_some() || is_fraction && self.take(&["-"]).is_some()
        {
            let digits = self.digits().bytes().chain(std::iter::repeat(b'0')).take(9);
            nanosecond = digits.fold(0, |sum, digit| 10 * sum + i32::from(digit - b'0'));
        }
        self.spaces();
        let [hour, minute, second] = parts.map(|part| part.parse::<i8>().ok());
        let hour = match (afternoon.or_else(|| self.half_of_day()), hour?) {
            (None, hour) => hour,
            (Some(afternoon), hour @ 0..=12) => hour % 12 + 12 * i8::from(afternoon),
            _ => return None,
        };
        if (hour, minute?, second?) == (24, 0, 0) {
            return Some((Time::midnight(), true));
        }
        let second = if second? == 60 { 59 } else { second? };
        Some((Time::new(hour, minute?, second, nanosecond).ok()?, false))
    }

    /// `Some(None)` if there is no offset, and `None` if it is unreadable.
    fn offset(&mut self) -> Option<Option<Offset>> {
        let utc = self.take(&["z", "utc", "gmt"]).map(|_| Offset::UTC);
        let Some(negative) = self.take(&["+", "-"]) else {
            return Some(utc);
        };
        let (hours, minutes) = match self.digits() {
            packed if packed.len() == 4 => packed.split_at(2),
            hours if hours.len() > 2 => return None,
            hours if self.take(&[":"]).is_some() => (hours, self.digits()),
            hours => (hours, "0"),
        };
        let [hours, minutes] = [hours, minutes].map(|part| part.parse::<u8>().ok());
        let seconds = 3600 * i32::from(hours?) + 60 * i32::from(minutes.filter(|&m| m < 60)?);
        self.spaces();
        self.take(&["utc"]);
        let offset = Offset::from_seconds(if negative == 1 { -seconds } else { seconds });
        offset.ok().map(Some)
    }
}
