//! Bytes to readings: payload formats, field paths, timestamps and tables.

mod ahead;
mod csv;
mod influx;
mod json;
mod limits;
mod number;
mod payload;
mod record;
mod row;
mod senml;
pub mod sparkplug;
mod stamp;
pub mod table;
#[cfg(test)]
mod tests;
mod value;

pub use limits::{MAX_DEPTH, MAX_VALUES, too_many_bytes};
pub use number::{ParsedNumber, Unit, presence};
pub use payload::{Format, parse};
pub use record::{Record, Records};
pub use row::{ReadingPosition, ReadingPositions, Row, places, whole};
pub use stamp::DateOrder;
pub use value::{Value, composed};
