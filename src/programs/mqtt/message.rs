//! What a client sends, and what it hands to its owner.

use angd_core::time::Micros;
use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use super::terms::BrokerTerms;

/// A message to send.
#[derive(Clone, Debug, PartialEq)]
pub struct Publish {
    pub topic: String,
    pub payload: Bytes,
    /// QoS 1, or else QoS 0.
    pub at_least_once: bool,
    pub retain: bool,
    /// When the broker is to drop it, in MQTT 5. A retained prediction has one.
    pub expiry: Option<Micros>,
}

impl Publish {
    pub fn at_most_once(topic: impl Into<String>, payload: impl Into<Bytes>) -> Self {
        Self {
            topic: topic.into(),
            payload: payload.into(),
            at_least_once: false,
            retain: false,
            expiry: None,
        }
    }

    pub fn at_least_once(topic: impl Into<String>, payload: impl Into<Bytes>) -> Self {
        Self {
            at_least_once: true,
            ..Self::at_most_once(topic, payload)
        }
    }

    pub fn retained(self) -> Self {
        Self {
            retain: true,
            ..self
        }
    }
}

/// A message that arrived.
#[derive(Debug)]
pub struct Message {
    pub topic: String,
    pub payload: Bytes,
    /// It was stored before the subscription. A live message never has this, however it was sent.
    pub retained: bool,
    /// Its sender may have delivered it before.
    pub dup: bool,
    /// 0 at QoS 0.
    pub packet_id: u16,
    pub receipt: Receipt,
}

/// What acknowledging a message takes.
#[derive(Debug)]
pub enum Receipt {
    None,
    /// A packet id means nothing on a later connection.
    Packet {
        connection: u64,
        id: u16,
    },
    /// The embedded broker, which acknowledges to the publisher once it is told.
    Broker(oneshot::Sender<()>),
}

#[derive(Debug)]
pub enum ClientEvent {
    /// `lost` if the broker no longer had a session that it should have had.
    Connected {
        terms: BrokerTerms,
        lost: bool,
        is_v5: bool,
    },
    /// The client id of another daemon with the same prefix, or `None` when that is gone.
    OtherDaemon(Option<String>),
    /// The broker has answered for every filter, and holds no others.
    Subscribed {
        filters: Vec<String>,
        /// A sentence on those that it refused. They are asked for again from time to time.
        refusal: Option<String>,
    },
    /// Why the connection failed or ended. The client tries again by itself.
    Down(String),
    /// All that one read brought.
    Messages(Vec<Message>),
    /// A publisher on the embedded broker waits for the acknowledgements of the messages so far.
    PublisherWaits,
}

/// A client stops reading while its events wait, so whoever publishes at QoS 1 must also take them.
pub type ClientEvents = mpsc::Receiver<ClientEvent>;

/// A channel for a client's events.
pub fn events() -> (mpsc::Sender<ClientEvent>, ClientEvents) {
    /// Each holds one read, of at most 64 KiB or one message.
    const WAITING: usize = 32;
    mpsc::channel(WAITING)
}
