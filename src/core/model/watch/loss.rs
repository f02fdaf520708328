//! Finds a loss: hours that lie to one side of what is expected, over some window, by more than is usual there.

use std::collections::VecDeque;

use super::hours::{Hour, HourSums, Shift, WINDOWS};
use super::tuning::*;
use crate::model::expected::{ExpectedValue, Summary};
use crate::time::{HOUR, Micros};

#[derive(Clone, Copy, Debug)]
pub struct Loss {
    /// The start of the window in which it was found, and the sums since then.
    pub since: Micros,
    pub sums: HourSums,
    pub is_high: bool,
    /// Its largest score, in thresholds.
    peak: f64,
    /// The id of its alarm.
    pub alarm: u64,
}
crate::mirror!(Loss {
    since,
    sums,
    is_high,
    peak,
    alarm
});

#[derive(Clone, Debug, Default)]
pub struct LossDetector {
    /// The hours that are not learned yet, oldest first.
    hours: VecDeque<Hour>,
    /// For each window: the mean size of its score, and the hours that this goes by.
    usual: [(f64, f64); WINDOWS],
    /// The means of an hour's error and weight, and the hours that they go by.
    mean_error: f64,
    mean_weight: f64,
    count: f64,
    pub loss: Option<Loss>,
    /// The latest that are over, oldest first.
    past: Vec<Loss>,
    /// After an accepted loss: how the source stands, until it is back at its former level.
    accepted: Shift,
    /// For each side: the score, in thresholds, that a user has called normal.
    tolerated: [f64; 2],
}
crate::mirror!(LossDetector {
    hours,
    usual,
    mean_error,
    mean_weight,
    count,
    loss,
    past,
    accepted,
    tolerated
});

impl LossDetector {
    pub fn waiting(&self) -> usize {
        self.hours.len()
    }

    /// The hours that are not learned yet, oldest first.
    pub fn hours(&self) -> impl Iterator<Item = &Hour> {
        self.hours.iter()
    }

    /// At a `novelty` of one, the conditions are new.
    pub fn hour(
        &mut self,
        observed: f64,
        expected: Option<(ExpectedValue, Summary)>,
        novelty: f64,
        learns: bool,
    ) -> Hour {
        let mut hour = Hour {
            observed,
            expected: 0.0,
            error: 0.0,
            least: 0.0,
            weight: 0.0,
            scores: [f32::NAN; WINDOWS],
            is_new: novelty >= 1.0,
            label: if learns {
                self.accepted.undo(observed)
            } else {
                f64::NAN
            },
        };
        let Some((ExpectedValue { value, error }, label)) = expected else {
            return hour;
        };
        self.count = (self.count + 1.0).min(SCORE_MEMORY_HOURS);
        self.mean_error += (error - self.mean_error) / self.count;
        hour.expected = value;
        hour.error = error + MEAN_ERROR_FACTOR * self.mean_error + MIN_ERROR_SDS * label.sd;
        hour.least = (MIN_LOSS_SDS * label.sd).max(MIN_LOSS_SHARE * (value - label.low));
        if hour.error > 0.0 {
            hour.weight = (1.0 - novelty).max(0.0) * value.abs() / hour.error;
        }
        self.mean_weight += (hour.weight - self.mean_weight) / self.count;
        hour
    }

    fn latest(&self, hours: usize) -> impl Iterator<Item = &Hour> + Clone {
        self.hours.iter().rev().take(hours)
    }

    fn sums(&self, window: usize, shift: Shift) -> HourSums {
        HourSums::of(self.latest(LOSS_WINDOWS[window].0), shift)
    }

    /// From 0 to 1: a window with less than its usual weight says less.
    fn fullness(&self, window: usize, sums: &HourSums) -> f64 {
        let usual = self.mean_weight * LOSS_WINDOWS[window].0 as f64;
        (sums.weight / usual).min(1.0).sqrt()
    }

    fn score(&self, window: usize, sums: &HourSums) -> f64 {
        sums.score() * self.fullness(window, sums)
    }

    fn threshold(&self, window: usize, leniency: f64) -> f64 {
        let ((hours, factor), (usual, count)) = (LOSS_WINDOWS[window], self.usual[window]);
        // No window is steadier than independent days would make it.
        let least = self.usual[1].0 * (24.0 / hours as f64).sqrt().min(1.0);
        leniency * factor * usual.max(least) * (1.0 + FEW_WINDOWS * hours as f64 / count)
    }

    /// The window's score in thresholds; zero if the difference is too small to matter.
    fn excess(&self, window: usize, sums: &HourSums, leniency: f64) -> f64 {
        let excess = self.score(window, sums) / self.threshold(window, leniency);
        if sums.matters() && excess.is_finite() {
            excess
        } else {
            0.0
        }
    }

    /// Takes the hour that ends at `end`.
    pub fn take(&mut self, end: Micros, hour: Hour, leniency: f64, is_armed: bool) {
        self.hours.push_back(hour);
        let sums = std::array::from_fn(|window| self.sums(window, self.accepted));
        let scores = std::array::from_fn(|window| self.score(window, &sums[window]) as f32);
        if let Some(hour) = self.hours.back_mut() {
            hour.scores = scores;
        }
        match self.loss {
            Some(loss) => self.follow(end, loss, leniency),
            None if is_armed => self.search(end, &sums, leniency),
            None => {}
        }
    }

