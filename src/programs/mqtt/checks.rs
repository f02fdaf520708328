//! Finds out whether the broker takes what is sent at QoS 0.
//!
//! A broker drops such a message without a word, whether for its access rules or its size. MQTT 5
//! answers one at QoS 1 with the reason, so now and then a message goes at QoS 1 as a check. It is
//! never sent again, and its answer stands for its family: the topics with the same level after
//! the prefix, which for predictions are one model's.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::undelivered::{Cause, Counts, refused};

/// The time until the next check, after one was accepted. It is long, because a subscriber at QoS 1 that is
/// away has each check queued until it expires.
const AFTER_ACCEPTANCE: Duration = Duration::from_secs(3600);
const AFTER_REFUSAL: Duration = Duration::from_secs(1);

/// What is known on one connection.
pub struct Checks {
    /// The length of the prefix, with its slash.
    prefix_bytes: usize,
    families: HashMap<String, TopicFamily>,
    /// The topic of the one check that awaits its answer, and the messages that it stands for.
    pending: Option<(String, u64)>,
}

struct TopicFamily {
    due: Instant,
    refusal: Option<String>,
}

impl Checks {
    pub fn new(prefix: &str) -> Self {
        Self {
            prefix_bytes: prefix.len() + 1,
            families: HashMap::new(),
            pending: None,
        }
    }

    fn family<'t>(&self, topic: &'t str) -> &'t str {
        let end = topic
            .match_indices('/')
            .find(|(at, _)| *at >= self.prefix_bytes);
        end.map_or(topic, |(end, _)| &topic[..end])
    }

    pub fn is_due(&self, topic: &str, now: Instant) -> bool {
        let known = || self.families.get(self.family(topic));
        self.pending.is_none() && known().is_none_or(|known| known.due <= now)
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// Notes a message that was written, as a check or not.
    pub fn sent(&mut self, topic: &str, as_check: bool, counts: &mut Counts) {
        let name = self.family(topic);
        let checked = self.pending.as_ref().map(|(topic, _)| self.family(topic));
        let is_awaited = checked == Some(name);
        if as_check {
            self.pending = Some((topic.to_owned(), 1));
        } else if is_awaited && let Some((_, count)) = &mut self.pending {
            *count += 1;
        } else if let Some(why) = self.families.get(name).and_then(|f| f.refusal.clone()) {
            counts.lose(Cause::Refused, 1, why);
        }
    }

    pub fn answered(&mut self, refusal: Option<String>, now: Instant, counts: &mut Counts) {
        let Some((topic, count)) = self.pending.take() else {
            return;
        };
        let refusal = refusal.map(|reason| refused(&topic, &reason));
        let mut due = now + AFTER_ACCEPTANCE;
        if let Some(why) = &refusal {
            counts.lose(Cause::Refused, count, why.clone());
            due = now + AFTER_REFUSAL;
        }
        let known = TopicFamily { due, refusal };
        self.families.insert(self.family(&topic).to_owned(), known);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_counts_for_its_family_alone_until_a_check_is_accepted() {
        let (mut checks, mut counts, start) =
            (Checks::new("angd"), Counts::default(), Instant::now());
        let mut round = |topics: &[&str], now, refusal: Option<&str>| {
            let checked = topics.iter().map(|topic| {
                let due = checks.is_due(topic, now);
                checks.sent(topic, due, &mut counts);
                due
            });
            let checked: Vec<bool> = checked.collect();
            checks.answered(refusal.map(String::from), now, &mut counts);
            (checked, counts.undelivered[0].count)
        };
        let topics = ["angd/a/1/p", "angd/b/p", "angd/a/2/p"];
        let no = Some("not authorised");
        assert_eq!(round(&topics, start, no), (vec![true, false, false], 2));
        assert_eq!(round(&topics, start, None), (vec![false, true, false], 4));
        let later = start + AFTER_REFUSAL;
        assert_eq!(round(&topics, later, None), (vec![true, false, false], 4));
        assert_eq!(round(&topics, later, None), (vec![false; 3], 4));
        let later = later + AFTER_ACCEPTANCE;
        assert_eq!(round(&topics, later, no), (vec![true, false, false], 6));
    }
}
