//! The constants by which a backtest judges a table, finds devices in it, and scores a model.

use angd_core::time::{DAY, Micros};

// Judging a table.

/// The most sensors in a table of the long form. Each name is kept in memory.
pub const MAX_SENSORS: usize = 100_000;
/// One row that does not fit the columns is allowed for this many that do, and one more. Beyond
/// that, the delimiter is likely to be inside cells.
pub const ROWS_PER_MISFIT: u64 = 10;
/// A row whose time is further than this from both of its neighbours' has a mistyped year.
pub const MAX_TIME_JUMP: Micros = 300 * DAY;
/// How far a row may be before an earlier one, in a pipe that is too long to be sorted.
pub const MAX_DISORDER: Micros = DAY;

// Finding devices.

/// The most columns that are examined, which bounds the work for each row.
pub const MAX_COLUMNS: usize = 64;
/// A column with more different values is taken not to name devices.
pub const MAX_VALUES: usize = 1000;
/// The same for a column that `--by` names.
pub const MAX_DEVICES: usize = 1_000_000;
/// The rows that a value needs to pass for a device's name, and not for a stray cell.
pub const MIN_DEVICE_ROWS: u64 = 3;
/// Values alternate, as the names of devices do, if on average they last fewer rows than this.
pub const ALTERNATING_ROWS: u64 = 3;
/// The number of times that are kept. They are chosen by their hashes, so the order of the rows does not matter.
pub const SAMPLED_TIMES: usize = 1024;
/// A column's set of values counts if it occurs at one in this many of the times in conflict, or more.
pub const MAX_SETS: usize = 5;
/// Conflicts get a warning if they are at more than one in this many times. A few are usual in any log.
pub const TIMES_PER_CONFLICT: usize = 10;

// Seeding a forecast.

// Scoring.

/// The rows that the second score leaves out, in which any learner is still guessing.
pub const WARM_UP: u64 = 200;
/// The least probability in the log loss: one sure mistake must not make it infinite.
pub const LEAST_CHANCE: f64 = 1e-6;
