//! A reading between its arrival and its use.

use crate::signal::Field;
use crate::time::Micros;

/// How a reading came.
#[derive(Clone, Copy, Debug)]
pub struct Arrived {
    pub route: usize,
    /// Its own timestamp, if it has one that can be believed.
    pub device: Option<Micros>,
    /// On the gateway's clock: when it came, and since when angd had been listening.
    pub arrival: Micros,
    pub listening: Micros,
    pub retained: bool,
    /// Whether its sender marked it as historical, and later readings have come.
    pub is_old: bool,
}
crate::mirror!(Arrived {
    route,
    device,
    arrival,
    listening,
    retained,
    is_old
});

/// One that waits for the terms of a sum, or behind another that does.
#[derive(Clone, Debug)]
pub struct WaitingReading {
    pub arrived: Arrived,
    pub topic: String,
    pub fields: Vec<Field>,
}
crate::mirror!(WaitingReading {
    arrived,
    topic,
    fields
});
