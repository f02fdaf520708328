//! The bytes around a checkpoint and around the journal's records, by which damage shows. Pure.

use angd_core::stored::FORMAT;
use bytes::{Buf, BufMut, Bytes};

use super::interface::{SegmentRecords, StoredCheckpoint};

/// The magic number, the format and the checksum. No later format may change these.
const HEADER_BYTES: usize = 16;
/// A record's length and checksum.
const FRAME_BYTES: usize = 8;
const CHECKPOINT_MAGIC: &[u8; 8] = b"ANGDCKPT";
const SEGMENT_MAGIC: &[u8; 8] = b"ANGDJRNL";

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "it was written by a newer angd (state format {0}; this one reads {FORMAT}), and is left \
     untouched; run that version, or choose another state_dir"
)]
pub struct Newer(pub u32);

fn header(magic: &[u8; 8], format: u32, content: &[u8]) -> Vec<u8> {
    let mut header = [&magic[..], &format.to_le_bytes()].concat();
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&header);
    hasher.update(content);
    header.put_u32_le(hasher.finalize());
    header
}

/// The format that a header tells, or `None` if it or the content behind it is damaged. The
/// checksum is tested first, so that a flipped bit cannot pass for a newer format.
fn format_of(magic: &[u8; 8], bytes: &[u8]) -> Result<Option<u32>, Newer> {
    let Some((found, content)) = bytes.split_at_checked(HEADER_BYTES) else {
        return Ok(None);
    };
    match (&found[magic.len()..]).get_u32_le() {
        format if format == 0 || header(magic, format, content) != found => Ok(None),
        format if format > FORMAT => Err(Newer(format)),
        format => Ok(Some(format)),
    }
}

/// The header that goes before a checkpoint's bytes.
pub fn checkpoint_header(content: &[u8]) -> Vec<u8> {
    header(CHECKPOINT_MAGIC, FORMAT, content)
}

pub fn read_checkpoint(file: Bytes) -> Result<StoredCheckpoint, Newer> {
    Ok(match format_of(CHECKPOINT_MAGIC, &file)? {
        Some(format) => StoredCheckpoint::Sound {
            format,
            bytes: file.slice(HEADER_BYTES..),
        },
        None => StoredCheckpoint::Damaged("its checksum is wrong".into()),
    })
}

pub fn segment_header() -> Vec<u8> {
    header(SEGMENT_MAGIC, FORMAT, &[])
}

/// Appends a record, which is not empty.
pub fn frame(record: &[u8], segment: &mut Vec<u8>) {
    segment.put_u32_le(record.len() as u32);
    segment.put_u32_le(crc32fast::hash(record));
    segment.put_slice(record);
}

/// The records, and where the last sound one ends.
pub fn read_segment(file: &Bytes) -> Result<(SegmentRecords, usize), Newer> {
    // Zeros are room that was made for records, or that a power cut left unfilled.
    let written = file.iter().rposition(|&byte| byte != 0);
    let written = written.map_or(0, |last| last + 1);
    let format = format_of(SEGMENT_MAGIC, &file[..file.len().min(HEADER_BYTES)])?;
    let mut records = SegmentRecords {
        format: format.unwrap_or(FORMAT),
        damaged: format.is_none() && written >= HEADER_BYTES,
        ..SegmentRecords::default()
    };
    let mut end = HEADER_BYTES;
    while let Some((mut next, mut record)) = frame_at(file, end) {
        if record.is_none() {
            records.damaged |= next < written;
            // If its length is intact, one damaged record costs no other.
            (next, record) = frame_at(file, next).unwrap_or_default();
        }
        let Some(record) = record else { break };
        records.sound.push(record);
        end = next;
    }
    records.torn = written.saturating_sub(end);
    Ok((records, end.min(file.len())))
}

/// Where the frame at `start` ends, and its record if that is sound.
fn frame_at(file: &Bytes, start: usize) -> Option<(usize, Option<Bytes>)> {
    let mut rest = file.get(start..)?;
    let length = rest.try_get_u32_le().ok()? as usize;
    let checksum = rest.try_get_u32_le().ok()?;
    let record = rest.get(..length)?;
    let sound = length > 0 && crc32fast::hash(record) == checksum;
    let end = start + FRAME_BYTES + length;
    Some((end, sound.then(|| file.slice_ref(record))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flipped_bit_and_every_cut_of_a_checkpoint_is_damage() {
        let bytes: Bytes = (0..40).collect();
        let file = [&checkpoint_header(&bytes), &bytes[..]].concat();
        let read = |file: &[u8]| read_checkpoint(Bytes::copy_from_slice(file)).unwrap();
        let format = FORMAT;
        assert_eq!(read(&file), StoredCheckpoint::Sound { format, bytes });
        let damaged = |file: &[u8]| matches!(read(file), StoredCheckpoint::Damaged(_));
        for bit in 0..8 * file.len() {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(damaged(&flipped) && damaged(&file[..bit / 8]), "bit {bit}");
        }
    }

    #[test]
    fn a_sound_file_of_a_later_format_is_newer_and_not_damaged() {
        let file = header(CHECKPOINT_MAGIC, FORMAT + 1, &[]);
        assert_eq!(read_checkpoint(file.into()), Err(Newer(FORMAT + 1)));
    }

    /// A segment, its records, and where each ends.
    fn segment() -> (Vec<u8>, Vec<Vec<u8>>, Vec<usize>) {
        let records: Vec<_> = (1..7).map(|byte| vec![byte; 5 * byte as usize]).collect();
        let (mut file, mut ends) = (segment_header(), Vec::new());
        for record in &records {
            frame(record, &mut file);
            ends.push(file.len());
        }
        (file, records, ends)
    }

    #[test]
    fn a_segment_cut_anywhere_gives_its_whole_records_and_no_damage() {
        let (file, records, ends) = segment();
        for (cut, zeros) in (0..=file.len()).flat_map(|cut| [(cut, 0), (cut, 4096)]) {
            let left = [&file[..cut], &vec![0; zeros]].concat();
            let (read, end) = read_segment(&left.into()).unwrap();
            let whole = ends.iter().filter(|&&end| end <= cut).count();
            assert_eq!(read.sound, records[..whole]);
            assert!(!read.damaged, "{cut} {zeros}");
            if whole > 0 {
                assert_eq!(end, ends[whole - 1]);
                assert_eq!(read.torn > 0, cut > end);
            }
        }
    }

    #[test]
    fn a_flipped_bit_inside_a_record_costs_only_that_record() {
        let (mut file, mut records, ends) = segment();
        file[ends[2] - 1] ^= 4;
        records.remove(2);
        let (read, _) = read_segment(&file.into()).unwrap();
        assert_eq!(read.sound, records);
        assert!(read.damaged);
    }
}
