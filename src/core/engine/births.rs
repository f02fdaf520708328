//! What a model knows of each Sparkplug sender from its latest birth, and whether that still holds.

use std::collections::BTreeMap;

use super::sequence::Sequence;
use crate::decode::sparkplug::{Declared, Sender};

/// Twice the usual limit on instances. Past it, a new sender's data counts as having no birth.
const MAX_SENDERS: usize = 100_000;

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
}
crate::mirror!(Births {
    senders,
    nodes,
    is_ask_due,
    hears_part
});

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
}
crate::mirror!(Birth {
    wanted,
    metrics,
    refusal,
    doubted_since,
    held,
    delivered
});

impl Birth {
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

/// The entry for a topic; `None` if it is new and there is no room.
fn entry<'m, T: Default>(map: &'m mut BTreeMap<String, T>, topic: &str) -> Option<&'m mut T> {
    if map.len() < MAX_SENDERS && !map.contains_key(topic) {
        map.insert(topic.to_owned(), T::default());
    }
    map.get_mut(topic)
}

impl Births {
    pub fn sender(&mut self, topic: &str) -> Option<&mut Birth> {
        entry(&mut self.senders, topic)
    }

    pub fn node(&mut self, sender: Sender) -> Option<&mut Sequence> {
        entry(&mut self.nodes, &sender.edge_node().data_topic())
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
