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
#[cfg(feature = "broker")]
mod door;
mod incoming;
mod live;
mod message;
mod options;
mod outbox;
mod outgoing;
mod requests;
mod rivals;
mod session;
mod shared;
mod terms;
#[cfg(all(test, feature = "broker"))]
mod tests;
mod tls;
mod undelivered;
mod websocket;

pub use client::{Batch, Client};
pub use message::{Event, Events, Message, Publish, Receipt, events};
pub use options::{Options, RECEIVE_MAXIMUM, Session, random_hex};
pub use outgoing::SESSION_EXPIRY_SECONDS;
pub use terms::Terms;
pub use undelivered::Counts;
