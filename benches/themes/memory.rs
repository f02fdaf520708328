//! Memory over a million lines full of unique ids.

use angd_core::model::themes::Themes;
use angd_core::time::SECOND;
use angd_math::random::Random;
use anyhow::{Context, Result};

use crate::{THEMES, learning};

fn resident_kib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    Ok(line
        .context("no RssAnon")?
        .trim_end_matches("kB")
        .trim()
        .parse()?)
}

/// Prints a table, and returns whether the last nine tenths of the lines added under a tenth.
pub fn stays_flat() -> Result<bool> {
    let mut random = Random::new(0);
    let before = resident_kib()?;
    let mut model = Themes::new(THEMES, &learning(0));
    let mut used = Vec::new();
    println!("| Lines | Resident memory (KiB) |\n| --- | --- |");
    for line in 1..=1_000_000 {
        // An id of letters alone passes for a word, so each line adds one to the vocabulary.
        let token: String = (0..12)
            .map(|_| char::from(b'g' + random.below(20) as u8))
            .collect();
        let event = ["opened", "renewed by client", "closed after timeout"][random.below(3)];
        let text = format!(
            "session {token} {event} id={:016x} seq {line}",
            random.word()
        );
        model.observe(&text, line * SECOND);
        if [100_000, 500_000, 1_000_000].contains(&line) {
            let kib = resident_kib()? - before;
            println!("| {line} | {kib} |");
            used.push(kib);
        }
    }
    let bound = Themes::full_bytes(THEMES) as f64 / 1024.0;
    println!("\nThe limit on memory counts the model as {bound:.0} KiB");
    Ok(used[2] < 1.1 * used[0] && used[2] <= bound)
}
