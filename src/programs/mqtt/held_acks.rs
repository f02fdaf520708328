//! Passes the embedded broker's packets on to a client, but holds each PUBACK until its message is on the disk.
//!
//! rmqtt answers a message before it reads the next. Waiting for the disk there would take a sync for each.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep_until;

use super::ClientEvent;
use super::incoming::{ACK_TYPE, fixed_header};
use super::publisher_pace::PublisherPace;

const READ_BYTES: usize = 8 << 10;
/// There are no more packet ids, so only a broken client is made to wait by this limit.
const MAX_HELD: usize = u16::MAX as usize;

/// Completes once a message is on the disk, and fails if the daemon stops first.
type Stored = oneshot::Receiver<()>;
/// For each connection, by the address that rmqtt sees: the messages whose PUBACK has yet to come from it.
type Unanswered = HashMap<SocketAddr, VecDeque<(u16, Stored)>>;

/// The connections that pass through the port.
#[derive(Clone)]
pub struct Publishers {
    unanswered: Arc<Mutex<Unanswered>>,
    events: mpsc::Sender<ClientEvent>,
}

impl Publishers {
    pub fn new(events: mpsc::Sender<ClientEvent>) -> Self {
        let unanswered = Arc::default();
        Self { unanswered, events }
    }

    fn unanswered(&self) -> MutexGuard<'_, Unanswered> {
        (self.unanswered.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn enter(self, address: SocketAddr) -> HeldAcks {
        self.unanswered().insert(address, VecDeque::new());
        HeldAcks {
            publishers: self,
            address,
            held: VecDeque::new(),
            pace: PublisherPace::default(),
            pause: None,
            passing: 0,
        }
    }

    /// Has the PUBACK with this id held until its message is `stored`. Gives that back if the port has no such connection.
    pub fn hold(&self, address: Option<SocketAddr>, id: u16, stored: Stored) -> Result<(), Stored> {
        let mut unanswered = self.unanswered();
        let Some(queue) = address.and_then(|address| unanswered.get_mut(&address)) else {
            return Err(stored);
        };
        queue.push_back((id, stored));
        Ok(())
    }
}

struct Ack {
    id: u16,
    packet: Vec<u8>,
    /// `None` once it only waits for those before it, as MQTT keeps them in order.
    stored: Option<Stored>,
}

/// One connection's.
pub struct HeldAcks {
    publishers: Publishers,
    address: SocketAddr,
    held: VecDeque<Ack>,
    pace: PublisherPace,
    /// When the publisher will be taken to be waiting, unless it sends more.
    pause: Option<Instant>,
    /// The bytes that are still to come of a packet that is being passed on.
    passing: usize,
}

impl Drop for HeldAcks {
    fn drop(&mut self) {
        self.publishers.unanswered().remove(&self.address);
    }
}

impl HeldAcks {
    pub async fn relay(
        mut self,
        mut broker: impl AsyncRead + Unpin,
        mut client: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (mut input, mut output) = (BytesMut::new(), Vec::new());
        let (mut is_open, mut is_stopping) = (true, false);
        while is_open || !self.held.is_empty() && !is_stopping && self.passing == 0 {
            input.reserve(READ_BYTES);
            let (pause, has_room) = (self.pause, self.held.len() < MAX_HELD);
            let may_answer = self.may_answer() && !is_stopping;
            let first = self.held.front_mut().filter(|_| may_answer);
            let mut waits = false;
            tokio::select! {
                read = broker.read_buf(&mut input), if is_open && has_room => {
                    is_open = read? > 0;
                    waits = self.sort(&mut input, &mut output)?;
                }
                Some(is_stored) = async { Some(first?.wait().await) } => {
                    // If the daemon stops, the publisher keeps its messages for the next one.
                    is_stopping = !is_stored;
                    self.answer(&mut output);
                }
                () = sleep_until(pause.unwrap_or_else(Instant::now).into()), if pause.is_some() => {
                    self.pace.paused(self.held.len());
                    (self.pause, waits) = (None, true);
                }
            }
            if waits {
                let _ = (self.publishers.events.send(ClientEvent::PublisherWaits)).await;
            }
            client.write_all(&output).await?;
            client.flush().await?;
            output.clear();
        }
        client.shutdown().await
    }

    /// Moves the PUBACKs in `input` to those that are held, and all else to `output`. Returns whether the publisher waits.
    fn sort(&mut self, input: &mut BytesMut, output: &mut Vec<u8>) -> io::Result<bool> {
        let mut waits = false;
        loop {
            let passed = self.passing.min(input.len());
            output.extend_from_slice(&input[..passed]);
            input.advance(passed);
            self.passing -= passed;
            self.answer(output);
            let Some((header, length)) = fixed_header(input).map_err(io::Error::other)? else {
                return Ok(waits);
            };
            if input[0] >> 4 != ACK_TYPE || length < size_of::<u16>() {
                self.passing = header + length;
            } else if let Some(packet) = input.get(..header + length) {
                let id = u16::from_be_bytes([packet[header], packet[header + 1]]);
                waits |= self.take(id, packet.to_vec());
                input.advance(header + length);
            } else {
                return Ok(waits);
            }
        }
    }

    /// Returns whether the publisher waits.
    fn take(&mut self, id: u16, packet: Vec<u8>) -> bool {
        let mut unanswered = self.publishers.unanswered();
        let queue = unanswered.get_mut(&self.address);
        let own = queue.and_then(|queue| {
            let place = queue.iter().position(|(own, _)| *own == id)?;
            queue.drain(..=place).next_back()
        });
        let stored = own.map(|(_, stored)| stored);
        if self.held.front().is_some_and(|oldest| oldest.id == id) {
            self.pace.resent();
        }
        // A message that no model reads waits only behind one that is read.
        let is_held = stored.is_some() || !self.held.is_empty();
        if is_held {
            self.pause = self.pace.message(Instant::now(), self.held.len());
        }
        self.held.push_back(Ack { id, packet, stored });
        is_held && self.pause.is_none()
    }

    /// A lone PUBACK is kept even if another publisher has brought a sync about, to see whether this one waits.
    fn may_answer(&self) -> bool {
        self.passing == 0 && (self.held.len() > 1 || self.pause.is_none())
    }

    /// Moves those that need wait no longer to `output`.
    fn answer(&mut self, output: &mut Vec<u8>) {
        if !self.may_answer() {
            return;
        }
        while let Some(ack) = self.held.pop_front_if(Ack::is_stored) {
            output.extend(ack.packet);
        }
        self.pause.take_if(|_| self.held.is_empty());
    }
}

impl Ack {
    /// `false` if the daemon has stopped without storing its message.
    async fn wait(&mut self) -> bool {
        if let Some(stored) = &mut self.stored
            && stored.await.is_err()
        {
            return false;
        }
        self.stored = None;
        true
    }

    fn is_stored(&mut self) -> bool {
        self.stored.take_if(|stored| !stored.is_empty());
        self.stored.is_none()
    }
}
