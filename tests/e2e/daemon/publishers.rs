//! How the embedded broker answers publishers that do and do not wait for their acknowledgements.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::BytesMut;
use rumqttc::QoS;
use rumqttc::mqttbytes::Error::InsufficientBytes;
use rumqttc::mqttbytes::v4::{Connect, Packet, Publish, Subscribe};

use crate::support::{Angd, Broker, DEADLINE};

const MODEL: &str = "[model.m]\ntopic = 'plant'\ntarget = 'heat'\ninputs = ['load']";

struct Publisher {
    socket: TcpStream,
    input: BytesMut,
}

impl Publisher {
    fn connect(angd: &Angd) -> Self {
        let socket = TcpStream::connect(angd.url.trim_start_matches("mqtt://")).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        let (input, mut wire) = (BytesMut::new(), BytesMut::new());
        let mut publisher = Self { socket, input };
        let connect = Connect {
            keep_alive: 600,
            ..Connect::new("sensor")
        };
        connect.write(&mut wire).unwrap();
        publisher.socket.write_all(&wire).unwrap();
        assert!(matches!(publisher.next(), Packet::ConnAck(_)));
        publisher
    }

    fn send(&mut self, topic: &str, qos: QoS, pkid: u16, padding: usize) {
        let payload = format!(r#"{{"load":{pkid},"heat":{pkid}}}{}"#, " ".repeat(padding));
        let (publish, mut wire) = (Publish::new(topic, qos, payload), BytesMut::new());
        Publish { pkid, ..publish }.write(&mut wire).unwrap();
        self.socket.write_all(&wire).unwrap();
    }

    fn next(&mut self) -> Packet {
        loop {
            match Packet::read(&mut self.input, usize::MAX) {
                Err(InsufficientBytes(_)) => {}
                packet => return packet.unwrap(),
            }
            let mut chunk = [0; 4096];
            let length = self.socket.read(&mut chunk).unwrap();
            assert!(length > 0, "the broker hung up");
            self.input.extend_from_slice(&chunk[..length]);
        }
    }

    fn has_more(&self) -> bool {
        self.socket.set_nonblocking(true).unwrap();
        let has_come = self.socket.peek(&mut [0]).is_ok();
        self.socket.set_nonblocking(false).unwrap();
        has_come || !self.input.is_empty()
    }

    fn expect_ack(&mut self, id: u16) {
        let packet = self.next();
        assert!(
            matches!(&packet, Packet::PubAck(ack) if ack.pkid == id),
            "{id}: {packet:?}"
        );
    }
}

fn readings(angd: &Angd) -> u64 {
    let models: serde_json::Value = serde_json::from_str(&angd.get("/api/models").1).unwrap();
    models["models"][0]["readings"].as_u64().unwrap()
}

#[test]
fn the_readings_of_a_publisher_that_does_not_wait_share_syncs_and_outlive_a_kill() {
    const COUNT: u16 = 64;
    /// A connection's first messages are answered at once.
    const FIRST: u16 = 16;
    let mut angd = Angd::start(&Broker::Embedded, MODEL);
    let mut publisher = Publisher::connect(&angd);
    let (mut answered, mut syncs) = (0, 0);
    for id in 1..=COUNT {
        publisher.send("plant", QoS::AtLeastOnce, id, 0);
        std::thread::sleep(Duration::from_millis(200));
        // The answers that one sync allows come together.
        syncs += u16::from(id > FIRST && publisher.has_more());
        while publisher.has_more() {
            answered += 1;
            publisher.expect_ack(answered);
        }
    }
    (answered + 1..=COUNT).for_each(|id| publisher.expect_ack(id));
    // There are two, unless a busy machine makes the publisher pause.
    assert!((1..(COUNT - FIRST) / 2).contains(&syncs), "{syncs}");
    angd.kill();
    angd.resume();
    assert_eq!(readings(&angd), u64::from(COUNT));
}

#[test]
fn a_publisher_with_any_window_gets_its_answers_in_order_among_whole_messages() {
    const COUNT: u16 = 300;
    let angd = Angd::start(&Broker::Embedded, MODEL);
    for window in [1, 2, 20, COUNT] {
        let (mut publisher, mut wire) = (Publisher::connect(&angd), BytesMut::new());
        let subscribe = Subscribe::new("other", QoS::AtMostOnce);
        Subscribe {
            pkid: 999,
            ..subscribe
        }
        .write(&mut wire)
        .unwrap();
        publisher.socket.write_all(&wire).unwrap();
        assert!(matches!(publisher.next(), Packet::SubAck(_)));
        let (mut sent, mut answered, mut echoes) = (0, 0, 0);
        while answered < COUNT || echoes < COUNT / 10 {
            while sent < COUNT.min(answered + window) {
                sent += 1;
                // No model reads these, and they come back in several reads.
                let (topic, padding) = match sent % 10 {
                    0 => ("other", 20_000),
                    _ => ("plant", 0),
                };
                publisher.send(topic, QoS::AtLeastOnce, sent, padding);
            }
            match publisher.next() {
                Packet::PubAck(ack) => {
                    answered += 1;
                    assert_eq!(ack.pkid, answered);
                }
                Packet::Publish(echo) => {
                    echoes += 1;
                    assert!(echo.payload.ends_with(&[b' '; 20_000]));
                }
                other => panic!("{other:?}"),
            }
        }
        publisher.send("plant", QoS::ExactlyOnce, 500, 0);
        assert!(matches!(publisher.next(), Packet::PubRec(_)));
    }
    assert_eq!(readings(&angd), 4 * u64::from(COUNT / 10 * 9 + 1));
}
