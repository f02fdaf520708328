//! The packets that a client receives, in MQTT 5 and 3.1.1.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use rumqttc::mqttbytes::v4;
use rumqttc::v5::mqttbytes::v5;

use super::outgoing::Version;
use super::{BrokerTerms, Message, Receipt};

/// A topic with its length, and a packet id.
const LONGEST_PUBLISH_HEADER: usize = 2 + u16::MAX as usize + 2;
const PUBLISH_TYPE: u8 = 3;
pub(super) const ACK_TYPE: u8 = 4;
const DISCONNECT_TYPE: u8 = 14;

pub enum Incoming {
    Accepted(BrokerTerms),
    Refused(v5::ConnectReturnCode),
    Message(Message),
    /// With the reason, if the broker did not take the message.
    Ack(u16, Option<String>),
    /// For each filter, the reason if it was refused.
    Subscribed(Vec<Option<String>>),
    Unsubscribed,
    /// With the reason code.
    Disconnected(u8),
    Other,
}

/// Cuts the bytes from a broker into packets.
pub struct Decoder {
    pub buffer: BytesMut,
    pub version: Version,
    pub payload_bytes: usize,
    /// What is still to come of an oversize message.
    skip: usize,
}

impl Decoder {
    pub fn new(version: Version, payload_bytes: usize) -> Self {
        Self {
            buffer: BytesMut::new(),
            version,
            payload_bytes,
            skip: 0,
        }
    }

    /// The next packet, once all of it is in the buffer.
    pub fn packet(&mut self) -> Result<Option<Incoming>, String> {
        let skipped = self.skip.min(self.buffer.len());
        self.buffer.advance(skipped);
        self.skip -= skipped;
        let Some((header, length)) = fixed_header(&self.buffer)? else {
            return Ok(None);
        };
        let kept = length.min(LONGEST_PUBLISH_HEADER + self.payload_bytes + 1);
        if self.buffer.len() < header + kept {
            return Ok(None);
        }
        let packet = if kept < length {
            self.skip = length - kept;
            from_v4(self.oversize(header, kept)?)
        } else if self.buffer[0] >> 4 == ACK_TYPE {
            ack(&self.buffer.split_to(header + length)[header..])?
        } else if self.buffer[0] >> 4 == DISCONNECT_TYPE {
            // Not left to rumqttc, which fails on a reason without properties, as Mosquitto sends it.
            let packet = self.buffer.split_to(header + length);
            Incoming::Disconnected(packet.get(header).copied().unwrap_or(0))
        } else if self.version == Version::V5 {
            from_v5(v5::Packet::read(&mut self.buffer, None).map_err(|e| e.to_string())?)
        } else {
            from_v4(v4::Packet::read(&mut self.buffer, usize::MAX).map_err(|e| e.to_string())?)
        };
        Ok(Some(packet))
    }

    /// Reads the first `kept` bytes of a message as if they were all. Both versions start alike;
    /// MQTT 5's properties, which may themselves be cut, are left as part of the payload.
    fn oversize(&mut self, header: usize, kept: usize) -> Result<v4::Packet, String> {
        let packet = self.buffer.split_to(header + kept);
        if packet[0] >> 4 != PUBLISH_TYPE {
            return Err("a control packet is too large".into());
        }
        let mut cut = BytesMut::from(&packet[..1]);
        for shift in [0, 7, 14] {
            cut.put_u8((kept >> shift) as u8 | 0x80);
        }
        cut.put_u8((kept >> 21) as u8);
        cut.extend_from_slice(&packet[header..]);
        v4::Packet::read(&mut cut, usize::MAX).map_err(|error| error.to_string())
    }
}

/// The length of the fixed header, and of what follows it.
pub(super) fn fixed_header(bytes: &[u8]) -> Result<Option<(usize, usize)>, String> {
    let mut length = 0;
    for (index, byte) in bytes.iter().skip(1).enumerate() {
        if index == 4 {
            return Err("a packet's length is malformed".into());
        }
        length |= usize::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            return Ok(Some((index + 2, length)));
        }
    }
    Ok(None)
}

/// Not left to rumqttc, which takes Mosquitto's answer to a message past `message_size_limit` for a
/// bad packet.
fn ack(body: &[u8]) -> Result<Incoming, String> {
    let Some((id, rest)) = body.split_first_chunk() else {
        return Err("an acknowledgement has no packet id".into());
    };
    let refusal = match rest.first() {
        None | Some(..0x80) => None,
        Some(0x87) => Some("not authorised".to_owned()),
        Some(0x90) => Some("the topic is invalid".to_owned()),
        Some(0x95) => Some("too large".to_owned()),
        Some(0x97) => Some("over a quota".to_owned()),
        Some(code) => Some(format!("reason code {code:#x}")),
    };
    Ok(Incoming::Ack(u16::from_be_bytes(*id), refusal))
}

