//! Each column's decimal mark, judged by the start of the table.

use std::cmp::Ordering;

use super::layout::is_number;
use super::tuning::MIN_DOTTED_CELLS;
use crate::decode::stamp::Stamp;
use crate::decode::{ParsedNumber, number};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Known(char),
    /// No cell has shown the mark. A dot is taken as the decimal mark, and an ambiguous comma is an error.
    Unseen,
    /// A dot may be a decimal mark or a thousands separator, too.
    Doubtful,
}

/// How many more cells surely have a decimal comma than surely have a decimal point.
fn comma_lead(cells: &[&String]) -> isize {
    let vote = |cell: &&String| {
        let [point, comma] = ['.', ','].map(|mark| number::read(cell, Some(mark)));
        match cell.rfind(['.', ',']).map(|at| cell.as_bytes()[at]) {
            _ if point != comma || !matches!(point, ParsedNumber::Value(_)) => 0,
            Some(b',') => 1,
            Some(_) => -1,
            None => 0,
        }
    };
    cells.iter().map(vote).sum()
}

/// The mark for a column between semicolons whose dots are all ambiguous. They separate thousands if other
/// cells are whole hundreds, and may do so beside other whole numbers or dates such as 31.12.2026.
fn of_dots(cells: &[&String], dotted_dates: bool) -> Mark {
    let numbers = cells.iter().filter(|cell| is_number(cell));
    let (dotted, whole): (Vec<&&String>, Vec<_>) = numbers.partition(|cell| cell.contains('.'));
    let digits = whole.iter().map(|cell| cell.trim_start_matches('-').len());
    match digits.max() {
        _ if dotted.is_empty() => Mark::Unseen,
        Some(3) if dotted.len() >= MIN_DOTTED_CELLS => Mark::Known(','),
        Some(..=3) => Mark::Doubtful,
        None if dotted_dates => Mark::Doubtful,
        _ => Mark::Unseen,
    }
}

pub fn marks(columns: &[Vec<&String>], delimiter: u8, given: Option<char>) -> Vec<Mark> {
    let leads: Vec<isize> = columns.iter().map(|cells| comma_lead(cells)).collect();
    let mark = |lead: isize| match lead.cmp(&0) {
        Ordering::Greater => Some(','),
        Ordering::Less => Some('.'),
        Ordering::Equal => None,
    };
    let overall = mark(leads.iter().sum());
    let is_dotted_date = |cell: &&String| {
        cell.get(2..3) == Some(".") && cell.get(5..6) == Some(".") && Stamp::parse(cell).is_some()
    };
    let mut first_cells = columns.iter().filter_map(|cells| cells.first());
    let dotted_dates = first_cells.any(is_dotted_date);
    let of_column = |(cells, &lead): (&Vec<&String>, _)| match given.or(mark(lead)).or(overall) {
        Some(mark) => Mark::Known(mark),
        None if delimiter != b';' => Mark::Unseen,
        // Semicolons are chosen to leave the comma for decimals.
        None if cells.iter().any(|cell| cell.contains(',')) => Mark::Known(','),
        None => of_dots(cells, dotted_dates),
    };
    columns.iter().zip(&leads).map(of_column).collect()
}
