//! How strange a message is, set against how strange this stream's messages usually are.

use bincode::{Decode, Encode};

use super::tuning::{EARLY_FADE, MEMORY_MESSAGES, MIN_DEVIATION, SCORE_WIDTH, WARM_UP_MESSAGES};

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Usual {
    count: u64,
    mean: f64,
    variance: f64,
}

impl Usual {
    /// The anomaly score for a strangeness from 0 to 1, which is then counted as usual too.
    pub fn score(&mut self, strangeness: f64) -> Option<f64> {
        let excess = strangeness - self.mean;
        let z = excess.max(0.0) / self.variance.sqrt().max(MIN_DEVIATION);
        let score = (self.count >= WARM_UP_MESSAGES).then(|| 1.0 - (-z * z / SCORE_WIDTH).exp());

        self.count += 1;
        let weight = 1.0 / self.count.div_ceil(EARLY_FADE).min(MEMORY_MESSAGES) as f64;
        self.mean += weight * excess;
        self.variance = (1.0 - weight) * (self.variance + weight * excess * excess);
        score
    }
}
