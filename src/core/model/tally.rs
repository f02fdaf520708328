//! A model's error beside those of the simple guesses that anybody could make.

use std::iter::zip;

use super::prediction::Point;
use super::status::{Guess, Score};
use crate::config::Task;
pub use crate::stored::Guesses;
use crate::time::{DAY, MINUTE, Micros};

// The tuning of the score: first of the simple guesses, then of the errors.
/// The memory of the mean and of the commonest class, and that of the usual day: a whole week.
const MEAN_LABELS: f64 = 1000.0;
const USUAL_DAYS: u8 = 7;
/// A slot of the usual day is a forecast's step, or else this; and not so short that there are too many.
const DEFAULT_SLOT: Micros = 30 * MINUTE;
const MIN_SLOT: Micros = 5 * MINUTE;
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
/// After this many labels in a row without the other forecast, a running score is against the simple guesses.
const MAX_UNMATCHED_LABELS: u64 = 200;
/// An error that is off the baseline's by less than this share is within the noise of the figures. That is
/// larger for a text model's few words.
pub(super) const NOISE: f64 = 0.02;
pub(super) const WORD_NOISE: f64 = 0.15;

/// Learns the mean, the usual day, last week and the commonest class.
#[derive(Clone, Debug, Default)]
pub struct Guesser {
    count: u64,
    mean: f64,
    /// For each slot of the day, its mean and the days that went into it.
    day: Vec<(f64, u8)>,
    /// An origin, and each slot of the week as it last was, less that. NaN until it has been seen.
    week: (f64, Vec<f32>),
    /// The slot that is being filled, counted from 1970, with its sum and count.
    open: (i64, f64, u32),
    /// Each class's share of the labels. Empty for a number.
    classes: Vec<f64>,
}
crate::mirror!(Guesser {
    count,
    mean,
    day,
    week,
    open,
    classes
});

impl Guesser {
    /// `step` is that of a forecast in clock time.
    pub fn new(step: Option<Micros>, classes: usize) -> Self {
        Self {
            day: vec![(0.0, 0); if classes > 0 { 0 } else { Self::slots(step) }],
            classes: vec![0.0; classes],
            ..Self::default()
        }
    }

    fn slots(step: Option<Micros>) -> usize {
        (DAY / step.unwrap_or(DEFAULT_SLOT).clamp(MIN_SLOT, DAY)) as usize
    }

    pub fn full_bytes(step: Option<Micros>) -> usize {
        Self::slots(step) * (size_of::<(f64, u8)>() + 7 * size_of::<f32>())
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
            let slots = 7 * self.day.len();
            if self.week.1.len() != slots {
                self.week = (label, vec![f32::NAN; slots]);
            }
            let offset = sum / f64::from(count) - self.week.0;
            self.week.1[before.rem_euclid(slots as i64) as usize] = offset as f32;
        }
        self.open = if slot == before {
            (slot, sum + label, count.saturating_add(1))
        } else {
            (slot, label, 1)
        };
    }

    /// A slot's mean in the latest earlier week that has one.
    fn last_week(&self, slot: i64) -> Option<f64> {
        let ((origin, week), (open, sum, count)) = (&self.week, self.open);
        let place = |slot: i64| slot.checked_rem_euclid(week.len() as i64);
        let value = match slot > open && place(slot) == place(open) {
            true => sum / f64::from(count),
            false => origin + f64::from(week[place(slot)? as usize]),
        };
        (!week.is_empty() && value.is_finite()).then_some(value)
    }

    /// For a moment whose label is not known yet. A guess that has nothing to go by is the usual day's, or `last`.
    pub fn guesses(&self, time: Micros, last: f64, other: Option<f64>) -> Guesses {
        let simple = match self.slot(time) {
            _ if self.count == 0 => [last; 4],
            None => {
                let commonest = angd_math::lda::largest(self.classes.iter().copied()) as f64;
                [last, commonest, commonest, commonest]
            }
            Some((slot, of_day)) => {
                let (usual, days) = self.day[of_day];
                let usual = if days > 0 { usual } else { last };
                [
                    last,
                    self.mean,
                    usual,
                    self.last_week(slot).unwrap_or(usual),
                ]
            }
        };
        Guesses { simple, other }
    }
}

