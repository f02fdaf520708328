//! Tells whether a publisher goes on without its acknowledgements, so that its messages can share a sync. Pure.
//!
//! MQTT has no way to ask. So an acknowledgement is held back for a little longer than the next message usually takes.
//! If that message does not come, the publisher may be waiting, and it is answered at once for ever longer stretches.

use std::time::{Duration, Instant};

/// The journal is synced this often anyway, so messages that are further apart cannot share a sync.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The first messages are answered at once: a script, or a device on a battery, sends a few and waits to leave.
const FIRST_PROMPT: u32 = 16;
/// A publisher that does wait is held up at one message in this many, in the end.
const MOST_PROMPT: u32 = 1 << 16;
/// A pause is this many times the longest recent gap, and is never shorter than a busy machine's own delays.
const PAUSE_GAPS: f64 = 1.5;
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
/// What is left of that gap after each message.
const GAP_KEPT: f64 = 0.9;

pub struct PublisherPace {
    latest: Option<Instant>,
    gap: Duration,
    /// How many more messages are answered at once, and how many will be after the next pause at a lone one.
    prompt: u32,
    next_prompt: u32,
}

impl Default for PublisherPace {
    fn default() -> Self {
        Self {
            latest: None,
            gap: Duration::ZERO,
            prompt: FIRST_PROMPT,
            next_prompt: FIRST_PROMPT,
        }
    }
}

impl PublisherPace {
    /// Takes a message that has come while `held` others wait. Returns until when the publisher is not yet taken to
    /// be waiting, or `None` if it is so at once.
    pub fn message(&mut self, now: Instant, held: usize) -> Option<Instant> {
        let gap = (self.latest.replace(now)).map_or(Duration::ZERO, |latest| now - latest);
        self.gap = gap.max(self.gap.mul_f64(GAP_KEPT));
        if self.prompt > 0 {
            self.prompt -= 1;
            return None;
        }
        if held > 0 {
            self.next_prompt = FIRST_PROMPT;
        }
        let pause = self.gap.mul_f64(PAUSE_GAPS).max(SHORTEST_PAUSE);
        (pause < LONGEST_PAUSE).then(|| now + pause)
    }

    /// No message has come in time. Beyond one that is `held`, the publisher may only have filled its window.
    pub fn paused(&mut self, held: usize) {
        // This gap may be angd's own doing.
        self.latest = None;
        if held == 1 {
            self.prompt = self.next_prompt;
            self.next_prompt = MOST_PROMPT.min(4 * self.next_prompt);
        }
    }

    /// It has sent a message again for want of an answer, as some do after a second.
    pub fn resent(&mut self) {
        self.prompt = u32::MAX;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// How many of `count` messages, `gap` apart, are not answered at once.
    fn delayed(pace: &mut PublisherPace, count: u32, gap: Duration, waits: bool) -> u32 {
        let (mut now, mut delayed) = (Instant::now(), 0);
        for _ in 0..count {
            if let Some(until) = pace.message(now, usize::from(!waits)) {
                delayed += 1;
                assert!(until > now + gap && until <= now + 2 * gap);
                if waits {
                    pace.paused(1);
                    now = until;
                }
            }
            now += gap;
        }
        delayed
    }

    #[test]
    fn a_publisher_that_goes_on_is_answered_at_once_only_at_first() {
        let found = delayed(&mut PublisherPace::default(), 86_400, SECOND, false);
        assert_eq!(found, 86_400 - FIRST_PROMPT);
    }

    #[test]
    fn one_that_waits_for_each_answer_is_held_up_a_few_times_a_day() {
        let found = delayed(&mut PublisherPace::default(), 86_400, SECOND, true);
        assert!((1..=8).contains(&found), "{found}");
    }

    #[test]
    fn one_that_is_slow_or_has_sent_a_message_again_is_never_held_up() {
        let mut pace = PublisherPace::default();
        assert_eq!(delayed(&mut pace, 1000, 10 * SECOND, false), 0);
        let mut pace = PublisherPace::default();
        pace.resent();
        assert_eq!(delayed(&mut pace, 1000, SECOND, false), 0);
    }
}
