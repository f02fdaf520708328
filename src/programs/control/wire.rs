//! What goes over the socket: each message is its length as a `u32`, and then bincode.

use angd_core::engine::{AlarmCommand, InstanceCommand};
use angd_core::stored;
use angd_core::time::Micros;
use bincode::{Decode, Encode};

/// Far above the largest instance, and below what would harm the daemon.
pub const MAX_BYTES: u32 = 256 << 20;

/// Keys are as they were typed, and may be patterns.
#[derive(Debug, Encode, Decode)]
pub enum Request {
    Reset {
        model: String,
        key: Option<String>,
    },
    Tell {
        word: InstanceCommand,
        model: String,
        key: Option<String>,
    },
    Rename {
        model: String,
        old: String,
        new: String,
    },
    Export {
        model: String,
        key: Option<String>,
    },
    /// How many samples each of these instances has learned.
    Learned {
        model: String,
        meaning: u64,
        keys: Vec<String>,
    },
    /// An instance's checkpoint, as it is stored.
    Seed {
        format: u32,
        checkpoint: Vec<u8>,
    },
    /// Keeps the folder fit to be copied until the connection ends.
    Pin,
    /// Its answer shows that the daemon has not begun to stop.
    Ping,
    Answer {
        command: AlarmCommand,
        model: String,
        key: Option<String>,
    },
    ExportAlarms {
        model: String,
        key: Option<String>,
    },
    /// Resets only the instances that have not been heard since this time.
    ResetStale {
        model: String,
        key: Option<String>,
        since: Micros,
    },
    WhatIf {
        model: String,
        key: Option<String>,
        json: String,
    },
    ExportPredictions {
        model: String,
        key: Option<String>,
    },
    /// As `Pin`, until it is asked again with `false`, for another program that copies the folder.
    Hold(bool),
}

#[derive(Debug, PartialEq, Encode, Decode)]
pub enum Reply {
    /// What was done.
    Said(String),
    Counts(Vec<u64>),
    Table(Vec<Vec<String>>),
    /// The first segment that is not to be copied.
    Pinned(u64),
    Json(String),
}

pub fn frame(message: &impl Encode) -> Vec<u8> {
    let body = stored::encode(message);
    [&(body.len() as u32).to_le_bytes(), &body[..]].concat()
}
