//! The part of the work that one engine of a cluster does.
//!
//! The router sees every message and has no instance. It finds the partitions that a message is for, counts
//! what is wrong with the message as a whole, and says when a fleet model is due. A partition gets those
//! messages, and has the instances whose keys fall to it. Together they do what one whole engine does.

use crate::topic::fingerprint;

/// The number of partitions. Stored state depends on it.
pub const PARTITIONS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    Whole,
    Router,
    Partition(usize),
}

/// A device's instances of all models are together, so that its payload is decoded once.
pub fn partition(model: &str, key: &str) -> usize {
    (fingerprint(if key.is_empty() { model } else { key }) % PARTITIONS as u64) as usize
}

impl Share {
    pub fn holds(self, model: &str, key: &str) -> bool {
        match self {
            Self::Whole => true,
            Self::Router => false,
            Self::Partition(own) => partition(model, key) == own,
        }
    }

    /// Whether it sees every message.
    pub(super) fn sees_all(self) -> bool {
        !matches!(self, Self::Partition(_))
    }

    /// Its part of the limit on instances. Keys fall unevenly, so a partition has its even share and four
    /// standard deviations.
    pub(super) fn instances(self, limit: usize) -> usize {
        let even = limit.div_ceil(PARTITIONS);
        if self.sees_all() {
            limit
        } else {
            even + 4 * even.isqrt()
        }
    }

    /// Its part of the limit on memory. A partition has a quarter more than its even share, for the same reason.
    pub(super) fn memory(self, limit: u64) -> u64 {
        let even = limit / PARTITIONS as u64;
        if self.sees_all() {
            limit
        } else {
            even + even / 4
        }
    }
}
