//! The bytes of the journal. Pure.
//!
//! Events are laid out by hand: they are written for every message, and their size is most of
//! what an SD card has to bear.

use bytes::{Buf, BufMut, Bytes};

use super::deliveries::Deliveries;
use super::format::{self, HEADER_BYTES, Unreadable};
use crate::engine::{Event, EventKind};
use crate::stored;

const MAGIC: &[u8; 8] = b"ANGDJRNL";
/// A record's length and checksum.
const FRAME_BYTES: usize = 8;
const CONTEXT: u8 = 1;
const TICK: u8 = 2;
const MESSAGE: u8 = 3;
const RETAINED: u8 = 1;
const OVERSIZE: u8 = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Context(Context),
    Event(Entry),
}

/// All that a replay needs to start here. It opens each segment, and follows each change.
#[derive(Clone, Debug, Default, PartialEq, bincode::Encode, bincode::Decode)]
pub struct Context {
    pub last_event: u64,
    /// From `Settings::to_toml`.
    pub settings: String,
    pub subscriptions: Option<Subscriptions>,
    pub deliveries: Deliveries,
}

/// The filters that an outside broker may hold for a client id.
#[derive(Clone, Debug, PartialEq, bincode::Encode, bincode::Decode)]
pub struct Subscriptions {
    pub client_id: String,
    pub filters: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub event: Event,
    /// 0 unless it is a message at QoS 1.
    pub packet_id: u16,
    /// The payload was past the limit, and is left out.
    pub oversize: bool,
}

pub fn segment_header() -> Vec<u8> {
    format::seal(MAGIC, format::VERSION, &[])
}

fn frame(bytes: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
    let start = bytes.len();
    bytes.put_bytes(0, FRAME_BYTES);
    body(bytes);
    let (mut frame, body) = bytes[start..].split_at_mut(FRAME_BYTES);
    frame.put_u32_le(body.len() as u32);
    frame.put_u32_le(crc32fast::hash(body));
}

impl Context {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        frame(bytes, |body| {
            body.put_u8(CONTEXT);
            body.extend(stored::encode(self));
        });
    }
}

impl Entry {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        frame(bytes, |body| {
            body.put_u8(if self.event.kind == EventKind::Tick {
                TICK
            } else {
                MESSAGE
            });
            body.put_u64_le(self.event.number);
            body.put_i64_le(self.event.at);
            if let EventKind::Message {
                topic,
                payload,
                retained,
            } = &self.event.kind
            {
                body.put_u8(
                    (u8::from(*retained) * RETAINED) | (u8::from(self.oversize) * OVERSIZE),
                );
                body.put_u16_le(self.packet_id);
                body.put_u32_le(topic.len() as u32);
                body.put_slice(topic.as_bytes());
                body.put_slice(payload);
            }
        });
    }
}

fn parse(mut body: &[u8]) -> Option<Record> {
    let tag = body.try_get_u8().ok()?;
    if tag == CONTEXT {
        return stored::decode(body).ok().map(Record::Context);
    }
    let (number, at) = (body.try_get_u64_le().ok()?, body.try_get_i64_le().ok()?);
    let (mut flags, mut packet_id) = (0, 0);
    let kind = match tag {
        TICK => EventKind::Tick,
        MESSAGE => {
            (flags, packet_id) = (body.try_get_u8().ok()?, body.try_get_u16_le().ok()?);
            let length = body.try_get_u32_le().ok()? as usize;
            let (topic, payload) = body.split_at_checked(length)?;
            EventKind::Message {
                topic: str::from_utf8(topic).ok()?.into(),
                payload: Bytes::copy_from_slice(payload),
                retained: flags & RETAINED != 0,
            }
        }
        _ => return None,
    };
    Some(Record::Event(Entry {
        event: Event { number, at, kind },
        packet_id,
        oversize: flags & OVERSIZE != 0,
    }))
}

/// The sound records of a segment. Its fields hold once they have all been taken.
pub struct Records<'a> {
    bytes: &'a [u8],
    /// Where the last sound record ends. What follows is a torn tail, unless `damaged`.
    pub end: usize,
    /// Whether more is wrong than a write that was cut short can explain.
    pub damaged: bool,
}

