//! Online variational Bayes for latent Dirichlet allocation: section 2 of Sun's report.
//!
//! Theme k has a Dirichlet posterior λ_k over words. Each document gets the local step
//!
//! ```text
//! φ_wk ∝ exp(E[ln θ_k] + E[ln β_kw])        γ_k = α + Σ_w φ_wk
//! ```
//!
//! and each mini-batch of M documents the natural gradient step of equation 21:
//!
//! ```text
//! λ̃_kw = η + D/M Σ φ_wk                     λ ← (1 − ρ) λ + ρ λ̃
//! ```
//!
//! λ is constant within a batch, so a document's local step is taken as it arrives, and only its
//! φ is kept. A stream has no end, so the corpus size D stops growing at `window` documents, and ρ
//! stops falling at M / `window`: the themes then describe about the latest `window` documents.

#[cfg(test)]
mod tests;

use bincode::{Decode, Encode};

use super::RobbinsMonro;
use crate::network::dot;
use crate::random::Random;

// λ and the priors are counted in words.
/// Every λ starts at 1, as Hoffman, Blei and Bach's does, plus up to this to break the symmetry.
const NOISE: f64 = 0.01;
/// The head start in λ that one theme gets in the words of a wholly new document.
const HEAD_START: f64 = 0.1;
/// The least α and η. Far below this, exp ψ of them would underflow.
const MIN_PRIOR: f64 = 0.01;
/// The local step ends when no γ_k moves by over this share of a word, or at `MAX_ITERATIONS`.
const TOLERANCE: f64 = 1e-3;
const MAX_ITERATIONS: usize = 100;
/// A top word has gained more λ than the noise could give it, and this share of the first word's gain.
const MIN_TOP_GAIN: f64 = 2.0 * NOISE;
const MIN_SHARE_OF_FIRST: f64 = 0.05;

impl RobbinsMonro {
    /// The default for themes, with τ in batches. It starts small, so that the first few do not fix them.
    pub const THEMES: Self = Self {
        tau: 64.0,
        kappa: 0.7,
    };
}

/// Latent Dirichlet allocation, learned from a stream of documents.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Lda {
    batch: usize,
    window: usize,
    schedule: RobbinsMonro,
    /// A row for each word, with a column for each theme.
    lambda: Vec<f64>,
    /// Σ_w λ_kw.
    totals: Vec<f64>,
    /// Σ φ over the documents of the unfinished batch, laid out as λ is.
    counts: Vec<f64>,
    documents: u64,
    /// Π (1 − ρ): how much of λ's starting value is left.
    start_left: f64,
}

impl Lda {
    /// A model without words, which learns `batch` documents at a time, as if from a corpus of `window` documents.
    pub fn new(themes: usize, batch: usize, window: usize, schedule: RobbinsMonro) -> Self {
        Self {
            batch,
            window,
            schedule,
            lambda: Vec::new(),
            totals: vec![0.0; themes],
            counts: Vec::new(),
            documents: 0,
            start_left: 1.0,
        }
    }

    /// Whether this state is whole, has `words` words, and was made with the settings of `other`.
    pub fn fits(&self, other: &Self, words: usize) -> bool {
        let settings = |lda: &Self| (lda.themes(), lda.batch, lda.window, lda.schedule);
        settings(self) == settings(other)
            && self.lambda.len() == words * self.themes()
            && self.counts.len() == self.lambda.len()
    }

    /// Goes on with the settings of `other`, which has as many themes.
    pub fn retune(&mut self, other: &Self) {
        (self.batch, self.window, self.schedule) = (other.batch, other.window, other.schedule);
    }

    /// The number of themes.
    pub fn themes(&self) -> usize {
        self.totals.len()
    }

    /// The batches learned so far.
    pub fn batches(&self) -> u64 {
        self.documents / self.batch as u64
    }

    /// α and η.
    fn prior(&self) -> f64 {
        (1.0 / self.themes() as f64).max(MIN_PRIOR)
    }

    /// The λ of a word that a theme never had.
    fn blank(&self) -> f64 {
        self.prior() + self.start_left * (1.0 - self.prior())
    }

