//! One source's readings to trusted values, and the history of those values.

mod ahead;
mod archive;
mod bounds;
mod cadence;
mod clock;
mod codes;
mod device_clock;
mod entries;
mod entry;
mod field;
mod gate;
mod history;
mod inlet;
mod judge;
mod meter;
mod portfolio;
mod rest;
mod series;
mod steps;
mod term;
#[cfg(test)]
mod tests;
mod timeline;

pub use ahead::MAX_POINTS;
pub use bounds::Bounds;
pub use clock::{BURST, Clock, ClockReading, SLEW, TOLERANCE, is_unset};
pub use device_clock::DeviceClock;
pub use entries::EntryPool;
pub use entry::Entry;
pub use field::Field;
pub use gate::Gate;
pub use history::{Cell, Granularity, History};
pub use inlet::{part_of, scaled, turn};
pub use judge::is_sane;
pub use portfolio::{MAX_MEMBERS, Portfolio, Total};
pub use series::{Series, Taken, When, number, source_name};
pub use term::{MAX_LEAD, Term, Times};
pub use timeline::{KEPT, Keep, Timeline};
