//! What a forecast by readings remembers of its target, and the features that it takes from that.

use std::collections::VecDeque;

use bincode::{Decode, Encode};

use crate::config::Model;
use crate::model::forecast::echo::LONGEST_LAG;
use crate::signal::source_name;

/// Enough of them to see a cycle.
const LAGS: [usize; 7] = [1, 2, 3, 4, 6, 8, LONGEST_LAG];
/// How far back each moving average reaches, in horizons.
const SPANS: [f64; 3] = [1.0, 4.0, 16.0];

pub const COUNT: usize = 1 + LAGS.len() + SPANS.len();

/// The name of each feature, with its input if it has one.
pub fn layout(model: &Model) -> Vec<(String, Option<usize>)> {
    let lags = LAGS.iter().map(|lag| format!("lag {lag}"));
    let averages = SPANS.iter().map(|span| format!("average {span}"));
    let own = std::iter::once("level".to_owned())
        .chain(lags)
        .chain(averages);
    let inputs = model.inputs.iter().map(source_name).enumerate();
    let inputs = inputs.flat_map(|(input, name)| {
        [name.clone(), format!("trend of {name}")].map(|name| (name, Some(input)))
    });
    own.map(|name| (name, None)).chain(inputs).collect()
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Features {
    /// The latest values of the target, latest first.
    levels: VecDeque<f64>,
    averages: [f64; 3],
}

impl Features {
    /// Moves on by a reading. A target that is not known is bridged with its last value.
    pub fn push(&mut self, y: Option<f64>, span: f64, learn: bool) {
        let Some(y) = y.or(self.levels.front().copied()) else {
            return;
        };
        if self.levels.is_empty() {
            self.averages = [y; 3];
        }
        self.levels.truncate(LONGEST_LAG);
        self.levels.push_front(y);
        for (average, spans) in self.averages.iter_mut().zip(SPANS) {
            *average += 2.0 / (1.0 + spans * span) * (y - *average);
        }
        // One that is kept from learning a fault must not remember it in its averages either.
        if !learn {
            let [low, high] = self.levels.iter().fold([y; 2], |[low, high], level| {
                [low.min(*level), high.max(*level)]
            });
            self.averages = self.averages.map(|average| average.max(low).min(high));
        }
    }

    pub fn append(&self, x: &mut Vec<f64>) {
        let level = self.levels.front().copied().unwrap_or(0.0);
        let lagged = |lag: usize| {
            let past = self.levels.get(lag).or(self.levels.back());
            past.map_or(0.0, |past| past - level)
        };
        x.push(level);
        x.extend(LAGS.map(lagged));
        x.extend(self.averages.map(|average| average - level));
    }
}
