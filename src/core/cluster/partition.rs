//! One partition: the instances that it holds, and its share of the limits.

use std::collections::VecDeque;

use crate::config::Model;
use crate::engine::{FollowSeq, Scope};
use crate::stored::journal::{Continuity, SeqCheck};
use crate::topic::fingerprint;

/// The number of partitions. Stored state depends on it.
pub const PARTITIONS: usize = 64;

/// A set of partitions, with a bit for each.
pub type PartitionSet = u64;
pub const EVERYWHERE: PartitionSet = PartitionSet::MAX;

/// The partition of an instance. A device's instances of all models are together, so that its payload is decoded once.
pub fn partition(model: &str, key: &str) -> usize {
    (fingerprint(if key.is_empty() { model } else { key }) % PARTITIONS as u64) as usize
}

pub struct Partition {
    number: usize,
    /// The router's verdicts on Sparkplug's `seq`, for the events that come next.
    seq_checks: VecDeque<SeqCheck>,
}

impl Partition {
    pub fn new(number: usize) -> Self {
        let seq_checks = VecDeque::new();
        Self { number, seq_checks }
    }

    pub fn take_seq_check(&mut self, check: SeqCheck) {
        self.seq_checks.push_back(check);
    }
}

impl Scope for Partition {
    fn holds(&self, model: &str, key: &str) -> bool {
        partition(model, key) == self.number
    }

    fn sees_all(&self) -> bool {
        false
    }

    /// Keys fall unevenly, so it has its even share and four standard deviations.
    fn max_instances(&self, limit: usize) -> usize {
        let even = limit.div_ceil(PARTITIONS);
        even + 4 * even.isqrt()
    }

    /// A quarter more than its even share, for the same reason.
    fn max_memory(&self, limit: u64) -> u64 {
        let even = limit / PARTITIONS as u64;
        even + even / 4
    }

    fn limit_reached(&self, limit: &str) -> String {
        format!("its partition has used its share of the limit of {limit}")
    }

    fn check_seq(&mut self, event: u64, model: &Model, _: FollowSeq) -> Continuity {
        let past = self.seq_checks.partition_point(|check| check.event < event);
        self.seq_checks.drain(..past);
        let check = self.seq_checks.pop_front_if(|check| {
            (check.event, &check.model, check.meaning) == (event, &model.name, model.meaning)
        });
        check.map_or(Continuity::InOrder, |check| check.continuity)
    }
}
