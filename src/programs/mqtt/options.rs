//! What a client connects to, and on which terms.

use angd_core::config::Limits;

use crate::config::Mqtt;
use crate::tls;

/// How many unacknowledged messages a broker may send. Mosquitto queues only 1,000 beyond these.
pub const RECEIVE_MAXIMUM: u16 = 16_384;

/// What a client connects to, and as whom.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientOptions {
    pub mqtt: Mqtt,
    pub client_id: String,
    pub session: Session,
    /// Subscribed to at QoS 1, again after each connection.
    pub filters: Vec<String>,
    /// Whether a message waits for [`WriteBatch::acknowledge`](super::WriteBatch::acknowledge).
    pub manual_acks: bool,
    /// A longer payload arrives cut short, though still longer than this.
    pub payload_bytes: usize,
    /// A daemon's prefix. Under it, a retained topic says `online` while every filter is granted, and
    /// `offline` otherwise; and on another topic, daemons find each other.
    pub prefix: Option<String>,
    /// Messages at QoS 0 under this prefix are now and then sent at QoS 1, to check that the broker takes
    /// them.
    pub checks: Option<String>,
    /// In MQTT 5, the seconds for which a broker holds back the `offline` of a broken connection, in case
    /// the session is taken up again.
    pub will_delay: Option<u32>,
}

impl ClientOptions {
    pub(super) fn presence(&self) -> Option<String> {
        self.prefix.as_deref().map(angd_core::topic::status)
    }

    /// A clean session under an id of its own, which starts with `name`.
    pub fn new(mqtt: Mqtt, name: &str, filters: &[&str]) -> Self {
        Self {
            mqtt,
            client_id: format!("{name}-{}", random_hex::<4>()),
            session: Session::Clean,
            filters: filters.iter().map(|&filter| filter.into()).collect(),
            manual_acks: false,
            payload_bytes: Limits::default().payload_bytes,
            prefix: None,
            checks: None,
            will_delay: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Session {
    Clean,
    /// The broker queues messages between connections. `held` has the filters that an earlier run
    /// may have left subscribed. If they are unknown, the broker's session is discarded first.
    Persistent {
        held: Option<Vec<String>>,
    },
}

/// `N` bytes from the system's generator, in hexadecimal.
pub fn random_hex<const N: usize>() -> String {
    let mut bytes = [0; N];
    tls::provider()
        .secure_random
        .fill(&mut bytes)
        .expect("the system has a random number generator");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
