//! The times of a table's rows, which may stand in several columns.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use super::{TableError, tuning};
use crate::decode::stamp::{DateOrder, Stamp};
use crate::time::{DAY, Micros, SECOND, timestamp};

/// Excel's count of days on the first of 1970.
const SERIAL_1970: f64 = 25_569.0;

fn number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").parse().ok()
}

/// The first day of a month that stands alone: 2023-01, 01/2023, 2023M01 or Jan 2023.
fn month(cell: &str) -> Option<Stamp> {
    let parts = cell.split_once(['-', '/', ' ']);
    let (first, second) = parts.or_else(|| cell.split_once('M'))?;
    let is_year = |part: &str| {
        part.len() == 4 && part.parse().is_ok_and(|year| tuning::YEARS.contains(&year))
    };
    let (year, month) = if is_year(first) {
        (first, second)
    } else {
        (second, first)
    };
    (is_year(year) && month.chars().all(char::is_alphanumeric))
        .then(|| Stamp::parse(&format!("{year}-{month}-01")))?
}

/// The end of a period such as "A to B", of which B may be only a time of day.
fn period_end(cell: &str) -> Option<Stamp> {
    let cell = cell.split_once(" (").map_or(cell, |(period, _zone)| period);
    let date = |text: &str| Stamp::parse(text.trim()).filter(Stamp::is_date);
    let separators = [" to ", " - ", "–", " bis ", " tot ", "/"];
    separators.into_iter().find_map(|separator| {
        let (start, end) = cell.split_once(separator)?;
        date(start)?.until(end.trim()).or_else(|| date(end))
    })
}

/// The time in one cell.
pub(super) fn in_cell(cell: &str) -> Option<Stamp> {
    Stamp::parse(cell)
        .or_else(|| period_end(cell))
        .or_else(|| month(cell).filter(Stamp::exists))
}

pub(super) fn is_date(cell: &str) -> bool {
    in_cell(cell).is_some_and(|stamp| stamp.is_date())
}

/// The end of `00:15-00:30`, with its start; or a time of day alone.
pub(super) fn time_of_day(cell: &str) -> Option<(Option<&str>, &str)> {
    let until = |text: &str| Stamp::parse("2000-01-01")?.until(text);
    let is_time = |text: &str| until(text).is_some();
    let period = cell.split_once(['-', '–']);
    match period.map(|(start, end)| (start.trim(), end.trim())) {
        Some((start, end)) => (is_time(start) && is_time(end)).then_some((Some(start), end)),
        None => is_time(cell).then_some((None, cell)),
    }
}

/// A date, a date and a time of day, or year, month, day and so on as numbers.
fn stamp(cells: &[String], serial: bool) -> Option<Stamp> {
    match cells {
        [cell] => match number(cell) {
            Some(days) if serial && tuning::SERIAL_DAYS.contains(&days) => {
                let seconds = ((days - SERIAL_1970) * (DAY / SECOND) as f64).round() as Micros;
                Stamp::parse(&timestamp(seconds * SECOND).strftime("%F %T").to_string())
            }
            Some(_) => Stamp::parse(&cell.replace(',', ".")),
            None => in_cell(cell),
        },
        [year, month, day, time @ ..] if number(year).is_some() => {
            let year = year.parse::<u16>().ok().filter(|&year| year >= 1000)?;
            Stamp::parse(&format!("{year}-{month}-{day} {}", time.join(":")))
        }
        _ if cells.iter().any(String::is_empty) => None,
        [date, time]
            if time.contains(['-', '–'])
                && let Some((Some(start), end)) = time_of_day(time) =>
        {
            Stamp::parse(&format!("{date} {start}"))?.until(end)
        }
        _ => in_cell(&cells.join(" ")),
    }
}

const ORDERS: [DateOrder; 3] = [
    DateOrder::DayFirst,
    DateOrder::MonthFirst,
    DateOrder::YearFirst,
];

/// What a first look at every row's time shows.
#[derive(Default)]
pub struct TimeSurvey {
    /// What the times look like under each `DateOrder`.
    readings: [TimeSteps; 3],
    /// The first date for which the order of day and month matters, and the first that may start with its year.
    either_way: Option<String>,
    short: Option<String>,
    /// Whether some time is a number that cannot be a spreadsheet's count of days.
    other_numbers: bool,
    /// Whether some time has no offset, and so needs a time zone.
    pub has_local_times: bool,
}

#[derive(Default)]
struct TimeSteps {
    readable: u64,
    last: Option<Micros>,
    /// From row to row: how often the time went back, stood still, and went on.
    moves: [u64; 3],
    /// The sum of the steps between rows, forwards or backwards.
    way: u64,
    /// How often it moved by each number of whole days, up to a year.
    days: BTreeMap<Micros, u64>,
}

impl TimeSurvey {
    pub fn is_time(cell: &str) -> bool {
        in_cell(cell).is_some()
    }

    pub fn is_time_of_day(cell: &str) -> bool {
        time_of_day(cell).is_some()
    }

