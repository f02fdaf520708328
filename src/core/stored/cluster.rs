//! What a cluster keeps in JetStream, beside the records of the journal and the checkpoints.

use bincode::{Decode, Encode};

/// Which nodes there are, and what each holds. It follows its format, as a `u32`.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Roster {
    /// That of the MQTT session, unless the config names one.
    pub client_id: String,
    pub nodes: Vec<Node>,
    /// One for each partition, and last one for the intake.
    pub places: Vec<Place>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Node {
    /// New at each start.
    pub id: u64,
    pub leaving: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Place {
    pub owner: Option<u64>,
    /// Whether the owner has loaded it, and may have begun to publish.
    pub is_served: bool,
    pub successor: Option<Successor>,
    /// The predictions up to this frame of the journal have been published.
    pub published: u64,
    pub snapshot: Snapshot,
}

/// A node that loads a partition while its owner goes on.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Successor {
    pub node: u64,
    pub is_ready: bool,
}

/// Items in a row, each after its length as a `u64`, and cut into chunks: a `Head`, and then `Item`s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct Snapshot {
    pub id: u64,
    pub format: u32,

    pub bytes: u64,
    /// The place of its first chunk in its stream.
    pub first: u64,
    /// The frame of the journal after which a replay begins.
    pub through: u64,
}

#[derive(Encode, Decode)]
pub struct Head {
    /// As a record of the journal.
    pub context: Vec<u8>,
    /// That of the latest event.
    pub time: i64,
}

#[derive(Encode, Decode)]
pub struct Item {
    /// Since when no model has used it.
    pub unused_since: Option<i64>,
    pub format: u32,
    pub checkpoint: Vec<u8>,
}
