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

/// A command, with its keys spelt out.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Order {
    pub model: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Action {
    /// Without keys, the whole model. `unused` has the meanings of its states that no config uses.
    Reset {
        keys: Option<Vec<String>>,
        unused: Vec<u64>,
    },
    Rename {
        old: String,
        new: String,
    },
    Tell {
        word: Word,
        keys: Vec<String>,
    },
    Seed {
        key: String,
        meaning: u64,
        format: u32,
        body: Vec<u8>,
    },
    Answer {
        command: AlarmCommand,
        keys: Vec<String>,
    },
}

/// A person's answer to a watch's alarms.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct AlarmCommand {
    pub action: AlarmAction,
    pub by: String,
    pub note: String,
}

/// `alarm` is an id. Without one, the alarm that is up is meant.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub enum AlarmAction {
    Acknowledge { alarm: Option<u64> },
    Accept { alarm: Option<u64> },
    Shelve { duration: i64 },
    Unshelve,
}

impl AlarmAction {
    /// As it is typed.
    pub fn name(self) -> &'static str {
        match self {
            Self::Acknowledge { .. } => "ack",
            Self::Accept { .. } => "accept",
            Self::Shelve { .. } => "shelve",
            Self::Unshelve => "unshelve",
        }
    }
}

/// What an instance can be told.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub enum Word {
    Freeze,
    Resume,
    /// Only in journals from before `Action::Answer`.
    Accept,
}

/// What a Sparkplug message shows of those that its node has sent before. `since` is the number of the event
/// that raised a doubt.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub enum Continuity {
    InOrder,
    /// A second copy of a message, or the death of an earlier session.
    Obsolete,
    /// Some were missed, or may have been.
    Gap,
    /// None was missed during a reconnect, or the node was not dead.
    Confirmed {
        since: u64,
    },
    /// It is the last of those that were missing.
    Filled {
        since: u64,
    },
}

/// What a cluster's router tells the partitions, which get too few of a node's messages to follow its `seq`.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct SeqCheck {
    pub event: u64,
    pub model: String,
    pub meaning: u64,
    pub continuity: Continuity,
}

/// Its name in the code. Its layout is pinned under the other.
pub use self::Word as InstanceCommand;
