//! The times of a table's rows, which may stand in several columns.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use super::TableError;
use crate::decode::stamp::{DateOrder, Stamp};
use crate::time::{DAY, Micros, SECOND, timestamp};

/// Excel's count of days, from 1990 to 2050. As seconds, these would be the first day of 1970.
const SERIAL_DAYS: std::ops::Range<f64> = 32_874.0..54_789.0;
const SERIAL_1970: f64 = 25_569.0;

fn number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").parse().ok()
}

/// A date, a date and a time of day, or year, month, day and so on as numbers.
fn stamp(cells: &[String], serial: bool) -> Option<Stamp> {
    match cells {
        [cell] => match number(cell) {
            Some(days) if serial && SERIAL_DAYS.contains(&days) => {
                let seconds = ((days - SERIAL_1970) * (DAY / SECOND) as f64).round() as Micros;
                Stamp::parse(&timestamp(seconds * SECOND).strftime("%F %T").to_string())
            }
            Some(_) => Stamp::parse(&cell.replace(',', ".")),
            None => Stamp::parse(cell),
        },
        [year, month, day, time @ ..] if number(year).is_some() => {
            let year = year.parse::<u16>().ok().filter(|&year| year >= 1000)?;
            Stamp::parse(&format!("{year}-{month}-{day} {}", time.join(":")))
        }
        _ if cells.iter().any(String::is_empty) => None,
        _ => Stamp::parse(&cells.join(" ")),
    }
}

/// What a first look at every row's time shows.
#[derive(Default)]
pub struct Survey {
    /// For day first and for month first.
    readings: [Reading; 2],
    /// The first date for which the order matters.
    either_way: Option<String>,
    /// Whether some time is a number that cannot be a spreadsheet's count of days.
    other_numbers: bool,
    /// Whether some time has no offset, and so needs a time zone.
    pub has_local_times: bool,
}

#[derive(Default)]
struct Reading {
    readable: u64,
    last: Option<Micros>,
    /// From row to row: how often the time went back, stood still, and went on.
    moves: [u64; 3],
    /// How often it moved by each number of whole days, up to a year.
    days: BTreeMap<Micros, u64>,
}

impl Survey {
    pub fn see(&mut self, cells: &[String]) {
        let Some(stamp) = stamp(cells, true) else {
            return;
        };
        self.other_numbers |= matches!(stamp, Stamp::Epoch(_));
        self.has_local_times |= matches!(stamp, Stamp::Civil { offset: None, .. });
        if self.either_way.is_none() && stamp.needs_order() {
            self.either_way = Some(cells.join(" "));
        }
        let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
        for (reading, order) in self.readings.iter_mut().zip(orders) {
            if let Some([moment, _]) = stamp.moments(order, &TimeZone::UTC) {
                reading.readable += 1;
                if let Some(last) = reading.last.replace(moment) {
                    reading.moves[(1 + (moment - last).signum()) as usize] += 1;
                    *reading
                        .days
                        .entry((((moment - last).abs() + DAY / 8) / DAY).min(366))
                        .or_default() += u64::from(moment != last);
                }
            }
        }
    }

    /// The order in which more of the dates exist.
    pub fn order(&self) -> Result<DateOrder, TableError> {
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

    fn reading(&self, order: DateOrder) -> &Reading {
        &self.readings[usize::from(order == DateOrder::MonthFirst)]
    }

    pub fn readable(&self, order: DateOrder) -> u64 {
        self.reading(order).readable
    }

    pub fn clock(&self, order: DateOrder, zone: TimeZone) -> Clock {
        Clock {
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

    /// Whether the rows run neither way.
    pub fn is_shuffled(&self, order: DateOrder) -> bool {
        let [back, _, on] = self.reading(order).moves;
        back.min(on) > 10 + (back + on) / 3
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

    /// The rows that have the time of the row before.
    pub fn simultaneous(&self, order: DateOrder) -> u64 {
        self.reading(order).moves[1]
    }
}

/// Reads the times of rows that come oldest first.
#[derive(Clone)]
pub struct Clock {
    order: DateOrder,
    zone: TimeZone,
    /// Whether numbers are days as a spreadsheet counts them.
    serial: bool,
    last: Micros,
    /// Between the last two rows with different times.
    gap: Micros,
}

impl Clock {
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
