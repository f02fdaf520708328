//! The add-on's page while there is no daemon yet. It says what angd is waiting for.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::http::header::{CONTENT_TYPE, REFRESH};
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::guard;
use crate::config::Http;

/// The seconds after which a browser asks again. It gets the status page once that is there.
const ASK_AGAIN: &str = "3";

/// The text is plain, so nothing that it quotes can become markup.
pub async fn serve_waiting(listener: TcpListener, settings: Http, doing: watch::Receiver<String>) {
    let page = move || async move {
        let text = format!(
            "angd is getting ready. This page renews itself.\n\n{}\n",
            *doing.borrow()
        );
        (
            [
                (CONTENT_TYPE, "text/plain; charset=utf-8"),
                (REFRESH, ASK_AGAIN),
            ],
            text,
        )
    };
    let router = Router::new()
        .route("/", get(page))
        .route("/alive", get("alive\n"));
    let router = router.layer(from_fn_with_state(Arc::new(settings), guard::origin));
    // It never fails: the listener waits out its own errors.
    let _ = axum::serve(
        listener,
        router.into_make_service_with_connect_info::<SocketAddr>(),
    )
    .await;
}
