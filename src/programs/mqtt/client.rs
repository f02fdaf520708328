//! The handle by which any thread or task uses a connection.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use anyhow::bail;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::DropGuard;

use super::outbox::Outbox;
use super::shared::ClientShared;
use super::undelivered::Counts;
use super::{ClientEvent, ClientEvents, ClientOptions, Publish, Receipt, session, tls};

/// Keeps a connection until it is closed, or its last clone is dropped.
#[derive(Clone)]
pub struct Client {
    shared: Arc<ClientShared>,
    options: watch::Sender<ClientOptions>,
    _abandon: Arc<DropGuard>,
}

impl Client {
    /// Connects in the background, and keeps trying. To be called inside a Tokio runtime.
    pub fn start(options: ClientOptions, events: mpsc::Sender<ClientEvent>) -> Self {
        let shared = Arc::<ClientShared>::default();
        let (options, watched) = watch::channel(options);
        let closed = shared.closed.clone();
        let session = session::keep(shared.clone(), watched, events);
        tokio::spawn(closed.clone().run_until_cancelled_owned(session));
        Self {
            shared,
            options,
            _abandon: Arc::new(closed.drop_guard()),
        }
    }

    /// Waits until every filter is granted, and gives up at the first failure.
    pub async fn connect(options: ClientOptions) -> anyhow::Result<(Self, ClientEvents)> {
        let broker = Self::describe(&options);
        let (sender, mut events) = super::events();
        let client = Self::start(options, sender);
        loop {
            match events.recv().await {
                Some(ClientEvent::Subscribed { refusal, .. }) => match refusal {
                    None => return Ok((client, events)),
                    Some(cause) => bail!("broker {broker}: {cause}"),
                },
                Some(ClientEvent::Down(cause)) => bail!("broker {broker}: {cause}"),
                Some(_) => {}
                None => bail!("broker {broker}: the client has stopped"),
            }
        }
    }

    /// The broker's URL, without credentials.
    pub fn describe(options: &ClientOptions) -> String {
        let address = options.mqtt.address.as_ref();
        address.map_or("(none)".into(), ToString::to_string)
    }

    /// Whether the certificates and the key that the options name can be used.
    pub fn check(options: &ClientOptions) -> anyhow::Result<()> {
        let address = options.mqtt.address.as_ref();
        if address.is_some_and(|address| address.tls) {
            tls::connector(&options.mqtt)?;
        }
        Ok(())
    }

    /// Subscribes to the new filters, and connects anew if `mqtt` has changed.
    pub fn configure(&self, options: ClientOptions) {
        self.options.send_replace(options);
    }

    /// Queues a message and never waits. Without a broker, a full outbox drops its oldest.
    pub fn publish(&self, message: Publish) {
        self.shared.outbox().publish(message);
        self.shared.work.notify_one();
    }

    /// Queues a message once the outbox is short, so that none is dropped.
    pub async fn send(&self, message: Publish) {
        self.until(Outbox::is_short).await;
        self.publish(message);
    }

    /// Whether the broker has taken nearly all that was published, or is gone.
    pub fn has_room(&self) -> bool {
        self.shared.outbox().has_room()
    }

    /// Waits until that is so. It may not notice that the broker goes.
    pub async fn room(&self) {
        self.until(Outbox::has_room).await;
    }

    /// Whether its events must be taken for the outbox to move: the broker's acknowledgements come among them.
    pub fn awaits_acknowledgement(&self) -> bool {
        self.shared.outbox().awaits_acknowledgement()
    }

    /// For a publisher that cannot wait for `room` any longer: keeps the outbox within its limit.
    pub fn drop_excess(&self) {
        self.shared.outbox().drop_excess();
    }

    /// Waits until every message is written, and at QoS 1 acknowledged.
    pub async fn flushed(&self) {
        self.until(Outbox::is_empty).await;
    }

    async fn until(&self, done: impl Fn(&Outbox) -> bool) {
        loop {
            let progress = self.shared.progress.notified();
            if done(&self.shared.outbox()) {
                return;
            }
            progress.await;
        }
    }

    /// Gathers messages and acknowledgements for one write.
    pub fn batch(&self) -> WriteBatch<'_> {
        WriteBatch {
            shared: &self.shared,
            outbox: self.shared.outbox(),
        }
    }

    pub fn counts(&self) -> Counts {
        self.shared.outbox().counts.clone()
    }

    /// As `close`, and leaves the status as it is.
    pub async fn hand_over(&self) {
        self.shared.is_relieved.store(true, Relaxed);
        self.close().await;
    }

    /// Sends what is left and disconnects, or gives up after a few seconds.
    pub async fn close(&self) {
        const PATIENCE: Duration = Duration::from_secs(5);
        self.shared.closing.cancel();
        let _ = tokio::time::timeout(PATIENCE, self.shared.closed.cancelled()).await;
        self.shared.closed.cancel();
    }
}

/// Holds the outbox. When dropped, it writes what the socket takes without waiting, which saves
/// waking another thread; the session writes the rest.
pub struct WriteBatch<'a> {
    shared: &'a ClientShared,
    outbox: MutexGuard<'a, Outbox>,
}

impl WriteBatch<'_> {
    pub fn publish(&mut self, message: Publish) {
        self.outbox.publish(message);
    }

    pub fn acknowledge(&mut self, receipt: Receipt) {
        match receipt {
            Receipt::None => {}
            Receipt::Packet { connection, id } => self.outbox.acknowledge(connection, id),
            // A publisher that has gone waits for nothing.
            Receipt::Broker(waiting) => drop(waiting.send(())),
        }
    }
}

impl Drop for WriteBatch<'_> {
    fn drop(&mut self) {
        let mut context = Context::from_waker(Waker::noop());
        match self.outbox.poll_write(&mut context) {
            Poll::Ready(Ok(())) => self.shared.progress.notify_waiters(),
            _ => self.shared.work.notify_one(),
        }
    }
}
