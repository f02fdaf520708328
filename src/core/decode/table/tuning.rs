//! The constants by which a table's layout, decimal marks and times are judged.

use std::ops::Range;

use crate::time::{DAY, Micros};

// The sample: the start of the table, by which its layout is judged.
/// Enough to get past any titles, and little enough to try each delimiter on.
pub const SAMPLE_BYTES: u64 = 256 << 10;
pub const SAMPLE_ROWS: usize = 500;
/// With fewer line ends the sample is extended: a header with a year's times can fill it alone.
pub const MIN_SAMPLE_LINE_ENDS: usize = 8;
/// The rows that a sample with times across its columns is unfolded to, which span several of the file's.
pub const UNFOLDED_ROWS: usize = 16 * SAMPLE_ROWS;
/// A file is not text if its first `TEXT_PROBE_BYTES` have over `MAX_CONTROL_BYTES` control
/// characters.
pub const TEXT_PROBE_BYTES: usize = 100;
pub const MAX_CONTROL_BYTES: usize = 2;

// The delimiter and the header. The shares leave room for titles, gaps and sums.
/// A table is one column if more than this share of its lines are numbers.
pub const ONE_COLUMN_PERCENT: usize = 90;
/// A delimiter will do if it gives this share as many rows of equal width as the best one.
pub const GOOD_DELIMITER_PERCENT: usize = 90;
/// A header may leave this share of the usual cells empty.
pub const UNNAMED_PERCENT: usize = 25;
/// A column holds numbers or dates if more than this share of its later rows do.
pub const USUAL_PERCENT: usize = 80;
/// The consecutive rows of values that end the search for a header; a logger's notes may have
/// fewer.
pub const VALUE_RUN_ROWS: usize = 3;
/// Bounds on the search: rows above a header of times, rows of remarks, and columns that may have the date.
pub const MAX_TITLE_ROWS: usize = 50;
pub const MAX_REMARK_ROWS: usize = 100;
pub const MAX_DATE_COLUMNS: usize = 100;
/// Fewer times than this in a row are data, not a header.
pub const MIN_HEADER_TIMES: usize = 3;

/// Dots separate thousands if this many cells have one and others are whole hundreds; fewer may be chance.
pub const MIN_DOTTED_CELLS: usize = 8;

// The survey of the times.
/// Excel's count of days, from 1990 to 2050. As seconds, these would be the first day of 1970.
pub const SERIAL_DAYS: Range<f64> = 32_874.0..54_789.0;
/// The numbers that pass for a year beside a month.
pub const YEARS: Range<u16> = 1900..2200;
/// How many times farther the dates must leap in the other order. Read in the wrong order, each day is a year.
pub const WRONG_ORDER_FACTOR: u64 = 4;
/// A step that is short of whole days by this much still counts as them, as when summer time begins.
pub const DAY_TOLERANCE: Micros = DAY / 8;
/// Longer steps count as this, which bounds the survey's memory.
pub const MAX_STEP_DAYS: Micros = 366;
/// Rows are shuffled if over `steps / SHUFFLED_ONE_IN + SHUFFLED_MARGIN_STEPS` steps go the other
/// way.
pub const SHUFFLED_ONE_IN: u64 = 3;
pub const SHUFFLED_MARGIN_STEPS: u64 = 10;
