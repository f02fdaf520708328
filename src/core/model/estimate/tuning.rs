//! The tuning constants of an estimate's labels, its retraining and its fleet.

use crate::model::experts::{Adaptation, MIN_SHARE};
use crate::signal::KEPT;
use crate::time::{DAY, MILLISECOND, Micros, SECOND};

// Pairing labels with inputs.

/// The most labels that may wait for the inputs of their time.
pub const MAX_WAITING_LABELS: usize = 1024;
/// The greatest age of a label that is still used: a week, with a day to spare.
pub const MAX_LABEL_AGE: Micros = KEPT - DAY;
/// The network alone can hold a label up for this long, which does not make it late.
pub const NETWORK_DELAY: Micros = 5 * SECOND;
/// How long a soft sensor waits for the other inputs of the same scan.
pub const SCAN_WAIT: Micros = 200 * MILLISECOND;
/// The history rounds a label by less than this share of it, and less than this amount.
pub const ROUNDING_SHARE: f64 = 1e-6;
pub const MAX_ROUNDING: f64 = 1e-3;

// How often labels come.

/// Labels count as rare if the inputs come at least this many times between two of them.
pub const RARE_SPACING: f64 = 4.0;
/// The weight of one label in that spacing, and the most that it counts as, so that one pause decides nothing.
pub const SPACING_RATE: f64 = 0.25;
pub const MAX_SPACING: f64 = 2.0 * RARE_SPACING;
/// The same for the usual gap between labels, with the limit in multiples of that gap.
pub const GAP_RATE: f64 = 0.1;
pub const MAX_GAP_TIMES: f64 = 4.0;
/// The memory of the mean error on overdue labels.
pub const OVERDUE_MEMORY_LABELS: f64 = 200.0;

// Retraining.

/// The work in one slice. A sample costs the square of its inputs, with `OVERHEAD_INPUTS` added to those.
pub const SLICE_WORK: usize = 256 * 64;
pub const OVERHEAD_INPUTS: usize = 4;
/// A slice has at least this many rows, so that a wide model gets on too.
pub const MIN_SLICE_ROWS: usize = 8;

// Training the fleet model.

/// Its budget in slices of retraining, and the fewest and the most samples that this may come to.
pub const POOL_SLICES: usize = 32;
pub const MIN_POOL_BUDGET: usize = 512;
pub const MAX_POOL_BUDGET: usize = 2048;
/// Fewer samples than this are of no use.
pub const MIN_POOL_SAMPLES: usize = 32;
/// How many of each instance's latest samples they are chosen from.
pub const RECENT_SAMPLES: usize = 2048;
/// The most words of its text inputs: as many as one instance can have.
pub const MAX_POOL_WORDS: usize = 48;
/// An instance is left out if a source is this many times as far from the fleet's median as the median instance's.
pub const OUTLIER_DISTANCE_TIMES: f64 = 8.0;
/// It is also left out if its error is this many times the median instance's.
pub const OUTLIER_ERROR_TIMES: f64 = 2.5;
/// An error counts as none below these: in the label's standard deviations, or in probability for a class.
pub const MIN_ERROR_SDS: f64 = 0.01;
pub const MIN_CLASS_ERROR: f64 = 0.1;
/// The most rounds of training. Each leaves out the instances that the round before showed to be outliers.
pub const MAX_POOL_ROUNDS: usize = 3;

// Blending the fleet model in.

/// An instance blends in the fleet model until it has learned this many labels.
pub const BLEND_LABELS: u64 = 2048;
/// After that, one label in this many is compared with the fleet model, to measure the distance from it.
pub const COMPARE_EVERY_LABELS: u64 = 4;
/// The memory of that distance, in compared labels.
pub const DISTANCE_MEMORY_LABELS: f64 = 32.0;
/// The labels that an instance needs to show that its target is never negative, where its fleet's can be.
pub const SIGN_KNOWN_LABELS: u64 = 64;
/// How fast the shares of the instance and the fleet follow their errors.
pub const BLEND_ADAPTATION: Adaptation = Adaptation {
    memory: 200.0,
    doubt: 3.0,
    leverage: 1000.0,
    min_share: MIN_SHARE,
};
/// The fleet starts in the lead if its error here exceeds what its interval implies by less than this share.
pub const MAX_LEADING_SPREAD: f64 = 1.0;
/// The weight of the prior belief that the fleet's predictions and intervals need no correction.
pub const PRIOR_LABELS: f64 = 2.0;
/// An offset or a slope is applied by half when its square is this many times what noise alone would give.
pub const SIGNIFICANT_TIMES: f64 = 8.0;
/// Small errors may be luck, so the interval keeps at least `LUCK_LABELS / (LUCK_LABELS + labels)` of the fleet's.
pub const LUCK_LABELS: f64 = 30.0;
/// The memory of the offset, the slope and the interval's scale.
pub const CORRECTION_MEMORY_LABELS: f64 = 100.0;
/// The share of the probability that a fleet is expected to give the wrong classes.
pub const CLASS_ERROR: f64 = 0.25;
