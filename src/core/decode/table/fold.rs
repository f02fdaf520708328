//! A table with times across its columns: a row for each sensor, or for each day. It is read as if it had a
//! row for each of those cells, with the other columns, `time` and `value`.

use super::times::{in_cell, time_of_day};
use crate::decode::stamp::Stamp;

pub const TIME: &str = "time";
pub const VALUE: &str = "value";
/// Fewer times than this in a row are data.
const LEAST: usize = 3;

#[derive(Clone, Debug)]
pub struct Fold {
    kept: Vec<usize>,
    /// Each column of values, with its time, or its time of day.
    slots: Vec<(usize, String)>,
    /// For times of day, the column with the day.
    date: Option<usize>,
}

fn is_date(cell: &str) -> bool {
    cell.parse::<f64>().is_err() && matches!(in_cell(cell), Some(Stamp::Civil { .. }))
}

impl Fold {
    /// If `header` is mostly times, and the `next` row, if there is one, has none under them.
    pub fn of(header: &[String], next: Option<&Vec<String>>) -> Option<Self> {
        let filled = header.iter().filter(|cell| !cell.is_empty()).count();
        let slots = |read: &dyn Fn(&str) -> Option<String>| {
            let slots: Vec<_> = header
                .iter()
                .enumerate()
                .filter_map(|(column, cell)| Some((column, read(cell)?)))
                .collect();
            let is_time = |cell: &String| is_date(cell) || time_of_day(cell).is_some();
            let is_data = next.is_some_and(|next| {
                slots
                    .iter()
                    .any(|(column, _)| next.get(*column).is_some_and(is_time))
            });
            (slots.len() >= LEAST && 2 * slots.len() >= filled && !is_data).then_some(slots)
        };
        let (mut slots, date) = match slots(&|cell| is_date(cell).then(|| cell.to_owned())) {
            Some(slots) => (slots, None),
            None => (
                slots(&|cell| Some(time_of_day(cell)?.1.to_owned()))?,
                Some(next?.iter().position(|cell| is_date(cell))?),
            ),
        };
        // After the day's last slots, midnight is its end.
        if let Some((_, last)) = slots
            .last_mut()
            .filter(|(_, last)| date.is_some() && last.chars().all(|c| "0:".contains(c)))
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
        self.kept
            .iter()
            .map(|column| header[*column].clone())
            .chain([TIME, VALUE].map(String::from))
            .collect()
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
        Some(
            self.kept
                .iter()
                .map(|column| cell(*column))
                .chain([time, cell(*column)])
                .collect(),
        )
    }
}
