//! What a watched source is given, as numbers, and whether that is new to it.

use smallvec::SmallVec;

use super::multi_scale::FIRST_BLOCK;
use super::norm::Norm;
use super::tuning::*;
use crate::time::{HOUR, Micros};

/// What a given source says at one time.
#[derive(Clone, Copy)]
pub enum GivenValue {
    Number(f64),
    /// By a number that is this word's alone.
    Word(u8),
}

/// A word stands for the watched source's mean in the word's first hours. A mean that went on would follow a fault.
#[derive(Clone, Debug, Default)]
pub struct WordMean {
    /// The place of the given source, and the word's number.
    key: (usize, u8),
    mean: f64,
    readings: f64,
    /// In how many hours it has come, and the latest of those.
    hours: u32,
    latest_hour: i64,
}
crate::mirror!(WordMean {
    key,
    mean,
    readings,
    hours,
    latest_hour
});

impl WordMean {
    /// Returns the number that it stands for; NaN until it is known.
    fn take(&mut self, time: Micros, value: f64) -> f64 {
        let hour = time.div_euclid(HOUR);
        if self.hours < WORD_MEAN_HOURS && !value.is_nan() {
            self.hours += u32::from(std::mem::replace(&mut self.latest_hour, hour) != hour);
            self.readings += 1.0;
            self.mean += (value - self.mean) / self.readings;
        }
        if self.hours < WORD_KNOWN_HOURS {
            f64::NAN
        } else {
            self.mean
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct GivenConditions {
    words: Vec<WordMean>,
    /// Those of each given source that is a number.
    records: Vec<Norm>,
    /// When a record was last set, or a word that is not known last came; and the readings since then.
    latest_new: Option<(Micros, u32)>,
}
crate::mirror!(GivenConditions {
    words,
    records,
    latest_new
});

impl GivenConditions {
    pub fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    pub fn are_new(&self, now: Micros) -> bool {
        self.latest_new.is_some_and(|(time, readings)| {
            now - time < NEW_CONDITION_LASTS && readings < NEW_CONDITION_READINGS
        })
    }

    fn word(&mut self, key: (usize, u8)) -> &mut WordMean {
        let place = self.words.iter().position(|word| word.key == key);
        let place = place.unwrap_or_else(|| {
            self.words.push(WordMean {
                key,
                ..WordMean::default()
            });
            self.words.len() - 1
        });
        &mut self.words[place]
    }

    /// Takes what is given beside a watched `value`, which is NaN if it is not trusted. Returns each as a number, or as NaN.
    pub fn take(
        &mut self,
        time: Micros,
        value: f64,
        given: impl ExactSizeIterator<Item = GivenValue>,
    ) -> SmallVec<[f64; 8]> {
        self.records.resize_with(given.len(), Norm::default);
        let (mut numbers, mut is_new) = (SmallVec::new(), false);
        for (input, given) in given.enumerate() {
            numbers.push(match given {
                GivenValue::Number(number) if number.is_nan() => number,
                GivenValue::Number(number) => {
                    let [low, _, high] = self.records[input].records();
                    is_new |= !(low..=high).contains(&number);
                    self.records[input].learn(time, number, FIRST_BLOCK);
                    number
                }
                GivenValue::Word(word) => {
                    let number = self.word((input, word)).take(time, value);
                    is_new |= number.is_nan();
                    number
                }
            });
        }
        self.latest_new = match self.latest_new {
            _ if is_new => Some((time, 0)),
            before => before.map(|(time, readings)| (time, readings.saturating_add(1))),
        };
        numbers
    }
}
