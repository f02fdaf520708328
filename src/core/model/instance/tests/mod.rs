mod clocks;
mod edits;
mod freezes;
mod jumps;
mod outages;
mod pauses;
mod undoing;

use serde_json::{Value, json};

use crate::time::{Micros, timestamp};

/// A payload with the target `y` and the timestamp `at`.
fn timed(y: impl Into<Value>, at: Micros) -> Value {
    json!({"y": y.into(), "at": timestamp(at)})
}
