//! A table with times across its columns: a row for each sensor, or for each day. It is read as if it had a
//! row for each of those cells, with the other columns, `time` and `value`.

use super::times::{self, time_of_day};
use super::tuning::MIN_HEADER_TIMES;

pub const TIME: &str = "time";
pub const VALUE: &str = "value";

#[derive(Clone, Debug)]
pub struct Fold {
    kept: Vec<usize>,
    /// Each column of values, with its time, or its time of day.
    slots: Vec<(usize, String)>,
    /// For times of day, the column with the day.
    date: Option<usize>,
}

fn is_date(cell: &str) -> bool {
    cell.parse::<f64>().is_err() && times::is_date(cell)
}

impl Fold {
    /// If `header` is mostly times, and the `next` row, if there is one, has none under them.
    pub fn of(header: &[String], next: Option<&Vec<String>>) -> Option<Self> {
        let filled = header.iter().filter(|cell| !cell.is_empty()).count();
        let slots = |read: &dyn Fn(&str) -> Option<String>| {
            let slots = header.iter().enumerate();
            let slots = Vec::from_iter(slots.filter_map(|(at, cell)| Some((at, read(cell)?))));
            let is_time = |cell: &String| is_date(cell) || time_of_day(cell).is_some();
            let below = |(column, _): &(usize, String)| next?.get(*column);
            let is_data = slots.iter().filter_map(below).any(is_time);
            (slots.len() >= MIN_HEADER_TIMES && 2 * slots.len() >= filled && !is_data)
                .then_some(slots)
        };
        let (mut slots, date) = match slots(&|cell| is_date(cell).then(|| cell.to_owned())) {
            Some(slots) => (slots, None),
            None => (
                slots(&|cell| Some(time_of_day(cell)?.1.to_owned()))?,
                Some(next?.iter().position(|cell| is_date(cell))?),
            ),
        };
        // After the day's last slots, midnight is its end.
        if let (Some((_, last)), Some(_)) = (slots.last_mut(), date)
            && last.chars().all(|c| "0:".contains(c))
        {
            *last = "24:00".into();
        }
        let is_kept = |column: &usize| {
            Some(*column) != date && slots.binary_search_by_key(column, |slot| slot.0).is_err()
        };
        Some(Self {
            kept: (0..header.len()).filter(is_kept).collect(),
            slots,
            date,
        })
    }

    pub fn names(&self, header: &[String]) -> Vec<String> {
        let kept = self.kept.iter().map(|column| header[*column].clone());
        kept.chain([TIME, VALUE].map(String::from)).collect()
    }

    /// The column that names each row's sensor, unless the rows are days.
    pub fn sensors(&self) -> Option<usize> {
        (self.date.is_none() && !self.kept.is_empty()).then_some(0)
    }

    /// One of the rows that a row of the file stands for; `None` after the last.
    pub fn unfold(&self, cells: &[String], slot: usize) -> Option<Vec<String>> {
        let cell = |column: usize| cells.get(column).cloned().unwrap_or_default();
        let (column, time) = self.slots.get(slot)?;
        let time = self
            .date
            .map_or(time.clone(), |date| format!("{} {time}", cell(date)));
        let kept = self.kept.iter().map(|column| cell(*column));
        Some(kept.chain([time, cell(*column)]).collect())
    }
}