    pub fn see(&mut self, cells: &[String]) {
        let Some(stamp) = stamp(cells, true) else {
            return;
        };
        self.other_numbers |= matches!(stamp, Stamp::Epoch(_));
        self.has_local_times |= matches!(stamp, Stamp::Civil(civil) if civil.offset.is_none());
        if self.either_way.is_none() && stamp.needs_order() {
            self.either_way = Some(cells.join(" "));
        }
        if self.short.is_none() && stamp.may_start_with_year() {
            self.short = Some(cells.join(" "));
        }
        for (reading, order) in self.readings.iter_mut().zip(ORDERS) {
            if let Some([moment, _]) = stamp.moments(order, &TimeZone::UTC) {
                reading.readable += 1;
                if let Some(last) = reading.last.replace(moment) {
                    reading.way = reading.way.saturating_add(moment.abs_diff(last));
                    reading.moves[(1 + (moment - last).signum()) as usize] += 1;
                    let days = ((moment - last).abs() + tuning::DAY_TOLERANCE) / DAY;
                    let count = reading.days.entry(days.min(tuning::MAX_STEP_DAYS));
                    *count.or_default() += u64::from(moment != last);
                }
            }
        }
    }

    /// Whether the year comes first: if more of the dates exist so, or if they then leap about far less.
    fn is_year_first(&self) -> Result<bool, TableError> {
        let (Some(date), [day_first, month_first, year_first]) = (&self.short, &self.readings)
        else {
            return Ok(false);
        };
        let other = [day_first, month_first]
            .into_iter()
            .min_by_key(|other| (std::cmp::Reverse(other.readable), other.way))
            .unwrap_or(day_first);
        if other.readable != year_first.readable {
            return Ok(year_first.readable > other.readable);
        }
        let is_steadier = |a: &TimeSteps, b: &TimeSteps| a.way < b.way / tuning::WRONG_ORDER_FACTOR;
        match (
            is_steadier(year_first, other),
            is_steadier(other, year_first),
        ) {
            (false, false) if other.readable > 0 => Err(TableError(format!(
                "the year in \"{date}\" may come first or last; give --dates year-first, day-first or month-first"
            ))),
            (is_first, _) => Ok(is_first),
        }
    }

    /// The order in which more of the dates exist.
    pub fn order(&self) -> Result<DateOrder, TableError> {
        if self.is_year_first()? {
            return Ok(DateOrder::YearFirst);
        }
        let [day_first, month_first] = [0, 1].map(|index| self.readings[index].readable);
        match &self.either_way {
            Some(date) if day_first.min(month_first) > 0 && day_first == month_first => {
                Err(TableError(format!(
                    "day and month are ambiguous in \"{date}\" and in every other date; \
                     give --dates day-first or --dates month-first"
                )))
            }
            _ if month_first > day_first => Ok(DateOrder::MonthFirst),
            _ => Ok(DateOrder::DayFirst),
        }
    }

    fn reading(&self, order: DateOrder) -> &TimeSteps {
        &self.readings[order as usize]
    }

    pub fn readable(&self, order: DateOrder) -> u64 {
        self.reading(order).readable
    }

    pub fn clock(&self, order: DateOrder, zone: TimeZone) -> RowClock {
        RowClock {
            order,
            zone,
            serial: !self.other_numbers,
            last: Micros::MIN,
            gap: 0,
        }
    }

    pub fn newest_first(&self, order: DateOrder) -> bool {
        let [back, _, on] = self.reading(order).moves;
        back > on
    }

    /// Whether every row is in its place, in one direction or the other.
    pub fn is_in_order(&self, order: DateOrder) -> bool {
        let [back, _, on] = self.reading(order).moves;
        back.min(on) == 0
    }

    /// Whether the rows run neither way.
    pub fn is_shuffled(&self, order: DateOrder) -> bool {
        let [back, _, on] = self.reading(order).moves;
        back.min(on) > tuning::SHUFFLED_MARGIN_STEPS + (back + on) / tuning::SHUFFLED_ONE_IN
    }

    /// The usual time between rows, if that is a day or more.
    pub fn days_apart(&self, order: DateOrder) -> Option<Micros> {
        let days = &self.reading(order).days;
        let (half, mut seen) = (days.values().sum::<u64>() / 2, 0);
        let (median, _) = days.iter().find(|(_, count)| {
            seen += *count;
            seen > half
        })?;
        Some(median * DAY).filter(|apart| *apart > 0)
    }
}

/// Reads the times of rows that come oldest first.
#[derive(Clone)]
pub struct RowClock {
    order: DateOrder,
    zone: TimeZone,
    /// Whether numbers are days as a spreadsheet counts them.
    serial: bool,
    last: Micros,
    /// Between the last two rows with different times.
    gap: Micros,
}

impl RowClock {
    /// A time in the hour that summer time repeats is the one nearer to where the next row is due.
    pub fn time(&mut self, cells: &[String]) -> Option<Micros> {
        let [earlier, later] = stamp(cells, self.serial)?.moments(self.order, &self.zone)?;
        let due = self.last.saturating_add(self.gap);
        let is_first = earlier > self.last || earlier.abs_diff(due) < later.abs_diff(due);
        let time = if is_first { earlier } else { later };
        if time > self.last {
            self.gap = time.saturating_sub(self.last);
        }
        self.last = time;
        Some(time)
    }
}
