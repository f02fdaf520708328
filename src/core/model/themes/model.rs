//! A bounded vocabulary, and online LDA over mini-batches of messages.

use std::collections::HashSet;

use angd_math::RobbinsMonro;
use angd_math::lda::{Lda, largest};
use angd_math::random::Random;
use bincode::{Decode, Encode};
use jiff::Timestamp;

use super::anomaly::Usual;
use super::shares::{self, Shares};
use super::vocabulary::{self, Vocabulary};
use super::words::{self, words};
use crate::config::Learning;
use crate::model::prediction::ThemeWeights;
use crate::model::status::ThemeSummary;
use crate::time::Micros;

/// Enough to recognise a kind of message.
const TOP_WORDS: usize = 8;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Themes {
    vocabulary: Vocabulary,
    lda: Lda,
    random: Random,
    messages: u64,
    top_words: Vec<Vec<String>>,
    usual: Usual,
    shares: Shares,
}
crate::stored::sections!(Themes: "themes" 1);

impl Themes {
    pub fn new(count: usize, learning: &Learning) -> Self {
        let schedule = learning.tuning.schedule.unwrap_or(RobbinsMonro::THEMES);
        Self {
            vocabulary: Vocabulary::default(),
            lda: Lda::new(count, learning.batch, learning.window, schedule),
            random: Random::new(learning.seed),
            messages: 0,
            top_words: vec![Vec::new(); count],
            usual: Usual::default(),
            shares: Shares::new(),
        }
    }

    /// The most memory that such a model grows to.
    pub fn full_bytes(count: usize) -> usize {
        /// A word's text, with its place in a list or an index.
        const WORD_BYTES: usize = words::MAX_WORD_BYTES + 64;
        let per_theme = (2 * vocabulary::CAPACITY + 2 * shares::PERIODS) * size_of::<f64>();
        2 * vocabulary::CAPACITY * WORD_BYTES + count * (per_theme + TOP_WORDS * WORD_BYTES)
    }

    /// Whether state that was read from disk is whole, and fits these settings.
    pub fn fits(&self, count: usize, learning: &Learning) -> bool {
        let fresh = Self::new(count, learning);
        self.lda.fits(&fresh.lda, self.vocabulary.len()) && self.top_words.len() == count
    }

    /// A message's themes and anomaly score, from the earlier messages alone. Then it is learned.
    pub fn observe(&mut self, text: &str, time: Micros) -> (ThemeWeights, Option<f64>) {
        self.observe_words(words(text), time)
    }

    /// Goes on under other settings, which changes nothing that it has learned.
    pub fn retune(&mut self, learning: &Learning) {
        self.lda.retune(&Self::new(self.count(), learning).lda);
    }

    pub fn count(&self) -> usize {
        self.top_words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.messages == 0
    }

    pub(super) fn observe_words(
        &mut self,
        words: Vec<String>,
        time: Micros,
    ) -> (ThemeWeights, Option<f64>) {
        if let Some(keep) = self.vocabulary.make_room(words.len()) {
            self.lda.retain_words(&keep);
        }
        self.messages += 1;
        let known = self.vocabulary.len();
        let numbers: Vec<usize> = (words.into_iter())
            .map(|word| self.vocabulary.number(word, self.messages))
            .collect();
        let all_new = numbers.iter().all(|&number| number >= known);
        (self.lda).add_words(self.vocabulary.len() - known, all_new, &mut self.random);

        let weights = self.lda.infer(&numbers);
        let anomaly = self
            .usual
            .score(self.strangeness(&numbers, known, &weights));
        let theme = largest(weights.iter().copied());
        let words = self.top_words[theme].clone();
        self.shares.add(time, &weights);
        if self.lda.end_document() {
            (0..weights.len()).for_each(|theme| self.name(theme));
        }
        (
            ThemeWeights {
                weights,
                theme,
                words,
            },
            anomaly,
        )
    }

    /// The themes of a message that is not to be learned, by the words of it that are known, if any.
    pub(super) fn glance(&mut self, words: &[String]) -> Option<ThemeWeights> {
        let numbers: Vec<usize> = words
            .iter()
            .filter_map(|word| self.vocabulary.find(word))
            .collect();
        let weights = (!numbers.is_empty()).then(|| self.lda.weights(&numbers))?;
        let theme = largest(weights.iter().copied());
        Some(ThemeWeights {
            words: self.top_words[theme].clone(),
            weights,
            theme,
        })
    }

