//! Holds each message's acknowledgement until the journal that has it is synced.
//!
//! A sync comes within five seconds, or sooner when the sender needs it. If the sender spends most
//! of its time waiting all the same, the disk cannot keep up, and a broker would queue readings
//! until it dropped them. Then messages are acknowledged ahead of their sync for a while.

use std::collections::VecDeque;
use std::time::Duration;

use angd_core::time::{Micros, SECOND};

use super::engine::Durable;
use super::journal::Ticket;
use super::window::SendWindow;
use super::writer::Writer;

/// The disk cannot keep up if the sender has waited for more than half of such a span.
const TRIAL: Micros = SECOND;
/// How long it then acknowledges ahead, before the next trial.
const AHEAD_FOR: Micros = 5 * SECOND;

/// `R` is what acknowledging a message takes.
pub struct Receipts<R> {
    /// Oldest first, each with the sync that covers its message.
    held: VecDeque<(Ticket, R)>,
    /// An outside broker's. The embedded one says when a publisher waits.
    window: Option<SendWindow>,
    /// The sync for which it has said so.
    awaited: Option<Ticket>,
    /// When this trial began, how long the sender has waited in it, and since when it is waiting.
    trial_began: Micros,
    waited: Micros,
    waiting_since: Option<Micros>,
    ahead_until: Option<Micros>,
    /// The sync that covers all that was acknowledged ahead, until a trial after it has gone well.
    ahead_through: Option<Ticket>,
}

impl<R> Receipts<R> {
    pub fn new(is_embedded: bool) -> Self {
        Self {
            held: VecDeque::new(),
            window: (!is_embedded).then(SendWindow::default),
            awaited: None,
            trial_began: 0,
            waited: 0,
            waiting_since: None,
            ahead_until: None,
            ahead_through: None,
        }
    }

    /// To be called once the message is recorded, or found to be a redelivery.
    pub fn hold(&mut self, receipt: R, durable: &Durable, now: Micros) {
        self.held
            .push_back((durable.writer.journal.ticket(), receipt));
        if let Some(window) = &mut self.window {
            window.received(now);
        }
    }

    /// A publisher waits for those that are held now.
    pub fn hurry(&mut self) {
        self.awaited = self.held.back().map(|(ticket, _)| *ticket);
    }

    /// The broker has a new connection, on which it sends again all that was not acknowledged.
    pub fn reconnected(&mut self) {
        self.held.clear();
        self.window = Some(SendWindow::default());
    }

    /// Whether a power cut could lose messages that are acknowledged.
    pub fn is_ahead(&self) -> bool {
        self.ahead_through.is_some()
    }

    /// Moves those that may be acknowledged to `due`, and asks for a sync if the sender needs one.
    /// To be called after [`Durable::maintain`]. Returns when it should next be called.
    pub fn release(
        &mut self,
        durable: &mut Durable,
        now: Micros,
        due: &mut Vec<R>,
    ) -> Option<Micros> {
        let writer = &mut durable.writer;
        self.judge_disk(writer, now);
        let ahead = self.ahead_until.is_some() && writer.is_sound();
        let through = match ahead {
            true => *self.ahead_through.insert(writer.journal.ticket()),
            false => writer.synced(),
        };
        let count = self.move_through(through, due);
        if let Some(window) = self.window.as_mut().filter(|_| count > 0) {
            window.acknowledged(count, now);
        }
        self.awaited.take_if(|awaited| *awaited <= through);
        let is_full = self.window.as_ref().is_some_and(SendWindow::is_full);
        let stalled = self.awaited.is_some() || is_full && !self.held.is_empty();
        self.waiting_since = (stalled && writer.is_sound()).then_some(now);

        let covered =
            (self.held).partition_point(|(ticket, _)| *ticket <= writer.journal.last_asked());
        let sync_due = match (self.held.len() - covered, &self.window) {
            (0, _) => None,
            (_, None) => (self.awaited > Some(writer.journal.last_asked())).then_some(now),
            (uncovered, Some(window)) => window.sync_due(uncovered, now),
        };
        if sync_due.is_some_and(|due| due <= now) {
            writer.sync();
            return None;
        }
        sync_due
    }

    fn move_through(&mut self, through: Ticket, due: &mut Vec<R>) -> usize {
        let count = self.held.partition_point(|(ticket, _)| *ticket <= through);
        due.extend(self.held.drain(..count).map(|(_, receipt)| receipt));
        count
    }

    fn judge_disk(&mut self, writer: &mut Writer, now: Micros) {
        self.waited += self.waiting_since.take().map_or(0, |since| now - since);
        let span = now - self.trial_began;
        match self.ahead_until {
            Some(until) if now < until => return,
            Some(_) => {
                self.ahead_until = None;
                writer.sync();
            }
            None if span < TRIAL => return,
            None if 2 * self.waited > span => self.ahead_until = Some(now + AHEAD_FOR),
            None => drop((self.ahead_through).take_if(|through| *through <= writer.synced())),
        }
        (self.trial_began, self.waited) = (now, 0);
    }

    /// For a stop: syncs, and moves all that this makes safe to `due`.
    pub fn release_all(&mut self, durable: &mut Durable, patience: Duration, due: &mut Vec<R>) {
        durable.writer.sync_and_wait(&mut durable.state, patience);
        self.move_through(durable.writer.synced(), due);
    }
}
