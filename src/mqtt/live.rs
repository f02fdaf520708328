//! One connection: it subscribes, reads, writes and keeps alive.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use rumqttc::v5::mqttbytes::v5::DisconnectReasonCode;
use tokio::io::{AsyncReadExt, ReadHalf};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior};

use super::dial::{Connection, Stream};
use super::incoming::{Decoder, Incoming};
use super::outgoing::{Outgoing, keep_alive_seconds};
use super::shared::Shared;
use super::{Event, Options, Publish, Receipt, tls};
use crate::fault::printable;

/// How soon refused filters are asked for again.
const ASK_AGAIN: Duration = Duration::from_secs(10);
const READ_BYTES: usize = 64 << 10;
const SUBSCRIBE_ID: u16 = 1;
const UNSUBSCRIBE_ID: u16 = 2;
const PRESENCE_ID: u16 = 3;

/// Why a connection ended.
pub enum End {
    Closed,
    Reconfigured,
    HungUp,
    TakenOver,
    Failed(String),
}

pub struct Live<'a> {
    shared: &'a Shared,
    options: Options,
    number: u64,
    reader: ReadHalf<Box<dyn Stream>>,
    decoder: Decoder,
    keep_alive: Duration,
    heard: Instant,
    /// While events wait here, nothing more is read.
    pub undelivered: VecDeque<Event>,
    /// The filters that the broker may hold.
    held: &'a mut Vec<String>,
    /// The filters of the last SUBSCRIBE, and when it went.
    asked: (Vec<String>, Instant),
    /// Answers to SUBSCRIBE and UNSUBSCRIBE that are still to come.
    awaited: usize,
    /// Filters, with the broker's reasons.
    refused: Vec<(String, String)>,
}

impl<'a> Live<'a> {
    pub fn new(
        shared: &'a Shared,
        options: Options,
        connection: Connection,
        held: &'a mut Vec<String>,
    ) -> Self {
        let (decoder, terms) = (connection.decoder, connection.terms);
        let (reader, writer) = tokio::io::split(connection.stream);
        let keep_alive = terms.keep_alive.filter(|&seconds| seconds > 0);
        let keep_alive = keep_alive.unwrap_or(keep_alive_seconds(&options));
        let resumed = terms.resumed;
        if !resumed {
            held.clear();
        }
        let checked = options.checks_delivery;
        Self {
            shared,
            options,
            number: shared
                .outbox()
                .attach(writer, decoder.version, terms, checked),
            reader,
            decoder,
            keep_alive: Duration::from_secs(keep_alive.max(1).into()),
            heard: Instant::now(),
            undelivered: [Event::Connected { resumed }].into(),
            held,
            asked: (Vec::new(), Instant::now()),
            awaited: 0,
            refused: Vec::new(),
        }
    }

    pub async fn run(
        &mut self,
        watched: &mut watch::Receiver<Options>,
        events: &mpsc::Sender<Event>,
    ) -> End {
        let shared = self.shared;
        self.subscribe(self.options.filters.clone());
        let mut pings = tokio::time::interval(self.keep_alive / 2);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut outcome = self.decode();
        while outcome.is_ok() {
            let closing = shared.closing.is_cancelled();
            if self.decoder.buffer.capacity() - self.decoder.buffer.len() < READ_BYTES / 4 {
                self.decoder.buffer.reserve(READ_BYTES);
            }
            let write = poll_fn(|context| {
                let mut outbox = shared.outbox();
                let written = outbox.poll_write(context);
                shared.progress.notify_waiters();
                match written {
                    Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
                    _ if closing && outbox.is_empty() => Poll::Ready(Ok(())),
                    _ => Poll::Pending,
                }
            });
            outcome = tokio::select! {
                biased;
                room = events.reserve(), if !self.undelivered.is_empty() => {
                    if let (Some(event), Ok(room)) = (self.undelivered.pop_front(), room) {
                        room.send(event);
                    }
                    self.heard = Instant::now();
                    Ok(())
                }
                written = write => match written {
                    Ok(()) => Err(self.leave().await),
                    Err(error) => Err(broken(&error)),
                },
                _ = pings.tick() => self.ping(),
                () = shared.closing.cancelled(), if !closing => Ok(()),
                Ok(()) = watched.changed(), if self.awaited == 0 => {
                    let options = watched.borrow_and_update().clone();
                    self.configure(options).await
                }
                read = self.reader.read_buf(&mut self.decoder.buffer),
                    if self.undelivered.is_empty() => match read {
                    Ok(0) => Err(End::HungUp),
                    Ok(_) => self.decode(),
                    Err(error) => Err(broken(&error)),
                },
                () = shared.work.notified() => Ok(()),
            };
            if closing {
                self.undelivered.clear();
            }
        }
        match outcome {
            Err(End::HungUp) if self.awaited > 0 => {
                End::Failed("the broker hung up on the subscription; check its access rules".into())
            }
            outcome => outcome.err().unwrap_or(End::Closed),
        }
    }

