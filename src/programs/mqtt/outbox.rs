//! What waits to be written to the broker. Any thread may add to it, and write it.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use angd_core::fault::printable;
use angd_core::time::{Micros, SECOND};
use bytes::{Buf, BytesMut};
use tokio::io::{AsyncWrite, WriteHalf};

use super::Publish;
use super::checks::Checks;
use super::outgoing::{Outgoing, Version};
use super::terms::BrokerTerms;
use super::undelivered::{Cause, Counts, refused};
use crate::tls::Stream;

/// Past this, while there is no broker, the oldest messages are dropped. A day's curve from each of 10,000 instances fits.
const MAX_BYTES: usize = 64 << 20;
/// Past this, whoever can should wait with more. It fills several writes, and holds up a later message only briefly.
const FULL_BYTES: usize = 256 << 10;
/// The protocol's own limit.
const LARGEST_PACKET: u32 = (1 << 28) - 1;
/// How much is encoded for one write.
const WRITE_BYTES: usize = 64 << 10;
/// Unacknowledged QoS 1 messages, unless the broker allows fewer.
const IN_FLIGHT: u16 = 100;
/// Lower packet ids are the session's own.
const CHECK_ID: u16 = 4;
const FIRST_MESSAGE_ID: u16 = 5;
/// A check that a broker has queued for an absent subscriber must not reach it as a fresh message.
const CHECK_EXPIRY: Micros = 30 * SECOND;

/// Acknowledgements keep their place among the messages, so that a broker which is slow to read
/// our messages is also slow to send us more.
enum OutboxItem {
    Message(Publish),
    Ack { connection: u64, id: u16 },
}

#[derive(Default)]
pub struct Outbox {
    queue: VecDeque<OutboxItem>,
    /// The memory that the queued messages take.
    bytes: usize,
    unacknowledged: VecDeque<(u16, Publish)>,
    last_id: u16,
    link: Option<OpenConnection>,
    pub counts: Counts,
}

struct OpenConnection {
    writer: WriteHalf<Box<dyn Stream>>,
    wire: BytesMut,
    version: Version,
    terms: BrokerTerms,
    checks: Option<Checks>,
}

impl OpenConnection {
    /// Encodes a packet, asking for no more than the broker offers.
    fn put(&mut self, mut packet: Outgoing) -> bool {
        if let Outgoing::Publish { message, id, dup } = &mut packet {
            message.retain &= !self.terms.refuses_retain;
            if !self.terms.acknowledges() {
                (*id, *dup) = (0, false);
            }
        }
        packet.write(self.version, self.terms.packet_bytes, &mut self.wire)
    }

    /// Encodes a message of QoS 0 at QoS 1, for the sake of the broker's answer.
    fn put_check(&mut self, mut message: Publish) -> bool {
        message.expiry.get_or_insert(CHECK_EXPIRY);
        self.put(Outgoing::publish(message, CHECK_ID))
    }

    /// Encodes a message for the first time, and counts it. False if it is too large to be sent.
    fn send(&mut self, message: Publish, id: u16, may_check: bool, counts: &mut Counts) -> bool {
        let (topic, length) = (message.topic.clone(), message.payload.len());
        let counted = !message.retain || message.expiry.is_some();
        let watched = id == 0 && counted;
        let is_due = |checks: &Checks| checks.is_due(&topic, Instant::now());
        // A check is a few bytes longer, and may not fit where the plain message does.
        let as_check = watched
            && may_check
            && self.checks.as_ref().is_some_and(is_due)
            && self.put_check(message.clone());
        if !as_check && !self.put(Outgoing::publish(message, id)) {
            let why = format!(
                "one on {} has {length} bytes, and the broker takes no packet over {}; raise its \
                 limit, or publish a shorter curve",
                printable(&topic, 200),
                self.terms.packet_bytes.unwrap_or(LARGEST_PACKET)
            );
            counts.lose(Cause::TooLarge, 1, why);
            return false;
        }
        counts.published += u64::from(counted);
        if let Some(checks) = self.checks.as_mut().filter(|_| watched) {
            checks.sent(&topic, as_check, counts);
        }
        true
    }
}

