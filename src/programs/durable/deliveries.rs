//! The journal's tail of QoS 1 messages, by which a redelivery is known.

use std::collections::VecDeque;

/// A broker may hold no more unacknowledged messages than this, so any DUP is among them.
pub const REMEMBERED: usize = 16_384;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deliveries {
    /// Oldest first.
    pub prints: VecDeque<u64>,
}

/// 16 bits of packet id, 16 of the topic's checksum and 32 of the payload's.
pub fn print(packet_id: u16, topic: &str, payload: &[u8]) -> u64 {
    let topic = crc32fast::hash(topic.as_bytes()) & 0xffff;
    u64::from(packet_id) << 48 | u64::from(topic) << 32 | u64::from(crc32fast::hash(payload))
}

impl Deliveries {
    pub fn remember(&mut self, packet_id: u16, topic: &str, payload: &[u8]) {
        if self.prints.len() >= REMEMBERED {
            self.prints.pop_front();
        }
        self.prints.push_back(print(packet_id, topic, payload));
    }

    /// Only the latest use of a packet id counts: the sender was done with those before it.
    pub fn contains(&self, packet_id: u16, topic: &str, payload: &[u8]) -> bool {
        let print = print(packet_id, topic, payload);
        self.prints
            .iter()
            .rfind(|&known| known >> 32 == print >> 32)
            == Some(&print)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redelivery_matches_in_id_topic_and_payload() {
        let mut deliveries = Deliveries::default();
        deliveries.remember(1, "door", b"open");
        assert!(deliveries.contains(1, "door", b"open"));
        assert!(!deliveries.contains(2, "door", b"open"));
        assert!(!deliveries.contains(1, "window", b"open"));
        deliveries.remember(1, "door", b"shut");
        assert!(!deliveries.contains(1, "door", b"open"));
    }

    #[test]
    fn a_steady_value_is_no_redelivery_when_packet_ids_come_round() {
        let mut deliveries = Deliveries::default();
        for id in 1..=u16::MAX {
            deliveries.remember(id, "door", b"open");
        }
        assert!(!deliveries.contains(1, "door", b"open"));
    }
}
