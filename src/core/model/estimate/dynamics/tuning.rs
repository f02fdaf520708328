//! The tuning constants of the search for dead times and lags. Evidence is a gain in log likelihood.

use crate::time::{DAY, Micros};

// The inputs' past.

/// How far back the filter looks, in multiples of the lag. Older values have next to no weight.
pub const FILTER_LAGS: Micros = 8;
/// The least share of the weight that must fall on known values for the filter to give one.
pub const MIN_KNOWN_SHARE: f64 = 0.01;
/// A bin is a tenth as long as its age, and at least one unit.
pub const BIN_AGE_DIVISOR: Micros = 10;
/// The bins end at this count or this age, which bounds the memory for one label.
pub const MAX_BINS: usize = 96;
pub const MAX_BIN_AGE: Micros = DAY;
/// A response's tail beyond this share of the weight is left out.
pub const KERNEL_SHARE: f64 = 0.998;
/// The most labels for which the bins are kept.
pub const MAX_PROFILES: usize = 256;
/// Once that many are kept, at most this many new ones are taken within the bins' time span.
pub const PROFILES_PER_SPAN: Micros = 64;
/// The most inputs that have left the config whose bins are kept: as many as a model can have.
pub const MAX_FORMER_INPUTS: usize = 256;

// When to search.

/// The labels that are needed for the first search, and to test the responses that came from the fleet.
pub const FIRST_SEARCH_LABELS: u64 = 16;
pub const FIRST_TEST_LABELS: u64 = 5;
/// The next search comes after an eighth more labels, within these bounds.
pub const SEARCH_GAP_DIVISOR: u64 = 8;
pub const MIN_SEARCH_GAP_LABELS: u64 = 4;
pub const MAX_SEARCH_GAP_LABELS: u64 = MAX_PROFILES as u64 / 2;

// The search.

/// The quarters of the bins' span that a dead time and a lag may have. Together they fit in it.
pub const DEAD_TIME_QUARTERS: Micros = 3;
pub const LAG_QUARTERS: Micros = 1;
/// The first scan tries lags at one dead time in this many, to save work.
pub const BINS_PER_LAG_TRIED: usize = 3;
/// Hill climbing goes from strides of a quarter of the response's length to a fortieth, in at most 24 rounds.
pub const FIRST_STRIDE_DIVISOR: Micros = 4;
pub const LAST_STRIDE_DIVISOR: Micros = 40;
pub const MAX_CLIMB_ROUNDS: usize = 24;
/// The most tries of a single input's own response: in one search, and for one input in it.
pub const MAX_TURNS: usize = 16;
pub const TURNS_PER_INPUT: usize = 2;
/// With more inputs than this, all share one response.
pub const MAX_SEPARATE_INPUTS: usize = 64;
/// The penalties on the slopes that are tried, in samples.
pub const PENALTIES: [f64; 5] = [0.01, 0.1, 1.0, 10.0, 100.0];
/// The least share of the labels' variance that counts as unexplained, which keeps the evidence finite.
pub const MIN_UNEXPLAINED_SHARE: f64 = 1e-12;
/// A lower correlation of successive errors may be chance, and removing a higher one would leave no signal.
pub const MIN_AUTOCORRELATION: f64 = 0.3;
pub const MAX_AUTOCORRELATION: f64 = 0.9;

// What to accept.

/// Evidence needed to have a response at all, and to give one input a response of its own.
pub const SHARED_EVIDENCE: f64 = 5.0;
pub const OWN_EVIDENCE: f64 = 7.0;
/// Evidence needed, beyond those costs, to change the responses in use.
pub const CHANGE_EVIDENCE: f64 = 1.5;
/// Evidence needed to reject the fleet's dead time and lag.
pub const REJECT_EVIDENCE: f64 = 3.0;
/// The share of the error that new responses must save: usually, and if over half of the history's labels
/// have no bins, and so could not be learned under them.
pub const MIN_SAVED_SHARE: f64 = 0.02;
pub const MIN_SAVED_SHARE_IF_LOSSY: f64 = 0.2;