fn size(message: &Publish) -> usize {
    size_of::<OutboxItem>() + message.topic.len() + message.payload.len()
}

impl Outbox {
    pub fn publish(&mut self, message: Publish) {
        self.bytes += size(&message);
        self.queue.push_back(OutboxItem::Message(message));
        if self.link.is_none() {
            self.drop_excess();
        }
    }

    /// Whether it should be given more. Without a broker, waiting is of no use.
    pub fn has_room(&self) -> bool {
        self.is_short() || self.link.is_none()
    }

    /// Whether it cannot write until the broker's acknowledgements have been read.
    pub fn awaits_acknowledgement(&self) -> bool {
        let is_held =
            matches!(self.queue.front(), Some(OutboxItem::Message(next)) if next.at_least_once);
        is_held && !self.unacknowledged.is_empty()
    }

    pub fn is_short(&self) -> bool {
        self.bytes < FULL_BYTES
    }

    /// Drops the oldest messages that are past the limit.
    pub fn drop_excess(&mut self) {
        while self.bytes > MAX_BYTES {
            match self.queue.pop_front() {
                Some(OutboxItem::Message(oldest)) => {
                    self.bytes -= size(&oldest);
                    let broker = match self.link {
                        Some(_) => "takes them more slowly than they are made",
                        None => "is gone",
                    };
                    let why = format!(
                        "the broker {broker}, and the oldest of {} MB that wait were dropped",
                        MAX_BYTES >> 20
                    );
                    self.counts.lose(Cause::Backlog, 1, why);
                }
                Some(OutboxItem::Ack { connection, id }) => self.write_ack(connection, id),
                None => break,
            }
        }
    }

    pub fn acknowledge(&mut self, connection: u64, id: u16) {
        self.queue.push_back(OutboxItem::Ack { connection, id });
    }

    fn write_ack(&mut self, connection: u64, id: u16) {
        if connection == self.counts.connections {
            self.put(Outgoing::Ack(id));
        }
    }

    /// Puts a packet ahead of the queue, for this connection only.
    pub fn put(&mut self, packet: Outgoing) {
        if let Some(link) = &mut self.link {
            link.put(packet);
        }
    }

    /// The broker has acknowledged a message, with a reason if it did not take it.
    pub fn answered(&mut self, id: u16, refusal: Option<String>) {
        let checks = self.link.as_mut().and_then(|link| link.checks.as_mut());
        if let Some(checks) = checks.filter(|_| id == CHECK_ID) {
            return checks.answered(refusal, Instant::now(), &mut self.counts);
        }
        let position = self.unacknowledged.iter().position(|sent| sent.0 == id);
        let sent = position.and_then(|position| self.unacknowledged.remove(position));
        if let Some(((_, message), reason)) = sent.zip(refusal) {
            self.counts
                .lose(Cause::Refused, 1, refused(&message.topic, &reason));
        }
    }

