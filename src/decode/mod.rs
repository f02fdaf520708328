//! Bytes to readings: payload formats, field paths, timestamps and tables.

mod json;
mod limits;
mod lines;
mod number;
mod payload;
mod record;
mod senml;
mod stamp;
pub mod table;
#[cfg(test)]
mod tests;
mod value;

pub use limits::{MAX_DEPTH, MAX_VALUES};
pub use number::Number;
pub use payload::{Format, parse};
pub use record::{Record, Records};
pub use stamp::DateOrder;
pub use value::Value;
