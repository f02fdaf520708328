//! angd's core: from events to predictions and alarms.
//!
//! It has no clock, socket or file. Time comes with each event, so the daemon, a replay of its journal
//! and a backtest give the same results. Each module imports only from the groups above its own.

pub mod fault;
pub mod holidays;
pub mod stored;
pub mod time;

pub mod decode;
pub mod prior;
pub mod topic;

pub mod config;

pub mod signal;

pub mod model;

pub mod migrate;

pub mod engine;

pub mod cluster;
