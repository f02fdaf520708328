//! One connection: it subscribes, reads, writes and keeps alive.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use tokio::io::{AsyncReadExt, ReadHalf};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior};

use super::dial::Connection;
use super::incoming::{Decoder, Incoming, disconnect_reason};
use super::other_daemons::{Asking, OtherDaemons};
use super::outgoing::{Outgoing, Version, keep_alive_seconds};
use super::requests::{REQUEST_ID, Requests};
use super::shared::ClientShared;
use super::{BrokerTerms, ClientEvent, ClientOptions, Message, Publish, Receipt, tls};
use crate::tls::Stream;

/// How soon refused filters are asked for again.
const ASK_AGAIN: Duration = Duration::from_secs(10);
const READ_BYTES: usize = 64 << 10;
const OTHER_DAEMONS_ID: u16 = REQUEST_ID + 1;
const PRESENCE_ID: u16 = REQUEST_ID + 2;
/// The reason code of a session that another client has taken.
const TAKEN_OVER: u8 = 0x8e;

/// Why a connection ended.
pub enum End {
    Closed,
    Reconfigured,
    HungUp,
    TakenOver,
    Failed(String),
}

pub struct Live<'a> {
    shared: &'a ClientShared,
    options: ClientOptions,
    number: u64,
    reader: ReadHalf<Box<dyn Stream>>,
    decoder: Decoder,
    keep_alive: Duration,
    heard: Instant,
    /// While events wait here, nothing more is read.
    pub undelivered: VecDeque<ClientEvent>,
    /// The filters that the broker may hold.
    held: &'a mut Vec<String>,
    requests: Requests,
    /// When the latest subscription requests were made.
    asked: Instant,
    terms: BrokerTerms,
    /// Whether the broker has numbered this connection's messages from 1 again; `None` before the first.
    renumbers: Option<bool>,
    other_daemons: Option<OtherDaemons>,
    pub asking: Asking,
}

impl<'a> Live<'a> {
    pub fn new(
        shared: &'a ClientShared,
        options: ClientOptions,
        connection: Connection,
        held: &'a mut Vec<String>,
        asking: Asking,
        clean: bool,
    ) -> Self {
        let (decoder, terms) = (connection.decoder, connection.terms);
        let (reader, writer) = tokio::io::split(connection.stream);
        let keep_alive = terms.keep_alive.filter(|&seconds| seconds > 0);
        let keep_alive = keep_alive.unwrap_or(keep_alive_seconds(&options));
        if !terms.resumed {
            held.clear();
        }
        let connected = ClientEvent::Connected {
            terms,
            lost: !clean && !terms.resumed,
            is_v5: decoder.version == Version::V5,
        };
        let checked = options.checks.as_deref();
        let number = shared
            .outbox()
            .attach(writer, decoder.version, terms, checked);
        let prefix = options.prefix.as_ref();
        Self {
            shared,
            number,
            other_daemons: prefix.map(|prefix| OtherDaemons::new(prefix, &options.client_id)),
            options,
            reader,
            decoder,
            keep_alive: Duration::from_secs(keep_alive.max(1).into()),
            heard: Instant::now(),
            undelivered: [connected].into(),
            held,
            requests: Requests::default(),
            asked: Instant::now(),
            terms,
            renumbers: None,
            asking,
        }
    }

