//! Finds rows of several devices that are taken for one's, and rows of one that are taken for several.

use std::collections::BTreeMap;

use anyhow::bail;
use unicode_normalization::UnicodeNormalization;

use super::recording::{Pass, Recording};
use crate::decode::Number;
use crate::decode::table::{Survey, TableError};

/// Further columns are not looked at, and one with more values tells no devices apart.
const MAX_COLUMNS: usize = 64;
const MAX_VALUES: usize = 1000;
/// Columns with these in their names say something of a reading, or a number of who sent it.
const OF_READING: [&str; 9] = [
    "qual", "stat", "flag", "comment", "note", "remark", "unit", "valid", "annot",
];
const OF_SENDER: [&str; 7] = [
    "id", "device", "serial", "channel", "customer", "meter", "station",
];

/// For a table of the long form, or with times across its columns.
pub fn check(table: &Recording) -> anyhow::Result<()> {
    let (columns, layout) = (&table.columns, &table.layout);
    if columns.changes_only || columns.long.is_none() && layout.unfolded().is_none() {
        return Ok(());
    }
    let series = || columns.series.iter().flatten();
    let is_used = |column: &usize| {
        let conditions = columns.conditions.iter().map(|(column, _)| column);
        let mut used = columns
            .time
            .iter()
            .chain(columns.long.iter().flatten())
            .chain(&columns.by)
            .chain(conditions);
        used.any(|used| used == column) || series().any(|series| series.column == *column)
    };
    let name = |column: usize| layout.names[column].to_lowercase();
    let names_sender = |column: usize| OF_SENDER.iter().any(|word| name(column).ends_with(word));
    let may_tell = |column: &usize| {
        !is_used(column)
            && (names_sender(*column)
                || !OF_READING.iter().any(|word| name(*column).contains(word)))
    };
    let others: Vec<usize> = (0..layout.names.len())
        .filter(may_tell)
        .take(MAX_COLUMNS)
        .collect();
    if others.is_empty() {
        return Ok(());
    }
    let wanted: Vec<usize> = others
        .iter()
        .copied()
        .chain(columns.long.map(|[names, _]| names))
        .collect();
    // By sensor and column, the rows with each value.
    let mut seen: BTreeMap<(Option<&String>, usize), BTreeMap<String, u64>> = BTreeMap::new();
    for row in table.rows(&wanted, Pass::Look)? {
        let Some(cells) = row?.cells else { continue };
        let Some(own) = series()
            .find(|series| series.sensor.is_none() || series.sensor.as_ref() == cells.last())
        else {
            continue;
        };
        for (cell, &column) in cells.into_iter().skip(columns.time.len()).zip(&others) {
            let counts = seen.entry((own.sensor.as_ref(), column)).or_default();
            if counts.len() <= MAX_VALUES && !cell.is_empty() {
                *counts.entry(cell).or_default() += 1;
            }
        }
    }
    for ((sensor, column), counts) in seen {
        let is_name = |cell: &String| {
            names_sender(column)
                || layout.number(column, cell) == Ok(Number::Invalid) && !Survey::is_time(cell)
        };
        let values: Vec<&str> = counts
            .iter()
            .filter(|(cell, rows)| **rows > 2 && is_name(cell))
            .map(|(cell, _)| cell.as_str())
            .collect();
        if let [first, second, ..] = values[..]
            && counts.len() <= MAX_VALUES
        {
            let (name, whose) = (
                &layout.names[column],
                sensor.map_or("its rows".to_owned(), |sensor| {
                    format!("the rows of \"{sensor}\"")
                }),
            );
            bail!(TableError(format!(
                "{whose} seem to be of several devices, since \"{name}\" has {first} and {second}; choose one with \
                 --where \"{name}={first}\", or list all that are one series, or run each with --by \"{name}\""
            )));
        }
    }
    Ok(())
}

/// Refuses a table of the long form that may spell a sensor in two ways.
pub fn check_spellings(table: &Recording) -> anyhow::Result<()> {
    let plain = |name: &str| {
        name.nfkc()
            .collect::<String>()
            .trim_end_matches('.')
            .to_lowercase()
    };
    let series = table.columns.series.iter().flatten();
    let used: Vec<&String> = series.filter_map(|series| series.sensor.as_ref()).collect();
    let spelt: BTreeMap<String, &String> = used.iter().map(|name| (plain(name), *name)).collect();
    for other in table.sensors.iter().filter(|sensor| !used.contains(sensor)) {
        if let Some((name, [column, _])) = spelt.get(&plain(other)).zip(table.columns.long) {
            let (column, used) = (
                &table.layout.names[column],
                used.iter().map(|name| name.as_str()),
            );
            bail!(TableError(format!(
                "it has the sensors \"{name}\" and \"{other}\"; if they are one, spell them alike, and if not, add --where \"{column}={}\"",
                used.collect::<Vec<_>>().join(",")
            )));
        }
    }
    Ok(())
}
