//! A model's error beside those of the simple guesses that anybody could make.

use std::iter::zip;

use super::prediction::Point;
use super::status::{Guess, Score};
use crate::time::{DAY, MINUTE, Micros};

/// The simple guesses. For a number: the last value, the mean and the usual day's value. For a class: the
/// last one, and then the commonest in both other places.
pub type Guesses = [f64; 3];

// The tuning of the score: first of the simple guesses, then of the errors.
/// The memory of the mean and of the commonest class, and that of the usual day: a whole week.
const MEAN_LABELS: f64 = 1000.0;
const USUAL_DAYS: u8 = 7;
/// A slot of the usual day is a forecast's step, or else this; and not so short that there are too many.
const DEFAULT_SLOT: Micros = 30 * MINUTE;
pub(super) const MIN_SLOT: Micros = 5 * MINUTE;
/// The memory of an instance's running errors, and the labels that they need to be shown.
pub(super) const SCORE_LABELS: u64 = 1000;
pub(super) const MIN_SCORE_LABELS: u64 = 16;
/// A text model hides a word in one message of 16, so these many words also span a thousand messages.
pub(super) const SCORE_WORDS: u64 = 64;
/// The first errors fade this many times faster than in a mean, so the untrained start is soon forgotten.
const EARLY_FADE: u64 = 3;
/// A loss of this many times the mean so far stands out, and may come from a glitch.
const OUTLIER_FACTOR: f64 = 100.0;
/// The most predictions that one glitch spoils.
const GLITCH_PREDICTIONS: u64 = 16;
/// An error that is off the baseline's by less than this share is within the noise of the figures. That is
/// larger for a text model's few words.
pub(super) const NOISE: f64 = 0.02;
pub(super) const WORD_NOISE: f64 = 0.15;

/// Learns the mean, the usual day and the commonest class.
#[derive(Clone, Debug, Default)]
pub struct Guesser {
    count: u64,
    mean: f64,
    /// For each slot of the day, its mean and the days that went into it.
    day: Vec<(f64, u8)>,
    /// The slot that is being filled, counted from 1970, with its sum and count.
    open: (i64, f64, u32),
    /// Each class's share of the labels. Empty for a number.
    classes: Vec<f64>,
}
crate::mirror!(Guesser {
    count,
    mean,
    day,
    open,
    classes
});

impl Guesser {
    /// `step` is that of a forecast in clock time.
    pub fn new(step: Option<Micros>, classes: usize) -> Self {
        let slots = DAY / step.unwrap_or(DEFAULT_SLOT).clamp(MIN_SLOT, DAY);
        Self {
            day: vec![(0.0, 0); if classes > 0 { 0 } else { slots as usize }],
            classes: vec![0.0; classes],
            ..Self::default()
        }
    }

    /// The number of the slot that `time` is in: counted from 1970, and within its day.
    fn slot(&self, time: Micros) -> Option<(i64, usize)> {
        let slots = self.day.len() as i64;
        let slot = time.div_euclid(DAY.checked_div(slots)?.max(1));
        Some((slot, slot.rem_euclid(slots) as usize))
    }

    pub fn learn(&mut self, time: Micros, label: f64) {
        self.count = self.count.saturating_add(1);
        let rate = 1.0 / (self.count as f64).min(MEAN_LABELS);
        self.mean += rate * (label - self.mean);
        for (class, share) in self.classes.iter_mut().enumerate() {
            *share += rate * (f64::from(class as f64 == label) - *share);
        }
        let Some((slot, _)) = self.slot(time) else {
            return;
        };
        let (before, sum, count) = self.open;
        if slot != before && count > 0 {
            let index = before.rem_euclid(self.day.len() as i64) as usize;
            let (mean, days) = &mut self.day[index];
            *days = days.saturating_add(1).min(USUAL_DAYS);
            *mean += (sum / f64::from(count) - *mean) / f64::from(*days);
        }
        self.open = if slot == before {
            (slot, sum + label, count.saturating_add(1))
        } else {
            (slot, label, 1)
        };
    }

    /// For a moment whose label is not known yet. A guess that has nothing to go by is `last`.
    pub fn guesses(&self, time: Micros, last: f64) -> Guesses {
        if self.count == 0 {
            return [last; 3];
        }
        let Some((_, slot)) = self.slot(time) else {
            let commonest = angd_math::lda::largest(self.classes.iter().copied()) as f64;
            return [last, commonest, commonest];
        };
        let (usual, days) = self.day[slot];
        [last, self.mean, if days > 0 { usual } else { last }]
    }
}

