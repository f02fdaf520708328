//! What a model knows of each Sparkplug sender from its latest birth, and whether that still holds.

use std::collections::BTreeMap;

use super::sequence::Sequence;
use crate::decode::sparkplug::{Declared, Sender};

/// Twice the usual limit on instances. Past it, a new sender's data counts as having no birth.
const MAX_SENDERS: usize = 100_000;
/// The memory for a sender apart from its names, and that for following a node's `seq`.
const ENTRY_BYTES: usize = 256;
const NODE_BYTES: usize = 1536;

#[derive(Default)]
pub struct Births {
    /// By the topic of the sender's data.
    pub senders: BTreeMap<String, Birth>,
    /// Each node's `seq`, by the topic of the node's own data. A partition does not follow them.
    pub nodes: BTreeMap<String, Sequence>,
    /// Whether the next tick is to ask the nodes that have not been heard since angd connected.
    pub is_ask_due: bool,
    /// In the journal of format 2, which has only the topics that a model reads, a gap in `seq` means nothing.
    pub hears_part: bool,
    /// Whether the limit on memory is reached, so that nothing here may grow.
    pub is_full: bool,
    bytes: usize,
}
crate::mirror!(Births {
    senders,
    nodes,
    is_ask_due,
    hears_part
} skip { is_full, bytes });

#[derive(Default)]
pub struct Birth {
    /// A hash of the metric names that the model wanted at the birth. Other metrics were not kept.
    pub wanted: u64,
    /// `None` if the birth came before angd listened, or no longer holds.
    pub metrics: Option<Vec<Declared>>,
    /// Why its birth could not be read, and the payload limit at the time.
    pub refusal: Option<(String, usize)>,
    /// The number of the event since which a newer birth may have been missed.
    pub doubted_since: Option<u64>,
    /// The wanted metrics that have come since it last lost a message. They hold again if a doubt is cleared up.
    pub held: Vec<String>,
    /// The number of the latest event that gave its readers a job.
    pub delivered: u64,
    /// The most memory that it has taken, which stays reserved for its next birth.
    pub counted: usize,
}
crate::mirror!(Birth {
    wanted,
    metrics,
    refusal,
    doubted_since,
    held,
    delivered
} skip { counted });

impl Birth {
    fn bytes(&self, topic: &str) -> usize {
        let metrics = self.metrics.iter().flatten();
        let metrics = metrics.map(|one| size_of::<Declared>() + one.name.len() + one.parent.len());
        let held = self
            .held
            .iter()
            .map(|name| size_of::<String>() + name.len());
        let refusal = self.refusal.iter().map(|(why, _)| why.len());
        ENTRY_BYTES + topic.len() + metrics.chain(held).chain(refusal).sum::<usize>()
    }

    /// Whether another birth would be refused too under this payload limit, so that asking for one is of no
    /// use.
    pub fn is_refused_at(&self, limit: usize) -> bool {
        matches!(self.refusal, Some((_, then)) if limit <= then)
    }

    pub fn hold<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        for name in names {
            if !self.held.iter().any(|held| held == name) {
                self.held.push(name.to_owned());
            }
        }
    }
}

impl Births {
    /// The memory that it is counted at.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts a sender again, after a change.
    pub fn recount(&mut self, topic: &str) {
        if let Some(birth) = self.senders.get_mut(topic) {
            let grown = birth.bytes(topic).saturating_sub(birth.counted);
            birth.counted += grown;
            self.bytes += grown;
        }
    }

    /// Counts all of it, after it was restored.
    pub fn count_all(&mut self) {
        self.bytes = self
            .nodes
            .keys()
            .map(|topic| NODE_BYTES + topic.len())
            .sum();
        for (topic, birth) in &mut self.senders {
            birth.counted = birth.bytes(topic);
            self.bytes += birth.counted;
        }
    }

    /// `None` if it is new and there is no room.
    pub fn sender(&mut self, topic: &str) -> Option<&mut Birth> {
        if !self.is_full && self.senders.len() < MAX_SENDERS && !self.senders.contains_key(topic) {
            self.senders.insert(topic.to_owned(), Birth::default());
        }
        self.senders.get_mut(topic)
    }

    /// Puts a sender's new birth in place of its last. Returns whether there was room; if not, it has neither.
    pub fn replace(&mut self, topic: &str, new: Birth) -> bool {
        let is_full = self.is_full;
        let Some(birth) = self.sender(topic) else {
            return false;
        };
        let (counted, fits) = (birth.counted, !is_full || new.bytes(topic) <= birth.counted);
        *birth = if fits { new } else { Birth::default() };
        birth.counted = counted;
        fits
    }

    /// `None` if it is new and there is no room.
    pub fn node(&mut self, sender: Sender) -> Option<&mut Sequence> {
        let topic = sender.edge_node().data_topic();
        if !self.is_full && self.nodes.len() < MAX_SENDERS && !self.nodes.contains_key(&topic) {
            self.bytes += NODE_BYTES + topic.len();
            self.nodes.insert(topic.clone(), Sequence::default());
        }
        self.nodes.get_mut(&topic)
    }

    /// The data topics of a sender and, for a node, of the devices that are known behind it.
    pub fn family(&self, sender: Sender) -> Vec<String> {
        let start = Sender {
            device: Some(""),
            ..sender
        }
        .data_topic();
        let known = self.senders.range(start.clone()..).map(|(topic, _)| topic);
        let devices =
            known.take_while(|topic| sender.device.is_none() && topic.starts_with(&start));
        devices.cloned().chain([sender.data_topic()]).collect()
    }

    /// What is known of the senders of a node.
    pub fn of_node(&self, sender: Sender) -> impl Iterator<Item = &Birth> {
        let topics = self.family(sender.edge_node()).into_iter();
        topics.filter_map(|topic| self.senders.get(&topic))
    }
}
