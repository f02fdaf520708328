//! What a client's handles share with the task that keeps its connection.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::outbox::Outbox;

#[derive(Default)]
pub struct ClientShared {
    outbox: Mutex<Outbox>,
    /// Tells the session that there is something to write.
    pub work: Notify,
    /// Tells those who wait that the outbox may have shrunk.
    pub progress: Notify,
    pub closing: CancellationToken,
    /// Another client takes up the session, so this one does not say `offline`.
    pub is_relieved: AtomicBool,
    pub closed: CancellationToken,
}

impl ClientShared {
    pub fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.outbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
