//! A run of events with their payloads, each decoded once however many models and devices read it.

use std::sync::OnceLock;

use super::types::{Event, EventKind};
use crate::decode::{self, Format, Record, Records};
use crate::fault::Fault;
use crate::time::Micros;

/// Filled by whichever thread needs it first.
#[derive(Default)]
struct Decoded<'e> {
    checksum: OnceLock<u32>,
    /// One for each format.
    records: [OnceLock<Result<Records<'e>, Fault>>; Format::Whole as usize + 1],
}

pub struct Run<'e> {
    pub events: &'e [Event],
    /// Since when messages have been able to reach angd.
    pub listening: Micros,
    decoded: Vec<Decoded<'e>>,
}

impl<'e> Run<'e> {
    pub fn new(events: &'e [Event], listening: Micros) -> Self {
        Self {
            events,
            listening,
            decoded: events.iter().map(|_| Decoded::default()).collect(),
        }
    }

    fn payload(&self, event: usize) -> &'e [u8] {
        match &self.events[event].kind {
            EventKind::Message { payload, .. } => payload,
            _ => &[],
        }
    }

    pub fn records(&self, event: usize, format: Format) -> Result<&[Record<'e>], &Fault> {
        let decoded = &self.decoded[event].records[format as usize];
        decoded
            .get_or_init(|| decode::parse(self.payload(event), format))
            .as_deref()
    }

    pub fn checksum(&self, event: usize) -> u32 {
        *self.decoded[event]
            .checksum
            .get_or_init(|| crc32fast::hash(self.payload(event)))
    }
}
