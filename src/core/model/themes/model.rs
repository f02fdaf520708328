//! A bounded vocabulary, and online LDA over mini-batches of messages.

use std::collections::HashSet;
use std::iter::zip;

use angd_math::RobbinsMonro;
use angd_math::lda::{Lda, largest};
use angd_math::random::Random;
use bincode::{Decode, Encode};
use jiff::Timestamp;

use super::anomaly::Usual;
use super::shares::Shares;
use super::tuning::{CAPACITY, KNOWN_WORD_STRANGENESS, MAX_WORD_BYTES, PERIODS, TOP_WORDS};
use super::vocabulary::Vocabulary;
use super::words::words;
use crate::config::Learning;
use crate::model::prediction::ThemeWeights;
use crate::model::status::ThemeSummary;
use crate::time::Micros;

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
        const WORD_BYTES: usize = MAX_WORD_BYTES + 64;
        let per_theme = (2 * CAPACITY + 2 * PERIODS) * size_of::<f64>();
        2 * CAPACITY * WORD_BYTES + count * (per_theme + TOP_WORDS * WORD_BYTES)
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
        let strangeness = self.strangeness(&numbers, known, &weights);
        self.shares.add(time, &weights);
        let themes = self.with_leading_theme(weights);
        if self.lda.end_document() {
            (0..self.count()).for_each(|theme| self.name(theme));
        }
        (themes, self.usual.score(strangeness))
    }

    fn with_leading_theme(&self, weights: Vec<f64>) -> ThemeWeights {
        let theme = largest(weights.iter().copied());
        ThemeWeights {
            words: self.top_words[theme].clone(),
            weights,
            theme,
        }
    }

    /// The themes of a message that is not to be learned, by the words of it that are known, if any.
    pub(super) fn infer(&mut self, words: &[String]) -> Option<ThemeWeights> {
        let numbers = self.vocabulary.find_all(words);
        (!numbers.is_empty()).then(|| self.with_leading_theme(self.lda.weights(&numbers)))
    }

    /// As `observe_words`, and learns nothing. Words that are all new have no theme more than another.
    pub(super) fn judge(&mut self, words: &[String]) -> (ThemeWeights, Option<f64>) {
        let (count, known) = (self.count(), self.vocabulary.len());
        let themes = self.infer(words).unwrap_or_else(|| ThemeWeights {
            weights: vec![1.0 / count as f64; count],
            theme: 0,
            words: Vec::new(),
        });
        let numbers: Vec<usize> = words
            .iter()
            .map(|word| self.vocabulary.find(word).unwrap_or(known))
            .collect();
        let strangeness = self.strangeness(&numbers, known, &themes.weights);
        (themes, self.usual.clone().score(strangeness))
    }

    /// The likeliest word to complete these: by their themes, and by how common each word is alone.
    pub(super) fn complete(&mut self, words: &[&String]) -> Option<[&str; 2]> {
        let given = self.vocabulary.find_all(words);
        let weights = (!given.is_empty()).then(|| self.lda.weights(&given))?;
        let rows = || (0..self.vocabulary.len()).map(|word| self.lda.row(word));
        let mut totals = vec![0.0; weights.len()];
        for row in rows() {
            for (total, lambda) in totals.iter_mut().zip(row) {
                *total += lambda;
            }
        }
        let likeliest = |factors: Vec<f64>| {
            let chance = |row: &[f64]| row.iter().zip(&factors).map(|(a, b)| a * b).sum();
            let mut chances: Vec<f64> = rows().map(chance).collect();
            given.iter().for_each(|word| chances[*word] = 0.0);
            self.vocabulary.word(largest(chances.into_iter()))
        };
        let by_themes = zip(&weights, &totals).map(|(weight, total)| weight / total);
        Some([by_themes.collect(), vec![1.0; weights.len()]].map(likeliest))
    }

    /// The mean over a message's words of 1 for a word never seen, and otherwise of less,
    /// by how unlikely the message's themes make it. The first `known` words were seen before.
    fn strangeness(&self, words: &[usize], known: usize, weights: &[f64]) -> f64 {
        let of_word = |&word: &usize| {
            if word < known {
                KNOWN_WORD_STRANGENESS * self.lda.surprise(word, weights)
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
            let masked: Vec<_> = words(line).iter().map(shown).collect();
            (*time, masked.join(" "))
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
