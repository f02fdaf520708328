//! The tuning constants of a portfolio.

use crate::time::{DAY, MILLISECOND, Micros};

/// Bounds the work for a step, and the size of a checkpoint.
pub const MAX_MEMBERS: usize = 50_000;
/// A member's name and its latest readings, beside its parts of fixed size.
pub const MEMBER_HEAP_BYTES: usize = 1 << 10;

/// A step waits for its members for this many quarters of a step after the first has reported. One that
/// reports once a step may do so at any point of it.
pub const PATIENCE_QUARTERS: Micros = 5;
/// Once most members have gone on to later steps, it waits only until none has reported for twice as long as
/// the others took, and at least for this long.
pub const MIN_QUIET: Micros = 500 * MILLISECOND;
/// It does not wait at all once most have gone on by this many steps, one after the other, while no other reported.
pub const MAX_LEAD_STEPS: Micros = 8;
/// If most members are this many steps behind, their clocks have been set back.
pub const SET_BACK_STEPS: Micros = 64;
/// A regular member's value holds for this many quarters of its interval.
pub const HOLD_QUARTERS: Micros = 5;
/// A meter's reading closes a step if it is at most a tenth of a step early.
pub const METER_JITTER_DIVISOR: Micros = 10;

/// A step has a total if one in this many members has a value.
pub const MAX_MEMBERS_PER_VALUE: usize = 4;
/// The memory of a member's usual day, in days.
pub const MEMORY_DAYS: f64 = 5.0;
/// A member that has been estimated for this long, and for this many steps, has left.
pub const LEAVES_AFTER: Micros = 7 * DAY;
pub const MIN_STEPS_TO_LEAVE: Micros = 4;

/// A new member's share is taken over this long, since it may differ from the others by the time of day.
pub const JOINING_SPAN: Micros = DAY;
/// The others count as at least this share of their usual size, or a share taken at dawn could be anything.
pub const MIN_SIZE_SHARE: f64 = 0.25;
/// Members that join or leave never shrink the total by more than this factor at once.
pub const MIN_GROWTH: f64 = 0.1;
/// A forecast learns its history again once that has been scaled by this share.
pub const RETRAIN_GROWTH: f64 = 0.02;
