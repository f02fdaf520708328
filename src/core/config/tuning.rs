//! What a model gets where its config is silent, and the constants by which its settings are applied.

use crate::time::{DAY, HOUR, Micros, SECOND};

// Learning.
/// The units of the one hidden layer: few, since the optimizer's work grows with the square of the weights.
pub const HIDDEN_UNITS: usize = 12;
/// Samples in a mini-batch, which fill the eight lanes; and messages in one of a text model.
pub const BATCH: usize = 8;
pub const TEXT_BATCH: usize = 32;
/// The samples that are kept for replay, and the batches of them that go with each fresh one.
pub const WINDOW: usize = 8192;
pub const REPLAY_BATCHES: usize = 2;
/// A forecast's samples overlap and have many features, so it keeps only this many eighths of its
/// window, but all of one up to `FORECAST_WHOLE_WINDOW` samples.
pub const FORECAST_WINDOW_EIGHTHS: usize = 3;
pub const FORECAST_WHOLE_WINDOW: usize = 3072;
/// The themes that a text model looks for.
pub const THEMES: usize = 10;

// Steps and staleness.
/// The least time between the predictions of an estimate whose inputs are on other topics.
pub const ESTIMATE_STEP: Micros = SECOND;
/// A forecast's horizon is divided into about this many steps.
pub const STEPS_PER_HORIZON: f64 = 6.0;
/// Up to this horizon a step is an hour at most, so that a daily rhythm still shows.
pub const MAX_HOURLY_HORIZON: Micros = 7 * DAY;
/// A step that stands for a sensor's interval is off by at most that interval divided by this.
pub const STEP_TOLERANCE_DIVISOR: Micros = 4;
/// In Sparkplug a value is sent when it changes, and holds until its sender dies.
pub const SPARKPLUG_STALE: Micros = 30 * DAY;
/// How often a watch or an estimate reads its entities: the period of Home Assistant's finest statistics.
pub const ENTITY_STEP: Micros = 300 * SECOND;

// A forecast that starts trained.
/// It learns from its forecasts at this many of the last steps, which is past the memory of its experts' weights.
pub const SEED_LEARNED_STEPS: usize = 5120;
/// Totals and crossings are calibrated on whole predictions, which it makes for the longer of these: four weeks of
/// an hourly curve.
pub const SEED_PREDICTED_STEPS: usize = 672;
pub const SEED_PREDICTED_HORIZONS: usize = 28;

// Fleets.
/// With more inputs, pooling would hold the engine up for seconds.
pub const MAX_POOLED_INPUTS: usize = 64;
/// With longer steps, a day has no shape.
pub const MAX_POOLED_STEP: Micros = 3 * HOUR;

/// The factors on a watch's margins for `alarms = "fewer"` and `"more"`.
pub const FEWER_ALARMS: f64 = 1.7;
pub const MORE_ALARMS: f64 = 0.7;
