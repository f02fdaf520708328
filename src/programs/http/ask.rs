//! `POST /api/ask`: a prediction under other inputs. Questions take turns, so that readings get most of the time.

use std::sync::Arc;
use std::time::Duration;

use angd_core::model::{MAX_QUESTION_BYTES, Refusal};
use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep_until};

use super::api::{self, ErrorResponse};
use super::command::Addressee;
use super::{Backend, Question};

/// The most questions that may wait for their turn.
const MAX_WAITING: usize = 16;
/// From the start of one question to that of the next: this many times what the first took, and within these times.
const PAUSE_TIMES: u32 = 4;
const PAUSES: [Duration; 2] = [Duration::from_millis(10), Duration::from_secs(1)];

pub(super) struct Turns {
    room: Semaphore,
    /// When the next question may start.
    next: Mutex<Instant>,
}

impl Turns {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            room: Semaphore::new(MAX_WAITING),
            next: Mutex::new(Instant::now()),
        })
    }

    /// Does the work in its turn. `None` if too many wait.
    async fn take<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let _waiting = self.room.try_acquire().ok()?;
        let mut next = self.next.lock().await;
        sleep_until(*next).await;
        let started = Instant::now();
        // It counts also if the client leaves before its answer.
        *next = started + PAUSES[0];
        let done = work.await;
        *next = started + (PAUSE_TIMES * started.elapsed()).clamp(PAUSES[0], PAUSES[1]);
        Some(done)
    }
}

pub(super) async fn what_if(
    State(backend): State<Backend>,
    Extension(turns): Extension<Arc<Turns>>,
    Query(addressee): Query<Addressee>,
    body: Body,
) -> Response {
    let Ok(json) = to_bytes(body, MAX_QUESTION_BYTES).await else {
        let why = format!("a question has at most {} KiB", MAX_QUESTION_BYTES >> 10);
        return (StatusCode::PAYLOAD_TOO_LARGE, why).into_response();
    };
    let json = String::from_utf8_lossy(&json).into_owned();
    match turns.take(answer(&backend, addressee, json)).await {
        Some(Ok(json)) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
        Some(Err(error)) => error.into_response(),
        None => {
            let why = format!("{MAX_WAITING} questions are waiting; ask one after the other");
            (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "1")], why).into_response()
        }
    }
}

async fn answer(
    backend: &Backend,
    Addressee { model, key }: Addressee,
    json: String,
) -> Result<String, ErrorResponse> {
    let question = Question::WhatIf {
        model: model.clone(),
        key: key.clone(),
        json,
    };
    let answer = api::ask(backend, question).await?;
    let found = answer.what_ifs.into_iter();
    match found.min_by_key(|(own, _)| (*own != key, own.clone())) {
        Some((_, Ok(json))) => Ok(json),
        Some((_, Err(Refusal::Wrong(why)))) => Err((StatusCode::BAD_REQUEST, why)),
        Some((_, Err(Refusal::TooEarly(why)))) => Err((StatusCode::CONFLICT, why)),
        None => {
            api::totals(backend, Some(&model)).await?;
            Err(api::no_instance(backend, &model, &key, answer.is_partial))
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_crowd_of_questions_is_spaced_out_and_the_rest_are_refused() {
        let turns = Turns::new();
        let ask = |_| turns.take(async { Instant::now() });
        *turns.next.lock().await += Duration::from_millis(500);
        let starts = Vec::from_iter(join_all((0..40).map(ask)).await.into_iter().flatten());
        assert_eq!(starts.len(), MAX_WAITING);
        assert!(starts[MAX_WAITING - 1] - starts[0] >= PAUSES[0] * 10);
        assert!(ask(0).await.is_some());
    }
}
