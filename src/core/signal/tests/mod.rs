//! What real devices send, as a running model takes it.

mod judge;
mod meters;
mod misreadings;
mod odd_values;
mod sums;
