//! How strange a message is, set against how strange this stream's messages usually are.

use bincode::{Decode, Encode};

/// Before this many messages, nearly every kind of message is new.
const WARM_UP: u64 = 100;
/// The usual strangeness is a running figure over about 2,000 messages.
const MEMORY: u64 = 2_000;
/// However uniform a stream is, an alarm takes about half of a message's words being new.
const MIN_DEVIATION: f64 = 0.11;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Usual {
    count: u64,
    mean: f64,
    variance: f64,
}

impl Usual {
    /// The anomaly score for a strangeness from 0 to 1, which is then counted as usual too.
    ///
    /// At z deviations above the mean the score is 1 − exp(−z²/4), so it reaches 0.99 at 4.3.
    pub fn score(&mut self, strangeness: f64) -> Option<f64> {
        let excess = strangeness - self.mean;
        let z = excess.max(0.0) / self.variance.sqrt().max(MIN_DEVIATION);
        let score = (self.count >= WARM_UP).then(|| 1.0 - (-z * z / 4.0).exp());

        self.count += 1;
        // The first messages were strange only for being first, so they fade faster than in a mean.
        let weight = 1.0 / self.count.div_ceil(4).min(MEMORY) as f64;
        self.mean += weight * excess;
        self.variance = (1.0 - weight) * (self.variance + weight * excess * excess);
        score
    }
}
