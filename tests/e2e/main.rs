//! End-to-end tests, which drive the real binaries. Those marked `#[ignore]` are slow or need
//! Mosquitto or NATS, and `.ci/run` runs them against the release build. A test that reads `../shared` is
//! ignored too, and belongs in a module named `shared`: that is how `.ci/run` finds it.

mod support;

#[cfg(feature = "cluster")]
mod cluster;
mod config;
mod daemon;
mod limits;
mod questions;
mod simulators;
mod status;
mod tables;
mod themes;
