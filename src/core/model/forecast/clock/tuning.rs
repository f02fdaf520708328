//! The tuning constants of a forecast in clock time.

use super::residuals::SIMPLE;
use crate::time::{HOUR, Micros};

// The prior.

/// With fewer steps than this behind it, a forecast is "same as now".
pub const MIN_STEPS: usize = 4;
/// The skill of the prior's profiles is measured again after this share of the time in view, and at least this often.
pub const SKILL_AGE_SHARE: f64 = 0.02;
pub const MAX_SKILL_STEPS: f64 = 4.0;

// The experts.

/// The first guess goes this share of the way to the expected value, and takes these of its residual's simple forecasts.
pub const EXPECTED_SHARE: f64 = 0.5;
pub const RESIDUAL_SHARES: [f64; SIMPLE] = [0.4, 0.25, 0.05, 0.05, 0.1, 0.15, 0.2, 0.05];
/// The expected value counts for only this share where it knows nothing that the prior does not.
pub const UNINFORMED_SHARE: f64 = 0.25;
/// The guess is never further from the expected value than this many of its usual errors. On the first frost of a
/// winter, the signal's recent past says nothing.
pub const MAX_ERRORS: f64 = 1.6;
/// A young one errs by more than its residuals show: by twice as much at this age, in units of time.
pub const YOUNG_UNITS: f64 = 100.0;
/// The experts for how much of the expected value to take have this factor, so that this is learned soonest.
pub const BOLD_FACTOR: f64 = 4.0;
/// An input's standard score is an expert with this factor, in usual errors. Its trend goes over this many steps at most.
pub const INPUT_FACTOR: f64 = 0.4;
pub const MAX_TREND_STEPS: usize = 6;
/// No distance and no error counts for more than this many usual errors, or one jump would be all that is learned.
pub const MAX_SCORE: f64 = 40.0;

// Their weights.

/// The memory of the experts' errors starts at the first of these, and grows by a share of the labels up to the second.
/// That share starts at this, and passes one at about `GROWN_LABELS`.
pub const MEMORY_LABELS: [f64; 2] = [20.0, 4000.0];
pub const MEMORY_AGE_SHARE: f64 = 0.25;
/// The evidence that the first guess is worth.
pub const DOUBT_LABELS: f64 = 40.0;
/// No expert's share falls below this.
pub const MIN_SHARE: f64 = -1.0;
/// A label counts by its usual error, beside the mean of that over this many labels, and by at most this factor.
pub const SCALE_MEMORY_LABELS: f64 = 1000.0;
pub const MAX_WEIGHT: f64 = 5.0;
/// The memory and the prior of the shares of a forecast's stages.
pub const TRUST_MEMORY_LABELS: f64 = 100.0;
pub const TRUST_DOUBT_LABELS: f64 = 8.0;
/// A stage's change is taken in full while it and the later stages have this share.
pub const FULL_TRUST: f64 = 0.85;
/// Their errors are measured in the smaller of this many usual errors and this many of the prior's intervals or,
/// if that is more, in their distance from each other. One counts for at most `MAX_TRUST_MISS` of those.
pub const TRUST_UNIT_ERRORS: f64 = 3.0;
pub const TRUST_UNIT_WIDTHS: f64 = 2.0;
pub const MAX_TRUST_MISS: f64 = 2.0;

// Another forecast.

/// The evidence that it is worth before any error is known.
pub const OTHER_DOUBT_LABELS: f64 = 2.0;
/// That grows by at most this factor while the two forecasts differ by more than they used to.
pub const MAX_NOVELTY: f64 = 1e9;
/// The memory of its size beside the target's: two weeks of hours.
pub const OTHER_SIZE_LABELS: f64 = 336.0;
/// With a smaller share than this, a part of the mix is left out.
pub const LEAST_SHARE: f64 = 0.05;
/// The first weights of the candidates for the mix's interval.
pub const OTHER_WIDTH_SHARES: [f64; 2] = [0.8, 0.3];
/// It is taken to be in another unit if it is this many times too large or too small. Units differ by 60, 100 or
/// 1000, and a poor forecast seldom by as much.
pub const OTHER_UNIT_RATIO: f64 = 20.0;

// The ensemble on the target's own past.

/// A curve of this length follows the day more than the latest values, and has none.
pub const LONG_CURVE: Micros = 12 * HOUR;
/// Its change shrinks where the prior's interval is narrower than this many of the errors that it has learned.
pub const QUIET_SDS: f64 = 1.8;
/// Half of its change is taken once it has learned for this many of its horizons.
pub const HALFWAY_HORIZONS: f64 = 10.0;

// The interval.

/// The candidates are the prior's width, the distance to the prior's bound, the widths that the latest residuals
/// and their regression call for, and the distance from the prior's forecast. These are their first weights.
pub const WIDTHS: usize = 5;
pub const WIDTH_SHARES: [f64; WIDTHS] = [0.4, 0.2, 0.12, 0.26, 0.38];
/// A holiday's or a trip's effect counts as a distance of this share of its size.
pub const CALENDAR_DOUBT: f64 = 0.5;
/// A miss at the first lead widens its side by about these shares: at first, and once it is grown. It is halfway
/// there after this many labels.
pub const CALIBRATION_RATES: [f64; 2] = [0.1, 0.35];
pub const GROWN_LABELS: f64 = 2000.0;
/// On average an interval is at most this many times the error: 4.1 would do for Gaussian errors. The belief that
/// it is not too wide is worth this many usual errors.
pub const MAX_WIDTH_ERRORS: f64 = 7.0;
pub const PRIOR_WIDTHS: f64 = 15.0;
