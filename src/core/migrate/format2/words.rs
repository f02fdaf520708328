//! Up to format 2, a text model took secrets for words, and published words however rare they were.

use std::collections::{BTreeSet, HashMap};

use bincode::{Decode, Encode};

use crate::model::themes::{SHARED_BY, end_of_first_name};
use crate::stored::{Answer, Bookkeeping, History, Sections, Unfit, sections};

sections!(Themes: "themes" 1);

#[derive(Encode, Decode)]
pub struct Themes {
    /// Each word, with its last message and its repeats.
    vocabulary: Vec<(String, u64, u64)>,
    lda: (usize, usize, [f64; 2], [Vec<f64>; 3], u64, f64),
    random: u64,
    messages: u64,
    top_words: Vec<Vec<String>>,
    usual: (u64, f64, f64),
    shares: (i64, Vec<(i64, Vec<f64>)>),
}

/// Keeps what the themes have learned. A word's count starts again from the lines in the history, without
/// what may be secret in them. The layouts are today's, so this comes after any change of those.
pub fn forget_secrets(sections: &mut Sections) -> Result<(), Unfit> {
    let Some(mut themes) = sections.find::<Themes>()? else {
        return Ok(());
    };
    let mut history: History = sections.get()?;
    let (lines, mut counts) = (&mut history.lines, HashMap::<String, u64>::new());
    for (_, line) in &mut lines.lines {
        // Only a line's words were stored, so nothing shows where a secret ends.
        if let Some(end) = end_of_first_name(&line.replace('\n', " ")) {
            lines.bytes = lines.bytes.saturating_sub(line.len() - end);
            line.truncate(end);
        }
        for word in line.split('\n').collect::<BTreeSet<_>>() {
            *counts.entry(word.to_owned()).or_default() += 1;
        }
    }
    let count = |word: &String| counts.get(word).copied().unwrap_or(0);
    for (word, _, repeats) in &mut themes.vocabulary {
        *repeats = count(word).saturating_sub(1);
    }
    let keep_shared = |words: &mut Vec<String>| words.retain(|word| count(word) >= SHARED_BY);
    themes.top_words.iter_mut().for_each(keep_shared);

    let mut bookkeeping: Bookkeeping = sections.get()?;
    if let Some(Answer::Themes(latest)) =
        bookkeeping.latest.as_mut().map(|latest| &mut latest.answer)
    {
        keep_shared(&mut latest.words);
    }
    sections.put(&themes);
    sections.put(&history);
    sections.put(&bookkeeping);
    Ok(())
}
