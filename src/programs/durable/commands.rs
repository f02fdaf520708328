//! What an operator's commands need of the durable engine.

use std::io;
use std::sync::Weak;
use std::time::Duration;

use angd_core::engine::{EventKind, InstanceListing, Order};
use angd_core::time::Micros;
use angd_core::topic::file_name;
use anyhow::ensure;

use super::checkpoint;
use super::engine::Durable;
use super::events::Recorder;
use super::journal::Ticket;

impl Durable {
    pub fn record_order(&mut self, at: Micros, order: Order) {
        self.record_event(at, EventKind::Command(order.into()));
    }

    pub fn listing(&self, model: &str, key: Option<&str>) -> io::Result<InstanceListing> {
        Ok(InstanceListing {
            unused: self.unused(model, None)?.into_iter().collect(),
            is_key_unused: key.is_some() && !self.unused(model, key)?.is_empty(),
            ..self.engine().listing(model)
        })
    }

    /// The meanings under which a model has state that the settings do not use; with a key, those
    /// that have this instance.
    fn unused(&self, model: &str, key: Option<&str>) -> io::Result<Vec<u64>> {
        let store = &*self.writer.store;
        let pending = &self.state.pending;
        let used = self.state.groups();
        let mut meanings = Vec::new();
        for group in pending.groups(store)? {
            if group.model == file_name(model)
                && !used.contains(&group)
                && (key.is_none()
                    || pending
                        .items(store, &group)?
                        .contains_key(&checkpoint::item(key)))
            {
                meanings.extend(u64::from_str_radix(&group.meaning, 16));
            }
        }
        Ok(meanings)
    }

    /// Keeps the checkpoints as they are for as long as `pin` lives, and so all segments before the
    /// one whose number is returned. That holds once it `is_safe`.
    pub fn pin(&mut self, pin: Weak<()>) -> anyhow::Result<u64> {
        let writer = &mut self.writer;
        ensure!(writer.commit(writer.now), "the journal cannot be written");
        self.state.pending.pins.push(pin);
        Ok(writer
            .journal
            .begin_segment(&mut *writer.store, &self.state.context))
    }

    /// Starts to make all that is recorded outlive a power cut.
    pub fn secure(&mut self) -> Ticket {
        let ticket = self.writer.journal.ticket();
        self.writer.sync();
        ticket
    }

    pub fn is_safe(&self, ticket: Ticket) -> bool {
        self.writer.synced() >= ticket && !self.state.pending.is_settling()
    }

    /// As `secure`, and waits for it.
    pub fn secure_now(&mut self) -> anyhow::Result<()> {
        const PATIENCE: Duration = Duration::from_secs(60);
        let ticket = self.secure();
        self.writer.sync_and_wait(&mut self.state, PATIENCE);
        ensure!(
            self.is_safe(ticket),
            self.problem().unwrap_or("the disk does not answer".into())
        );
        Ok(())
    }
}
