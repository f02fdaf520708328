//! The MQTT client, and the embedded broker.
//!
//! rumqttc encodes and decodes the packets of both protocol versions. The connection itself is
//! driven here, because rumqttc's event loop makes a system call for each publish and each
//! acknowledgement, cannot stop reading and still keep the connection alive, and holds an oversize
//! message whole.

#[cfg(feature = "broker")]
pub mod broker;
mod checks;
mod client;
mod dial;
mod incoming;
mod live;
mod message;
mod options;
mod outbox;
mod outgoing;
mod session;
mod shared;
#[cfg(all(test, feature = "broker"))]
mod tests;
mod tls;
mod undelivered;

pub use client::{Batch, Client};
pub use message::{Event, Events, Message, Publish, Receipt, events};
pub use options::{Options, RECEIVE_MAXIMUM, Session, random_hex};
pub use undelivered::Counts;
