//! Runs the HTTP server, and waits for its port if that is taken.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{info, warn};

use crate::config::Http;
use crate::http::{self, Backend};

const RETRY: Duration = Duration::from_secs(2);
/// A browser that keeps its connection open is not waited for.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Web {
    task: JoinHandle<()>,
    stop: DropGuard,
}

impl Web {
    /// Also returns the address, if the port could be had at once.
    pub async fn start(settings: &Http, backend: &Backend) -> (Self, Option<SocketAddr>) {
        let (settings, backend, stop) =
            (settings.clone(), backend.clone(), CancellationToken::new());
        let mut bound = TcpListener::bind(settings.listen).await;
        if let Err(error) = &bound {
            warn!(
                "cannot serve the status page on {}: {error}; angd runs without it and keeps \
                 trying, or set another listen under [http]",
                settings.listen
            );
        }
        let address = bound.as_ref().ok().and_then(announce);
        let stopped = stop.clone();
        let task = tokio::spawn(async move {
            loop {
                if let Ok(listener) = bound {
                    return http::serve(listener, settings, backend, stopped).await;
                }
                let pause = stopped.run_until_cancelled(sleep(RETRY));
                if pause.await.is_none() {
                    return;
                }
                bound = TcpListener::bind(settings.listen).await;
                bound.as_ref().ok().and_then(announce);
            }
        });
        let stop = stop.drop_guard();
        (Self { task, stop }, address)
    }

    /// Stops, and starts again with new settings. Returns the address as `start` does.
    pub async fn restart(&mut self, settings: &Http, backend: &Backend) -> Option<SocketAddr> {
        self.stop().await;
        let (web, address) = Self::start(settings, backend).await;
        *self = web;
        address
    }

    /// To be called once.
    pub async fn stop(&mut self) {
        self.stop.token().cancel();
        if timeout(PATIENCE, &mut self.task).await.is_err() {
            self.task.abort();
        }
    }
}

fn announce(listener: &TcpListener) -> Option<SocketAddr> {
    let address = listener.local_addr().ok()?;
    info!("the status page is at http://{address}/");
    Some(address)
}
