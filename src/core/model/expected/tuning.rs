//! The tuning constants of the expected value. Times are in units: hours, unless the step is very short or long.

use crate::time::{DAY, HOUR, Micros};

/// A unit is at most this many steps, so that a fast process has short lags.
const MAX_UNIT_STEPS: Micros = 12;

/// The time over which a signal is taken to give one independent sample.
pub fn unit(step: Micros) -> Micros {
    HOUR.clamp(step, MAX_UNIT_STEPS * step)
}

/// The time constants of each input's moving averages, in units: for a room, its walls, the ground, and the season.
/// Each is an average of the one before it, so that an effect can start late.
pub const LAGS: [f64; 4] = [1.0, 2.0, 24.0, 168.0];
/// The first inputs get lags and bends. Any further ones get a slope, which bounds the memory.
pub const MAX_RICH_INPUTS: usize = 8;
/// Each pair of this many first inputs also gets a product.
pub const MAX_PAIRED_INPUTS: usize = 4;
/// An input that is more skewed than this is taken on a logarithmic scale, which is linear up to its median and
/// at least over this many standard deviations.
pub const MAX_LINEAR_SKEWNESS: f64 = 2.0;
pub const MIN_LOG_UNIT_SDS: f64 = 0.05;
/// A scaled input is clipped at this many standard deviations.
pub const CLIP_SDS: f64 = 4.0;
/// An input that joins a long history counts half after this many units.
pub const LATE_INPUT_UNITS: f64 = 300.0;
/// Until an input counts for this much, a forecast weighs the expected value as it does without inputs.
pub const MIN_TRUST: f64 = 0.5;

/// A label is left out if it lies beyond the range of the others by this many times that range. That range
/// leaves out this share of the labels at each end.
pub const FAULT_RANGES: f64 = 20.0;
pub const MAX_FAULT_SHARE: f64 = 0.01;

/// The labels that the first fit needs.
pub const MIN_LABELS: usize = 12;
/// It is fitted again after a tenth of its age, within these numbers of units.
pub const REFIT_AGE_SHARE: f64 = 0.1;
pub const REFIT_UNITS: [f64; 2] = [6.0, 72.0];
/// The scales are taken again when the history has grown by this factor, or after this time.
pub const RESCALE_GROWTH: f64 = 1.15;
pub const RESCALE_AFTER: Micros = 60 * DAY;

/// The age at which a sample counts half: long enough that last winter is not forgotten.
pub fn half_life(unit: Micros) -> Micros {
    unit.saturating_mul(360).max(120 * DAY)
}
/// The regression's penalty, in samples.
pub const PENALTY: f64 = 2.0;
/// It falls with the square of the mean error once that is below this many of the label's standard deviations: a
/// clean signal needs fewer samples. A young fit understates its errors, so this many units over its age are added.
pub const NOISY_ERROR_SDS: f64 = 0.5;
pub const PENALTY_YOUNG_UNITS: f64 = 100.0;
/// That of the regression for the size of its errors.
pub const SIZE_PENALTY: f64 = 15.0;

/// The network's share in the value grows to this, and is halfway there after this many units.
pub const NETWORK_SHARE: f64 = 0.5;
pub const NETWORK_HALFWAY_UNITS: f64 = 200.0;
/// A history of up to this many samples is short.
pub const SHORT_HISTORY: f64 = 300.0;
/// The samples that the network replays for each fresh one, times the model's `replay`: of a short and a long history.
pub const REPLAY_FACTORS: [f64; 2] = [3.0, 1.0];
/// Each time that a short history is gone over, the weights move this share of the way back to their start.
pub const SHRINK_SHARE: f64 = 0.3;
/// The weights are averaged over the latest twelfth of all samples that were replayed, within these numbers of them.
pub const AVERAGED_SHARE: f64 = 1.0 / 12.0;
pub const AVERAGED_SAMPLES: [f64; 2] = [24.0, 720.0];
/// The network takes an error as at most this many of the label's standard deviations.
pub const MAX_ERROR_SDS: f64 = 3.0;

/// Until a trip has shown better, the signal is expected at this quantile of its values while nobody is there.
pub const AWAY_QUANTILE: f64 = 0.05;
/// The expected value stays above the least label less this many standard deviations, or above zero if that is the least.
pub const UNDERSHOOT_SDS: f64 = 0.2;

/// An input is beyond what was seen past `FAR_RANGES + EARLY_RANGES / sqrt(samples)` times its range from that range.
pub const FAR_RANGES: f64 = 0.25;
pub const EARLY_RANGES: f64 = 3.5;
/// However far it is, that counts as at most this many of its standard deviations.
pub const MAX_BEYOND_SDS: f64 = 2.0;
/// The doubt of the value is this many of the label's standard deviations for each of those.
pub const DOUBT_FACTOR: f64 = 1.3;
/// A doubt below this many of the label's standard deviations is none.
pub const MIN_DOUBT_SDS: f64 = 0.1;

/// The samples on which the inputs' effects are measured: enough for a stable order.
pub const EFFECT_SAMPLES: usize = 97;
