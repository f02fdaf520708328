//! A blocking MQTT client. It reconnects by itself, and keeps all that it receives.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use angd::config::Mqtt;
use angd::mqtt::{Client, ClientEvent, ClientOptions, Message, Publish};
use tokio::runtime::Runtime;

use super::DEADLINE;

pub struct TestClient {
    /// For publishing without waiting.
    pub inner: Client,
    messages: Receiver<Message>,
    runtime: Runtime,
}

impl TestClient {
    /// Returns once it is subscribed.
    pub fn connect(url: &str, filters: &[&str]) -> Self {
        Self::with(ClientOptions::new(
            Mqtt::from_url(url).unwrap(),
            "test",
            filters,
        ))
        .unwrap()
    }

    pub fn with(options: ClientOptions) -> anyhow::Result<Self> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build()?;
        let (inner, mut events) = runtime.block_on(Client::connect(options))?;
        let (sender, messages) = channel();
        runtime.spawn(async move {
            while let Some(event) = events.recv().await {
                if let ClientEvent::Messages(messages) = event {
                    messages
                        .into_iter()
                        .for_each(|message| drop(sender.send(message)));
                }
            }
        });
        Ok(Self {
            inner,
            messages,
            runtime,
        })
    }

    /// Publishes at QoS 1, and waits for the broker's acknowledgement.
    pub fn publish(&self, topic: &str, payload: impl AsRef<[u8]>) {
        self.inner
            .publish(Publish::at_least_once(topic, payload.as_ref().to_vec()));
        self.flush();
    }

    /// As `publish`, with the retain flag.
    pub fn retain(&self, topic: &str, payload: impl AsRef<[u8]>) {
        self.inner
            .publish(Publish::at_least_once(topic, payload.as_ref().to_vec()).retained());
        self.flush();
    }

    /// Waits until the broker has all that was published.
    pub fn flush(&self) {
        let flushed = async { tokio::time::timeout(DEADLINE, self.inner.flushed()).await };
        self.runtime
            .block_on(flushed)
            .expect("the broker did not acknowledge");
    }

    pub fn next_within(&self, patience: Duration) -> Option<Message> {
        self.messages.recv_timeout(patience).ok()
    }

    #[track_caller]
    pub fn next(&self) -> Message {
        self.next_within(DEADLINE).expect("no message came")
    }

    #[track_caller]
    pub fn next_json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.next().payload).unwrap()
    }
}
