//! What real devices send, as a running model takes it.

mod judge;
mod meters;
mod misreadings;
mod odd_values;
mod sums;

use crate::engine::rig::{Numeric, Prediction, numeric};

/// One field of each prediction that has it.
fn each<T>(made: &[Prediction], field: impl Fn(&Numeric) -> Option<T>) -> Vec<T> {
    made.iter().map(numeric).filter_map(field).collect()
}
