//! How often a threshold was reached, by the probability that was given for it.

use std::collections::VecDeque;

use angd_core::config::{Model, Threshold};
use angd_core::time::Micros;
use serde_json::{Value, json};

use super::pairing::PairedNumber;

/// The probabilities that divide the classes.
const EDGES: [f64; 5] = [0.0, 0.2, 0.5, 0.8, 1.0];

#[derive(Clone, Copy, Default)]
struct ProbabilityClass {
    count: u64,
    said: f64,
    came: u64,
}

pub struct CrossingScore {
    threshold: Threshold,
    horizon: Micros,
    /// The times within the last horizon at which the target was at or past the threshold.
    reached: VecDeque<Micros>,
    classes: [ProbabilityClass; EDGES.len() - 1],
}

impl CrossingScore {
    pub fn new(model: &Model) -> Option<Self> {
        Some(Self {
            threshold: model.threshold?,
            horizon: model.task.clock_horizon()?,
            reached: VecDeque::new(),
            classes: Default::default(),
        })
    }

    /// Takes the forecasts at the full horizon, in the order of their times. One that was made past the threshold
    /// is not scored.
    pub fn add(&mut self, time: Micros, number: &PairedNumber) {
        let Some(actual) = number.actual else { return };
        let is_reached = match self.threshold {
            Threshold::Above(level) => actual >= level,
            Threshold::Below(level) => actual <= level,
        };
        self.reached.extend(is_reached.then_some(time));
        let made = time - self.horizon;
        while self.reached.pop_front_if(|then| *then <= made).is_some() {}
        let crossing = number
            .crossing
            .filter(|crossing| crossing.time != Some(made));
        if let Some(said) = crossing.and_then(|crossing| crossing.probability) {
            let class =
                &mut self.classes[EDGES[1..EDGES.len() - 1].partition_point(|edge| *edge <= said)];
            class.count += 1;
            class.said += said;
            class.came += u64::from(!self.reached.is_empty());
        }
    }

    pub fn json(&self) -> Value {
        let class = |(class, [from, to]): (&ProbabilityClass, &[f64; 2])| {
            let [said, came] = [class.said, class.came as f64].map(|sum| sum / class.count as f64);
            json!({ "from": from, "to": to, "scored": class.count, "said": said, "came_true": came })
        };
        self.classes
            .iter()
            .zip(EDGES.array_windows())
            .map(class)
            .collect()
    }

    pub fn text(&self) -> String {
        let title = format!("chance of going {}", self.threshold);
        let mut text = format!(
            "\n{title:24}{:>9}{:>11}{:>11}\n",
            "scored", "said", "came true"
        );
        for (class, [from, to]) in self
            .classes
            .iter()
            .zip(EDGES.array_windows())
            .filter(|(class, _)| class.count > 0)
        {
            let label = format!("  {:.0}% to {:.0}%", 100.0 * from, 100.0 * to);
            let [said, came] =
                [class.said, class.came as f64].map(|sum| 100.0 * sum / class.count as f64);
            text += &format!("{label:24}{:>9}{said:>10.1}%{came:>10.1}%\n", class.count);
        }
        text
    }
}
