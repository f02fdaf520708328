//! What a model knows of each Sparkplug sender from its latest birth.

use std::collections::BTreeMap;

use crate::decode::sparkplug::{Declared, Sender};

/// Twice the usual limit on instances. Past it, a new sender's data counts as having no birth.
const MAX_SENDERS: usize = 100_000;

#[derive(Default)]
pub struct Births {
    /// By the topic of the sender's data.
    senders: BTreeMap<String, Birth>,
}
crate::mirror!(Births { senders });

#[derive(Default)]
pub struct Birth {
    /// A node's `bdSeq`.
    pub session: Option<u64>,
    /// A hash of the names that the model wanted then. The others were not kept.
    pub wanted: u64,
    /// `None` if it had its birth before angd listened, or has died since.
    pub metrics: Option<Vec<Declared>>,
}
crate::mirror!(Birth {
    session,
    wanted,
    metrics
});

impl Births {
    pub fn get(&self, topic: &str) -> Option<&Birth> {
        self.senders.get(topic)
    }

    pub fn note(&mut self, topic: &str, birth: Birth) {
        if self.senders.len() < MAX_SENDERS || self.senders.contains_key(topic) {
            self.senders.insert(topic.to_owned(), birth);
        }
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

    /// The next birth may give its aliases to other metrics.
    pub fn void(&mut self, topic: &str) {
        self.senders
            .get_mut(topic)
            .into_iter()
            .for_each(|birth| birth.metrics = None);
    }
}
