//! angd learns from sensor streams as they arrive.
//!
//! Each module imports only from the groups above its own. Everything down to `engine` is pure:
//! it has no clock, socket or file.

pub mod fault;
pub mod random;
pub mod stored;
pub mod time;

pub mod learn;

pub mod prior;

pub mod decode;
pub mod topic;

pub mod config;

pub mod signal;

pub mod model;

pub mod migrate;

pub mod engine;

pub mod http;
pub mod mqtt;
pub mod store;

pub mod durable;

pub mod backtest;
pub mod daemon;
pub mod scan;
pub mod simulate;

pub mod cli;

pub fn knob(name: &'static str, usual: f64) -> f64 {
    static ALL: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("K_")?.to_owned(), v.parse().ok()?)))
            .collect()
    });
    ALL.iter()
        .find(|(k, _)| k == name)
        .map_or(usual, |(_, v)| *v)
}
