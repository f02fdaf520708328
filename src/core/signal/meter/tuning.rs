//! The tuning constants of a meter and its rises.

use std::ops::Range;

use crate::time::{DAY, HOUR, Micros, SECOND};

// Outages.

/// A reading follows an outage if it is late by 3 quarters of its interval, and by more than the network's delay.
pub const LATE_QUARTERS: Micros = 3;
pub const NETWORK_DELAY: Micros = SECOND;
/// The backlog is over once two readings are at least the usual interval over this apart.
pub const BACKLOG_DIVISOR: Micros = 2;

// Ticks and rates.

/// An increase of up to this many ticks is a single one, with rounding.
pub const SINGLE_TICK: f64 = 1.5;
/// The tick may grow by this factor at each change, to follow a meter that was replaced by a coarser one.
pub const TICK_GROWTH: f64 = 1.01;
/// A step below this share of the total is no tick: many devices round their totals to an `f32`.
pub const TOTAL_ROUNDING: f64 = 4.0 * f32::EPSILON as f64;
/// The longest period at which a device updates a cached total.
pub const MAX_CACHE_PERIOD: Micros = HOUR;
/// A repeat was a cached total if the new one follows it this many times as fast as it followed the last.
pub const CACHED_SPEEDUP: Micros = 4;
/// A rate may hold longer than it was meant to, by this share. The next change makes up for that.
pub const MAX_OVERRUN: f64 = 0.25;
/// These shares of an interval's use count as all and as none of it. The difference is left over from rounding.
pub const NEARLY_ALL: f64 = 0.999;
pub const NEARLY_NONE: f64 = 1e-6;

// Jumps.

/// A total that stays where it jumped to for this many more readings is at rest there.
pub const SETTLING_READINGS: u32 = 3;
/// A meter that has fallen this many times in a row, and falls again, also counts backwards.
pub const BACKWARD_FALLS: u32 = 2;
/// A jump goes on, as a real load does, if the next rate is within these multiples of its own.
pub const SAME_LOAD: Range<f64> = 0.5..2.0;
/// A lone jump may be real use up to this many times the largest rate so far, and counts at once up to
/// this many ticks. If there was no use so far, the total stands in for a tick.
pub const PLAUSIBLE_TIMES: f64 = 100.0;
/// A jump may miss the total that it returns to by this share of its size, as real use went on meanwhile.
pub const RETURN_SLACK: f64 = 0.5;

// Rises.

/// A total that has not come back within this time was read right. A misread digit can last all night.
pub const CONFIRM_AFTER: Micros = DAY;
/// The most lone rises that are withheld. As in the judge, the third shows that such rises are real.
pub const MAX_WITHHELD: usize = 2;
/// A rise is unheard of at this many times the largest so far, which matches the judge's bound on far values.
pub const UNHEARD_OF_TIMES: f64 = 2.5;
/// A rise up to this share of the largest rate so far is ordinary, and not worth taking back.
pub const ORDINARY_SHARE: f64 = 0.5;
