//! What real devices send, as a running model takes it.

mod meters;
mod odd_values;
