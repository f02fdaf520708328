//! Gives the commands of the page's buttons to the judge, as the command line does.

use std::sync::{Arc, Weak};

use angd_core::engine::InstanceCommand;
use anyhow::Context;
use futures_util::FutureExt;
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};
use tracing::info;

use crate::control::{Reply, Request, SocketCall, names, read_alarm_command, write_csv};
use crate::http::{CommandSink, PageCommand};

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Verb {
    #[serde(rename = "ack", alias = "shelve", alias = "unshelve", alias = "accept")]
    Answer,
    Freeze,
    Resume,
    Reset,
    Rename {
        to: String,
    },
    Export,
    ExportAlarms,
    ExportPredictions,
}

fn request(command: &PageCommand) -> anyhow::Result<Request> {
    let verb = serde_json::from_slice(&command.json).map_err(|why| {
        let why = angd_core::fault::printable(&why.to_string(), 300);
        anyhow::anyhow!("{why}; send JSON such as {{\"do\": \"ack\"}}")
    })?;
    let (model, key) = (command.model.clone(), Some(command.key.clone()));
    Ok(match verb {
        Verb::Answer => {
            let mut answer = read_alarm_command(&command.json, "page")?;
            answer.by = command.sender.name.clone().unwrap_or(answer.by);
            Request::Answer {
                command: answer,
                model,
                key,
            }
        }
        Verb::Freeze => Request::Tell {
            word: InstanceCommand::Freeze,
            model,
            key,
        },
        Verb::Resume => Request::Tell {
            word: InstanceCommand::Resume,
            model,
            key,
        },
        Verb::Reset => Request::Reset { model, key },
        Verb::Rename { to } => Request::Rename {
            model,
            old: command.key.clone(),
            new: to,
        },
        Verb::Export => Request::Export { model, key },
        Verb::ExportPredictions => Request::ExportPredictions { model, key },
        Verb::ExportAlarms => Request::ExportAlarms { model, key },
    })
}

fn sink<F>(ask: impl Fn(Request) -> F + Send + Sync + 'static) -> CommandSink
where
    F: Future<Output = anyhow::Result<Reply>> + Send + 'static,
{
    Arc::new(move |command| {
        let asked = request(&command).map(&ask);
        let PageCommand {
            model, key, sender, ..
        } = command;
        let said = async move {
            match asked?.await? {
                Reply::Said(done) => {
                    info!("by {sender}: {done}");
                    anyhow::Ok(done)
                }
                Reply::Table(rows) => {
                    info!("by {sender}: exported {}", names(&model, &[key]));
                    let mut csv = Vec::new();
                    write_csv(&rows, &mut csv)?;
                    Ok(String::from_utf8(csv)?)
                }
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
