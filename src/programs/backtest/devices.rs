//! Finds rows of several devices that are taken for one's, and rows of one that are taken for several.

use std::collections::BTreeMap;

use angd_core::decode::ParsedNumber;
use angd_core::decode::table::{TableError, TimeSurvey};
use angd_core::time::Micros;
use anyhow::bail;
use unicode_normalization::UnicodeNormalization;

use super::overlap::Overlap;
use super::recording::{PassKind, Recording};
use super::tuning::{ALTERNATING_ROWS, MAX_COLUMNS, MAX_VALUES, MIN_DEVICE_ROWS};

/// Columns with these in their names say something of a reading, or a number of who sent it.
const OF_READING: [&str; 9] = [
    "qual", "stat", "flag", "comment", "note", "remark", "unit", "valid", "annot",
];
const OF_SENDER: [&str; 7] = [
    "id", "device", "serial", "channel", "customer", "meter", "station",
];

/// In a wide table any column may be a reading, so a name must end in one of these as a whole word.
const OF_SENDER_ALONE: [&str; 6] = ["id", "deviceid", "device", "serial", "customer", "station"];
/// Or in one of these, if the column has no numbers.
const OF_SENDER_OR_READING: [&str; 5] = ["meter", "sensor", "channel", "name", "topic"];

/// A column that the command does not use, in the rows of one sensor.
#[derive(Default)]
struct ColumnTally {
    /// The rows with each value.
    counts: BTreeMap<String, u64>,
    rows: u64,
    /// The latest row's value and time.
    last: Option<(String, Option<Micros>)>,
    /// How often the value changed from row to row, and how often the times started again there.
    changes: u64,
    restarts: u64,
}

impl ColumnTally {
    fn see(&mut self, cell: &str, time: Option<Micros>, newest_first: bool) {
        if self.counts.len() > MAX_VALUES || cell.is_empty() {
            return;
        }
        *self.counts.entry(cell.to_owned()).or_default() += 1;
        self.rows += 1;
        if let Some((last, before)) = self.last.replace((cell.to_owned(), time))
            && last != cell
        {
            self.changes += 1;
            self.restarts += match newest_first {
                true => u64::from(time > before),
                false => u64::from(time < before),
            };
        }
    }

    /// Whether the column's values alternate, or each has its own run of times, as those of devices do. The
    /// names of batches or shifts do neither.
    fn is_concurrent(&self) -> bool {
        ALTERNATING_ROWS * self.changes > self.rows || 2 * self.restarts > self.changes
    }

    /// Two of its values that pass for names, and each have enough rows.
    fn two_names(&self, is_name: impl Fn(&str) -> bool) -> Option<[&str; 2]> {
        if self.counts.len() > MAX_VALUES {
            return None;
        }
        let counts = self.counts.iter();
        let frequent = counts.filter(|(_, rows)| **rows >= MIN_DEVICE_ROWS);
        let mut names = frequent.filter(|(cell, _)| is_name(cell));
        Some([names.next()?.0, names.next()?.0])
    }
}

/// What a column's name says of its values.
#[derive(Clone, Copy, PartialEq)]
enum Heading {
    NoDevices,
    DevicesIfWords,
    Devices,
}

fn heading(name: &str, is_wide: bool) -> Heading {
    let name = name.to_lowercase();
    let mut words = name.rsplit(|c: char| !c.is_alphanumeric());
    let last_word = words.next().unwrap_or_default();
    match is_wide {
        true if OF_SENDER_ALONE.contains(&last_word) => Heading::Devices,
        true if OF_SENDER_OR_READING.contains(&last_word) => Heading::DevicesIfWords,
        true => Heading::NoDevices,
        false if OF_SENDER.iter().any(|word| name.ends_with(word)) => Heading::Devices,
        false if OF_READING.iter().any(|word| name.contains(word)) => Heading::NoDevices,
        false => Heading::DevicesIfWords,
    }
}

