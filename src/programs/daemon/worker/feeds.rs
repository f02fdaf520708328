//! Journals what the feeds have fetched, and answers each call once the engine has applied that.

use angd_core::engine::{Engine, EventKind};
use angd_core::time::Micros;

use crate::control::{Request, judge};
use crate::durable::{self, ArrivedMessage, Durable};
use crate::feed::FeedCall;

#[derive(Default)]
pub struct FeedCalls {
    waiting: Vec<FeedCall>,
}

impl FeedCalls {
    /// To be called between runs.
    pub fn take(&mut self, mut call: FeedCall, durable: &mut Durable, at: Micros) {
        if let Some(state) = call.seed.take() {
            let request = Request::Seed {
                format: state.format,
                checkpoint: durable::encode_checkpoint(&state),
            };
            if let Err(why) = judge(durable, request, Default::default(), at) {
                return drop(call.reply.send(Err(why)));
            }
        }
        for message in call.messages.drain(..) {
            if let EventKind::Message {
                topic,
                payload,
                retained,
            } = message
            {
                durable.record(
                    at,
                    ArrivedMessage {
                        topic,
                        payload,
                        retained,
                        dup: false,
                        packet_id: 0,
                    },
                );
            }
        }
        self.waiting.push(call);
    }

    pub fn answer(&mut self, engine: &Engine) {
        for call in self.waiting.extract_if(.., |_| !engine.is_behind()) {
            let position = engine.feed_position(&call.model);
            drop(call.reply.send(Ok(position.unwrap_or_default())));
        }
    }
}