    /// Whether all is written, and at QoS 1 acknowledged.
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
            && self.unacknowledged.is_empty()
            && self.link.as_ref().is_none_or(|link| link.wire.is_empty())
    }

    /// Starts to use a new connection, and returns its number. The messages under a prefix may be `checked`.
    pub fn attach(
        &mut self,
        writer: WriteHalf<Box<dyn Stream>>,
        version: Version,
        terms: BrokerTerms,
        checked: Option<&str>,
    ) -> u64 {
        let link = self.link.insert(OpenConnection {
            writer,
            wire: BytesMut::new(),
            version,
            terms,
            checks: checked
                .filter(|_| version == Version::V5 && terms.acknowledges())
                .map(Checks::new),
        });
        for (id, message) in self.unacknowledged.iter().cloned() {
            let dup = true;
            link.put(Outgoing::Publish { message, id, dup });
        }
        self.unacknowledged.retain(|_| terms.acknowledges());
        self.counts.connections += 1;
        self.counts.connections
    }

    pub fn detach(&mut self) {
        self.link = None;
    }

    /// Writes until nothing is left that may be sent now.
    pub fn poll_write(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        loop {
            self.encode();
            let Some(link) = &mut self.link else {
                return Poll::Ready(Ok(()));
            };
            let writer = Pin::new(&mut link.writer);
            if link.wire.is_empty() {
                return writer.poll_flush(context);
            }
            match ready!(writer.poll_write(context, &link.wire))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => link.wire.advance(written),
            }
        }
    }

    /// Writes what is left, and closes our half of the connection.
    pub fn poll_shutdown(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_write(context))?;
        self.link.as_mut().map_or(Poll::Ready(Ok(())), |link| {
            Pin::new(&mut link.writer).poll_shutdown(context)
        })
    }

    fn encode(&mut self) {
        while let Some(link) = &mut self.link
            && link.wire.len() < WRITE_BYTES
        {
            let allowed = link.terms.receive_maximum.unwrap_or(IN_FLIGHT);
            let window = usize::from(allowed.min(IN_FLIGHT));
            let checking = link.checks.as_ref().is_some_and(Checks::is_pending);
            let in_flight = self.unacknowledged.len() + usize::from(checking);
            match self.queue.pop_front() {
                None => return,
                Some(OutboxItem::Ack { connection, id }) => self.write_ack(connection, id),
                Some(OutboxItem::Message(message)) => {
                    let mut id = 0;
                    if message.at_least_once && link.terms.acknowledges() {
                        if in_flight >= window {
                            return self.queue.push_front(OutboxItem::Message(message));
                        }
                        id = self.last_id.wrapping_add(1).max(FIRST_MESSAGE_ID);
                        self.last_id = id;
                        self.unacknowledged.push_back((id, message.clone()));
                    }
                    self.bytes -= size(&message);
                    // One place in flight is left for the `online` or `offline` message, which skips the
                    // queue.
                    let may_check = in_flight + 1 < window;
                    if !link.send(message, id, may_check, &mut self.counts) && id != 0 {
                        self.unacknowledged.pop_back();
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attach(outbox: &mut Outbox) -> u64 {
        let stream: Box<dyn Stream> = Box::new(tokio::io::empty());
        let (_, writer) = tokio::io::split(stream);
        outbox.attach(writer, Version::V311, BrokerTerms::default(), None)
    }

    #[test]
    fn an_acknowledgement_for_an_earlier_connection_is_not_sent() {
        let mut outbox = Outbox::default();
        let (earlier, current) = (attach(&mut outbox), attach(&mut outbox));
        outbox.acknowledge(earlier, 5);
        outbox.acknowledge(current, 6);
        outbox.encode();
        assert_eq!(outbox.link.unwrap().wire[..], [0x40, 2, 0, 6]);
    }

    #[test]
    fn with_a_broker_a_burst_of_any_size_is_kept_and_asks_for_a_pause() {
        let mut outbox = Outbox::default();
        attach(&mut outbox);
        let payload = bytes::Bytes::from(vec![0; 1 << 20]);
        (0..100).for_each(|_| outbox.publish(Publish::at_most_once("t", payload.clone())));
        assert!(outbox.queue.len() == 100 && !outbox.has_room());
    }

    #[test]
    fn without_a_broker_a_full_outbox_drops_its_oldest_and_counts_them() {
        let mut outbox = Outbox::default();
        let payload = bytes::Bytes::from(vec![0; 1 << 20]);
        for number in 0..100 {
            outbox.publish(Publish::at_most_once(number.to_string(), payload.clone()));
        }
        let lost = &outbox.counts.undelivered[0];
        assert_eq!((lost.cause, lost.count), (Cause::Backlog, 37));
        assert!(matches!(&outbox.queue[0], OutboxItem::Message(oldest) if oldest.topic == "37"));
    }
}
