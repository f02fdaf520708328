//! What a broker offers.

/// What the broker said when it accepted the connection.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BrokerTerms {
    pub resumed: bool,
    pub receive_maximum: Option<u16>,
    pub packet_bytes: Option<u32>,
    pub keep_alive: Option<u16>,
    /// In seconds, if it is not what was asked for.
    pub session_expiry: Option<u32>,
    /// The broker's highest QoS; `None` if that is 2.
    pub max_qos: Option<u8>,
    pub refuses_retain: bool,
}

impl BrokerTerms {
    pub fn acknowledges(&self) -> bool {
        self.max_qos != Some(0)
    }
}