    /// λ_kw for each theme k.
    pub fn row(&self, word: usize) -> &[f64] {
        &self.lambda[word * self.themes()..][..self.themes()]
    }

    /// Adds `count` words, each with the λ that it would have by now had it been there all along.
    ///
    /// If they are a `whole_document`, they lean to the emptiest theme. Left to chance, two kinds
    /// of document often land in one theme while another stands empty, and they never part again.
    pub fn add_words(&mut self, count: usize, whole_document: bool, random: &mut Random) {
        let blank = self.blank();
        let emptiest = whole_document.then(|| largest(self.totals.iter().map(|total| -total)));
        for _ in 0..count {
            for (theme, total) in self.totals.iter_mut().enumerate() {
                let head_start = HEAD_START * f64::from(emptiest == Some(theme));
                let lambda = blank + head_start + self.start_left * NOISE * random.uniform();
                self.lambda.push(lambda);
                *total += lambda;
            }
        }
        self.counts.resize(self.lambda.len(), 0.0);
    }

    /// Forgets the words that are not marked in `keep`. The others move up, in order.
    pub fn retain_words(&mut self, keep: &[bool]) {
        let themes = self.themes();
        for matrix in [&mut self.lambda, &mut self.counts] {
            let mut cells = 0..;
            matrix.retain(|_| cells.next().is_some_and(|cell| keep[cell / themes]));
        }
        self.add_up();
    }

    fn add_up(&mut self) {
        self.totals.fill(0.0);
        for row in self.lambda.chunks_exact(self.totals.len()) {
            for (total, lambda) in self.totals.iter_mut().zip(row) {
                *total += lambda;
            }
        }
    }

    /// The local step for a document of at least one word. Returns the share of its words that
    /// each theme accounts for, and adds its φ to the batch. `end_document` must follow.
    pub fn infer(&mut self, words: &[usize]) -> Vec<f64> {
        let themes = self.themes();
        let (weights, beta, theta) = self.expect(words);
        for (&word, row) in words.iter().zip(beta.chunks_exact(themes)) {
            let scale = 1.0 / dot(row, &theta);
            let counts = &mut self.counts[word * themes..][..themes];
            for ((count, beta), theta) in counts.iter_mut().zip(row).zip(&theta) {
                *count += beta * theta * scale;
            }
        }
        weights
    }

    /// As `infer`, for a document that is not to be learned.
    pub fn weights(&self, words: &[usize]) -> Vec<f64> {
        self.expect(words).0
    }

    /// The weights, with exp E[ln β] for each word and exp E[ln θ].
    fn expect(&self, words: &[usize]) -> (Vec<f64>, Vec<f64>, Vec<f64>) {
        let themes = self.themes();
        let alpha = self.prior();
        let scales: Vec<f64> = self.totals.iter().map(|&t| 1.0 / exp_digamma(t)).collect();
        let mut beta = Vec::with_capacity(words.len() * themes);
        for &word in words {
            let row = self.row(word).iter().zip(&scales);
            beta.extend(row.map(|(&lambda, scale)| exp_digamma(lambda) * scale));
        }

        // exp E[ln θ] lacks its divisor, which φ's own normalisation cancels. The step has many
        // fixed points; from an even start, each word of a short document goes to the theme that
        // met it first, so it starts from the one theme that best explains the whole.
        let mut theta = vec![exp_digamma(alpha); themes];
        theta[self.best_theme(words)] = exp_digamma(alpha + words.len() as f64);
        let mut assigned = vec![0.0; themes];
        let mut sums = vec![0.0; themes];
        for iteration in 1.. {
            sums.fill(0.0);
            for row in beta.chunks_exact(themes) {
                let scale = 1.0 / dot(row, &theta);
                for (sum, beta) in sums.iter_mut().zip(row) {
                    *sum += beta * scale;
                }
            }
            let mut moved: f64 = 0.0;
            for ((assigned, sum), theta) in assigned.iter_mut().zip(&sums).zip(&theta) {
                moved = moved.max((sum * theta - *assigned).abs());
                *assigned = sum * theta;
            }
            if moved < TOLERANCE || iteration == MAX_ITERATIONS {
                break;
            }
            for (theta, assigned) in theta.iter_mut().zip(&assigned) {
                *theta = exp_digamma(alpha + assigned);
            }
        }

        assigned.iter_mut().for_each(|a| *a /= words.len() as f64);
        (assigned, beta, theta)
    }

