//! The words that a text model knows, up to a fixed number of them.

use std::collections::HashMap;

use bincode::{Decode, Encode};

use super::tuning::{CAPACITY, EVICTED_WORDS, MAX_REPEATS, MESSAGES_PER_REPEAT, SHARED_BY};

#[derive(Clone, Debug, Encode, Decode)]
struct Word {
    word: String,
    last_message: u64,
    /// In how many messages it came again.
    repeats: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    entries: Vec<Word>,
    /// Only ever looked up, so its order affects nothing. Built again when it is out of date.
    index: HashMap<String, usize>,
}

crate::codec!(Vocabulary { entries } skip { index });

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn word(&self, number: usize) -> &str {
        &self.entries[number].word
    }

    /// The word, if enough messages have had it for it to be published.
    pub fn shared(&self, number: usize) -> Option<&str> {
        let entry = &self.entries[number];
        (entry.repeats >= SHARED_BY - 1).then_some(&entry.word)
    }

    /// The word's number, if it has one.
    pub fn find(&mut self, word: &str) -> Option<usize> {
        if self.index.is_empty() {
            let words = self.entries.iter().map(|entry| entry.word.clone());
            self.index.extend(words.zip(0..));
        }
        self.index.get(word).copied()
    }

    /// The numbers of those of these words that have one.
    pub fn find_all(&mut self, words: &[impl AsRef<str>]) -> Vec<usize> {
        let words = words.iter();
        words.filter_map(|word| self.find(word.as_ref())).collect()
    }

    /// The word's number. A new word gets the next one.
    pub fn number(&mut self, word: String, message: u64) -> usize {
        if let Some(number) = self.find(&word) {
            let entry = &mut self.entries[number];
            entry.repeats += u64::from(entry.last_message != message);
            entry.last_message = message;
            return number;
        }
        self.index.insert(word.clone(), self.len());
        self.entries.push(Word {
            word,
            last_message: message,
            repeats: 0,
        });
        self.len() - 1
    }

    /// Makes room for the words of a message. If that takes forgetting the least used ones, it
    /// returns which were kept; they move up, in order.
    pub fn make_room(&mut self, words: usize) -> Option<Vec<bool>> {
        if self.len() + words <= CAPACITY {
            return None;
        }
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by_key(|&number| {
            let entry = &self.entries[number];
            entry.last_message + MESSAGES_PER_REPEAT * entry.repeats.min(MAX_REPEATS)
        });
        let mut keep = vec![true; self.len()];
        for &number in &order[..EVICTED_WORDS] {
            keep[number] = false;
        }
        let mut kept = keep.iter();
        self.entries.retain(|_| kept.next() == Some(&true));
        self.index.clear();
        Some(keep)
    }
}
