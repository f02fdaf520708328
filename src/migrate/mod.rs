//! Reads the state formats of earlier releases. Each has one module, which only decodes.

mod format1;

pub use format1::{instance, meaning, model};
