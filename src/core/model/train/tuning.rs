//! The tuning constants of training: the schedule, the scales and the optimizer's prior.

/// The weights are averaged over the latest eighth of all updates, and at most over 300.
pub const AVERAGED_DIVISOR: f64 = 8.0;
pub const MAX_AVERAGED_UPDATES: f64 = 300.0;
/// A logit beyond this means that training has diverged.
pub const MAX_LOGIT: f64 = 1e4;

/// Features are clipped at this many standard deviations, so that one outlier cannot saturate the units.
pub const CLIP_SDS: f64 = 6.0;
/// A pass ends early, for new scales, once over `rows / ROWS_PER_CLIPPED` samples are clipped.
pub const ROWS_PER_CLIPPED: u64 = 20;
/// Past this many standard deviations from its origin, an `f32` offset in the window starts to blur.
pub const MAX_DRIFT_SDS: f64 = 100.0;
/// A column that has never moved has this share of a value as its range, so that rounding does not count.
pub const FLAT_RANGE_SHARE: f64 = 1e-6;

/// The factor on the optimizer's prior for an estimate of a number.
pub const ESTIMATE_BREADTH: f64 = 2.0;
/// For a forecast it is this power of the horizon in steps: samples that overlap hold less evidence.
pub const HORIZON_POWER: f64 = -0.7;
/// For a classifier the prior grows up to this many rows. Beyond, the first large batch would saturate the logits.
pub const MAX_SOFTMAX_PRIOR_ROWS: f64 = 50_000.0;

/// The rows that sensitivities are measured on: enough for a stable order, and few enough for the engine's thread.
pub const SENSITIVITY_ROWS: usize = 32;
/// A window grows by half, and by at least this many rows, so that a young one stays small.
pub const MIN_GROWTH_ROWS: usize = 16;
/// From this many rows on, room for all is taken at once. It is not resident until it is written,
/// while growing in steps would leave holes in the heap, between the history's small blocks.
pub const RESERVE_ALL_ROWS: usize = 256;
