//! angd's programs: the daemon, its commands and the simulators, around the pure `angd_core`.
//!
//! Each module imports only from the groups above its own.

pub mod config;
pub mod tls;

#[cfg(feature = "cluster")]
pub mod cluster;
pub mod home_assistant;
pub mod http;
pub mod mqtt;
pub mod store;
pub mod weather;

pub mod durable;
pub mod feed;

#[cfg(feature = "cluster")]
pub mod partition;

pub mod backtest;
pub mod control;
pub mod daemon;
pub mod scan;
pub mod simulate;

pub mod cli;
