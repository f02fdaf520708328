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

pub mod tls;

#[cfg(feature = "cluster")]
pub mod cluster;
pub mod http;
pub mod mqtt;
pub mod store;

pub mod durable;

#[cfg(feature = "cluster")]
pub mod partition;

pub mod backtest;
pub mod control;
pub mod daemon;
pub mod scan;
pub mod simulate;

pub mod cli;