/// Refuses a table in which a column that the command does not use tells devices apart. If many rows share their
/// times and no column does, it returns the lines of two of them.
pub fn check(table: &Recording) -> anyhow::Result<Option<[u64; 2]>> {
    let (columns, layout) = (&table.columns, &table.layout);
    let is_wide = columns.long.is_none() && layout.unfolded().is_none();
    // Every line of a log is learned, also where many have one time.
    if columns.changes_only || !columns.is_timed() || is_wide && table.is_log() {
        return Ok(None);
    }
    // `--by` with the time itself leaves no device enough rows, and is refused for that.
    if columns.by.iter().any(|by| columns.time.contains(by)) {
        return Ok(None);
    }
    let series = || columns.series.iter().flatten();
    let values: Vec<usize> = series().map(|series| series.column).collect();
    let keys: Vec<usize> = (columns.by.iter().copied())
        .chain(columns.long.map(|[names, _]| names))
        .collect();
    let conditions = columns.conditions.iter().map(|(column, _)| column);
    let used: Vec<&usize> = (columns.time.iter().chain(columns.long.iter().flatten()))
        .chain(keys.iter().chain(&values).chain(conditions))
        .collect();
    let others = (0..layout.names.len()).filter(|column| !used.contains(&column));
    let others: Vec<usize> = others.take(MAX_COLUMNS).collect();
    // Beside the column of `--by`, another may well name the same devices.
    let headings: Vec<Heading> = (others.iter())
        .map(|column| match is_wide && !columns.by.is_empty() {
            true => Heading::NoDevices,
            false => heading(&layout.names[*column], is_wide),
        })
        .collect();
    let needs_times = is_wide && headings.iter().any(|one| *one != Heading::NoDevices);

    let mut overlap = Overlap::default();
    let mut tallies: BTreeMap<(Option<&String>, usize), ColumnTally> = BTreeMap::new();
    for row in table.rows(&[&values[..], &others, &keys].concat(), PassKind::Look)? {
        let row = row?;
        let Some(cells) = &row.cells else { continue };
        let is_own = |sensor: &Option<String>| sensor.is_none() || sensor.as_ref() == cells.last();
        let Some(own) = series().find(|series| is_own(&series.sensor)) else {
            continue;
        };
        let (time, cells) = cells.split_at(columns.time.len());
        let (values, cells) = cells.split_at(values.len());
        let (cells, keys) = cells.split_at(others.len());
        let moment = || table.clock.clone().time(time);
        if !table.is_log() {
            overlap.see((time, keys), row.line, moment, values, cells);
        }
        let moment = needs_times.then(moment).flatten();
        for (place, cell) in cells.iter().enumerate() {
            if headings[place] != Heading::NoDevices {
                let tally = tallies.entry((own.sensor.as_ref(), place)).or_default();
                tally.see(cell, moment, table.newest_first);
            }
        }
    }

    for ((sensor, place), tally) in &tallies {
        let column = others[*place];
        let is_name = |cell: &str| {
            headings[*place] == Heading::Devices
                || layout.number(column, cell) == Ok(ParsedNumber::Invalid)
                    && !TimeSurvey::is_time(cell)
                    && !TimeSurvey::is_time_of_day(cell)
        };
        if let Some(names) = tally.two_names(is_name)
            && (!is_wide || tally.is_concurrent())
        {
            bail!(several_devices(table, *sensor, column, names));
        }
    }
    if let Some((place, [first, second])) = overlap.telling_column() {
        bail!(several_devices(table, None, others[place], [first, second]));
    }
    Ok(overlap.example())
}

fn several_devices(
    table: &Recording,
    sensor: Option<&String>,
    column: usize,
    [first, second]: [&str; 2],
) -> TableError {
    let (columns, layout) = (&table.columns, &table.layout);
    // A column without a name of its own is given by its position.
    let name_of = |column: &usize| match &layout.names[*column] {
        name if !name.is_empty() && layout.find(name) == [*column] => name.clone(),
        _ => column.to_string(),
    };
    let with = |given: &[usize]| {
        let names: Vec<String> = given.iter().chain([&column]).map(name_of).collect();
        names.join(",")
    };
    let name = name_of(&column);
    if TimeSurvey::is_time_of_day(first) {
        return TableError(format!(
            "many rows share a time, and \"{name}\" has their times of day; give --time \"{}\"",
            with(&columns.time)
        ));
    }
    let whose = sensor.map_or("its rows".into(), |name| format!("the rows of \"{name}\""));
    TableError(format!(
        "{whose} seem to be of several devices, since \"{name}\" has {first} and {second}; choose one with \
         --where \"{name}={first}\", or list all that are one series, or run each with --by \"{}\"",
        with(&columns.by)
    ))
}

/// Refuses a table of the long form that may spell a sensor in two ways.
pub fn check_spellings(table: &Recording) -> anyhow::Result<()> {
    let plain = |name: &str| {
        let normalized: String = name.nfkc().collect();
        normalized.trim_end_matches('.').to_lowercase()
    };
    let used: Vec<&String> = table.columns.sensors().collect();
    let spelt: BTreeMap<String, &String> = used.iter().map(|name| (plain(name), *name)).collect();
    for other in table.sensors.iter().filter(|sensor| !used.contains(sensor)) {
        if let Some((name, [column, _])) = spelt.get(&plain(other)).zip(table.columns.long) {
            let column = &table.layout.names[column];
            let used = used.iter().map(|name| name.as_str());
            bail!(TableError(format!(
                "it has the sensors \"{name}\" and \"{other}\"; if they are one, spell them alike, and if not, add --where \"{column}={}\"",
                used.collect::<Vec<_>>().join(",")
            )));
        }
    }
    Ok(())
}
