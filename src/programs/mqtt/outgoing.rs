//! The packets that a client sends, in MQTT 5 and 3.1.1.

use angd_core::time::{Micros, SECOND};
use bytes::BytesMut;
use rumqttc::mqttbytes::v4;
use rumqttc::v5::mqttbytes::v5;

use super::{ClientOptions, Publish, RECEIVE_MAXIMUM, Session};

/// How long a broker keeps a persistent session for a client that has gone: 30 days.
pub const SESSION_EXPIRY_SECONDS: u32 = 30 * 24 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V5,
    V311,
}

/// How the last will is to be published. A broker refuses a connection that asks for more than it has.
#[derive(Clone, Copy, PartialEq)]
pub struct Will {
    pub at_least_once: bool,
    pub retain: bool,
}

/// What a CONNECT asks for.
#[derive(Clone, Copy)]
pub struct Connect<'a> {
    pub options: &'a ClientOptions,
    pub clean: bool,
    pub will: Will,
}

#[derive(Clone)]
pub enum Outgoing<'a> {
    Connect(Connect<'a>),
    Publish {
        message: Publish,
        id: u16,
        dup: bool,
    },
    Ack(u16),
    Subscribe(u16, Vec<String>),
    Unsubscribe(u16, Vec<String>),
    Ping,
    Disconnect,
}

fn v5_qos(at_least_once: bool) -> rumqttc::v5::mqttbytes::QoS {
    use rumqttc::v5::mqttbytes::QoS;
    if at_least_once {
        QoS::AtLeastOnce
    } else {
        QoS::AtMostOnce
    }
}

fn v4_qos(at_least_once: bool) -> rumqttc::QoS {
    if at_least_once {
        rumqttc::QoS::AtLeastOnce
    } else {
        rumqttc::QoS::AtMostOnce
    }
}

fn expiring(after: Micros) -> v5::PublishProperties {
    v5::PublishProperties {
        message_expiry_interval: Some(u32::try_from(after / SECOND + 1).unwrap_or(u32::MAX)),
        ..Default::default()
    }
}

fn delayed(seconds: u32) -> v5::LastWillProperties {
    v5::LastWillProperties {
        delay_interval: Some(seconds),
        payload_format_indicator: None,
        message_expiry_interval: None,
        content_type: None,
        response_topic: None,
        correlation_data: None,
        user_properties: Vec::new(),
    }
}

impl Connect<'_> {
    fn v5(self) -> v5::Packet {
        let Self { options, will, .. } = self;
        let persistent = options.session != Session::Clean;
        let connect = v5::Connect {
            keep_alive: keep_alive_seconds(options),
            client_id: options.client_id.clone(),
            clean_start: self.clean,
            properties: Some(v5::ConnectProperties {
                session_expiry_interval: persistent.then_some(SESSION_EXPIRY_SECONDS),
                receive_maximum: Some(RECEIVE_MAXIMUM),
                ..v5::ConnectProperties::new()
            }),
        };
        let (qos, delay) = (v5_qos(will.at_least_once), options.will_delay.map(delayed));
        let will = |topic| v5::LastWill::new(topic, "offline", qos, will.retain, delay);
        let login = options.mqtt.login.as_ref();
        let login = login.map(|login| v5::Login::new(&login.user, &login.password.0));
        v5::Packet::Connect(connect, options.presence().map(will), login)
    }

    fn v4(self) -> v4::Packet {
        let Self { options, will, .. } = self;
        let qos = v4_qos(will.at_least_once);
        let will = |topic| v4::LastWill::new(topic, "offline", qos, will.retain);
        let login = options.mqtt.login.as_ref();
        v4::Packet::Connect(v4::Connect {
            keep_alive: keep_alive_seconds(options),
            clean_session: self.clean,
            last_will: options.presence().map(will),
            login: login.map(|login| v4::Login::new(&login.user, &login.password.0)),
            ..v4::Connect::new(&options.client_id)
        })
    }
}

impl Outgoing<'_> {
    /// A message that is sent for the first time: at QoS 0 if its `id` is 0.
    pub fn publish(message: Publish, id: u16) -> Self {
        let dup = false;
        Self::Publish { message, id, dup }
    }

    /// Appends the packet, unless it is larger than `limit`.
    pub fn write(self, version: Version, limit: Option<u32>, wire: &mut BytesMut) -> bool {
        let start = wire.len();
        let written = match version {
            Version::V5 => self.v5().write(wire, limit).is_ok(),
            Version::V311 => self.v4().write(wire, usize::MAX).is_ok(),
        };
        if !written {
            wire.truncate(start);
        }
        written
    }

    fn v5(self) -> v5::Packet {
        match self {
            Self::Connect(connect) => connect.v5(),
            Self::Publish { message, id, dup } => v5::Packet::Publish(v5::Publish {
                dup,
                qos: v5_qos(id != 0),
                retain: message.retain,
                topic: message.topic.into(),
                pkid: id,
                payload: message.payload,
                properties: message.expiry.map(expiring),
            }),
            Self::Ack(id) => v5::Packet::PubAck(v5::PubAck::new(id, None)),
            Self::Subscribe(pkid, filters) => {
                let filter = |path| v5::Filter::new(path, v5_qos(true));
                v5::Packet::Subscribe(v5::Subscribe {
                    pkid,
                    filters: filters.iter().map(filter).collect(),
                    properties: None,
                })
            }
            Self::Unsubscribe(pkid, filters) => v5::Packet::Unsubscribe(v5::Unsubscribe {
                pkid,
                filters,
                properties: None,
            }),
            Self::Ping => v5::Packet::PingReq(v5::PingReq),
            Self::Disconnect => v5::Packet::Disconnect(v5::Disconnect::new(
                v5::DisconnectReasonCode::NormalDisconnection,
            )),
        }
    }

    fn v4(self) -> v4::Packet {
        match self {
            Self::Connect(connect) => connect.v4(),
            Self::Publish { message, id, dup } => v4::Packet::Publish(v4::Publish {
                dup,
                qos: v4_qos(id != 0),
                retain: message.retain,
                topic: message.topic,
                pkid: id,
                payload: message.payload,
            }),
            Self::Ack(id) => v4::Packet::PubAck(v4::PubAck::new(id)),
            Self::Subscribe(pkid, filters) => {
                let filter = |path| v4::SubscribeFilter::new(path, v4_qos(true));
                let filters = filters.into_iter().map(filter).collect();
                v4::Packet::Subscribe(v4::Subscribe { pkid, filters })
            }
            Self::Unsubscribe(pkid, topics) => {
                v4::Packet::Unsubscribe(v4::Unsubscribe { pkid, topics })
            }
            Self::Ping => v4::Packet::PingReq,
            Self::Disconnect => v4::Packet::Disconnect,
        }
    }
}

pub fn keep_alive_seconds(options: &ClientOptions) -> u16 {
    u16::try_from(options.mqtt.keep_alive / SECOND).unwrap_or(u16::MAX)
}
