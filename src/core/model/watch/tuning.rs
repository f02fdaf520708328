//! The tuning constants of a watch's troubles, habits and losses. Its margins are in `habits`.

use crate::time::{DAY, HOUR, MINUTE, Micros};

// A young watch.

/// It has not seen all that is normal. Its margins are multiplied by `1 + YOUNG_FACTOR * youth + FEW_READINGS /
/// readings`, where youth falls from 1 to 0 over `YOUTH`.
pub const YOUTH: Micros = 2 * DAY;
pub const YOUNG_FACTOR: f64 = 2.5;
pub const FEW_READINGS: f64 = 15.0;
pub const FEW_READINGS_TO_RELATE: f64 = 400.0;

// A trouble.

/// One that passes within this many margins of the record is learned: in the watch's first week, and later.
pub const FIRST_WEEK: Micros = 7 * DAY;
pub const MILD_MARGINS: f64 = 10.0;
pub const SLIGHT_MARGINS: f64 = 2.4;
/// It is over after this many normal readings: if it showed in single ones, and in a window.
pub const HOLD_READINGS: [u32; 2] = [12, 48];
/// That grows to `LULLS` times its longest lull, so that it does not flap; but not beyond this, or a day.
pub const MAX_HOLD_READINGS: u32 = 288;
pub const LULLS: u32 = 4;
/// A mild one is not over while the value stays this many spreads to one side of its usual day.
pub const ASTRAY_SPREADS: f64 = 0.6;
/// That is a mean over this many readings, each of which counts for at most this many spreads.
pub const OFFSET_READINGS: f64 = 8.0;
pub const MAX_OFFSET_SPREADS: f64 = 4.0;
/// A jump within it is a new fault if it is this many margins beyond all earlier values, or beyond those since
/// the last fault; and if nothing was new for `SETTLED_READINGS`.
pub const BEYOND_ALL_MARGINS: f64 = 1.5;
pub const BEYOND_OWN_MARGINS: f64 = 2.0;
pub const SETTLED_READINGS: u32 = 24;
/// An accepted one becomes normal once it has filled the longest window, and each part of that has been learned.
pub const LEARNED_AFTER: Micros = 5 * DAY;
/// The habits from before that hold again once the source has kept to them for `LULLS` holds, within these times.
pub const RETURNED_AFTER: [Micros; 2] = [6 * HOUR, 3 * DAY];
/// An accepted one that passes within this time was an event, whose like is normal from then on. A longer one was a level.
pub const MAX_EVENT: Micros = 12 * HOUR;
/// An accepted one is a fault again if it gets this many times as far from the usual, or past a limit.
pub const WORSE_FACTOR: f64 = 2.0;

// Troubles that come again.

/// The past ones that are remembered, and for how long they can make a habit: a monthly one must come three times.
pub const MAX_EPISODES: usize = 24;
pub const HABIT_MEMORY: Micros = 70 * DAY;
/// Two are alike if they begin within this time of day, and their sizes and lengths are within this factor.
pub const LIKE_TIME: Micros = 90 * MINUTE;
pub const LIKE_SIZE_FACTOR: f64 = 1.5;
pub const LIKE_LENGTH_FACTOR: f64 = 2.0;
/// Any two lengths within this time of each other are alike.
pub const LIKE_LENGTH: Micros = HOUR;

// A loss, against the expected value.

/// The windows over which it is measured, in hours, each with its threshold in that window's usual scores.
pub const LOSS_WINDOWS: [(usize, f64); 4] = [(6, 7.0), (24, 5.0), (72, 3.6), (168, 2.9)];
/// An hour is learned this many hours late, or a third of the watch's age if that is less.
pub const LATE_HOURS: usize = 168;
/// It judges once it has learned this many hours.
pub const MIN_LEARNED_HOURS: f64 = 300.0;
/// The memory of the usual scores, in hours.
pub const SCORE_MEMORY_HOURS: f64 = 2400.0;
/// After its first hours, a score counts for at most this many usual ones there.
pub const UNCLIPPED_HOURS: f64 = 100.0;
pub const MAX_USUAL_SCORES: f64 = 2.5;
/// A threshold is higher by a share: this, over the number of such windows that have been learned.
pub const FEW_WINDOWS: f64 = 1.5;
/// An hour's error is measured in its expected size, plus this many times the mean of that, plus this share of the
/// source's standard deviation.
pub const MEAN_ERROR_FACTOR: f64 = 1.5;
pub const MIN_ERROR_SDS: f64 = 0.01;
/// An hour counts for nothing if a given source is this many of its standard deviations beyond all that was learned.
pub const NEW_CONDITION_SDS: f64 = 0.2;
/// A loss matters once it is this share of the expected value's height above the source's lowest, and this share of
/// the source's standard deviation.
pub const MIN_LOSS_SHARE: f64 = 0.06;
pub const MIN_LOSS_SDS: f64 = 0.1;
/// A loss is over once a window's score has fallen below this share of the loss's own. The fall must be at least
/// `OVER_THRESHOLDS` of the window's threshold, or it may be chance. It is also over once the longest window's score is below this
/// share of its threshold.
pub const OVER_SHARE: f64 = 0.3;
pub const OVER_THRESHOLDS: f64 = 0.6;
/// The shortest window shows a new fault when it is this many thresholds beyond a loss that is known.
pub const WORSE_THRESHOLDS: f64 = 1.5;
/// A source is back at its level from before an accepted loss once it is within this share of a threshold of that.
pub const RETURNED_THRESHOLDS: f64 = 0.5;
/// Until its expected value judges, a source's margins are this many times as wide: what it is given may explain a lot.
pub const UNEXPLAINED_LENIENCY: f64 = 2.0;
/// A given word is known once it has come in this many hours, and its mean goes over this many.
pub const WORD_KNOWN_HOURS: u32 = 3;
pub const WORD_MEAN_HOURS: u32 = 48;
/// For this long after a given source has set a record, and at most for this many readings, any reading is normal.
pub const NEW_CONDITION_LASTS: Micros = 3 * HOUR;
pub const NEW_CONDITION_READINGS: u32 = 18;

// Alarms.

/// Troubles are separate faults if they begin a day and the first of these numbers of rounds apart, or the second.
pub const MIN_APART_ROUNDS: u32 = 24;
pub const MAX_APART_ROUNDS: u32 = 288;
/// A value is back within its limit after this many readings there, or this long.
pub const WITHIN_LIMIT: (u32, Micros) = (12, HOUR);
