//! `POST /api/command` and `POST /api/config`, by which the page changes something.

use std::net::SocketAddr;
use std::sync::Arc;

use angd_core::fault::printable;
use angd_core::topic::read_key;
use axum::body::Bytes;
use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::oneshot;

use super::api::{ErrorResponse, ask};
use super::{Backend, EditCall, Outdated, PageCommand, Question, Sender, guard};
use crate::config::Http;

const MAX_NAME_CHARS: usize = 64;
/// Where Home Assistant, Authelia and oauth2-proxy name the user who has logged in.
const USER_HEADERS: [&str; 3] = ["x-remote-user-name", "remote-user", "x-forwarded-user"];

fn name(text: &str) -> Option<String> {
    Some(printable(text.trim(), MAX_NAME_CHARS)).filter(|name| !name.is_empty())
}

fn proxy_user(headers: &HeaderMap) -> Option<String> {
    let given = |header: &&str| name(str::from_utf8(headers.get(*header)?.as_bytes()).ok()?);
    USER_HEADERS.iter().find_map(given)
}

/// Refuses a change unless the config allows it and the page itself asks for it, and notes who does.
pub(super) async fn admit(
    State(settings): State<Arc<Http>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let off = "the page takes no commands; set page = true under [control]";
    let refusal = (!settings.takes_commands).then_some(off);
    if let Some(why) = refusal.or_else(|| guard::cross_site(request.headers())) {
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    let sender = Sender {
        name: settings.proxy.and_then(|_| proxy_user(request.headers())),
        address: peer.ip().to_canonical(),
    };
    request.extensions_mut().insert(sender);
    next.run(request).await
}

impl Sender {
    /// Unless the proxy has named them, they are who the request says.
    fn or_named_in(self, json: &[u8]) -> Self {
        let by = || name(serde_json::from_slice::<Value>(json).ok()?["by"].as_str()?);
        Self {
            name: self.name.or_else(by),
            ..self
        }
    }
}

fn refusal(why: anyhow::Error) -> ErrorResponse {
    match why.is::<Outdated>() {
        true => (StatusCode::CONFLICT, why.to_string()),
        false => (StatusCode::BAD_REQUEST, format!("{why:#}")),
    }
}

fn unavailable(why: &str) -> ErrorResponse {
    (StatusCode::SERVICE_UNAVAILABLE, why.to_owned())
}

#[derive(Deserialize)]
pub(super) struct Addressee {
    pub model: String,
    #[serde(default)]
    pub key: String,
}

/// The answer is a sentence on what was done, or on why nothing was; or for an export, its CSV.
pub(super) async fn give(
    State(backend): State<Backend>,
    Query(Addressee { model, key }): Query<Addressee>,
    Extension(sender): Extension<Sender>,
    json: Bytes,
) -> Result<String, ErrorResponse> {
    let commands = backend.commands.as_ref();
    let commands = commands.ok_or_else(|| unavailable("this angd takes no commands"))?;
    // A key that is no instance's would be taken for a pattern, and one click might reset a fleet.
    let question = Question::Statuses {
        model: model.clone(),
        keys: vec![key.clone()],
    };
    if key.contains(['*', '+', '#']) && ask(&backend, question).await?.instances.is_empty() {
        let why = format!(
            "there is no instance \"{}\"",
            printable(&read_key(&key), 200)
        );
        return Err((StatusCode::BAD_REQUEST, why));
    }
    let command = PageCommand {
        sender: sender.or_named_in(&json),
        model,
        key,
        json,
    };
    commands(command).await.map_err(refusal)
}

pub(super) async fn edit(
    State(backend): State<Backend>,
    Extension(sender): Extension<Sender>,
    json: Bytes,
) -> Result<Json<Value>, ErrorResponse> {
    let why = "each node of a cluster has a config file of its own, so edit the models there";
    let edits = backend.edits.ok_or((StatusCode::FORBIDDEN, why.into()))?;
    let request = serde_json::from_slice(&json);
    let request =
        request.map_err(|why| (StatusCode::BAD_REQUEST, printable(&why.to_string(), 200)))?;
    let (reply, answer) = oneshot::channel();
    let call = EditCall {
        sender: sender.or_named_in(&json),
        request,
        reply,
    };
    // A call that cannot be sent is dropped, and so gets no answer.
    drop(edits.send(call).await);
    let answer = answer
        .await
        .map_err(|_| unavailable("the daemon is stopping"))?;
    answer.map(Json).map_err(refusal)
}
