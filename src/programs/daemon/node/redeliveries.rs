//! Gets the intake past a message that kills the process while it is routed, by the rule of `durable::crash_guard`.
//!
//! Such a message never reaches the journal, so the broker sends it to the next intake, as a redelivery or as a
//! retained message. It has no lasting number there, so its checksum stands for one.

use std::sync::Arc;

use angd_core::engine::Event;
use tracing::warn;

use super::context::NodeContext;
use crate::cluster::INTAKE;
use crate::durable::crash_guard::{CrashGuard, checksum, describe};
use crate::partition::{read_trace, write_trace};

pub struct RedeliveryTrace {
    node: Arc<NodeContext>,
    crash_guard: CrashGuard,
    /// Whether the stored trace says that messages are being routed.
    is_open: bool,
}

impl RedeliveryTrace {
    pub async fn read(node: Arc<NodeContext>) -> anyhow::Result<Self> {
        let crash_guard = read_trace(&node.nats, INTAKE).await?;
        Ok(Self {
            node,
            crash_guard,
            is_open: false,
        })
    }

    /// Has `route` called, unless the message is skipped.
    pub async fn guard<T>(&mut self, event: &Event, route: impl FnOnce() -> T) -> Option<T> {
        let number = checksum(event).unwrap_or_default();
        let event = Event {
            number,
            ..event.clone()
        };
        if self.crash_guard.start_skipping(&event) {
            warn!(
                "a message is skipped, because two nodes died at it: {}",
                describe(&event)
            );
            self.store().await;
        }
        if self.crash_guard.is_skipped(&event) {
            self.node.health_state.health().events_skipped += 1;
            return None;
        }
        let is_suspect = self.crash_guard.is_suspect(number);
        if is_suspect || !self.is_open {
            self.crash_guard.applying(if is_suspect {
                number..=number
            } else {
                0..=u64::MAX
            });
            self.is_open = true;
            self.store().await;
        }
        let routed = route();
        if is_suspect {
            self.close().await;
        }
        Some(routed)
    }

    /// To be called before anything that may wait, so that no other death is put down to the messages.
    pub async fn close(&mut self) {
        if std::mem::take(&mut self.is_open) {
            self.crash_guard.survived();
            self.store().await;
        }
    }

    /// A failure only delays the search.
    pub async fn store(&self) {
        let _ = write_trace(&self.node.nats, INTAKE, self.crash_guard.trace()).await;
    }
}
