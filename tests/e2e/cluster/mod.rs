//! Nodes of the real binary, with real NATS servers and Mosquitto.

mod access;
mod alike;
mod failures;
mod moving;
mod operating;
mod site;
