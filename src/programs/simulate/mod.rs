//! The three benchmark data sets, and their replay as sensor streams.

mod benchmark;
pub mod command;
pub mod data;
mod progress;
mod replay;
mod report;
pub mod sensors;

pub use benchmark::Benchmark;
pub use replay::{ReplayPlan, replay};
pub use report::BenchmarkReport;