/// Fails only on a newer format.
pub fn read_segment(bytes: &[u8]) -> Result<Records<'_>, Unreadable> {
    let (end, damaged) = match format::unseal(MAGIC, &bytes[..bytes.len().min(HEADER_BYTES)]) {
        Ok(_) => (HEADER_BYTES, false),
        Err(Unreadable::Damaged(_)) if bytes.len() < HEADER_BYTES || unwritten(bytes) => (0, false),
        Err(Unreadable::Damaged(_)) => (HEADER_BYTES, true),
        Err(newer) => return Err(newer),
    };
    let bytes = if end == 0 { &[] } else { bytes };
    Ok(Records {
        bytes,
        end,
        damaged,
    })
}

/// After a power cut, a file can be longer than its data.
fn unwritten(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

impl Records<'_> {
    /// Where the frame at `start` ends, and its record if that is sound.
    fn at(&self, start: usize) -> Option<(usize, Option<Record>)> {
        let mut rest = &self.bytes[start..];
        let length = rest.try_get_u32_le().ok()? as usize;
        let checksum = rest.try_get_u32_le().ok()?;
        let body = rest.get(..length)?;
        let record = (crc32fast::hash(body) == checksum).then(|| parse(body));
        Some((start + FRAME_BYTES + length, record.flatten()))
    }
}

impl Iterator for Records<'_> {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        let (mut end, mut record) = self.at(self.end)?;
        if record.is_none() {
            self.damaged |= !unwritten(&self.bytes[end..]);
            // If its length is intact, one damaged record costs no other.
            (end, record) = self.at(end)?;
        }
        if record.is_some() {
            self.end = end;
        }
        record
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A segment, its records, and where each ends.
    fn segment() -> (Vec<u8>, Vec<Record>, Vec<usize>) {
        let context = Context {
            last_event: 4,
            settings: "timezone = \"UTC\"".into(),
            ..Context::default()
        };
        let mut bytes = segment_header();
        context.write(&mut bytes);
        let (mut records, mut ends) = (vec![Record::Context(context)], vec![bytes.len()]);
        for number in 5..10 {
            let kind = match number {
                7 => EventKind::Tick,
                _ => EventKind::Message {
                    topic: "état/x".into(),
                    payload: format!("{number}.5").into(),
                    retained: number == 6,
                },
            };
            let entry = Entry {
                event: Event {
                    number,
                    at: -3,
                    kind,
                },
                packet_id: if number == 8 { 513 } else { 0 },
                oversize: number == 9,
            };
            entry.write(&mut bytes);
            records.push(Record::Event(entry));
            ends.push(bytes.len());
        }
        (bytes, records, ends)
    }

    #[test]
    fn a_segment_cut_anywhere_gives_its_whole_records_and_no_damage() {
        let (bytes, records, ends) = segment();
        for cut in HEADER_BYTES..=bytes.len() {
            let whole = ends.iter().filter(|&&end| end <= cut).count();
            let mut read = read_segment(&bytes[..cut]).unwrap();
            assert_eq!(read.by_ref().collect::<Vec<_>>(), records[..whole]);
            assert_eq!(
                read.end,
                ends[..whole].last().copied().unwrap_or(HEADER_BYTES)
            );
            assert!(!read.damaged);
        }
    }

    #[test]
    fn zeros_after_a_power_cut_are_a_torn_tail() {
        let (mut bytes, records, ends) = segment();
        bytes.truncate(ends[3] + 12);
        bytes.resize(4096, 0);
        let mut read = read_segment(&bytes).unwrap();
        assert_eq!(read.by_ref().collect::<Vec<_>>(), records[..4]);
        assert_eq!((read.end, read.damaged), (ends[3], false));
        assert_eq!(read_segment(&[0; 4096]).unwrap().end, 0);
    }

    #[test]
    fn a_flipped_bit_inside_a_record_costs_only_that_record() {
        let (mut bytes, mut records, ends) = segment();
        bytes[ends[2] - 1] ^= 4;
        records.remove(2);
        let mut read = read_segment(&bytes).unwrap();
        assert_eq!(read.by_ref().collect::<Vec<_>>(), records);
        assert!(read.damaged);
    }
}
