//! Nodes of the real binary, with real NATS servers and Mosquitto.

mod access;
mod alike;
mod failures;
mod fixture;
mod jetstream;
mod moving;
mod operating;
mod questions;
mod site;
mod storage;
