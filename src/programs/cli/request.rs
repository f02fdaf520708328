//! The HTTP requests that commands make.

use std::time::Duration;

use anyhow::Context;
use ureq::http::Response;
use ureq::typestate::WithoutBody;
use ureq::{Body, RequestBuilder};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(15);

/// Parses the address of a daemon's page.
pub fn address(text: &str) -> Result<Url, &'static str> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}/", text.trim_end_matches('/'))).ok();
    url.filter(|url| url.scheme() == "http")
        .ok_or("write the page's address, such as http://127.0.0.1:8383")
}

/// Sends it without a proxy. An answer is no error, whatever its status.
pub fn send(request: RequestBuilder<WithoutBody>) -> Result<Response<Body>, ureq::Error> {
    let config = request.config().timeout_global(Some(TIMEOUT)).proxy(None);
    config.http_status_as_error(false).build().call()
}

/// As `send`, to the daemon at `place`.
pub fn ask_daemon(
    request: RequestBuilder<WithoutBody>,
    place: &str,
) -> anyhow::Result<Response<Body>> {
    send(request).with_context(|| {
        format!("no answer from {place}; start angd, or give the address of its page with --url")
    })
}
