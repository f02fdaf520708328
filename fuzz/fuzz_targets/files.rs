//! Any bytes as a checkpoint file and as a journal segment, and as what is inside each.
#![no_main]

use angd::durable::{JournalRecord, decode_checkpoint, encode_checkpoint};
use angd::store::{read_checkpoint, read_segment};
use angd_core::stored::FORMAT;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = read_checkpoint(bytes.to_vec().into());
    if let Ok(checkpoint) = decode_checkpoint(FORMAT, bytes) {
        assert_eq!(encode_checkpoint(&checkpoint), bytes);
    }
    JournalRecord::read(bytes);

    let start = [&b"ANGDJRNL"[..], &FORMAT.to_le_bytes()].concat();
    let header = [&start[..], &crc32fast::hash(&start).to_le_bytes()].concat();
    assert!(!read_segment(&header.clone().into()).unwrap().0.damaged);
    let frame = [bytes.len() as u32, crc32fast::hash(bytes)].map(u32::to_le_bytes);
    let unframed = [&header, bytes].concat();
    let framed = [&header, frame.as_flattened(), bytes].concat();
    for file in [bytes.to_vec(), unframed, framed] {
        let length = file.len();
        if let Ok((records, end)) = read_segment(&file.into()) {
            assert!(end + records.torn <= length);
        }
    }
});
