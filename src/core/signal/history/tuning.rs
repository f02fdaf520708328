//! How much a history keeps.

use crate::time::{DAY, MILLISECOND, MINUTE, Micros, SECOND};

/// The most rows that a model retrains on: two weeks of five-minute steps.
pub const MAX_ROWS: usize = 4096;
/// The most rows for parts of steps: a week of five-minute parts, for a step of an hour.
pub const MAX_PART_ROWS: usize = 2048;
/// How far back a history reaches by the hour: for a forecast in clock time, to the same season last year.
pub const LONG_REACH: Micros = 400 * DAY;
pub const SHORT_REACH: Micros = 8 * 7 * DAY;
/// Some thousands of ordinary log lines.
pub const MAX_LINE_BYTES: usize = 512 << 10;
/// A step has up to three tables, so this covers at least the last four edits of it.
pub const MAX_FORMER_TABLES: usize = 12;
/// Twice the labels that may wait for their inputs, each of which can take one frozen span.
pub const MAX_FREEZES: usize = 2048;

/// A step is also kept in the finest of these round widths that gives at most `MAX_PARTS_PER_STEP`.
pub const PART_WIDTHS: [Micros; 9] = [
    100 * MILLISECOND,
    SECOND,
    5 * SECOND,
    10 * SECOND,
    MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    15 * MINUTE,
    30 * MINUTE,
];
pub const MAX_PARTS_PER_STEP: Micros = 12;
/// A step that is too long for those is kept in hours, up to this length.
pub const MAX_STEP_IN_HOURS: Micros = 2 * DAY;
/// A reading may stand for a step that ended up to this many quarters of a step before it.
pub const LATE_QUARTERS: Micros = 3;