    fn ping(&mut self) -> Result<(), End> {
        // Pings go twice in each keep-alive, so by now two have had no answer.
        if self.undelivered.is_empty() && self.heard.elapsed() > self.keep_alive * 5 / 4 {
            return Err(End::Failed("the broker has stopped answering".into()));
        }
        self.shared.outbox().put(Outgoing::Ping);
        if self.awaited == 0 && !self.refused.is_empty() && self.asked.1.elapsed() > ASK_AGAIN {
            self.subscribe(
                self.refused
                    .iter()
                    .map(|refused| refused.0.clone())
                    .collect(),
            );
        }
        Ok(())
    }

    async fn configure(&mut self, options: Options) -> Result<(), End> {
        if options.mqtt != self.options.mqtt {
            let _ = tokio::time::timeout(Duration::from_secs(1), self.leave()).await;
            return Err(End::Reconfigured);
        }
        self.decoder.payload_bytes = options.payload_bytes;
        self.options = options;
        // Also to those it has, so that a new model gets their retained messages.
        self.subscribe(self.options.filters.clone());
        Ok(())
    }

    /// Old filters go first: one that overlaps a new one would double its messages.
    fn subscribe(&mut self, filters: Vec<String>) {
        let mut old = self.held.clone();
        old.retain(|filter| !self.options.filters.contains(filter));
        self.held.retain(|filter| !filters.contains(filter));
        self.held.extend(filters.iter().cloned());
        if !old.is_empty() {
            self.shared
                .outbox()
                .put(Outgoing::Unsubscribe(UNSUBSCRIBE_ID, old));
            self.awaited += 1;
        }
        if !filters.is_empty() {
            self.shared
                .outbox()
                .put(Outgoing::Subscribe(SUBSCRIBE_ID, &filters));
            self.awaited += 1;
        }
        self.refused.clear();
        self.asked = (filters, Instant::now());
        self.answered(0);
    }

    fn answered(&mut self, answers: usize) {
        self.awaited = self.awaited.saturating_sub(answers);
        if self.awaited > 0 {
            return;
        }
        self.held.clone_from(&self.options.filters);
        let refused = self.refused.iter();
        let refused =
            refused.map(|(filter, reason)| format!("{} ({reason})", printable(filter, 200)));
        let refused = refused.collect::<Vec<_>>().join(", ");
        self.announce(if refused.is_empty() {
            "online"
        } else {
            "offline"
        });
        self.undelivered.push_back(Event::Subscribed {
            filters: self.held.clone(),
            refusal: (!refused.is_empty()).then(|| {
                format!("the broker refused the subscription to {refused}; check its access rules")
            }),
        });
    }

    fn announce(&self, presence: &'static str) {
        if let Some(topic) = &self.options.presence {
            self.shared.outbox().put(Outgoing::Publish {
                message: Publish::at_least_once(topic, presence).retained(),
                id: PRESENCE_ID,
                dup: false,
            });
        }
    }

    fn decode(&mut self) -> Result<(), End> {
        self.heard = Instant::now();
        let garbled = |cause| End::Failed(format!("the broker sent a bad packet: {cause}"));
        while let Some(packet) = self.decoder.packet().map_err(garbled)? {
            match packet {
                Incoming::Message(mut message) => {
                    let (connection, id) = (self.number, message.packet_id);
                    if id != 0 && self.options.manual_acks {
                        message.receipt = Receipt::Packet { connection, id };
                    } else if id != 0 {
                        self.shared.outbox().put(Outgoing::Ack(id));
                    }
                    match self.undelivered.back_mut() {
                        Some(Event::Messages(messages)) => messages.push(message),
                        _ => self.undelivered.push_back(Event::Messages(vec![message])),
                    }
                }
                Incoming::Ack(PRESENCE_ID, Some(reason)) => tracing::warn!(
                    "the broker refused the status message ({reason}), and may drop predictions \
                     too; let this user publish to angd/#"
                ),
                Incoming::Ack(id, refusal) => self.shared.outbox().answered(id, refusal),
                Incoming::Subscribed(reasons) => {
                    let answers = self.asked.0.iter().zip(reasons);
                    let refused = answers.filter_map(|(filter, why)| Some((filter.clone(), why?)));
                    self.refused = refused.collect();
                    self.answered(1);
                }
                Incoming::Unsubscribed => self.answered(1),
                Incoming::Disconnected(DisconnectReasonCode::SessionTakenOver) => {
                    return Err(End::TakenOver);
                }
                Incoming::Disconnected(reason) => {
                    let cause = format!("the broker closed the connection ({reason:?})");
                    return Err(End::Failed(cause));
                }
                Incoming::Accepted(_) | Incoming::Refused(_) | Incoming::Other => {}
            }
        }
        Ok(())
    }

    /// Says goodbye, and reads on until the broker hangs up: closing a socket with unread bytes
    /// resets it, and the broker may then lose our last packets.
    async fn leave(&mut self) -> End {
        self.announce("offline");
        self.shared.outbox().put(Outgoing::Disconnect);
        let written = poll_fn(|context| self.shared.outbox().poll_shutdown(context));
        let mut sink = tokio::io::sink();
        let _ = tokio::join!(written, tokio::io::copy(&mut self.reader, &mut sink));
        End::Closed
    }
}

fn broken(error: &std::io::Error) -> End {
    use std::io::ErrorKind::*;
    match error.kind() {
        UnexpectedEof | ConnectionReset | BrokenPipe => End::HungUp,
        _ => End::Failed(tls::explain(error).unwrap_or(format!("the connection failed: {error}"))),
    }
}
