//! The tuning constants of an instance: how it paces its work, and how it treats its readings.

use crate::time::{DAY, MINUTE, Micros, SECOND};

// The work for one event, in rows of history.
/// The slices for one event, which together take about a tenth of a second.
pub const EVENT_SLICES: usize = 64;
/// The least for a whole event, which is enough for the longest curve.
pub const MIN_EVENT_ROWS: usize = 400;
/// The least for one instance, which is enough for each device in a gateway's batch.
pub const MIN_INSTANCE_ROWS: usize = 16;
/// What is relearned with each reading, so that retraining catches up even if it is given no slices.
pub const CATCH_UP_ROWS: usize = 4;

// An input that many instances share.
/// The most readings of one message that each of them takes: twice what a forecast keeps of an input.
pub const MAX_SHARED_READINGS: usize = 256;
/// Instances whose clocks are in the same stretch of this length read a series' times alike.
pub const SHARED_CLOCK_STEP: Micros = 15 * MINUTE;

// A backlog without timestamps, in quarters of the sensor's usual interval.
/// A reading that is overdue by this much, and by `BURST`, may be the first of a backlog.
pub const OVERDUE_QUARTERS: Micros = 3;
/// The next one belongs to it if it comes within this, and within `BURST`: too soon to be fresh.
pub const BACKLOG_GAP_QUARTERS: Micros = 1;

// The share of the way by which the centre of an angle follows each reading.
/// A forecast learns changes, so its centre follows fast.
pub const FORECAST_CENTRE_RATE: f64 = 0.5;
/// In other models, one direction has to stay one number.
pub const CENTRE_RATE: f64 = 0.002;

/// The points of a series about the future are of no use once they are this old.
pub const MAX_POINT_AGE: Micros = DAY;

// A fleet model.
/// The most instances that it is made from, which bounds the work however large the fleet.
pub const MAX_CONTRIBUTORS: usize = 128;
/// With less history, an instance has nothing to contribute.
pub const MIN_CONTRIBUTOR_ROWS: u64 = 4;

// The status.
/// An instance with next to no readings that is silent for this long was made by a stray message.
pub const ABANDONED_AFTER: Micros = DAY;
/// Any other is long silent after this time, or after this many of its usual intervals if that is longer.
pub const LONG_SILENCE: Micros = 7 * DAY;
pub const LONG_SILENCE_INTERVALS: Micros = 3;
/// A step may be closed this late, beyond its own length.
pub const STEP_GRACE: Micros = 3 * SECOND;
/// Consecutive events with a fault and nothing learned, before the fault is given as the reason.
pub const FAULTY_EVENTS: u32 = 3;