/// Mean squared errors, or shares of wrong classes: the model's, then each guess's.
///
/// One glitch or typo would outweigh weeks of ordinary errors. So losses that stand out are held
/// aside, and count only if they go on or come again.
#[derive(Clone, Debug, Default)]
struct Tally {
    count: u64,
    means: [f64; 5],
    aside: [f64; 5],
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

impl Scoring {
    pub fn of(task: &Task, memory: Option<u64>) -> Self {
        Self {
            classes: task.classifies(),
            horizon: task.steps_ahead().unwrap_or(1) as u64,
            memory,
        }
    }
}

impl Tally {
    fn add(&mut self, actual: f64, predicted: Point, [a, b, c, d]: [f64; 4], scoring: Scoring) {
        let loss = |value: f64| {
            if scoring.classes {
                f64::from(value != actual)
            } else {
                (value - actual).powi(2)
            }
        };
        let losses = [predicted.value, a, b, c, d].map(loss);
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
            self.aside = [0.0; 5];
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

    /// Takes in the means of a tally of other predictions.
    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.bounded += other.bounded;
        let share = |part: u64, all: u64| part as f64 / all.max(1) as f64;
        for (mean, theirs) in zip(&mut self.means, other.means) {
            *mean += share(other.count, self.count) * (theirs - *mean);
        }
        self.coverage += share(other.bounded, self.bounded) * (other.coverage - self.coverage);
    }

    /// The score against the best of the guesses. The coverage needs `enough` intervals.
    fn score(&self, classes: bool, enough: u64) -> Score {
        let unit = |loss: f64| if classes { loss } else { loss.sqrt() };
        let best = angd_math::lda::largest(self.means[1..].iter().map(|loss| -loss));
        Score {
            error: unit(self.means[0]),
            baseline: unit(self.means[1 + best]),
            guess: match best {
                0 => Guess::LastValue,
                _ if classes => Guess::CommonestClass,
                1 => Guess::Mean,
                2 => Guess::UsualDay,
                _ => Guess::LastWeek,
            },
            coverage: (self.bounded >= enough).then_some(self.coverage),
            whole_curve: false,
        }
    }
}

/// The errors beside the simple guesses', and beside the other forecast's wherever that had a value.
#[derive(Clone, Debug, Default)]
pub struct Tallies {
    simple: Tally,
    other: Tally,
    /// In a running score, the labels since the other forecast last had a value.
    unmatched: u64,
}
crate::mirror!(Tallies {
    simple,
    other,
    unmatched
});

impl Tallies {
    pub fn add(&mut self, actual: f64, (predicted, guesses): (Point, Guesses), scoring: Scoring) {
        self.simple.add(actual, predicted, guesses.simple, scoring);
        self.unmatched = self
            .unmatched
            .saturating_add(scoring.memory.is_some().into());
        if let Some(other) = guesses.other {
            self.other.add(actual, predicted, [other; 4], scoring);
            self.unmatched = 0;
        }
    }

    /// As if all of their predictions had been counted in one.
    pub fn merged<'t>(all: impl Iterator<Item = &'t Self>) -> Self {
        all.fold(Self::default(), |mut merged, one| {
            merged.simple.merge(&one.simple);
            merged.other.merge(&one.other);
            merged
        })
    }

    pub fn count(&self) -> u64 {
        self.simple.count
    }

    /// How many predictions had the other forecast beside them.
    pub fn matched(&self) -> u64 {
        self.other.count
    }

    /// How many predictions are left out, as spoilt by one glitch.
    pub fn left_out(&self) -> u64 {
        let episode = self.simple.episode;
        let episode = episode.filter(|_| self.simple.aside != [0.0; 5]);
        episode.map_or(0, |(_, losses)| losses)
    }

    /// The score against the other forecast if that has had `enough` labels, and else `simple_score`.
    pub fn score(&self, classes: bool, enough: u64) -> Score {
        match self.other.count >= enough && self.unmatched < MAX_UNMATCHED_LABELS {
            true => Score {
                guess: Guess::OtherForecast,
                ..self.other.score(classes, enough)
            },
            false => self.simple_score(classes, enough),
        }
    }

    /// The score against the best of the simple guesses.
    pub fn simple_score(&self, classes: bool, enough: u64) -> Score {
        self.simple.score(classes, enough)
    }
}
