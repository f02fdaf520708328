//! The connection: logging in, requests with their answers, and events.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use rumqttc::tokio_rustls::TlsConnector;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::{Instant, interval_at, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::config::HomeAssistant;
use crate::tls::{self, Stream};

const CONNECT_PATIENCE: Duration = Duration::from_secs(15);
/// A recorder on an SD card may take long over a month of statistics.
const ANSWER_PATIENCE: Duration = Duration::from_secs(120);
/// The connection is given up if nothing has come between two pings.
const PING_PERIOD: Duration = Duration::from_secs(30);
/// Home Assistant has only a few threads for its database, and its own pages need them too.
const MAX_OPEN_REQUESTS: usize = 2;

type Socket = WebSocketStream<Box<dyn Stream>>;
type Answer = oneshot::Sender<Result<Value, Refused>>;

#[derive(Debug, thiserror::Error)]
#[error(
    "it refuses the token; make a long-lived access token in your profile there, and reload angd"
)]
pub struct WrongToken;

/// Home Assistant has answered a request with an error.
#[derive(Debug, Default, Deserialize, thiserror::Error)]
#[error("Home Assistant answers: {message}")]
struct Refused {
    code: String,
    message: String,
}

/// Dropping it closes the connection.
pub struct Client {
    requests: mpsc::Sender<(Value, Answer)>,
    turns: Semaphore,
}

async fn open(settings: &HomeAssistant) -> anyhow::Result<Socket> {
    let url = &settings.url;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let tcp = TcpStream::connect((host, url.port_or_known_default().unwrap_or_default())).await?;
    tcp.set_nodelay(true)?;
    let stream: Box<dyn Stream> = if url.scheme() == "https" {
        let connector =
            TlsConnector::from(Arc::new(tls::client(settings.ca_file.as_deref(), None)?));
        Box::new(connector.connect(host.to_owned().try_into()?, tcp).await?)
    } else {
        Box::new(tcp)
    };
    let address = format!("{}/api/websocket", url.as_str().trim_end_matches('/'));
    match tokio_tungstenite::client_async(address.replacen("http", "ws", 1), stream).await {
        Ok((socket, _)) => Ok(socket),
        Err(Error::Http(answer)) if answer.status().is_server_error() => {
            bail!("it is not running ({})", answer.status())
        }
        Err(Error::Http(answer)) => bail!("the server answers {}; check url", answer.status()),
        Err(error) => bail!("{error}; check the port, and http:// or https://"),
    }
}

async fn receive(socket: &mut Socket) -> anyhow::Result<Value> {
    loop {
        match socket.next().await {
            Some(Ok(Message::Text(text))) => return Ok(serde_json::from_str(&text)?),
            Some(Ok(Message::Close(_))) | None => {
                bail!("it has closed the connection, as it does to restart")
            }
            Some(other) => drop(other?),
        }
    }
}

async fn log_in(settings: &HomeAssistant) -> anyhow::Result<Socket> {
    let mut socket = open(settings).await?;
    let greeting = receive(&mut socket).await?;
    ensure!(
        greeting["type"] == "auth_required",
        "the server is no Home Assistant; check url"
    );
    let login = json!({"type": "auth", "access_token": settings.token.0.trim()});
    socket.send(Message::text(login.to_string())).await?;
    // The refusal's own words are left out, since they may quote the token.
    ensure!(receive(&mut socket).await?["type"] == "auth_ok", WrongToken);
    Ok(socket)
}

/// Ends when the client is dropped, or with the reason why the connection has.
async fn serve(
    mut socket: Socket,
    mut requests: mpsc::Receiver<(Value, Answer)>,
    mut on_event: impl FnMut(&Value),
) -> anyhow::Result<()> {
    let (mut open, mut id, mut has_heard) = (HashMap::<u64, Answer>::new(), 0, true);
    let mut pings = interval_at(Instant::now() + PING_PERIOD, PING_PERIOD);
    pings.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let mut request = tokio::select! {
            message = receive(&mut socket) => {
                let mut message = message?;
                has_heard = true;
                if message["type"] == "event" {
                    on_event(&message["event"]);
                } else if let Some(answer) = message["id"].as_u64().and_then(|id| open.remove(&id)) {
                    let why = message.get("error").map(|why| Refused::deserialize(why).unwrap_or_default());
                    let result = message.get_mut("result").map(Value::take).unwrap_or_default();
                    drop(answer.send(why.map_or(Ok(result), Err)));
                }
                continue;
            }
            request = requests.recv() => {
                let Some((request, answer)) = request else { return Ok(()) };
                open.insert(id + 1, answer);
                request
            }
            _ = pings.tick() => {
                ensure!(std::mem::take(&mut has_heard), "it has stopped answering");
                json!({"type": "ping"})
            }
        };
        id += 1;
        request["id"] = id.into();
        timeout(PING_PERIOD, socket.send(Message::text(request.to_string()))).await??;
    }
}

impl Client {
    /// Also returns the task that gives the events of all subscriptions to `on_event`, and ends with the connection.
    pub async fn connect(
        settings: &HomeAssistant,
        on_event: impl FnMut(&Value) + Send + 'static,
    ) -> anyhow::Result<(Self, tokio::task::JoinHandle<anyhow::Result<()>>)> {
        let socket = timeout(CONNECT_PATIENCE, log_in(settings)).await;
        let socket = socket.ok().context("it does not answer")??;
        let (requests, asked) = mpsc::channel(MAX_OPEN_REQUESTS);
        let turns = Semaphore::new(MAX_OPEN_REQUESTS);
        let client = Self { requests, turns };
        let task = tokio::spawn(serve(socket, asked, on_event));
        // Until then its entities appear one by one, and its recorder makes up the statistics that it has missed.
        let config: Value = client.ask(json!({"type": "get_config"})).await?;
        ensure!(config["state"] == "RUNNING", "it is starting or stopping");
        Ok((client, task))
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: Value) -> anyhow::Result<T> {
        let (_turn, kind) = (self.turns.acquire().await?, request["type"].to_string());
        let (answer, answered) = oneshot::channel();
        // A request that cannot be sent is dropped, and so gets no answer.
        drop(self.requests.send((request, answer)).await);
        let answer = timeout(ANSWER_PATIENCE, answered).await;
        let answer = answer.map_err(|_| anyhow!("Home Assistant does not answer {kind}"))?;
        let result = answer
            .ok()
            .context("the connection to Home Assistant is lost")??;
        serde_json::from_value(result).with_context(|| format!("cannot read the answer to {kind}"))
    }

    /// As `ask`, for what a Home Assistant may lack, such as a recorder. It then gives the empty answer.
    pub async fn ask_optional<T: DeserializeOwned + Default>(
        &self,
        request: Value,
    ) -> anyhow::Result<T> {
        let codes = [
            "unknown_command",
            "not_found",
            "invalid_format",
            "invalid_entity_ids",
            "unauthorized",
        ];
        let is_lacking = |refused: &Refused| codes.contains(&refused.code.as_str());
        match self.ask(request).await {
            Err(error) if error.downcast_ref().is_some_and(is_lacking) => Ok(T::default()),
            answer => answer,
        }
    }
}