/// Mean squared errors, or shares of wrong classes: the model's, then each guess's.
///
/// One glitch or typo would outweigh weeks of ordinary errors. So losses that stand out are held
/// aside, and count only if they go on or come again.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub count: u64,
    means: [f64; 4],
    aside: [f64; 4],
    /// The count at which losses last began to stand out, and how many have since.
    episode: Option<(u64, u64)>,
    bounded: u64,
    coverage: f64,
}
crate::mirror!(Tally {
    count,
    means,
    aside,
    episode,
    bounded,
    coverage
});

/// How a tally counts.
#[derive(Clone, Copy)]
pub struct Scoring {
    pub classes: bool,
    /// How many labels after a glitch the forecast that was made from it is due.
    pub horizon: u64,
    /// The memory, in labels; `None` gives each label the same weight.
    pub memory: Option<u64>,
}

impl Tally {
    pub fn add(&mut self, actual: f64, (predicted, guesses): (Point, Guesses), scoring: Scoring) {
        let loss = |value: f64| {
            if scoring.classes {
                f64::from(value != actual)
            } else {
                (value - actual).powi(2)
            }
        };
        let losses = [predicted.value, guesses[0], guesses[1], guesses[2]].map(loss);
        self.count += 1;
        let rate = scoring.memory.map_or(1.0 / self.count as f64, |memory| {
            let early = EARLY_FADE as f64 / (self.count + EARLY_FADE - 1) as f64;
            early.max(1.0 / memory as f64)
        });
        let stands_out =
            zip(losses, self.means).any(|(loss, mean)| mean > 0.0 && loss > OUTLIER_FACTOR * mean);
        let aside = stands_out
            && !scoring.classes
            && self.count > GLITCH_PREDICTIONS
            && self.is_lone(scoring);
        for ((mean, held), loss) in self.means.iter_mut().zip(&mut self.aside).zip(losses) {
            *held *= 1.0 - rate;
            match aside {
                true => *held += rate * loss,
                false => *mean += rate * (loss - *mean),
            }
        }
        if let Some([lower, upper]) = predicted.bounds {
            self.bounded += 1;
            let labels = self.bounded.min(scoring.memory.unwrap_or(u64::MAX));
            self.coverage +=
                (f64::from((lower..=upper).contains(&actual)) - self.coverage) / labels as f64;
        }
    }

    /// For a loss that stands out. If it is not part of a lone glitch, those held aside count too.
    fn is_lone(&mut self, scoring: Scoring) -> bool {
        let recent = self.episode.filter(|(began, _)| {
            self.count.saturating_sub(*began) < scoring.memory.unwrap_or(u64::MAX)
        });
        if recent.is_none() {
            self.aside = [0.0; 4];
        }
        let (began, losses) = recent.unwrap_or((self.count, 0));
        self.episode = Some((began, losses.saturating_add(1)));
        let lone = losses < GLITCH_PREDICTIONS
            && self.count.saturating_sub(began) <= scoring.horizon + GLITCH_PREDICTIONS;
        if !lone {
            let held = std::mem::take(&mut self.aside);
            zip(&mut self.means, held).for_each(|(mean, held)| *mean += held);
        }
        lone
    }

    /// How many predictions are left out, as spoilt by one glitch.
    pub fn left_out(&self) -> u64 {
        self.episode
            .filter(|_| self.aside != [0.0; 4])
            .map_or(0, |(_, losses)| losses)
    }

    /// The score against the best of the guesses. The coverage needs `enough` intervals.
    pub fn score(&self, classes: bool, enough: u64) -> Score {
        let unit = |loss: f64| if classes { loss } else { loss.sqrt() };
        let best = angd_math::lda::largest(self.means[1..].iter().map(|loss| -loss));
        Score {
            error: unit(self.means[0]),
            baseline: unit(self.means[1 + best]),
            guess: match best {
                0 => Guess::LastValue,
                _ if classes => Guess::CommonestClass,
                1 => Guess::Mean,
                _ => Guess::UsualDay,
            },
            coverage: (self.bounded >= enough).then_some(self.coverage),
        }
    }
}
