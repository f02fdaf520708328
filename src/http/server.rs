//! The routes, and the health check.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::files::{FILES, HTML, PAGE};
use super::{Backend, api, guard, listener, metrics, wording};
use crate::config::Http;

/// Serves until `shutdown`.
pub async fn serve(
    listener: TcpListener,
    settings: Http,
    backend: Backend,
    shutdown: CancellationToken,
) {
    let settings = Arc::new(settings);
    let mut router = Router::new()
        .route("/", get(([(CONTENT_TYPE, HTML)], PAGE)))
        .route("/api/models", get(api::models))
        .route("/api/instance", get(api::instance))
        .route("/metrics", get(metrics::scrape))
        .route("/healthz", get(healthz))
        .route_layer(from_fn_with_state(settings.clone(), guard::token));
    for &(path, kind, text) in FILES {
        router = router.route(path, get(([(CONTENT_TYPE, kind)], text)));
    }
    let router = router.layer(from_fn_with_state(settings, guard::origin));
    // It never fails: the listener waits out its own errors.
    let _ = axum::serve(listener::Bounded::new(listener), router.with_state(backend))
        .with_graceful_shutdown(shutdown.cancelled_owned())
        .await;
}

/// A full disk or a refused reload is told, but does not fail: a restart would cure neither.
async fn healthz(State(backend): State<Backend>) -> (StatusCode, String) {
    let health = (backend.health)();
    let (status, word) = match health.broker_problem.is_some() || health.engine_stuck {
        true => (StatusCode::SERVICE_UNAVAILABLE, "failing"),
        false => (StatusCode::OK, "ok"),
    };
    let lines = [word.to_owned()].into_iter();
    let lines = lines.chain(wording::problems(&health));
    (status, lines.map(|line| line + "\n").collect())
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;
    use crate::http::Health;

    /// The status and body at each path, from a server whose engine has gone.
    async fn answers<const N: usize>(health: Health, paths: [&str; N]) -> [(u16, String); N] {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let listen = listener.local_addr().unwrap();
        let settings = Http {
            listen,
            token: None,
            hosts: Vec::new(),
        };
        let backend = Backend {
            queries: mpsc::channel(1).0,
            health: Arc::new(move || health.clone()),
        };
        tokio::spawn(serve(listener, settings, backend, CancellationToken::new()));
        let mut answers = Vec::new();
        for path in paths {
            let mut stream = tokio::net::TcpStream::connect(listen).await.unwrap();
            let request = format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n");
            stream.write_all(request.as_bytes()).await.unwrap();
            let mut text = String::new();
            stream.read_to_string(&mut text).await.unwrap();
            let body = text.split_once("\r\n\r\n").unwrap().1;
            answers.push((text[9..12].parse().unwrap(), body.to_owned()));
        }
        answers.try_into().unwrap()
    }

    #[tokio::test]
    async fn a_stuck_engine_fails_the_health_check_and_is_still_reported() {
        let health = Health {
            engine_stuck: true,
            messages_received: 7,
            ..Health::default()
        };
        let [check, metrics, api] = answers(health, ["/healthz", "/metrics", "/api/models"]).await;
        assert!(check.0 == 503 && check.1.contains("stuck"), "{check:?}");
        assert!(metrics.0 == 200 && metrics.1.contains("\nangd_engine_responsive 0"));
        assert!(metrics.1.contains("\nangd_messages_received_total 7\n"));
        assert!(api.0 == 503 && api.1.contains("stuck"), "{api:?}");
    }

    #[tokio::test]
    async fn a_full_disk_is_told_without_failing_the_health_check() {
        let health = Health {
            disk_problem: Some("no space left".into()),
            ..Health::default()
        };
        let [check, metrics] = answers(health, ["/healthz", "/metrics"]).await;
        assert!(check.0 == 200 && check.1.contains("no space left"));
        assert!(metrics.1.contains("\nangd_state_writable 0"));
    }
}
