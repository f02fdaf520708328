//! One source's readings to trusted values, and the history of those values.

mod cadence;
mod clock;
mod field;
mod floor;
mod guard;
mod history;
mod meter;
mod series;
mod timeline;

pub use clock::{Clock, Stamp, TOLERANCE, is_unset};
pub use field::Field;
pub use floor::Floor;
pub use history::{Cell, Grain, History};
pub use series::{Series, Taken, number, source_name};
pub use timeline::{Entry, Keep};
