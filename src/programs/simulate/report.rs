//! A replay's result, for people and as JSON.

use std::fmt;

use serde_json::{Value, json};

use super::Benchmark;

pub struct BenchmarkReport<'a> {
    pub(super) benchmark: &'a Benchmark,
    pub(super) epochs: usize,
    /// Readings after the warm-up that got no answer.
    pub missing: usize,
    /// Over the test samples that got one.
    pub(super) score: f64,
    pub(super) seconds: f64,
}

impl BenchmarkReport<'_> {
    pub fn to_json(&self) -> Value {
        let benchmark = self.benchmark;
        let key = |whose: &str| format!("{whose}_{}", benchmark.measure.key());
        json!({
            "train_samples": benchmark.data.train.len(),
            "test_samples": benchmark.data.test.len(),
            "epochs": self.epochs,
            "missing": self.missing,
            key("test"): self.score,
            key("linear"): benchmark.linear_score(),
            key("paper"): benchmark.paper,
            "paper_setting": benchmark.paper_setting,
            "seconds": self.seconds,
        })
    }
}

impl fmt::Display for BenchmarkReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let benchmark = self.benchmark;
        let (data, measure) = (&benchmark.data, benchmark.measure);
        let plural = if self.epochs == 1 { "" } else { "s" };
        let own = format!(
            "after {} epoch{plural} of {} samples, in {:.1} s",
            self.epochs,
            data.train.len(),
            self.seconds
        );
        let (name, count) = (measure.name(), data.test.len());
        writeln!(f, "Test {name} on {count} unlabelled samples")?;
        let linear = benchmark.linear_score();
        for (name, score, note) in [
            ("angd", self.score, own.as_str()),
            ("linear model", linear, "least squares on the same inputs"),
            ("Park and Lee", benchmark.paper, benchmark.paper_setting),
        ] {
            writeln!(f, "  {name:<12}  {:>7}  {note}", measure.show(score))?;
        }
        write!(f, "Missing predictions: {}", self.missing)
    }
}
