//! Tells when a sender is running out of room for messages that are not acknowledged. Pure.
//!
//! No broker says how many it will send ahead: Mosquitto sends 20 with MQTT 3.1.1, or as few as it
//! is set to, and with MQTT 5 a broker may send fewer than it is allowed. But a full window shows.
//! The messages stop, and the next one comes right after the acknowledgements.

use angd_core::time::{HOUR, MILLISECOND, Micros};

/// 256 messages fill several pages, so a sync for them adds little wear.
const PLENTY: usize = 256;
/// A pause after fewer messages than this is too common to be worth a sync.
const FEW: usize = 8;
/// A pause is this many times the mean gap between the messages, and is never shorter than a
/// busy machine's own delays.
const PAUSE_GAPS: Micros = 4;
const SHORTEST_PAUSE: Micros = 2 * MILLISECOND;
/// A message that comes this soon after the acknowledgements was waiting for them.
const RIGHT_AFTER: Micros = 100 * MILLISECOND;
/// Chance can look like a full window, which would cost syncs for ever if it were not forgotten.
const REMEMBERED_FOR: Micros = HOUR;

#[derive(Default)]
pub struct SendWindow {
    /// The messages that are not acknowledged, and the most that there have been.
    waiting: usize,
    most_waiting: usize,
    /// Of the messages since the last acknowledgements: their count, the first's time, the last's.
    burst: Option<(usize, Micros, Micros)>,
    /// If the last acknowledgements went out in a pause: how many had waited, and until when a
    /// message would show that they filled the window.
    guess: Option<(usize, Micros)>,
    /// The window's size, and when it was found.
    size: Option<(usize, Micros)>,
}

impl SendWindow {
    pub fn received(&mut self, now: Micros) {
        self.waiting += 1;
        self.most_waiting = self.most_waiting.max(self.waiting);
        let (count, first, _) = self.burst.unwrap_or((0, now, now));
        self.burst = Some((count + 1, first, now));
        if let Some((size, _)) = self.guess.take().filter(|(_, until)| now <= *until) {
            self.size = Some((size, now));
        }
        (self.size).take_if(|(size, found)| self.waiting > *size || now > *found + REMEMBERED_FOR);
    }

    pub fn acknowledged(&mut self, count: usize, now: Micros) {
        let paused = self.pause_begins().is_some_and(|pause| pause <= now);
        if let Some((_, _, last)) = self.burst.take() {
            let until = now + RIGHT_AFTER.min(now - last);
            // To take a few messages for the window costs many syncs, so for that no more may ever
            // have waited. Beyond those it proves nothing: Mosquitto 2.0.11 overshoots its window
            // whenever it has a queue.
            let likely = self.waiting >= FEW || self.waiting == self.most_waiting;
            self.guess = (paused && likely).then_some((self.waiting, until));
        }
        self.waiting = self.waiting.saturating_sub(count);
    }

    fn pause_begins(&self) -> Option<Micros> {
        let (count, first, last) = self.burst?;
        let gap = (last - first) / (count as Micros - 1).max(1);
        Some(last + SHORTEST_PAUSE.max(PAUSE_GAPS * gap))
    }

    /// When the sender needs a sync, for which `uncovered` messages wait. It is asked for at half
    /// of the window, so that the other half can come meanwhile.
    pub fn sync_due(&self, uncovered: usize, now: Micros) -> Option<Micros> {
        let half = self.size.map_or(PLENTY, |(size, _)| size.div_ceil(2));
        match uncovered >= half.min(PLENTY) {
            true => Some(now),
            false => self.pause_begins().filter(|_| uncovered >= FEW),
        }
    }

    pub fn is_full(&self) -> bool {
        self.size.is_some_and(|(size, _)| self.waiting >= size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After 400 messages have waited, `count` wait through a pause, and half as many follow.
    fn sync_comes_at_half(count: usize) -> bool {
        let (mut window, mut now) = (SendWindow::default(), 0);
        for burst in [400, count] {
            (0..burst).for_each(|_| window.received(now));
            now += 10 * MILLISECOND;
            window.acknowledged(burst, now);
            now += MILLISECOND;
        }
        (0..count / 2).for_each(|_| window.received(now));
        window.sync_due(count / 2, now) == Some(now)
    }

    #[test]
    fn a_window_is_found_after_the_broker_has_overshot_it_unless_it_is_tiny() {
        assert!(sync_comes_at_half(20));
        assert!(!sync_comes_at_half(2));
    }
}
