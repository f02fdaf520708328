//! The journal's context and a checkpoint's head, which are the same in formats 1 and 2.

use bincode::{Decode, Encode};

#[derive(Encode, Decode)]
pub struct Context {
    pub last_event: u64,
    /// From `Settings::to_toml`.
    pub settings: String,
    /// A client id, and the filters that the broker may hold for it.
    pub subscriptions: Option<(String, Vec<String>)>,
    /// The latest QoS 1 messages, oldest first: 16 bits of packet id, 16 of the topic's checksum
    /// and 32 of the payload's.
    pub deliveries: Vec<u64>,
}

#[derive(Encode, Decode)]
pub struct Head {
    pub model: String,
    pub meaning: u64,
    pub key: Option<String>,
    pub last_event: u64,
}
