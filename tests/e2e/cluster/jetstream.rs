//! JetStream's own API, as an operator's tool would use it.

use async_nats::Client;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::site::Server;
use crate::support::wait_for;

pub struct JetStream {
    client: Client,
    runtime: Runtime,
}

impl JetStream {
    pub fn connect(server: &Server) -> Self {
        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(async_nats::connect(server.url()));
        let client = client.unwrap();
        Self { client, runtime }
    }

    fn request(&self, subject: &str, payload: Vec<u8>) -> Option<async_nats::Message> {
        let request = self.client.request(subject.to_owned(), payload.into());
        self.runtime.block_on(request).ok()
    }

    /// The answer may be an error.
    pub fn call(&self, verb: &str, request: &Value) -> Value {
        let (subject, request) = (format!("$JS.API.STREAM.{verb}"), request.to_string());
        let answer = wait_for(verb, || self.request(&subject, request.clone().into()));
        serde_json::from_slice(&answer.payload).unwrap()
    }

    /// Tries until it succeeds, since JetStream may be choosing a leader.
    pub fn succeed(&self, verb: &str, request: &Value) -> Value {
        wait_for(verb, || {
            Some(self.call(verb, request)).filter(|answer| answer["error"].is_null())
        })
    }

    pub fn info(&self, stream: &str) -> Value {
        self.succeed(&format!("INFO.{stream}"), &json!({}))
    }

    /// Changes these settings of a stream.
    pub fn edit(&self, stream: &str, settings: Value) {
        let mut config = self.info(stream)["config"].take();
        for (name, value) in settings.as_object().unwrap() {
            config[name] = value.clone();
        }
        self.succeed(&format!("UPDATE.{stream}"), &config);
    }

    /// Returns the message's sequence number.
    pub fn publish(&self, subject: &str, payload: &[u8]) -> u64 {
        let answer = self.request(subject, payload.into()).unwrap();
        let answer: Value = serde_json::from_slice(&answer.payload).unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer["seq"].as_u64().unwrap()
    }

    pub fn last(&self, stream: &str, subject: &str) -> Vec<u8> {
        let message = self.runtime.block_on(async {
            let context = async_nats::jetstream::new(self.client.clone());
            let stream = context.get_stream_no_info(stream).await.unwrap();
            stream.get_last_raw_message_by_subject(subject).await
        });
        message.unwrap().payload.into()
    }
}
