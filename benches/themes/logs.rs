//! angd beside scikit-learn's online LDA on Loghub's log lines.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::{Command, Stdio};

use angd_core::model::ANOMALY_THRESHOLD;
use angd_core::model::themes::{Themes, words};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::score::{Beta, normalised_mutual_information};
use crate::{BATCH, THEMES, cpu_seconds, learning};

/// Each seed holds out a different one of every five lines.
const SEEDS: usize = 5;
/// The peer tries every pair of τ and κ, its defaults (10 and 0.7) among them.
const TAUS: [f64; 4] = [1.0, 10.0, 64.0, 256.0];
const KAPPAS: [f64; 3] = [0.51, 0.7, 1.0];

#[derive(Deserialize)]
struct Line {
    #[serde(rename = "Content")]
    text: String,
    #[serde(rename = "EventId")]
    event: String,
}

/// One pass of either model.
#[derive(Deserialize)]
struct Fit {
    seconds: f64,
    /// λ, with a row for each word.
    rows: Vec<Vec<f64>>,
}

/// Means over the seeds.
#[derive(Clone, Copy, Default)]
struct Scores {
    perplexity: f64,
    documents_per_second: f64,
    information: f64,
}

struct Corpus {
    train: Vec<Line>,
    /// The words of the training lines. Neither model is scored on any other.
    vocabulary: HashMap<String, usize>,
    documents: Vec<Vec<usize>>,
    held_out: Vec<Vec<usize>>,
}

impl Corpus {
    fn read(path: &Path, seed: usize) -> Result<Self> {
        let (mut train, mut test) = (Vec::<Line>::new(), Vec::new());
        for (index, line) in csv::Reader::from_path(path)?.deserialize().enumerate() {
            let part = if index % SEEDS == seed {
                &mut test
            } else {
                &mut train
            };
            part.push(line?);
        }
        let mut vocabulary = HashMap::new();
        for word in train.iter().flat_map(|line| words(&line.text)) {
            let next = vocabulary.len();
            vocabulary.entry(word).or_insert(next);
        }
        let numbers = |line: &Line| {
            let words = words(&line.text);
            words
                .iter()
                .filter_map(|word| vocabulary.get(word).copied())
                .collect()
        };
        Ok(Self {
            documents: train.iter().map(numbers).collect(),
            held_out: test.iter().map(numbers).collect(),
            train,
            vocabulary,
        })
    }

    fn information(&self, themes: &[usize]) -> f64 {
        let events: Vec<&str> = self.train.iter().map(|line| &*line.event).collect();
        normalised_mutual_information(themes, &events)
    }

    /// Adds one seed's part to the means.
    fn score(&self, fit: Fit, mean: &mut Scores) {
        let beta = Beta::from_lambda(fit.rows);
        let themes: Vec<_> = self
            .documents
            .iter()
            .map(|d| beta.leading_theme(d))
            .collect();
        let share = 1.0 / SEEDS as f64;
        mean.perplexity += share * beta.perplexity(&self.held_out);
        mean.documents_per_second += share * self.train.len() as f64 / fit.seconds;
        mean.information += share * self.information(&themes);
    }

    /// Also returns the information in the themes as they were published, message by message.
    /// Unlike the peer's time, this one includes splitting the text into words.
    fn fit_angd(&self, seed: u64) -> (Fit, f64) {
        let mut model = Themes::new(THEMES, &learning(seed));
        let start = cpu_seconds();
        let lines = self.train.iter();
        let published: Vec<_> = lines
            .map(|line| model.observe(&line.text, 0).0.theme)
            .collect();
        let seconds = cpu_seconds() - start;
        let mut rows = vec![Vec::new(); self.vocabulary.len()];
        for (word, lambda) in model.lambda() {
            rows[self.vocabulary[word]] = lambda.to_vec();
        }
        (Fit { seconds, rows }, self.information(&published))
    }