    /// As `observe_words`, and learns nothing. Words that are all new have no theme more than another.
    pub(super) fn judge(&mut self, words: &[String]) -> (ThemeWeights, Option<f64>) {
        let (count, known) = (self.count(), self.vocabulary.len());
        let themes = self.glance(words).unwrap_or_else(|| ThemeWeights {
            weights: vec![1.0 / count as f64; count],
            theme: 0,
            words: Vec::new(),
        });
        let numbers: Vec<usize> = words
            .iter()
            .map(|word| self.vocabulary.find(word).unwrap_or(known))
            .collect();
        let anomaly = self
            .usual
            .clone()
            .score(self.strangeness(&numbers, known, &themes.weights));
        (themes, anomaly)
    }

    /// The likeliest word to complete these: by their themes, and by how common each word is alone.
    pub(super) fn complete(&mut self, words: &[&str]) -> Option<[&str; 2]> {
        let given: Vec<usize> = words
            .iter()
            .filter_map(|word| self.vocabulary.find(word))
            .collect();
        let weights = (!given.is_empty()).then(|| self.lda.weights(&given))?;
        let rows = || (0..self.vocabulary.len()).map(|word| self.lda.row(word));
        let mut totals = vec![0.0; weights.len()];
        for row in rows() {
            totals
                .iter_mut()
                .zip(row)
                .for_each(|(total, lambda)| *total += lambda);
        }
        let likeliest = |factors: Vec<f64>| {
            let chance = |row: &[f64]| row.iter().zip(&factors).map(|(a, b)| a * b).sum();
            let mut chances: Vec<f64> = rows().map(chance).collect();
            given.iter().for_each(|word| chances[*word] = 0.0);
            self.vocabulary.word(largest(chances.into_iter()))
        };
        let by_themes = weights
            .iter()
            .zip(&totals)
            .map(|(weight, total)| weight / total);
        Some([by_themes.collect(), vec![1.0; weights.len()]].map(likeliest))
    }

    /// The mean over a message's words of 1 for a word never seen, and otherwise of up to a half,
    /// by how unlikely the message's themes make it. The first `known` words were seen before.
    fn strangeness(&self, words: &[usize], known: usize, weights: &[f64]) -> f64 {
        let of_word = |&word: &usize| {
            if word < known {
                0.5 * self.lda.surprise(word, weights)
            } else {
                1.0
            }
        };
        words.iter().map(of_word).sum::<f64>() / words.len() as f64
    }

    fn name(&mut self, theme: usize) {
        let top = self.lda.top_words(theme, TOP_WORDS).into_iter();
        let shared = top.filter_map(|word| self.vocabulary.shared(word));
        self.top_words[theme] = shared.map(str::to_owned).collect();
    }

    /// These lines as their words, with `…` for each that too few messages have had.
    pub(super) fn masked(&self, lines: &[(Timestamp, String)]) -> Vec<(Timestamp, String)> {
        let numbers = 0..self.vocabulary.len();
        let shared: HashSet<&str> = numbers
            .filter_map(|word| self.vocabulary.shared(word))
            .collect();
        let mask = |(time, line): &(Timestamp, String)| {
            let shown = |word: &String| shared.get(word.as_str()).copied().unwrap_or("…");
            (
                *time,
                words(line).iter().map(shown).collect::<Vec<_>>().join(" "),
            )
        };
        lines.iter().map(mask).collect()
    }

    /// Mini-batches learned.
    pub fn batches(&self) -> u64 {
        self.lda.batches()
    }

    /// Each known word, with its λ in every theme.
    pub fn lambda(&self) -> impl Iterator<Item = (&str, &[f64])> {
        (0..self.vocabulary.len()).map(|word| (self.vocabulary.word(word), self.lda.row(word)))
    }

    pub fn summary(&self) -> ThemeSummary {
        ThemeSummary {
            unusual: Vec::new(),
            words: self.top_words.clone(),
            shares: self.shares.series(),
        }
    }
}
