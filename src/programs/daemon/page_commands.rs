//! Gives the commands of the page's buttons to the judge, as the command line does.

use std::sync::{Arc, Weak};

use anyhow::Context;
use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};

use crate::control::{Reply, Request, SocketCall, read_alarm_command};
use crate::http::{CommandSink, PageCommand};

fn sink<F>(ask: impl Fn(Request) -> F + Send + Sync + 'static) -> CommandSink
where
    F: Future<Output = anyhow::Result<Reply>> + Send + 'static,
{
    Arc::new(move |PageCommand { model, key, json }| {
        let key = Some(key);
        let asked = read_alarm_command(&json, "page").map(|command| {
            ask(Request::Answer {
                command,
                model,
                key,
            })
        });
        let said = async {
            match asked?.await? {
                Reply::Said(done) => anyhow::Ok(done),
                _ => Ok(String::new()),
            }
        };
        said.boxed()
    })
}

/// For a daemon whose engine's thread takes these `calls`.
pub fn lone(calls: mpsc::Sender<SocketCall>) -> CommandSink {
    sink(move |request| {
        let (calls, (reply, answer)) = (calls.clone(), oneshot::channel());
        let call = SocketCall {
            request,
            pin: Weak::new(),
            reply,
        };
        async move {
            // A call that cannot be sent is dropped, and so gets no answer.
            drop(calls.send(call).await);
            let reply = answer.await.context("the daemon is stopping")?;
            reply.map_err(anyhow::Error::msg)
        }
    })
}

/// For a node. Commands are rare, so each makes a connection of its own.
#[cfg(feature = "cluster")]
pub fn cluster(config: crate::config::Config) -> CommandSink {
    use crate::control::CommandChannel;

    sink(move |request| {
        let config = config.clone();
        let ask = move || CommandChannel::of(&config, None)?.ask(request);
        async { tokio::task::spawn_blocking(ask).await? }
    })
}