    fn best_theme(&self, words: &[usize]) -> usize {
        /// The product of 16 chances cannot underflow, which saves most logarithms.
        const RUN: usize = 16;
        largest(self.totals.iter().enumerate().map(|(theme, total)| {
            let chance = |&word: &usize| self.row(word)[theme] / total;
            let log_chance = |run: &[usize]| run.iter().map(chance).product::<f64>().ln();
            words.chunks(RUN).map(log_chance).sum()
        }))
    }

    /// Counts the document. If that fills the batch, applies equation 21 and returns true.
    pub fn end_document(&mut self) -> bool {
        let earlier_batches = self.batches();
        self.documents += 1;
        if self.batches() == earlier_batches {
            return false;
        }
        let (eta, batch, window) = (self.prior(), self.batch as f64, self.window as f64);
        let scheduled = self.schedule.step(self.batches());
        let rho = scheduled.max(batch / window).min(1.0);
        let scale = (self.documents as f64).min(window) / batch;
        for (lambda, count) in self.lambda.iter_mut().zip(&mut self.counts) {
            *lambda = (1.0 - rho) * *lambda + rho * (eta + scale * std::mem::take(count));
        }
        self.start_left *= 1.0 - rho;
        self.add_up();
        true
    }

    /// How unlikely a word is in a document with these theme weights, on a logarithmic scale from
    /// 0 (certain) to 1 (never learned in those themes).
    pub fn surprise(&self, word: usize, weights: &[f64]) -> f64 {
        let blank = self.blank();
        let rarest = 1.0 / (2.0 + self.totals.iter().sum::<f64>());
        let themes = self.row(word).iter().zip(&self.totals).zip(weights);
        let chances = themes.map(|((lambda, total), weight)| weight * (lambda - blank) / total);
        chances.sum::<f64>().max(rarest).ln() / rarest.ln()
    }

    /// Up to `count` of a theme's likeliest words, without faint ones that would only pad the list.
    pub fn top_words(&self, theme: usize, count: usize) -> Vec<usize> {
        let blank = self.blank();
        let mut top: Vec<(f64, usize)> = Vec::with_capacity(count + 1);
        let mut least = MIN_TOP_GAIN;
        for (word, row) in self.lambda.chunks_exact(self.themes()).enumerate() {
            let weight = row[theme] - blank;
            if weight > least {
                let place = top.partition_point(|other| other.0 >= weight);
                top.insert(place, (weight, word));
                top.truncate(count);
                least = top.get(count - 1).map_or(least, |last| last.0);
            }
        }
        let least = top
            .first()
            .map_or(0.0, |first| MIN_SHARE_OF_FIRST * first.0);
        top.retain(|(weight, _)| *weight >= least);
        top.into_iter().map(|(_, word)| word).collect()
    }
}

/// The position of the first of the largest values.
pub fn largest(values: impl Iterator<Item = f64>) -> usize {
    let best = values.enumerate().min_by(|a, b| b.1.total_cmp(&a.1));
    best.map_or(0, |(position, _)| position)
}

/// exp ψ(x), to about eight digits: ψ(x) = ψ(x + 1) − 1/x lifts x to where the asymptotic series of
/// exp ψ itself holds, so no logarithm is needed.
fn exp_digamma(x: f64) -> f64 {
    const LIFT: f64 = 6.0;
    let series = |x: f64| {
        let y = x - 0.5;
        let inverse = 1.0 / y;
        let square = inverse * inverse;
        y + inverse * (1.0 / 24.0 - square * (37.0 / 5760.0 - square * (10_313.0 / 2_903_040.0)))
    };
    if x >= LIFT {
        return series(x);
    }
    // Σ 1/(x + i) for i below six, with the terms paired from both ends.
    let p = x * (x + 5.0);
    let reciprocals = (2.0 * x + 5.0) * (p * (3.0 * p + 20.0) + 24.0) / (p * (p + 4.0) * (p + 6.0));
    series(x + LIFT) * (-reciprocals).exp()
}