    /// A loss must lie to the same side of an accepted level and of the former one.
    fn search(&mut self, end: Micros, sums: &[HourSums; WINDOWS], leniency: f64) {
        for (window, (hours, _)) in LOSS_WINDOWS.into_iter().enumerate() {
            let own = self.excess(window, &sums[window], leniency);
            if own.abs() <= 1.0 {
                continue;
            }
            let former = self.excess(window, &self.sums(window, Shift::default()), leniency);
            if former.abs() < RETURNED_THRESHOLDS {
                self.accepted = Shift::default();
                self.exclude(hours);
                return self.clear();
            }
            if own.abs() > self.tolerated[usize::from(own > 0.0)].max(1.0)
                && own.signum() * former > 1.0
            {
                return self.begin(end, window, own);
            }
        }
    }

    fn begin(&mut self, end: Micros, window: usize, excess: f64) {
        let hours = LOSS_WINDOWS[window].0.min(self.hours.len());
        self.loss = Some(Loss {
            since: end - hours as Micros * HOUR,
            sums: self.sums(window, self.accepted),
            is_high: excess > 0.0,
            peak: excess.abs(),
            alarm: 0,
        });
        self.exclude(hours);
    }

    /// Keeps the latest hours from being learned.
    fn exclude(&mut self, hours: usize) {
        for hour in self.hours.iter_mut().rev().take(hours) {
            hour.label = if hour.is_new { hour.label } else { f64::NAN };
            hour.scores = [f32::NAN; WINDOWS];
        }
    }

    /// How the source stands in the later half of a loss. The window that found that may have begun before it.
    fn shift(&self, loss: &Loss) -> Shift {
        Shift::of(self.latest((loss.sums.hours / 2.0).ceil() as usize))
    }

    /// The windows start again.
    fn clear(&mut self) {
        self.hours.iter_mut().for_each(|hour| hour.weight = 0.0);
    }

    fn follow(&mut self, end: Micros, mut loss: Loss, leniency: f64) {
        let (shift, side) = (self.accepted, if loss.is_high { 1.0 } else { -1.0 });
        // A fault that is much worse than the one that is known is a new one.
        let worse = side * self.excess(0, &self.sums(0, self.shift(&loss)), leniency);
        if worse > WORSE_THRESHOLDS && loss.sums.hours > LOSS_WINDOWS[1].0 as f64 {
            return self.begin(end, 0, side * worse);
        }
        self.exclude(1);
        self.hours.back().inspect(|hour| loss.sums.add(hour, shift));
        let (level, age) = (side * loss.sums.score(), (end - loss.since) / HOUR);
        let mut is_over = false;
        for window in (0..WINDOWS).filter(|window| LOSS_WINDOWS[*window].0 as Micros <= age) {
            let (sums, threshold) = (self.sums(window, shift), self.threshold(window, leniency));
            let score = side * sums.score();
            let drop = (level - score) * self.fullness(window, &sums);
            let is_longest = window == WINDOWS - 1;
            is_over |= score < OVER_SHARE * level && drop > OVER_THRESHOLDS * threshold;
            is_over |= is_longest && score < OVER_SHARE * threshold;
            loss.peak = loss.peak.max(side * self.excess(window, &sums, leniency));
        }
        self.loss = Some(loss);
        if is_over {
            self.end();
        }
    }

    fn end(&mut self) {
        self.past
            .drain(..self.past.len().saturating_sub(MAX_EPISODES - 1));
        self.past.extend(self.loss.take());
        self.clear();
    }

    /// Takes the present loss as normal. Its hours are learned as if they had none, so the former level is kept.
    pub fn accept(&mut self) {
        if let Some(loss) = self.loss {
            self.accepted = self.shift(&loss);
            self.end();
        }
    }

    /// Returns whether that alarm was for a loss that is over.
    pub fn accept_past(&mut self, alarm: u64) -> bool {
        let loss = self.past.iter().find(|loss| loss.alarm == alarm);
        loss.inspect(|loss| {
            let tolerated = &mut self.tolerated[usize::from(loss.is_high)];
            *tolerated = tolerated.max(LIKE_SIZE_FACTOR.sqrt() * loss.peak);
        })
        .is_some()
    }

    /// Learns the scores of the oldest hour. Returns its label, which is NaN if it is not to be learned.
    pub fn learn_oldest(&mut self) -> f64 {
        let Some(hour) = self.hours.pop_front().filter(|hour| !hour.label.is_nan()) else {
            return f64::NAN;
        };
        for ((usual, count), score) in self.usual.iter_mut().zip(hour.scores) {
            if score.is_finite() {
                *count = (*count + 1.0).min(SCORE_MEMORY_HOURS);
                // Snow on a roof would hide a loss for the rest of the year.
                let most = if *count > UNCLIPPED_HOURS {
                    MAX_USUAL_SCORES * *usual
                } else {
                    f64::INFINITY
                };
                *usual += (f64::from(score.abs()).min(most) - *usual) / *count;
            }
        }
        hour.label
    }
}
