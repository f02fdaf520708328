//! The bounds on one payload.

use crate::fault::{Fault, Reason};

/// The deepest that a payload may nest. The Things Stack, the deepest in common use, needs 7.
pub const MAX_DEPTH: usize = 64;
/// The most values in a payload, which bounds the memory that reading one takes.
pub const MAX_VALUES: usize = 100_000;

pub fn too_many_values() -> Fault {
    let detail = format!("the payload has more than {MAX_VALUES} values");
    Fault::new(Reason::TooLarge, detail)
}

pub fn too_many_bytes(limit: usize) -> Fault {
    let detail = format!("the payload is over the limit of {limit} bytes");
    Fault::new(Reason::TooLarge, detail)
}
