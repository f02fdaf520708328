//! The tuning constants of a text model. Those of LDA itself are in `angd_math::lda`.

use crate::time::{Micros, SECOND};

// From a message to its words.
/// The most words and names of secrets that are read from a message, which bounds its work.
pub const MAX_WORDS: usize = 256;
pub const MAX_SECRET_NAMES: usize = 32;
/// Anything longer is encoded data.
pub const MAX_WORD_BYTES: usize = 64;
/// The groups of hex digits that make an address: `a-b` and `bad:` are text, and `de:ad:be` is not.
pub const MIN_HEX_GROUPS: usize = 3;
/// `decade` and `facade` are words, and next to nothing longer is spelt in hex digits.
pub const MAX_HEX_LETTERS: usize = 6;
/// `co2`, `eth0` and `ipv6` keep their digit, and `pump1` does not.
pub const MAX_SHORT_STEM_BYTES: usize = 3;

// The vocabulary.
/// In words. The logs of one kind of device use a few hundred.
pub const CAPACITY: usize = 4096;
/// Words go a quarter at a time, because renumbering the rest is slow.
pub const EVICTED_WORDS: usize = CAPACITY / 4;
/// Each repeat of a word keeps it this much longer than a word that came only once.
pub const MESSAGES_PER_REPEAT: u64 = 10_000;
/// The most repeats that count, so that the words of a message which no longer comes are dropped in the end.
pub const MAX_REPEATS: u64 = 100;
/// A word is published once this many messages have had it. A password that is typed in place of a
/// user's name has no name in front of it, and is logged a few times for each attempt.
pub const SHARED_BY: u64 = 20;

// The anomaly score. Strangeness goes from 0 to 1, which is that of a new word.
/// The most strangeness of a known word, so that new words weigh more.
pub const KNOWN_WORD_STRANGENESS: f64 = 0.5;
/// Before this many, nearly every kind of message is new, and there is no score.
pub const WARM_UP_MESSAGES: u64 = 100;
/// The usual strangeness is a running figure over about this many.
pub const MEMORY_MESSAGES: u64 = 2_000;
/// The first messages were strange only for being first, so they fade this many times faster than in a mean.
pub const EARLY_FADE: u64 = 4;
/// In strangeness. However uniform a stream is, an alarm takes about half of a message's words being new.
pub const MIN_DEVIATION: f64 = 0.11;
/// At z deviations above the mean the score is 1 − exp(−z² / this), so it reaches 0.99 at 4.3.
pub const SCORE_WIDTH: f64 = 4.0;

// The score, from guessing a hidden word.
/// All of the first messages are scored, and then one in 16, since a guess costs as much as several messages.
pub const ALL_SCORED_MESSAGES: u64 = 512;
pub const SCORED_ONE_IN: u64 = 16;

// What is shown.
/// Enough words to recognise a kind of message.
pub const TOP_WORDS: usize = 8;
/// The most unusual lines that are kept for the page, and the most of each.
pub const UNUSUAL_LINES: usize = 20;
pub const LINE_CHARS: usize = 300;
/// Enough periods for a chart of the themes' shares.
pub const PERIODS: usize = 120;
/// Periods double from a second up to this, four and a half hours. Then the oldest go.
pub const LONGEST_PERIOD: Micros = SECOND << 14;
