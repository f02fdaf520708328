//! The routes, and the health check.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Extension, Router};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::files::{FILES, HTML, PAGE};
use super::{Backend, api, ask, command, guard, listener, metrics, wording};
use crate::config::Http;

/// Serves until `shutdown`.
pub async fn serve(
    listener: TcpListener,
    settings: Http,
    mut backend: Backend,
    shutdown: CancellationToken,
) {
    if !settings.takes_commands {
        (backend.commands, backend.edits) = (None, None);
    }
    let settings = Arc::new(settings);
    let guarded = settings.clone();
    let health = move |State(backend): State<Backend>, headers: HeaderMap| async move {
        healthz(&backend, guard::admits(&guarded, &headers))
    };
    let mut router = Router::new()
        .route("/api/command", post(command::give))
        .route("/api/config", post(command::edit))
        .route_layer(from_fn_with_state(settings.clone(), command::admit))
        .route("/", get(([(CONTENT_TYPE, HTML)], PAGE)))
        .route("/api/models", get(api::models))
        .route("/api/instance", get(api::instance))
        .route(
            "/api/ask",
            post(ask::what_if).layer(Extension(ask::Turns::new())),
        )
        .route("/metrics", get(metrics::scrape))
        .route_layer(from_fn_with_state(settings.clone(), guard::token))
        .route("/healthz", get(health))
        .route("/alive", get(alive));
    for &(path, kind, text) in FILES {
        router = router.route(path, get(([(CONTENT_TYPE, kind)], text)));
    }
    let router = router.layer(from_fn_with_state(settings, guard::origin));
    let service = router
        .with_state(backend)
        .into_make_service_with_connect_info::<SocketAddr>();
    // axum tells the peer's address only for its own listeners, which a tap is one of.
    let listener = listener::Bounded::new(listener).tap_io(|_| ());
    // It never fails: the listener waits out its own errors.
    let _ = axum::serve(listener, service)
        .with_graceful_shutdown(shutdown.cancelled_owned())
        .await;
}

/// For a watchdog that restarts angd: it fails only for what a restart would cure.
async fn alive(State(backend): State<Backend>) -> (StatusCode, &'static str) {
    match (backend.health)().engine_stuck {
        true => (StatusCode::SERVICE_UNAVAILABLE, "stuck\n"),
        false => (StatusCode::OK, "alive\n"),
    }
}

/// A full disk or a refused reload is told, but does not fail: a restart would cure neither.
/// Anyone may have the verdict. The reasons name brokers and files, and need the token.
fn healthz(backend: &Backend, with_reasons: bool) -> (StatusCode, String) {
    let health = (backend.health)();
    let (status, word) = match health.is_failing() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "failing"),
        false => (StatusCode::OK, "ok"),
    };
    let mut lines = vec![word.to_owned()];
    if with_reasons {
        lines.extend(wording::problems(&health));
    }
    (status, lines.join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;
    use crate::http::Health;

    /// The status and body at each path, from a server whose engine has gone.
    async fn answers<const N: usize>(health: Health, paths: [&str; N]) -> [(u16, String); N] {
        answers_with(|_| (), "localhost", health, paths).await
    }

    async fn answers_with<const N: usize>(
        adjust: impl FnOnce(&mut Http),
        host: &str,
        health: Health,
        paths: [&str; N],
    ) -> [(u16, String); N] {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let listen = listener.local_addr().unwrap();
        let mut settings = Http {
            listen,
            token: None,
            hosts: Vec::new(),
            proxy: None,
            takes_commands: false,
        };
        adjust(&mut settings);
        let backend = Backend::lone(mpsc::channel(1).0, move || health.clone());
        tokio::spawn(serve(listener, settings, backend, CancellationToken::new()));
        let mut answers = Vec::new();
        for path in paths {
            let mut stream = tokio::net::TcpStream::connect(listen).await.unwrap();
            let request = format!("GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n");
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
    async fn without_the_token_the_health_check_gives_its_verdict_and_no_reason() {
        let locked = |http: &mut Http| http.token = Some(crate::config::Secret("sesame".into()));
        let health = Health {
            engine_stuck: true,
            ..Health::default()
        };
        let [check] = answers_with(locked, "localhost", health, ["/healthz"]).await;
        assert_eq!(check, (503, "failing\n".into()));
    }

    #[tokio::test]
    async fn a_proxy_is_answered_under_any_name_and_no_one_else_under_any() {
        for (proxy, host, status) in [
            ("127.0.0.1", "home.test", 200),
            ("127.0.0.2", "localhost", 403),
        ] {
            let behind = |http: &mut Http| http.proxy = proxy.parse().ok();
            let paths = ["/", "/app.js", "/healthz", "/metrics"];
            let answers = answers_with(behind, host, Health::default(), paths).await;
            assert_eq!(answers.map(|answer| answer.0), [status; 4]);
        }
    }

    #[tokio::test]
    async fn angd_is_alive_without_its_broker_and_not_with_a_stuck_engine() {
        let (mut cut_off, mut stuck) = (Health::default(), Health::default());
        (cut_off.broker_problem, stuck.engine_stuck) = (Some("refused".into()), true);
        let [alive, check] = answers(cut_off, ["/alive", "/healthz"]).await;
        let [dead] = answers(stuck, ["/alive"]).await;
        assert_eq!([alive.0, check.0, dead.0], [200, 503, 503]);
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
