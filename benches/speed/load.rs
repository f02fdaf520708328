//! The client that sends readings and counts the answers. It shares the processors with what it
//! measures, so it is a plain socket that reads and writes many packets at a time.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::{Bytes, BytesMut};
use rumqttc::QoS;
use rumqttc::mqttbytes::Error::InsufficientBytes;
use rumqttc::mqttbytes::v4::{Connect, Packet, Publish, Subscribe};

use crate::plant::Plant;

/// Unanswered readings in a flood. Mosquitto drops what a client has not taken beyond 1,000.
const WINDOW: usize = 900;
/// An answer that takes this long is missing.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Load<'p> {
    sender: Sender<'p>,
    receiver: Receiver,
}

struct Sender<'p> {
    socket: TcpStream,
    plant: &'p Plant,
    /// Used in turn.
    topics: Vec<String>,
    qos: QoS,
    sent: usize,
}

struct Receiver {
    socket: TcpStream,
    chunk: Vec<u8>,
    buffer: BytesMut,
    latest: Bytes,
}

impl Sender<'_> {
    fn send(&mut self, count: usize) -> Result<()> {
        let mut wire = BytesMut::with_capacity(128 * count);
        for number in self.sent..self.sent + count {
            let topic = &self.topics[number % self.topics.len()];
            // One more in each round, so that a topic's rows follow each other as in the table.
            let row = number / self.topics.len() + number % self.topics.len();
            let mut publish = Publish::from_bytes(topic, self.qos, self.plant.payload(row).clone());
            publish.pkid = (number % usize::from(u16::MAX)) as u16 + 1;
            publish.write(&mut wire)?;
        }
        self.sent += count;
        Ok(self.socket.write_all(&wire)?)
    }
}

impl Receiver {
    /// How many messages one read completes; `None` if nothing came in time.
    fn read(&mut self) -> Result<Option<usize>> {
        let length = match self.socket.read(&mut self.chunk) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            length => length?,
        };
        ensure!(length > 0, "the broker hung up");
        self.buffer.extend_from_slice(&self.chunk[..length]);
        let mut count = 0;
        loop {
            match Packet::read(&mut self.buffer, usize::MAX) {
                Ok(Packet::Publish(message)) => (count, self.latest) = (count + 1, message.payload),
                Ok(_) => {}
                Err(InsufficientBytes(_)) => return Ok(Some(count)),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn answers(&mut self) -> Result<usize> {
        self.read()?.context("a prediction is missing")
    }
}

impl<'p> Load<'p> {
    pub fn connect(port: u16, plant: &'p Plant, topics: Vec<String>, qos: QoS) -> Result<Self> {
        let mut socket = TcpStream::connect(("127.0.0.1", port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut wire = BytesMut::new();
        // It sends no pings, and may rest between runs.
        let connect = Connect {
            keep_alive: 3600,
            ..Connect::new("load")
        };
        connect.write(&mut wire)?;
        let mut subscribe = Subscribe::new("angd/plant/#", QoS::AtMostOnce);
        subscribe.pkid = 1;
        subscribe.write(&mut wire)?;
        socket.write_all(&wire)?;
        // CONNACK and SUBACK.
        socket.read_exact(&mut [0; 9])?;
        let receiver = Receiver {
            socket: socket.try_clone()?,
            chunk: vec![0; 1 << 18],
            buffer: BytesMut::new(),
            latest: Bytes::new(),
        };
        let sender = Sender {
            socket,
            plant,
            topics,
            qos,
            sent: 0,
        };
        Ok(Self { sender, receiver })
    }

    /// Sends a new model's first readings, not all of which angd answers.
    pub fn introduce(&mut self) -> Result<()> {
        self.sender.send(32)?;
        while self.receiver.answers()? == 0 {}
        let socket = &self.sender.socket;
        socket.set_read_timeout(Some(Duration::from_millis(300)))?;
        while self.receiver.read()?.is_some() {}
        Ok(socket.set_read_timeout(Some(PATIENCE))?)
    }

    /// Sends as fast as the answers come, until `most` are sent or `seconds` have passed, and
    /// waits for every answer. Returns how many there were.
    pub fn flood(&mut self, most: usize, seconds: f64) -> Result<usize> {
        let (start, mut sent, mut answered) = (Instant::now(), 0, 0);
        loop {
            let sending = sent < most && start.elapsed().as_secs_f64() < seconds;
            if !sending && answered == sent {
                return Ok(sent);
            }
            let room = WINDOW - (sent - answered);
            if sending && room >= WINDOW / 4 {
                self.sender.send(room.min(most - sent))?;
                sent += room.min(most - sent);
            }
            answered += self.receiver.answers()?;
            ensure!(answered <= sent, "there are more answers than readings");
        }
    }

    /// Sends messages for other models, each with its topic, and waits until angd has taken them: a reading follows
    /// each few hundred, and is answered after them.
    pub fn send_others(&mut self, messages: &[(String, Vec<u8>)], retain: bool) -> Result<()> {
        for part in messages.chunks(WINDOW / 2) {
            let mut wire = BytesMut::new();
            for ((topic, payload), pkid) in part.iter().zip(1..) {
                let publish = Publish::new(topic, self.sender.qos, payload.clone());
                Publish {
                    pkid,
                    retain,
                    ..publish
                }
                .write(&mut wire)?;
            }
            self.sender.socket.write_all(&wire)?;
            self.flood(1, f64::INFINITY)?;
        }
        Ok(())
    }

    /// Sends `count` readings, evenly at `rate` a second whether or not they are answered.
    /// Returns when each was sent, and the seconds until its answer.
    pub fn pace(&mut self, count: usize, rate: f64) -> Result<Vec<(Instant, f64)>> {
        let Self { sender, receiver } = self;
        std::thread::scope(|scope| {
            let answers = scope.spawn(|| {
                let mut times = Vec::with_capacity(count);
                while times.len() < count {
                    let answers = receiver.answers()?;
                    times.resize(times.len() + answers, Instant::now());
                }
                anyhow::Ok(times)
            });
            let (start, mut sent) = (Instant::now(), Vec::with_capacity(count));
            for number in 0..count {
                let due = start + Duration::from_secs_f64(number as f64 / rate);
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                sent.push(Instant::now());
                sender.send(1)?;
            }
            let answers = answers.join().expect("the reader does not panic")?;
            let wait = |(sent, answer): (Instant, Instant)| (sent, (answer - sent).as_secs_f64());
            Ok(sent.into_iter().zip(answers).map(wait).collect())
        })
    }

    /// The `value` of the latest answer.
    pub fn latest_value(&self) -> Option<f64> {
        let answer: serde_json::Value = serde_json::from_slice(&self.receiver.latest).ok()?;
        answer["value"].as_f64()
    }
}
