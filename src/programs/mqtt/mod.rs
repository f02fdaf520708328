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
mod held_acks;
mod incoming;
mod live;
mod message;
mod options;
mod other_daemons;
mod outbox;
mod outgoing;
#[cfg(feature = "broker")]
mod port;
#[cfg(feature = "broker")]
mod publisher_pace;
mod requests;
mod session;
mod shared;
mod terms;
#[cfg(all(test, feature = "broker"))]
mod tests;
mod tls;
mod undelivered;
mod websocket;

pub use client::{Client, WriteBatch};
pub use message::{ClientEvent, ClientEvents, Message, Publish, Receipt, events};
pub use options::{ClientOptions, RECEIVE_MAXIMUM, Session, random_hex};
pub use outgoing::SESSION_EXPIRY_SECONDS;
pub use terms::BrokerTerms;
pub use undelivered::Counts;