    pub async fn run(
        &mut self,
        watched: &mut watch::Receiver<ClientOptions>,
        events: &mpsc::Sender<ClientEvent>,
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
                Ok(()) = watched.changed(), if self.is_settled() => {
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
            Err(End::HungUp) if !self.requests.are_done() => {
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
        if self.is_settled()
            && self.asked.elapsed() > ASK_AGAIN
            && self.requests.refusal().is_some()
        {
            self.subscribe(self.requests.refused());
        }
        if let Some(other_daemons) = &mut self.other_daemons {
            if other_daemons.has_left(self.keep_alive / 2) {
                self.undelivered.push_back(ClientEvent::OtherDaemon(None));
            }
            if other_daemons.is_call_due() {
                self.call();
            }
        }
        Ok(())
    }

    /// Whether no answer to a subscription is still to come.
    fn is_settled(&self) -> bool {
        self.requests.are_done() && self.asking != Asking::Awaited
    }

    async fn configure(&mut self, options: ClientOptions) -> Result<(), End> {
        if options.mqtt != self.options.mqtt {
            let _ = tokio::time::timeout(Duration::from_secs(1), self.leave()).await;
            return Err(End::Reconfigured);
        }
        self.decoder.payload_bytes = options.payload_bytes;
        self.options = options;
        // Filters that the broker already holds are subscribed to again, so that a new model gets their
        // retained messages.
        self.subscribe(self.options.filters.clone());
        Ok(())
    }

    fn subscribe(&mut self, filters: Vec<String>) {
        let mut old = self.held.clone();
        old.retain(|filter| !self.options.filters.contains(filter));
        self.held.retain(|filter| !filters.contains(filter));
        self.held.extend(filters.iter().cloned());
        (self.requests, self.asked) = (Requests::new(&old, &filters), Instant::now());
        self.ask();
    }

    /// Sends the next request, or if there is none, says how they have gone.
    fn ask(&mut self) {
        if let Some(request) = self.requests.next() {
            return self.shared.outbox().put(request);
        }
        self.held.clone_from(&self.options.filters);
        let refusal = self.requests.refusal();
        self.announce(refusal.is_none());
        self.undelivered.push_back(ClientEvent::Subscribed {
            filters: self.held.clone(),
            refusal,
        });
        if let Some(other_daemons) = &self.other_daemons
            && self.asking == Asking::NotYet
        {
            let request = Outgoing::Subscribe(OTHER_DAEMONS_ID, vec![other_daemons.topic.clone()]);
            self.shared.outbox().put(request);
            self.asking = Asking::Awaited;
        }
    }

    fn subscribed(&mut self, reasons: Vec<Option<String>>) {
        if self.asking != Asking::Awaited {
            self.requests.answered(reasons);
            return self.ask();
        }
        self.asking = Asking::Done;
        if reasons.iter().all(Option::is_none) {
            self.call();
        }
    }

    fn announce(&self, is_online: bool) {
        if let Some(topic) = self.options.presence() {
            let presence = if is_online { "online" } else { "offline" };
            let message = Publish::at_least_once(topic, presence).retained();
            self.shared
                .outbox()
                .put(Outgoing::publish(message, PRESENCE_ID));
        }
    }

    fn call(&mut self) {
        if let Some(message) = self.other_daemons.as_mut().map(OtherDaemons::call) {
            self.shared.outbox().put(Outgoing::publish(message, 0));
        }
    }

    fn receive(&mut self, mut message: Message) {
        let (connection, id) = (self.number, message.packet_id);
        if let Some(other_daemons) = &mut self.other_daemons
            && id == 0
            && other_daemons.topic == message.topic
        {
            if !message.retained
                && let Some(id) = other_daemons.hear(&message.payload)
            {
                self.undelivered
                    .push_back(ClientEvent::OtherDaemon(Some(id)));
                self.call();
            }
            return;
        }
        if id != 0 {
            // Only QoS 2 forces a broker to keep packet ids, and RabbitMQ does without both. A redelivery
            // cannot be told there from a new message with the same payload, which must not be dropped.
            let starts_over = id == 1 && self.terms.max_qos.is_some();
            message.dup &= !*self.renumbers.get_or_insert(starts_over);
            match self.options.manual_acks {
                true => message.receipt = Receipt::Packet { connection, id },
                false => self.shared.outbox().put(Outgoing::Ack(id)),
            }
        }
        match self.undelivered.back_mut() {
            Some(ClientEvent::Messages(messages)) => messages.push(message),
            _ => self
                .undelivered
                .push_back(ClientEvent::Messages(vec![message])),
        }
    }

    fn decode(&mut self) -> Result<(), End> {
        self.heard = Instant::now();
        let garbled = |cause| End::Failed(format!("the broker sent a bad packet: {cause}"));
        while let Some(packet) = self.decoder.packet().map_err(garbled)? {
            match packet {
                Incoming::Message(message) => self.receive(message),
                Incoming::Ack(PRESENCE_ID, Some(reason)) => tracing::warn!(
                    "the broker refused the status message ({reason}), and may drop predictions too; let this \
                     user publish to {}/#, or set another prefix under [mqtt]",
                    self.options.prefix.as_deref().unwrap_or_default()
                ),
                Incoming::Ack(id, refusal) => self.shared.outbox().answered(id, refusal),
                Incoming::Subscribed(reasons) => self.subscribed(reasons),
                Incoming::Unsubscribed => self.subscribed(Vec::new()),
                Incoming::Disconnected(TAKEN_OVER) => return Err(End::TakenOver),
                Incoming::Disconnected(code) => return Err(End::Failed(disconnect_reason(code))),
                Incoming::Accepted(_) | Incoming::Refused(_) | Incoming::Other => {}
            }
        }
        Ok(())
    }

    /// Says goodbye, and reads on until the broker hangs up: closing a socket with unread bytes
    /// resets it, and the broker may then lose our last packets.
    async fn leave(&mut self) -> End {
        if !self.shared.is_relieved.load(Relaxed) {
            self.announce(false);
        }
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