/// Why a broker has ended a connection.
pub fn disconnect_reason(code: u8) -> String {
    let why = match code {
        0x00 => return "the broker closed the connection".into(),
        0x87 => "not authorised",
        0x89 => "it is busy",
        0x8b => "it is shutting down",
        0x8d => "no packet within the keep-alive",
        0x95 => "a packet is too large",
        0x96 => "too many messages",
        0x97 => "over a quota",
        0x98 => "by an administrator",
        code => &format!("reason code {code:#x}"),
    };
    format!("the broker closed the connection ({why})")
}

fn message(topic: String, payload: Bytes, retained: bool, dup: bool, packet_id: u16) -> Incoming {
    Incoming::Message(Message {
        topic,
        payload,
        retained,
        dup,
        packet_id,
        receipt: Receipt::None,
    })
}

fn from_v5(packet: v5::Packet) -> Incoming {
    match packet {
        v5::Packet::ConnAck(ack) if ack.code == v5::ConnectReturnCode::Success => {
            let properties = ack.properties.as_ref();
            Incoming::Accepted(BrokerTerms {
                resumed: ack.session_present,
                receive_maximum: properties.and_then(|p| p.receive_max),
                packet_bytes: properties.and_then(|p| p.max_packet_size),
                keep_alive: properties.and_then(|p| p.server_keep_alive),
                session_expiry: properties.and_then(|p| p.session_expiry_interval),
                max_qos: properties.and_then(|p| p.max_qos),
                refuses_retain: properties.and_then(|p| p.retain_available) == Some(0),
            })
        }
        v5::Packet::ConnAck(ack) => Incoming::Refused(ack.code),
        v5::Packet::Publish(p) => {
            let topic = String::from_utf8_lossy(&p.topic).into_owned();
            message(topic, p.payload, p.retain, p.dup, p.pkid)
        }
        v5::Packet::SubAck(ack) => {
            let refusal = |code| match code {
                v5::SubscribeReasonCode::Success(_) => None,
                reason => Some(format!("{reason:?}")),
            };
            Incoming::Subscribed(ack.return_codes.into_iter().map(refusal).collect())
        }
        v5::Packet::UnsubAck(_) => Incoming::Unsubscribed,
        _ => Incoming::Other,
    }
}

fn from_v4(packet: v4::Packet) -> Incoming {
    use {v4::ConnectReturnCode as Old, v5::ConnectReturnCode as New};
    match packet {
        v4::Packet::ConnAck(ack) => match ack.code {
            Old::Success => Incoming::Accepted(BrokerTerms {
                resumed: ack.session_present,
                ..BrokerTerms::default()
            }),
            Old::RefusedProtocolVersion => Incoming::Refused(New::UnsupportedProtocolVersion),
            Old::BadClientId => Incoming::Refused(New::ClientIdentifierNotValid),
            Old::ServiceUnavailable => Incoming::Refused(New::ServerUnavailable),
            Old::BadUserNamePassword => Incoming::Refused(New::BadUserNamePassword),
            Old::NotAuthorized => Incoming::Refused(New::NotAuthorized),
        },
        v4::Packet::Publish(p) => message(p.topic, p.payload, p.retain, p.dup, p.pkid),
        v4::Packet::SubAck(ack) => {
            let refusal =
                |code| (code == v4::SubscribeReasonCode::Failure).then(|| "Failure".into());
            Incoming::Subscribed(ack.return_codes.into_iter().map(refusal).collect())
        }
        v4::Packet::UnsubAck(_) => Incoming::Unsubscribed,
        _ => Incoming::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mqtt::Publish;
    use crate::mqtt::outgoing::Outgoing;

    #[test]
    fn an_oversize_message_is_cut_as_it_arrives_and_the_next_is_whole() {
        for version in [Version::V5, Version::V311] {
            let mut wire = BytesMut::new();
            for (id, size) in [(7, 3_000_000), (8, 1000)] {
                let message = Publish::at_least_once("état/x", vec![b'x'; size]);
                assert!(Outgoing::publish(message, id).write(version, None, &mut wire));
            }
            let mut decoder = Decoder::new(version, 1000);
            let mut seen = Vec::new();
            for chunk in wire.chunks(4093) {
                decoder.buffer.extend_from_slice(chunk);
                assert!(decoder.buffer.len() < 100_000);
                while let Some(Incoming::Message(m)) = decoder.packet().unwrap() {
                    assert_eq!(m.topic, "état/x");
                    seen.push((m.packet_id, m.payload.len().min(1001)));
                }
            }
            assert_eq!(seen, [(7, 1001), (8, 1000)]);
        }
    }
}
