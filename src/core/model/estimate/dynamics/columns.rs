//! An input's column in the history, which has its values as they look through one response.

use std::collections::HashMap;

use super::filter::LagFilter;
use crate::config::Response;
use crate::model::sensors::Sensors;
use crate::signal::{Cell, Granularity, History, Timeline};
use crate::time::Micros;

/// The name under which a column is kept while its input has another response.
pub fn name(input: &str, Response { dead_time, lag }: Response) -> String {
    format!("{input} after {dead_time} and {lag}")
}

/// What stands for `old` under another response, if this is its `value` there.
pub fn refitted(old: Cell, value: Option<&f64>) -> Cell {
    match value {
        Some(&value) if old.is_unfit() => Cell::number(value),
        Some(&value) => Cell { value, ..old },
        None if old.known().is_some() => Cell::UNFIT,
        None => old,
    }
}

/// Retires the columns of some inputs under the first of their two names, and gives each the retired column
/// with the second, or an empty one. The retired ones then follow those in use, in the order of `swaps`.
pub fn swap(sensors: &mut Sensors, swaps: Vec<(usize, [String; 2])>) {
    let in_use = sensors.series.len();
    let mut columns: Vec<_> = (0..in_use).map(Some).collect();
    let mut earlier: Vec<_> = (in_use..).zip(sensors.retired.drain(..)).collect();
    for (input, [old, new]) in swaps {
        let place = earlier.iter().position(|(_, (name, _))| *name == new);
        columns[1 + input] = place.map(|place| earlier.remove(place).0);
        columns.push(Some(1 + input));
        sensors.retired.push((old, Vec::new()));
    }
    for (column, retired) in earlier {
        columns.push(Some(column));
        sensors.retired.push(retired);
    }
    let columns: Vec<_> = columns.into_iter().map(|from| (from, None)).collect();
    sensors.history.rearrange(Granularity::Samples, &columns);
}

/// Works out a response from a column that has none, by the time of each label. That needs a label for
/// most of the input's readings, which come at this `interval`.
pub fn filtered(
    history: &History,
    column: usize,
    Response { dead_time, lag }: Response,
    interval: Micros,
) -> HashMap<Micros, f64> {
    // After a longer gap, a reading is missing.
    let longest = interval.saturating_add(interval / 2);
    let mut rows: Vec<_> = history.labels().map(|(row, time, _)| (time, row)).collect();
    rows.sort_unstable();
    let gaps = rows.array_windows().map(|[a, b]| b.0 - a.0);
    if 2 * gaps.filter(|gap| *gap <= longest).count() < rows.len() {
        return HashMap::new();
    }
    let (mut timeline, mut filter, mut last) = (Timeline::default(), LagFilter::default(), None);
    let lagged = |(time, row): (Micros, u64)| {
        if let Some(last) = last.replace(time).filter(|last| time - last > longest) {
            timeline.note(last + longest, f64::NAN);
        }
        timeline.note(time, history.cell(row, column).value);
        let value = match lag {
            0 => timeline.recall(time - dead_time)?.value,
            _ => filter.value(&timeline, time - dead_time, lag)?,
        };
        Some((time, value))
    };
    rows.into_iter().filter_map(lagged).collect()
}
