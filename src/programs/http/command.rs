//! `POST /api/command`, by which the page answers an alarm.

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;

use super::{Backend, PageCommand, guard};

#[derive(Deserialize)]
pub(super) struct Addressee {
    pub model: String,
    #[serde(default)]
    pub key: String,
}

/// The answer is a sentence on what was done, or on why nothing was.
pub(super) async fn give(
    State(backend): State<Backend>,
    Query(Addressee { model, key }): Query<Addressee>,
    headers: HeaderMap,
    json: Bytes,
) -> (StatusCode, String) {
    let Some(commands) = backend.commands else {
        let why = "the page takes no commands; set page = true under [control]";
        return (StatusCode::FORBIDDEN, why.to_owned());
    };
    if let Some(why) = guard::cross_site(&headers) {
        return (StatusCode::FORBIDDEN, why.to_owned());
    }
    match commands(PageCommand { model, key, json }).await {
        Ok(done) => (StatusCode::OK, done),
        Err(why) => (StatusCode::BAD_REQUEST, format!("{why:#}")),
    }
}
