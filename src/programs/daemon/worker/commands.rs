//! Takes commands, and holds each answer until the journal that has its event is synced.

use angd_core::engine::EventKind;
use angd_core::time::Micros;
use tokio::sync::oneshot;
use tracing::info;

use crate::control::{Reply, Request, SocketCall, judge};
use crate::durable::{Durable, Recorder, Ticket};

#[derive(Default)]
pub struct Commands {
    waiting: Vec<PendingReply>,
}

struct PendingReply {
    ticket: Ticket,
    answer: Reply,
    reply: oneshot::Sender<Result<Reply, String>>,
}

impl Commands {
    /// To be called between runs.
    pub fn take(&mut self, call: SocketCall, durable: &mut Durable, at: Micros) {
        let is_seed = matches!(call.request, Request::Seed { .. });
        match judge(durable, call.request, call.pin, at) {
            Ok(answer) => {
                // A seed has not been listening since its table ended.
                if is_seed {
                    durable.record_event(at, EventKind::Connected);
                }
                if let Reply::Said(done) = &answer
                    && !done.is_empty()
                {
                    info!("by command: {done}");
                }
                self.waiting.push(PendingReply {
                    ticket: durable.secure(),
                    answer,
                    reply: call.reply,
                });
            }
            Err(error) => drop(call.reply.send(Err(format!("{error:#}")))),
        }
    }

    pub fn answer(&mut self, durable: &Durable) {
        let is_safe = |waiting: &mut PendingReply| durable.is_safe(waiting.ticket);
        for PendingReply { answer, reply, .. } in self.waiting.extract_if(.., is_safe) {
            let _ = reply.send(Ok(answer));
        }
    }
}