    /// A fit for each schedule.
    fn fit_peer(&self, python: &Path, schedules: &[[f64; 2]], seed: usize) -> Result<Vec<Fit>> {
        let job = serde_json::json!({
            "documents": self.documents, "words": self.vocabulary.len(), "themes": THEMES,
            "batch": BATCH, "seed": seed, "schedules": schedules,
        });
        let mut peer = Command::new(python)
            .args(["-c", include_str!("peer.py")])
            // Idle BLAS threads would count against the peer's processor time.
            .env("OPENBLAS_NUM_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", python.display()))?;
        let sent = serde_json::to_writer(peer.stdin.take().context("no pipe")?, &job);
        let output = peer.wait_with_output()?;
        ensure!(
            output.status.success(),
            "the peer needs benches/themes/requirements.txt"
        );
        sent?;
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

/// How many lines raise an alarm, and how many of those are not the first of their event.
fn alarms(path: &Path) -> Result<(usize, usize)> {
    let mut model = Themes::new(THEMES, &learning(0));
    let (mut events, mut alarms, mut repeats) = (HashSet::new(), 0, 0);
    for line in csv::Reader::from_path(path)?.deserialize() {
        let Line { text, event } = line?;
        let first = events.insert(event);
        if model.observe(&text, 0).1 >= Some(ANOMALY_THRESHOLD) {
            alarms += 1;
            repeats += usize::from(!first);
        }
    }
    Ok((alarms, repeats))
}

/// Prints a table for the file, and returns whether angd meets both targets.
pub fn compare(path: &Path, python: &Path) -> Result<bool> {
    let schedules: Vec<_> = TAUS
        .iter()
        .flat_map(|&tau| KAPPAS.map(|kappa| [tau, kappa]))
        .collect();
    let mut peers: Vec<_> = schedules.iter().map(|s| (s, Scores::default())).collect();
    let (mut angd, mut published) = (Scores::default(), 0.0);
    for seed in 0..SEEDS {
        let corpus =
            Corpus::read(path, seed).with_context(|| format!("cannot read {}", path.display()))?;
        let (fit, information) = corpus.fit_angd(seed as u64);
        corpus.score(fit, &mut angd);
        published += information / SEEDS as f64;
        for (fit, peer) in corpus
            .fit_peer(python, &schedules, seed)?
            .into_iter()
            .zip(&mut peers)
        {
            corpus.score(fit, &mut peer.1);
        }
    }
    let default = peers
        .iter()
        .find(|peer| *peer.0 == [10.0, 0.7])
        .context("no default")?;
    let best = peers
        .iter()
        .min_by(|a, b| a.1.perplexity.total_cmp(&b.1.perplexity));
    let ([tau, kappa], best) = best.context("no peer")?;

    println!("\n{}\n", path.display());
    println!("| Model | Held-out perplexity | Documents a second | NMI with EventId |");
    println!("| --- | --- | --- | --- |");
    for (name, scores) in [
        ("angd", angd),
        ("scikit-learn, defaults", default.1),
        (
            &format!("scikit-learn, best (τ = {tau}, κ = {kappa})"),
            *best,
        ),
    ] {
        println!(
            "| {name} | {:.2} | {:.0} | {:.3} |",
            scores.perplexity, scores.documents_per_second, scores.information
        );
    }
    let perplexity = angd.perplexity / best.perplexity;
    let speed = angd.documents_per_second
        / best
            .documents_per_second
            .max(default.1.documents_per_second);
    println!("\nPerplexity: {perplexity:.3} of the best peer's (target: at most 1.03)");
    println!("Speed: {speed:.1} times the faster peer's (target: at least 5)");
    println!("NMI of the themes as published while learning: {published:.3}");
    let (alarms, repeats) = alarms(path)?;
    println!("Alarms over the whole file: {alarms}, of which {repeats} for an event seen before");
    Ok(perplexity <= 1.03 && speed >= 5.0)
}
