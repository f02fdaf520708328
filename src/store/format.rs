//! The start that every state file shares, and the bytes of a checkpoint. Pure.

use crate::engine::{Checkpoint, StateId};
use crate::stored;

/// Rises whenever the bytes of any state change, those inside a checkpoint's body included.
pub const VERSION: u32 = 1;
/// The magic number, the version and the checksum. No later version may change these.
pub const HEADER_BYTES: usize = 16;
const CHECKPOINT_MAGIC: &[u8; 8] = b"ANGDCKPT";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("{0}")]
    Damaged(String),
    #[error(
        "it was written by a newer angd (state format {0}; this one reads {VERSION}), and is left \
         untouched; run that version, or choose another state_dir"
    )]
    Newer(u32),
}

fn checksum(magic_and_version: &[u8], content: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(magic_and_version);
    hasher.update(content);
    hasher.finalize().to_le_bytes()
}

pub fn seal(magic: &[u8; 8], version: u32, content: &[&[u8]]) -> Vec<u8> {
    let version = version.to_le_bytes();
    let mut bytes = [&[&magic[..], &version, &[0; 4]], content]
        .concat()
        .concat();
    let sum = checksum(&bytes[..12], &bytes[HEADER_BYTES..]);
    bytes[12..HEADER_BYTES].copy_from_slice(&sum);
    bytes
}

/// The content. The checksum is tested first, so that a flipped bit cannot pass for a version.
pub fn unseal<'a>(magic: &[u8; 8], bytes: &'a [u8]) -> Result<&'a [u8], Unreadable> {
    let damaged = |how: &str| Err(Unreadable::Damaged(how.into()));
    let Some((header, content)) = bytes.split_first_chunk::<HEADER_BYTES>() else {
        return damaged("it is cut short");
    };
    if header[..8] != *magic || header[12..] != checksum(&header[..12], content) {
        return damaged("its checksum is wrong");
    }
    match u32::from_le_bytes([header[8], header[9], header[10], header[11]]) {
        VERSION => Ok(content),
        0 => damaged("it has no version"),
        newer => Err(Unreadable::Newer(newer)),
    }
}

#[derive(bincode::Encode, bincode::Decode)]
struct Head {
    model: String,
    meaning: u64,
    key: Option<String>,
    last_event: u64,
}

pub fn write_checkpoint(checkpoint: &Checkpoint) -> Vec<u8> {
    let head = stored::encode(&Head {
        model: checkpoint.id.model.clone(),
        meaning: checkpoint.id.meaning,
        key: checkpoint.id.key.clone(),
        last_event: checkpoint.last_event,
    });
    let length = (head.len() as u32).to_le_bytes();
    seal(
        CHECKPOINT_MAGIC,
        VERSION,
        &[&length, &head, &checkpoint.body],
    )
}

pub fn read_checkpoint(bytes: &[u8]) -> Result<Checkpoint, Unreadable> {
    let parts = unseal(CHECKPOINT_MAGIC, bytes)?.split_first_chunk();
    let (head, body) = parts
        .and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize))
        .ok_or_else(|| Unreadable::Damaged("its head is cut short".into()))?;
    let head: Head = stored::decode(head).map_err(|e| Unreadable::Damaged(e.to_string()))?;
    Ok(Checkpoint {
        id: StateId {
            model: head.model,
            meaning: head.meaning,
            key: head.key,
        },
        last_event: head.last_event,
        format: 2,
        body: body.to_vec(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flipped_bit_and_every_cut_of_a_checkpoint_is_damage() {
        let checkpoint = Checkpoint {
            id: StateId {
                model: "room".into(),
                meaning: 7,
                key: Some("küche".into()),
            },
            last_event: 99,
            format: 2,
            body: (0..40).collect(),
        };
        let bytes = write_checkpoint(&checkpoint);
        assert_eq!(read_checkpoint(&bytes), Ok(checkpoint));
        let damaged = |bytes: &[u8]| matches!(read_checkpoint(bytes), Err(Unreadable::Damaged(_)));
        for bit in 0..8 * bytes.len() {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(damaged(&flipped) && damaged(&bytes[..bit / 8]), "bit {bit}");
        }
    }

    #[test]
    fn a_sound_file_of_a_later_version_is_newer_and_not_damaged() {
        let bytes = seal(CHECKPOINT_MAGIC, VERSION + 1, &[b"anything"]);
        assert_eq!(read_checkpoint(&bytes), Err(Unreadable::Newer(VERSION + 1)));
    }
}
